package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// reader follows a guide: it runs the guide's own shell blocks, one after the other, in a copy of an example.
type reader struct {
	*tftest.Workspace
	t      *testing.T
	blocks []string
}

func follow(t *testing.T, w *tftest.Workspace, guide, example string) *reader {
	t.Helper()
	r := &reader{Workspace: w, t: t}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(w.Read(filepath.Join(tftest.Root(), "templates/guides", guide)), -1) {
		r.blocks = append(r.blocks, block[1])
	}
	if err := os.CopyFS(w.Dir, os.DirFS(filepath.Join(tftest.Root(), "examples", example))); err != nil {
		t.Fatal(err)
	}
	cli, _ := exec.LookPath(string(w.CLI))
	r.program("terraform", `exec '`+cli+`' "$@"`)
	r.program("terraform-provider-concerto", `exec '`+tftest.Binary()+`' "$@"`)
	w.Env = append(w.Env, "PATH="+w.Path("bin")+":"+os.Getenv("PATH"), "TF_CLI_ARGS_apply=-auto-approve -no-color", "TF_CLI_ARGS_destroy=-auto-approve")
	t.Cleanup(func() {
		if len(r.blocks) > 0 && !t.Failed() {
			t.Errorf("%s has commands that were not run: %q", guide, r.blocks)
		}
	})
	return r
}

func (r *reader) program(name, script string) {
	r.t.Helper()
	r.Write("bin/"+name, "#!/bin/sh\n"+script+"\n")
	if err := os.Chmod(r.Path("bin/"+name), 0o700); err != nil {
		r.t.Fatal(err)
	}
}

// next runs the next block, which must succeed and print the phrases.
func (r *reader) next(phrases ...string) {
	r.t.Helper()
	script := r.blocks[0]
	r.blocks = r.blocks[1:]
	r.Shell(script).Wait().OK().Says(phrases...)
}

func TestGuideFirstSteps(t *testing.T) {
	t.Parallel()
	r := follow(t, tftest.New(t, tftest.Terraform), "first-steps.md.tmpl", "hello")
	r.next("note: write")
	basicExpect(t, "the note", r.Read("note.txt"), "Hello\n")
	r.next("note: rewrite", "The update of hello finished in", "down now: nothing", "report.html")
	r.next("its check of written failed")
	basicExpect(t, "the note", r.Read("note.txt"), "Bonjour\n")
	r.next()
	basicExpect(t, "the note", r.Read("note.txt"), "")
}

func TestGuideCI(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		r := follow(t, w, "ci.md.tmpl", "hello")
		r.program("gh", `cat "$5"`)
		r.Env = append(r.Env, "PULL_REQUEST=1")
		r.Apply()
		r.next("### `hello`: changed, with 2 steps", "`note.rewrite` | `local` | its parameter text changes", "```mermaid")
		basicExpect(t, "the review shows a value", strings.Contains(r.Read("review.md"), "Bonjour"), false)
		r.next("true")
		r.next("concerto hello: finished note.rewrite")
		r.next("hello note local written ok")
	})
}

func TestGuideTestingAType(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		follow(t, w, "writing-a-type.md.tmpl", "writing-a-type").next("3 passed, 0 failed")
	})
}

func TestGuideDailyOperation(t *testing.T) {
	t.Parallel()
	r := follow(t, tftest.New(t, tftest.Terraform), "daily-operation.md.tmpl", "daily")
	for _, name := range []string{"systemctl", "apt-get", "pg_dumpall"} {
		r.program(name, `[ "$1" = is-active ] || echo $CONCERTO_INSTANCE.$CONCERTO_TRANSITION >>'`+r.Path(name+".log")+`'`)
	}
	key, servers, hosts := sshtest.NewKey(t), map[string]*sshtest.Server{}, map[string]any{}
	r.Write(filepath.Join(r.Home, ".ssh/id_ed25519"), key.Private)
	for _, name := range []string{"db", "a", "b"} {
		s := sshtest.Start(t, sshtest.Options{Key: key, Rebootable: true, Bin: r.Path("bin")})
		servers[name], hosts[name] = s, map[string]any{"address": s.Address, "port": s.Port, "user": s.User, "sudo": false}
	}
	vars, _ := json.Marshal(map[string]any{"hosts": hosts})
	r.Write("terraform.tfvars.json", string(vars))
	ran := func(chains ...string) { chapter{t: t, log: r.Drain("systemctl.log")}.ran(chains...) }

	r.next()
	ran("db.start > web-a.start", "db.start > web-b.start")
	r.next()
	basicExpect(t, "backups", r.Drain("pg_dumpall.log"), []string{"db.backup"})
	r.next("one at a time")
	ran("web-a.stop > web-a.start > web-b.stop > web-b.start")

	patch := r.Shell(r.blocks[0])
	r.blocks = r.blocks[1:]
	for _, name := range []string{"a", "b"} {
		patch.Until("the reboot of "+name, func() bool { return strings.Contains(r.Read("systemctl.log"), "os-"+name+".patch") })
		servers[name].Reboot()
	}
	patch.Wait().OK()
	ran("web-a.stop > os-a.patch > web-a.start > web-b.stop > os-b.patch > web-b.start")
	r.next("shop os-a a ready ok", "shop web-b b running ok")

	servers["b"].PowerOff()
	r.next()
	r.Shell("terraform show -json | terraform-provider-concerto status").Wait().Fails("web-b b running lost", "not well: os-b, web-b")
	servers["b"].Restart()
	r.next()
	ran("web-b.start")
	r.ExpectEmptyPlan()
}

func TestTheDemoIsShort(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	for _, dir := range []string{"scripts", "examples/quickstart"} {
		if err := os.CopyFS(w.Path(dir), os.DirFS(filepath.Join(tftest.Root(), dir))); err != nil {
			t.Fatal(err)
		}
	}
	cache, _ := exec.Command("go", "env", "GOCACHE").Output()
	w.Env = append(w.Env, "GOCACHE="+strings.TrimSpace(string(cache)))
	demo := w.Shell("mkdir bin; cp '"+tftest.Binary()+"' bin/terraform-provider-concerto; scripts/demo.sh").Wait().OK().Says("received: Bonjour", "client.remove")
	if lines := strings.Count(demo.Stdout+demo.Stderr, "\n"); lines >= 60 {
		t.Errorf("%d lines:\n%s", lines, demo.Stdout)
	}
}
