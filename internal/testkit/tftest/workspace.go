//go:build unix

package tftest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const requirements = `terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}
`

// Workspace is a working directory with its own HOME and CLI configuration.
type Workspace struct {
	CLI       CLI
	Dir, Home string
	// Env is the whole environment of the CLI. Later entries win, so tests may append.
	Env []string
	// Prefix is a command that runs each of the workspace's commands in its own place, as nsenter does.
	Prefix []string

	t           testing.TB
	program     string
	initialized bool
}

// New makes an empty workspace. A missing CLI fails the test.
func New(t testing.TB, cli CLI) *Workspace {
	t.Helper()
	if built.mirror == "" {
		t.Fatal("TestMain must call tftest.Main")
	}
	program, err := exec.LookPath(string(cli))
	if err != nil {
		t.Fatalf("%v; `make test` installs it", err)
	}
	w := &Workspace{CLI: cli, Dir: t.TempDir(), Home: t.TempDir(), t: t, program: program}
	w.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.Home, "TF_CLI_CONFIG_FILE=" + filepath.Join(w.Home, "cli.tfrc"),
		"CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0",
	}, built.env...)
	w.UseMirror(built.mirror)
	return w
}

// UseMirror makes a directory the only source of providers.
func (w *Workspace) UseMirror(dir string) {
	w.t.Helper()
	w.Write(filepath.Join(w.Home, "cli.tfrc"), fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", dir))
}

// Path resolves a name against the working directory.
func (w *Workspace) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.Dir, name)
}

// Write stores a file, and makes its directory.
func (w *Workspace) Write(name, content string) {
	w.t.Helper()
	w.check(os.MkdirAll(filepath.Dir(w.Path(name)), 0o700))
	w.check(os.WriteFile(w.Path(name), []byte(content), 0o600))
}

// Configure replaces main.tf, adding the provider's requirement.
func (w *Workspace) Configure(hcl string) {
	w.t.Helper()
	w.Write("main.tf", requirements+hcl)
}

// Read returns a file's content, or "" if there is no such file.
func (w *Workspace) Read(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(w.Path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		w.check(err)
	}
	return string(content)
}

// Drain returns the lines of a file that scripts append to, and removes it.
func (w *Workspace) Drain(name string) []string {
	w.t.Helper()
	content := w.Read(name)
	w.check(os.RemoveAll(w.Path(name)))
	return strings.FieldsFunc(content, func(c rune) bool { return c == '\n' })
}

func (w *Workspace) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// Init runs init. The first command of a workspace does so by itself; call it again after adding a module.
func (w *Workspace) Init() {
	w.t.Helper()
	w.initialized = true
	w.Run("init").OK()
}

// Run runs any command of the CLI to its end. Failing is left to the Result's methods.
func (w *Workspace) Run(args ...string) Result {
	w.t.Helper()
	return w.Start(args...).Wait()
}

// Plan must succeed.
func (w *Workspace) Plan(args ...string) Result {
	w.t.Helper()
	return w.Run(append([]string{"plan"}, args...)...).OK()
}

// TryApply applies without asking, and may fail.
func (w *Workspace) TryApply(args ...string) Result {
	w.t.Helper()
	return w.Run(append([]string{"apply", "-auto-approve"}, args...)...)
}

// Apply must succeed.
func (w *Workspace) Apply(args ...string) Result {
	w.t.Helper()
	return w.TryApply(args...).OK()
}

// Destroy must succeed.
func (w *Workspace) Destroy(args ...string) Result {
	w.t.Helper()
	return w.Apply(append([]string{"-destroy"}, args...)...)
}

// ExpectEmptyPlan fails the test if a plan would change anything.
func (w *Workspace) ExpectEmptyPlan(args ...string) Result {
	w.t.Helper()
	return w.Plan(append([]string{"-detailed-exitcode"}, args...)...)
}

// Output decodes an output of the root module into a pointer.
func (w *Workspace) Output(name string, into any) {
	w.t.Helper()
	w.check(json.Unmarshal([]byte(w.Run("output", "-json", name).OK().Stdout), into))
}
