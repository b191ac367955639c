package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// adapted is an example with each of some texts replaced by the one that follows it. All must be there, so that
// none of the example's addresses or paths is left.
func adapted(t *testing.T, example string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(example, pairs[i]) {
			t.Fatalf("the example no longer has %s", pairs[i])
		}
	}
	return strings.NewReplacer(pairs...).Replace(example)
}

// standIns makes programs that note their calls in the workspace's file calls, and returns their directory.
func standIns(t *testing.T, w *tftest.Workspace, names ...string) string {
	t.Helper()
	for _, name := range names {
		w.Write("bin/"+name, "#!/bin/sh\necho "+name+` "$@" | tee -a '`+w.Path("calls")+"'\n")
		if err := os.Chmod(w.Path("bin/"+name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return w.Path("bin")
}

func TestTheExamplesOfTheReference(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	server := sshtest.Start(t, sshtest.Options{Bin: standIns(t, w, "cachectl", "appctl", "ss")})
	login := fmt.Sprintf("address = %q, port = %d, user = %q, host_key = %q", server.Address, server.Port, server.User, server.HostKey)
	w.Env = append(w.Env, "TF_VAR_deploy_key="+server.Key.Private, "TF_VAR_db_password=unused")
	w.Write("provider.tf", exampleFiles(t, "provider/provider.tf"))
	w.Write("main.tf", adapted(t, exampleFiles(t, "resources/concerto_assembly/resource.tf"), `address = "a.example.com", user = "deploy"`, login))
	w.Apply()
	basicExpect(t, "the deployment", w.Drain("calls"), []string{"cachectl start 6379", "appctl start 6379"})

	w.Write("main.tf", adapted(t, w.Read("main.tf"), "port = 6379", "port = 6380"))
	w.Apply()
	basicExpect(t, "a new port", w.Drain("calls"), []string{"appctl stop", "cachectl stop", "cachectl start 6380", "appctl start 6380"})

	w.Write("loop.tf", adapted(t, exampleFiles(t, "data-sources/concerto_probe/data-source.tf", "resources/concerto_placement/resource.tf"),
		`address = "10.0.0.2"`, login, `address = "10.0.0.3"`, login, `address = "10.0.0.${n}"`, login,
	)+`output "decided" { value = [local.readings, concerto_scaler.web.size, length(concerto_placement.web.used_hosts), concerto_placement.web.silent_since] }`)
	outputs := appliedOutputs(t, w)
	basicExpect(t, "readings, size, used and silent hosts", outputs["decided"], "[[1,1],2,2,{}]")
	basicExpect(t, "hosts that are up", strings.Count(outputs["hosts"], `"state":"up"`), 3)
}

func TestTheFilesExample(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Tofu)
	w.Env = append(w.Env, "TF_VAR_token=open-sesame", "PATH="+standIns(t, w, "nginx", "systemctl")+":"+os.Getenv("PATH"))
	w.Write("provider.tf", exampleFiles(t, "files/provider.tf"))
	w.Write("main.tf", adapted(t, exampleFiles(t, "files/main.tf"), `host = "a"`, `host = "local"`,
		`{ a = { address = "a.example.com", user = "deploy", sudo = true } }`, "{}", `"/srv/`, `"srv/`, `"/etc/`, `"etc/`))
	for _, name := range []string{"site.conf", "site/index.html"} {
		w.Write(name, exampleFiles(t, filepath.Join("files", name)))
	}
	w.Apply()
	basicExpect(t, "the deployment", w.Drain("calls"), []string{"nginx -t", "systemctl restart nginx"})
	basicExpect(t, "the file has the token", strings.Contains(w.Read("etc/nginx/conf.d/site.conf"), "Bearer open-sesame"), true)

	w.Write("srv/site/index.html", "edited on the host")
	w.Apply()
	basicExpect(t, "the repair", w.Drain("calls"), []string{"nginx -t", "systemctl reload nginx"})
	basicExpect(t, "the page", w.Read("srv/site/index.html"), w.Read("site/index.html"))
}
