package assembly

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/journal"
	"terraform-provider-concerto/internal/store/record"
)

// workDir holds journals, locks, reports and the files of the host `local`.
type workDir string

func (d workDir) path(parts ...string) string {
	return filepath.Join(append([]string{string(d)}, parts...)...)
}

func (d workDir) local() string {
	path, _ := filepath.Abs(d.path("local"))
	return path
}

func (d workDir) journal(generation string) string { return d.path("journal", generation+".log") }

// unacknowledged reports whether a generation has a journal here, and was never seen in a state.
func (d workDir) unacknowledged(generation string) bool {
	_, missing := os.Stat(d.journal(generation))
	_, unseen := os.Stat(d.journal(generation) + ".seen")
	return missing == nil && unseen != nil
}

func (d workDir) create() error {
	return errors.Join(
		os.MkdirAll(d.path("journal"), 0o700), os.MkdirAll(d.path("locks"), 0o700),
		os.WriteFile(d.path(".gitignore"), []byte("*\n"), 0o600))
}

// workspace is Terraform's current workspace. Providers are not told, so it is
// found as Terraform finds it.
func workspace() string {
	selected, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"), "environment"))
	return cmp.Or(os.Getenv("TF_WORKSPACE"), strings.TrimSpace(string(selected)), "default")
}

// lockPatience covers a provider that outlives its killed CLI for a moment.
const lockPatience = 3 * time.Second

// lock keeps other operations on an assembly out until unlock is called.
func (s *Service) lock(ctx context.Context, name string) (unlock func(), diagnostics diag.List) {
	if err := s.dir.create(); err != nil {
		return nil, diag.Fail("The work directory cannot be written", fmt.Sprintf("%v. Nothing was run. Free some space, or set `work_dir` in the provider block.", err))
	}
	turn := s.channel(s.turns, name, 1)
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return nil, interrupted(name)
	}
	file := flock.New(s.dir.path("locks", record.Digest(workspace()+"\x00"+name)))
	wait, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	if locked, err := file.TryLockContext(wait, 50*time.Millisecond); !locked {
		<-turn
		if !errors.Is(err, wait.Err()) {
			return nil, diag.Fail("The work directory cannot be locked", fmt.Sprintf("%v. Nothing was run.", err))
		}
		return nil, diag.Fail("Another apply of this assembly is running",
			fmt.Sprintf("Assembly %q is locked by another process in this directory. Nothing was run. Wait for it to end.", name))
	}
	return func() {
		_ = file.Unlock()
		<-turn
	}, nil
}

func interrupted(name string) diag.List {
	return diag.Fail("The apply was interrupted", fmt.Sprintf("No action of assembly %q was started.", name))
}

// recall opens a record from the state, with what its journal knows beyond it.
// superseded is set when a later create has taken the assembly over and told Terraform so.
func (s *Service) recall(stored string) (r *record.Record, merged, superseded bool, diagnostics diag.List) {
	r, err := record.Decode(stored)
	if err != nil {
		return nil, false, false, diag.Fail("The assembly's record cannot be read", diag.Sentence(err))
	}
	j, err := journal.Read(s.dir.journal(r.Generation))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return r, false, false, nil
	case err != nil:
		return nil, false, false, diag.Fail("The assembly's journal cannot be read", diag.Sentence(err))
	case j.Record.Creates > r.Creates && j.Returned:
		return r, false, true, nil
	}
	if !r.Creating {
		s.acknowledge(r)
	}
	if !j.Record.Newer(r) {
		return r, false, false, nil
	}
	// Terraform still holds the object as tainted, whatever became of it since.
	j.Record.Creating = j.Record.Creating || r.Creating
	return j.Record, true, false, nil
}

// offerToCreate journals a failed first apply that ran elsewhere. Under
// create_before_destroy the next create comes first, and is shown no state.
func (s *Service) offerToCreate(r *record.Record) diag.List {
	path := s.dir.journal(r.Generation)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := errors.Join(s.dir.create(), journal.Write(path, journal.Head{Workspace: workspace(), Name: r.Name}, r)); err != nil {
		return diag.List{warning("The work directory cannot be written", diag.Sentence(err))}
	}
	return nil
}

// acknowledge notes that a finished first apply has reached a state, so that no create mistakes it for its own.
func (s *Service) acknowledge(r *record.Record) {
	// Where there is no journal there is no directory, and nothing to mistake.
	_ = os.WriteFile(s.dir.journal(r.Generation)+".seen", nil, 0o600)
}

// journals reads those of this workspace. Unreadable ones are reported only if they may be this assembly's.
func (s *Service) journals(name string) ([]*journal.Journal, error) {
	entries, _ := os.ReadDir(s.dir.path("journal"))
	var found []*journal.Journal
	for _, entry := range entries {
		path := s.dir.path("journal", entry.Name())
		if _, err := os.Stat(path + ".seen"); err == nil || !strings.HasSuffix(path, ".log") {
			continue
		}
		head, err := journal.ReadHead(path)
		if err == nil && (head.Workspace != workspace() || head.Name != name && head.Name != "") {
			continue
		}
		j, err := journal.Read(path)
		if err != nil {
			return nil, err
		}
		found = append(found, j)
	}
	return found, nil
}

// unfinishedCreate finds the first apply that a create is to resume: one that
// failed, was killed, or ended without Terraform ever having saved it.
func (s *Service) unfinishedCreate(target *concerto.Target, digest string) (*journal.Journal, error) {
	journals, err := s.journals(target.Name)
	var best *journal.Journal
	for _, j := range journals {
		ours := s.created(j.Record.Generation)
		named, placed := j.Name == target.Name, sharesMachine(j.Record, target)
		resumable := j.HandedOver && (named || placed && sharesInstance(j.Record, target)) || !ours && named && placed && (j.Record.Creating || j.Digest == digest && len(j.Record.Instances) > 0)
		if resumable && (best == nil || j.HandedOver && named) {
			best = j
		}
	}
	return best, err
}

func sharesInstance(r *record.Record, target *concerto.Target) bool {
	for name, in := range r.Instances {
		if target.Instances[name].Type == r.TypeOf(in).Name {
			return true
		}
	}
	return false
}

func sharesMachine(r *record.Record, target *concerto.Target) bool {
	used := map[string]bool{}
	for _, in := range target.Instances {
		used[in.Host] = true
	}
	for key, m := range r.Machines {
		if key == concerto.Local && used[key] && (m.Marked != "" || len(r.Machines) == 1) {
			return true
		}
		for name, h := range target.Hosts {
			if key != concerto.Local && used[name] && (h.ID != "" && h.ID == m.ID || h.Address == m.Address && h.Port == m.Port) {
				return true
			}
		}
	}
	return false
}

// forgetDestroyed removes the journals that only tell of a destroy of this name.
func (s *Service) forgetDestroyed(name string) {
	entries, _ := os.ReadDir(s.dir.path("journal"))
	for _, entry := range entries {
		path := s.dir.path("journal", entry.Name())
		if head, err := journal.ReadHead(path); err == nil && head.Destroyed && head.Name == name && head.Workspace == workspace() {
			_ = os.Remove(path)
			_ = os.Remove(path + ".seen")
		}
	}
}
