//go:build unix

// Package tftest runs the real Terraform and OpenTofu CLIs on a freshly built provider.
//
// A test package calls Main from its TestMain, then New or Each in its tests.
package tftest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// CLI names a program that is looked up in PATH.
type CLI string

// The supported CLIs.
const (
	Terraform CLI = "terraform"
	Tofu      CLI = "tofu"
	// These are the oldest that the documentation names, as scripts/tools.sh installs them.
	OldestTerraform CLI = "terraform-1.3.9"
	OldestTofu      CLI = "tofu-1.9.1"
	// WriteOnlyTerraform is the oldest with write-only arguments. Tofu is OpenTofu's.
	WriteOnlyTerraform CLI = "terraform-1.11.2"
)

// built is set by Main.
var built struct {
	root, mirror, binary string
	env                  []string
}

// Main builds the provider into a temporary mirror, runs the tests and returns their exit code.
// Every workspace gets the variables in env.
func Main(m *testing.M, env ...string) int {
	built.env = env
	mirror, err := os.MkdirTemp("", "concerto-mirror-")
	if err == nil {
		defer os.RemoveAll(mirror)
		err = build(mirror)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building the provider:", err)
		return 1
	}
	return m.Run()
}

func build(mirror string) error {
	ctx := context.Background()
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return err
	}
	built.root, built.mirror = filepath.Dir(strings.TrimSpace(string(module))), mirror
	built.binary, err = Build(mirror, ".")
	return err
}

// Build puts a main package of the checkout into a mirror as the provider, and returns the program's path.
func Build(mirror, pkg string, flags ...string) (string, error) {
	binary := filepath.Join(mirror, "terraform.local/concerto/concerto/0.1.0", runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-concerto")
	// Without symbols the binary is smaller, and the CLI hashes it on every run.
	cmd := exec.CommandContext(context.Background(), "go", slices.Concat([]string{"build", "-ldflags=-s -w", "-o", binary}, flags, []string{pkg})...)
	cmd.Dir, cmd.Stderr = built.root, os.Stderr
	return binary, cmd.Run()
}

// Root is the top directory of the checkout.
func Root() string { return built.root }

// Binary is the path of the provider, for its subcommands.
func Binary() string { return built.binary }

// Each runs a test once for each CLI, as parallel subtests, each in a new workspace.
func Each(t *testing.T, test func(t *testing.T, w *Workspace)) {
	t.Helper()
	for _, cli := range []CLI{Terraform, Tofu} {
		t.Run(string(cli), func(t *testing.T) {
			t.Parallel()
			test(t, New(t, cli))
		})
	}
}
