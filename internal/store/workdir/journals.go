package workdir

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/journal"
	"terraform-provider-concerto/internal/store/record"
)

// seenSuffix names the empty file that says that a journal's generation has been seen in a state.
const seenSuffix = ".seen"

// Journal is the path of a generation's journal.
func (d Dir) Journal(generation string) string { return d.path("journal", generation+".log") }

// StartJournal writes a record as its generation's journal, and returns a writer for the changes to it.
func (d Dir) StartJournal(head journal.Head, r *record.Record) (*journal.Writer, error) {
	head.Workspace = workspace()
	return journal.Start(d.Journal(r.Generation), head, r)
}

// WriteJournal writes a record as its generation's journal.
func (d Dir) WriteJournal(head journal.Head, r *record.Record) error {
	head.Workspace = workspace()
	return journal.Write(d.Journal(r.Generation), head, r)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Acknowledge notes that a generation is in a state, so that no create from nothing takes it for its own.
func (d Dir) Acknowledge(generation string) {
	// Where there is no journal there is no directory, and nothing to take.
	_ = os.WriteFile(d.Journal(generation)+seenSuffix, nil, 0o600)
}

// HandOver keeps a failed first apply that Terraform lets go of, for the create that follows.
// That create may never come, so the record goes to the disk and not to memory.
func (d Dir) HandOver(r *record.Record, successorName string) error {
	if err := d.WriteJournal(journal.Head{Name: successorName, HandedOver: true}, r); err != nil {
		return err
	}
	return os.RemoveAll(d.Journal(r.Generation) + seenSuffix)
}

// Custody says whether a Terraform state holds a generation, as far as a work directory can tell.
type Custody uint8

const (
	// NotKnown is a generation that has no journal here, or whose first apply was killed.
	NotKnown Custody = iota
	// Returned was handed to Terraform, which has saved it unless it was killed just then.
	Returned
	// Saved has been seen in a state, or belongs to another workspace.
	Saved
)

// Custody looks a generation up.
func (d Dir) Custody(generation string) Custody {
	if exists(d.Journal(generation) + seenSuffix) {
		return Saved
	}
	switch head, err := journal.ReadHead(d.Journal(generation)); {
	case err != nil:
	case head.Workspace != workspace():
		return Saved
	case head.Returned:
		return Returned
	}
	return NotKnown
}

// Recalled is a record from the state, with what the journals know beyond it.
type Recalled struct {
	*record.Record
	// Merged is set when a journal was ahead of the state.
	Merged bool
	// Witnessed is set when the record's last apply ran in this directory.
	Witnessed bool
	// Superseded is set when a later create has taken the assembly over, and has told Terraform so.
	Superseded bool
}

// Recall brings a record from the state up to date. After a replacement that
// Terraform did not save, that is the record of the new generation.
func (d Dir) Recall(r *record.Record) (Recalled, diag.List) {
	j, err := journal.Read(d.Journal(r.Generation))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Recalled{Record: r}, nil
	case err != nil:
		return Recalled{}, Unreadable(err)
	case j.Record.Creates > r.Creates && j.Returned && !j.Destroyed:
		return Recalled{Record: r, Superseded: true}, nil
	}
	if !j.HandedOver {
		d.Acknowledge(r.Generation)
	}
	if !j.Record.Newer(r) {
		return Recalled{Record: r, Witnessed: !r.Newer(j.Record)}, nil
	}
	for j.Successor != "" && exists(d.Journal(j.Successor)) {
		if j, err = journal.Read(d.Journal(j.Successor)); err != nil {
			return Recalled{}, Unreadable(err)
		}
		d.Acknowledge(j.Record.Generation)
	}
	// Terraform still holds the object as tainted, whatever became of it since.
	j.Record.Creating = j.Record.Creating || r.Creating
	return Recalled{Record: j.Record, Merged: true, Witnessed: true}, nil
}

// Succeed notes in the journal of a destroyed generation which one replaces it.
// Terraform may be killed before it has saved either half of the replacement.
func (d Dir) Succeed(destroyed, successor string) error {
	j, err := journal.Read(d.Journal(destroyed))
	if err != nil {
		return err
	}
	j.Successor = successor
	return d.WriteJournal(j.Head, j.Record)
}

// Unreadable reports an error in reading a journal.
func Unreadable(err error) diag.List {
	return diag.Fail("The assembly's journal cannot be read", diag.Sentence(err))
}

// journalPaths lists the journals of all workspaces.
func (d Dir) journalPaths() []string {
	entries, _ := os.ReadDir(d.path("journal"))
	var paths []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".log") {
			paths = append(paths, d.path("journal", entry.Name()))
		}
	}
	return paths
}

// UnfinishedCreate finds the first apply that a create is to resume, or returns nil. That is one which
// no state holds: it was killed, or handed over. The user may vouch for one more, by its generation.
func (d Dir) UnfinishedCreate(target *concerto.Target, vouched string) (*journal.Journal, diag.List) {
	var best *journal.Journal
	for _, path := range d.journalPaths() {
		if exists(path + seenSuffix) {
			continue
		}
		// A journal whose head cannot be read may be this assembly's, so it is not passed over.
		head, err := journal.ReadHead(path)
		if err == nil && (head.Workspace != workspace() || head.Name != target.Name && head.Name != "" || head.Destroyed) {
			continue
		}
		j, err := journal.Read(path)
		if err != nil {
			return nil, Unreadable(err)
		}
		named, placed := j.Name == target.Name, j.Record.SharesMachine(target)
		handedOver := j.HandedOver && (named || placed && sharesInstance(j.Record, target))
		killed := !j.Returned || j.Format == 1 && j.Record.Creating && !hasFailed(j.Record) || j.Record.Generation == vouched
		if (handedOver || named && placed && killed) && (best == nil || j.HandedOver && named) {
			best = j
		}
	}
	return best, nil
}

// hasFailed tells a first apply that failed, which Terraform has saved, from one that was cut off.
func hasFailed(r *record.Record) bool {
	for _, in := range r.Instances {
		if in.Progress.Has(record.Failed) {
			return true
		}
	}
	return false
}

func sharesInstance(r *record.Record, target *concerto.Target) bool {
	for name, in := range r.Instances {
		if target.Instances[name].Type == r.TypeOf(in).Name {
			return true
		}
	}
	return false
}

// destroyed lists the journals that only tell of a destroy of this name.
func (d Dir) destroyed(name string) []string {
	return slices.DeleteFunc(d.journalPaths(), func(path string) bool {
		head, err := journal.ReadHead(path)
		return err != nil || !head.Destroyed || head.Name != name || head.Workspace != workspace()
	})
}

// Destroyed returns what is left of the records of this name that were destroyed from here.
func (d Dir) Destroyed(name string) []*record.Record {
	var records []*record.Record
	for _, path := range d.destroyed(name) {
		if j, err := journal.Read(path); err == nil {
			records = append(records, j.Record)
		}
	}
	return records
}

// ForgetDestroyed removes the journals of a destroyed name, but for one generation's.
// A state that still holds one of them learns of the destroy from the hosts.
func (d Dir) ForgetDestroyed(name, kept string) {
	for _, path := range d.destroyed(name) {
		if path != d.Journal(kept) {
			_ = os.Remove(path)
			_ = os.Remove(path + seenSuffix)
		}
	}
}
