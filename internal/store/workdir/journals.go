package workdir

import (
	"errors"
	"io/fs"
	"os"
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

// Unacknowledged reports whether a generation has a journal here, and was never seen in a state.
func (d Dir) Unacknowledged(generation string) bool {
	return exists(d.Journal(generation)) && !exists(d.Journal(generation)+seenSuffix)
}

// Acknowledge notes that a finished first apply has reached a state, so that no create mistakes it for its own.
func (d Dir) Acknowledge(r *record.Record) {
	if !r.Creating {
		// Where there is no journal there is no directory, and nothing to mistake.
		_ = os.WriteFile(d.Journal(r.Generation)+seenSuffix, nil, 0o600)
	}
}

// Recalled is a record from the state, with what its journal knows beyond it.
type Recalled struct {
	*record.Record
	// Merged is set when the journal was ahead of the state.
	Merged bool
	// Superseded is set when a later create has taken the assembly over, and has told Terraform so.
	Superseded bool
}

// Recall brings a record from the state up to date.
func (d Dir) Recall(r *record.Record) (Recalled, diag.List) {
	j, err := journal.Read(d.Journal(r.Generation))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Recalled{Record: r}, nil
	case err != nil:
		return Recalled{}, unreadable(err)
	case j.Record.Creates > r.Creates && j.Returned:
		return Recalled{Record: r, Superseded: true}, nil
	}
	d.Acknowledge(r)
	if !j.Record.Newer(r) {
		return Recalled{Record: r}, nil
	}
	// Terraform still holds the object as tainted, whatever became of it since.
	j.Record.Creating = j.Record.Creating || r.Creating
	return Recalled{Record: j.Record, Merged: true}, nil
}

func unreadable(err error) diag.List {
	return diag.Fail("The assembly's journal cannot be read", diag.Sentence(err))
}

// OfferToCreate gives a journal to a failed first apply that ran in another directory.
// Under create_before_destroy the next create comes first, and is shown no state.
func (d Dir) OfferToCreate(r *record.Record) diag.List {
	if exists(d.Journal(r.Generation)) {
		return nil
	}
	if err := errors.Join(d.Create(), d.WriteJournal(journal.Head{Name: r.Name}, r)); err != nil {
		return diag.Warn("The work directory cannot be written", diag.Sentence(err))
	}
	return nil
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

// UnfinishedCreate finds the first apply that a create is to resume: one that failed, was
// killed, or ended without Terraform ever having saved it. It returns nil if there is none.
// createdNow tells the generations that this process has created, which Terraform does know.
func (d Dir) UnfinishedCreate(target *concerto.Target, createdNow func(generation string) bool) (*journal.Journal, diag.List) {
	var best *journal.Journal
	for _, path := range d.journalPaths() {
		if exists(path + seenSuffix) {
			continue
		}
		// A journal whose head cannot be read may be this assembly's, so it is not passed over.
		if head, err := journal.ReadHead(path); err == nil && (head.Workspace != workspace() || head.Name != target.Name && head.Name != "") {
			continue
		}
		j, err := journal.Read(path)
		if err != nil {
			return nil, unreadable(err)
		}
		named, placed := j.Name == target.Name, j.Record.SharesMachine(target)
		handedOver := j.HandedOver && (named || placed && sharesInstance(j.Record, target))
		unsaved := named && placed && !createdNow(j.Record.Generation) &&
			(j.Record.Creating || len(j.Record.Instances) > 0 && record.FingerprintOf(target).Matches(j.Digest))
		if (handedOver || unsaved) && (best == nil || j.HandedOver && named) {
			best = j
		}
	}
	return best, nil
}

func sharesInstance(r *record.Record, target *concerto.Target) bool {
	for name, in := range r.Instances {
		if target.Instances[name].Type == r.TypeOf(in).Name {
			return true
		}
	}
	return false
}

// ForgetDestroyed removes the journals that only tell of a destroy of this name.
func (d Dir) ForgetDestroyed(name string) {
	for _, path := range d.journalPaths() {
		if head, err := journal.ReadHead(path); err == nil && head.Destroyed && head.Name == name && head.Workspace == workspace() {
			_ = os.Remove(path)
			_ = os.Remove(path + seenSuffix)
		}
	}
}
