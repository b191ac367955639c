//go:build examples && linux

package examples

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

var update = flag.Bool("update", false, "write the README's sample of output anew")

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
	path := filepath.Join(tftest.Root(), "README.md")
	readme := w.Read(path)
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
	var sample string
	for _, part := range []string{`Warning: Assembly.*\n\n`, `Changes:\n(.+\n)+\n`, `Rolls:\n(.+\n)+\n`, `Going back:\n(.+\n)+\n`, `Time:\n`, `  downtime:.*\n`} {
		found := regexp.MustCompile(part).FindString(plan)
		if found == "" {
			t.Fatalf("%s is not in the plan:\n%s", part, plan)
		}
		sample += found
	}
	duration := regexp.MustCompile(`[\d.]+m?s\b`)
	// The longer downtime comes first, and either may be that.
	timeless := func(text string) string {
		return strings.Join(slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(duration.ReplaceAllString(text, ""), ",", ""))), " ")
	}
	if *update {
		check(t, os.WriteFile(path, []byte(strings.Replace(readme, block("text"), sample, 1)), 0o644))
	} else if timeless(block("text")) != timeless(sample) {
		t.Errorf("the README's plan is stale. The real one is:\n%s", sample)
	}
}
