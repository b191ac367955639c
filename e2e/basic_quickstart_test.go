package e2e

import (
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestQuickStart(t *testing.T) {
	t.Parallel()
	runQuickStart(t, tftest.New(t, tftest.Tofu))
}

func runQuickStart(t *testing.T, w *tftest.Workspace) {
	example := filepath.Join(tftest.Root(), "examples/quickstart")
	for _, name := range []string{"main.tf", "greeter/main.go"} {
		w.Write(name, w.Read(filepath.Join(example, name)))
	}
	// With the workspace's empty HOME, Go would compile its standard library again.
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	w.Env = append(w.Env, "GOCACHE="+strings.TrimSpace(string(cache)))
	t.Cleanup(func() { w.Destroy() })

	w.Apply()
	w.Drain("run/history")
	w.Apply("-var=greeting=Bonjour")
	basicExpect(t, "change", w.Drain("run/history"), []string{"client stop", "server stop", "server start", "client start"})

	var url string
	w.Output("url", &url)
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if received := w.Read("run/client.ready"); err != nil || string(answer) != received || !strings.HasPrefix(received, "Bonjour") {
		t.Errorf("the server says %q (%v), and the client received %q", answer, err, received)
	}
}
