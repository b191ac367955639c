//go:build examples && linux

package examples

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

const tinyApp = `import os, http.server as h
class Health(h.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
h.HTTPServer(("", int(os.environ["PORT"])), Health).serve_forever()
`

func TestTheReadmeShowsTheRealPlanOfItsExample(t *testing.T) {
	t.Parallel()
	site := machines.Start(t, "a", "b")
	w := tftest.New(t, tftest.Terraform)
	site.Attach(w)
	readme := w.Read(filepath.Join(tftest.Root(), "README.md"))
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(readme)[1]
	}
	check(t, os.CopyFS(w.Path("examples/modules/systemd-service"), os.DirFS(modulePath("systemd-service"))))
	w.Write("main.tf", regexp.MustCompile(`hosts +=.*`).ReplaceAllLiteralString(block("hcl"), "hosts = "+site.Hosts()))
	w.Write("dist/app.py", tinyApp)
	w.Run("init").OK()
	w.Apply()
	w.Write("dist/app.py", tinyApp+"# edited\n")

	plan := w.Run("plan").OK().Stdout
	timeless := func(text string) string {
		return strings.Join(strings.Fields(regexp.MustCompile(`[\d.]+m?s\b`).ReplaceAllString(text, "")), " ")
	}
	for line := range strings.Lines(block("text")) {
		if !strings.Contains(timeless(plan), timeless(line)) {
			t.Fatalf("the README's line %q is not in the plan:\n%s", line, plan)
		}
	}
}
