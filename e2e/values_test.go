package e2e

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// valuesIn reads every regular file under a directory.
func valuesIn(t *testing.T, places map[string]string, dir string) {
	t.Helper()
	files := os.DirFS(dir)
	before := len(places)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(files, path)
		places[filepath.Join(dir, path)] = string(content)
		return err
	})
	if err != nil || len(places) == before {
		t.Fatalf("nothing to search in %s: %v", dir, err)
	}
}

// valuesAtRest unpacks the state, its record, the saved plan, the work directory and what the provider keeps on a host.
func valuesAtRest(s *story, server *sshtest.Server) map[string]string {
	s.t.Helper()
	must := func(err error) {
		s.t.Helper()
		if err != nil {
			s.t.Fatal(err)
		}
	}
	stored, err := record.Decode(s.State().Record)
	must(err)
	plain, err := json.Marshal(stored)
	must(err)
	places := map[string]string{"state": s.Read("terraform.tfstate"), "record": string(plain)}
	plan, err := zip.OpenReader(s.Path(tftest.PlanFile))
	must(err)
	defer plan.Close()
	for _, file := range plan.File {
		member, err := file.Open()
		must(err)
		content, err := io.ReadAll(member)
		must(err)
		places["plan file: "+file.Name] = string(content)
	}
	valuesIn(s.t, places, s.Path(".concerto"))
	valuesIn(s.t, places, server.Home+"/.concerto")
	return places
}

func TestSecretsAndCredentialsAreStoredNowhere(t *testing.T) {
	t.Parallel()
	for _, cli := range []tftest.CLI{tftest.Terraform, tftest.Tofu} {
		t.Run(string(cli), func(t *testing.T) {
			s := newStory(t, cli)
			server := sshtest.Start(t, sshtest.Options{})
			const first, second, passphrase = `first-Zq81 "x" $y`, "second-Kd77", "phrase-Vb42"
			key := server.Key.Encrypted(t, passphrase)
			// Terraform copies a plain variable into the plan file, and a literal with the configuration.
			s.rest = `
			variable "private" {
			  type      = map(string)
			  ephemeral = true
			}
			provider "concerto" {
			  credentials = { default = { private_key = var.private.key, passphrase = var.private.passphrase } }
			  secrets     = { v1 = var.private.v1, v2 = var.private.v2 }
			}`
			s.Env = append(s.Env, "TF_LOG=TRACE", "TF_LOG_PATH="+s.Path("trace"),
				fmt.Sprintf(`TF_VAR_private={ key = %q, passphrase = %q, v1 = %q, v2 = %q }`, key, passphrase, first, second))
			s.hosts["a"] = fleetHost(server, "")
			s.types["vault"] = `{
			  initial = "absent"
			  params  = { password = { kind = "secret", applied_by = ["start"] }, code = { applied_by = [], default = 0 } }
			  transitions = { for name in ["start", "stop"] : name => {
			    from = name == "start" ? "absent" : "running", to = name == "start" ? "running" : "absent", destructive = false
			    behavior = name == "start" ? "deploy" : "stop"
			    run = "echo \"logging in with $PARAM_PASSWORD now\"; PARAM_VERSION=$PARAM_PASSWORD; ${local.log}; exit $PARAM_CODE"
			  } }
			}`
			s.set("db", "db", `type = "vault", host = "a", params = { password = "v1" }`)
			s.write()
			s.Plan("-out=" + tftest.PlanFile)
			output := s.record(s.Apply(tftest.PlanFile)).ran("db.start " + first).Text()

			s.set("db", "db", `type = "vault", host = "a", params = { password = "v2" }`)
			output += s.apply().ran("db.stop " + first + " > db.start " + second).Text()

			s.set("db", "db", `type = "vault", host = "a", params = { password = "v2", code = 3 }, behaviors = []`)
			output += s.try().ran("db.stop " + second).Fails("logging in with *** now").Text()

			places := valuesAtRest(s, server)
			places["output"], places["trace"] = output, s.Read("trace")
			basicExpect(t, "the trace has the provider's lines", strings.Contains(places["trace"], "db.start"), true)
			basicExpect(t, "the record is unpacked", strings.Contains(places["record"], "logging in with"), true)
			for place, content := range places {
				for _, private := range []string{"first-Zq81", second, passphrase, strings.Split(key, "\n")[3]} {
					if strings.Contains(content, private) {
						t.Errorf("%s holds %q", place, private)
					}
				}
			}
		})
	}
}

func TestDestroyTakesLastAppliedInputsAndTheCurrentSecret(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.types["db"] = `merge(local.db_type, { params = merge(local.db_type.params, { version = { kind = "secret", applied_by = ["start"] } }) })`
	s.rest = `provider "concerto" { secrets = { admin = "before" } }`
	s.set("db", "db", `params = { version = "admni", port = 7 }`)
	s.refused("Unknown secret", "version")
	s.set("db", "db", `params = { version = "admin", port = 7 }`)
	s.apply()

	s.rest = `provider "concerto" { secrets = { admin = "rotated" } }`
	s.write()
	s.Plan().Says("applies the new value of db.version")
	s.set("db", "db", `params = { version = "admin", port = 8 }`)
	s.apply("-destroy").ran("db.stop rotated 7 > db.remove rotated 7")
}

func TestFilesUploadsAndSensitiveOutputsOverSSH(t *testing.T) {
	s := newFleetStory(t, tftest.Tofu)
	server := s.machine("one")
	s.hosts["a"] = fleetHost(server, "")
	s.types["db"] = `{
	  initial = "absent"
	  params = {
	    conf    = { kind = "file", applied_by = ["start"] }
	    release = { kind = "upload", applied_by = ["install"] }
	    peers   = { applied_by = [] }
	  }
	  transitions = merge(local.steps, {
	    install = merge(local.steps.install, { outputs = ["port"], run = <<-EOT
	      cp "$PARAM_RELEASE" ~/installed
	      printf %s "$PARAM_PEERS" >~/peers
	      echo "port=token-$((6*7))" | tee -a "$CONCERTO_OUTPUT"
	      ${local.log}
	    EOT
	    })
	    start  = merge(local.steps.start, { run = "cp \"$PARAM_CONF\" ~/started; echo \"$PARAM_CONF\" >~/path; ${local.log} $${PARAM_RELEASE-}" })
	    stop   = merge(local.steps.stop, { run = "cp \"$PARAM_CONF\" ~/stopped; ${local.log}" })
	    remove = merge(local.steps.remove, { destructive = false })
	  })
	  provides          = { sql = { during = ["running"], data = ["port"] } }
	  sensitive_outputs = ["port"]
	}`
	s.types["web"] = `merge(local.web_type, { transitions = merge(local.steps, {
	  start = merge(local.steps.start, { run = "echo using $USE_DB_PORT; ${local.log}" })
	}) })`
	const conf, release = "line one\r\n\t'$HOME' `é` \\n\r\n\r\n", "\x00\xff\x1f\x8bbinary"
	s.Write("my.conf", conf)
	s.Write("build/app 1.tar", release)
	s.set("db", "db", `host = "a", params = { conf = sensitive(file("my.conf")), release = "build/app 1.tar", peers = { b = [1, true] } }`)
	c := s.settle().ran("db.install > db.start > web.start db token-42", "web.install")
	onHost := func(name string) string { return s.Read(server.Home + "/" + name) }
	basicExpect(t, "what arrived", []string{onHost("installed"), onHost("started"), onHost("peers")}, []string{release, conf, `{"b":[1,true]}`})
	basicExpect(t, "the file after its action", s.Read(strings.TrimSpace(onHost("path"))), "")
	basicExpect(t, "outputs", []string{c.Status["db"].Outputs["port"], c.SensitiveOutputs["db"]["port"]}, []string{"", "token-42"})
	c.Omits("token-42", "line one")
	shown := map[string]string{}
	valuesIn(t, shown, s.Path(".concerto/runs"))
	for place, content := range shown {
		if strings.Contains(content, "token-42") {
			t.Errorf("%s shows the sensitive output", place)
		}
	}
	basicExpect(t, "the report has the masked log", strings.Contains(s.Read(c.LastRun.Report), "using ***"), true)

	// Only the files change, not the configuration.
	s.Write("my.conf", "second")
	s.Write("build/app 1.tar", "second release")
	s.apply().inOrder("db.stop > db.remove > db.install > db.start").Omits("token-42", "line one")
	basicExpect(t, "what arrived", []string{onHost("stopped"), onHost("installed"), onHost("started")}, []string{conf, "second release", "second"})

	// The same content under another path is no change.
	s.Write("moved.tar", "second release")
	s.set("db", "db", `host = "a", params = { conf = "second", release = "moved.tar", peers = [] }`)
	s.apply().ran()

	// An upload that is built in the same apply.
	s.rest = `resource "terraform_data" "build" {
	  input = sha256("third release")
	  provisioner "local-exec" { command = "printf 'third release' >built.tar" }
	}`
	s.set("db", "db", `host = "a", params = { conf = "second", release = { path = "built.tar", sha256 = terraform_data.build.output }, peers = [] }`)
	s.settle()
	basicExpect(t, "what arrived", onHost("installed"), "third release")

	// A fresh checkout has no build, and can still tear down.
	s.Drain("built.tar")
	s.apply("-destroy").inOrder("db.stop > db.remove")
	left, err := filepath.Glob(server.Home + "/.concerto/spaces/*/*")
	basicExpect(t, "left on the host", fmt.Sprint(left, err), "[] <nil>")
}
