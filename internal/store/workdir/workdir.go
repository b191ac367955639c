// Package workdir is the work directory: where journals, locks, reports and the
// files of the host `local` lie. It knows what Terraform's state does not hold yet.
package workdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

// Dir is the path of a work directory.
type Dir string

func (d Dir) path(parts ...string) string {
	return filepath.Join(append([]string{string(d)}, parts...)...)
}

// Local is where the host `local` keeps its marker and receipts.
func (d Dir) Local() string {
	path, _ := filepath.Abs(d.path("local"))
	return path
}

// Create makes the directory, if it is not there.
func (d Dir) Create() error {
	return errors.Join(
		os.MkdirAll(d.path("journal"), 0o700), os.MkdirAll(d.path("locks"), 0o700),
		os.WriteFile(d.path(".gitignore"), []byte("*\n"), 0o600))
}

func dataDir() string { return cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform") }

// workspace is Terraform's current workspace. Providers are not told, so it is
// found as Terraform finds it.
func workspace() string {
	selected, _ := os.ReadFile(filepath.Join(dataDir(), "environment"))
	return cmp.Or(os.Getenv("TF_WORKSPACE"), strings.TrimSpace(string(selected)), "default")
}

func (d Dir) lockPath(name string) string {
	return d.path("locks", record.Digest(workspace()+"\x00"+name))
}

// lockPatience covers a provider that outlives its killed CLI for a moment.
const lockPatience = 3 * time.Second

// Lock keeps other processes from working on an assembly in this directory, until unlock is called.
func (d Dir) Lock(ctx context.Context, name string) (unlock func(), diagnostics diag.List) {
	if err := d.Create(); err != nil {
		return nil, diag.Fail("The work directory cannot be written",
			fmt.Sprintf("%v. Nothing was run. Free some space, or set `work_dir` in the provider block.", err))
	}
	file := flock.New(d.lockPath(name))
	wait, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	switch locked, err := file.TryLockContext(wait, 50*time.Millisecond); {
	case locked:
		return func() { _ = file.Unlock() }, nil
	case !errors.Is(err, wait.Err()):
		return nil, diag.Fail("The work directory cannot be locked", fmt.Sprintf("%v. Nothing was run. Set `work_dir` in the provider block to a directory on a local disk.", err))
	}
	return nil, diag.Fail("Another apply of this assembly is running",
		fmt.Sprintf("Assembly %q is locked by another process in this directory. Nothing was run. Wait for it to end.", name))
}
