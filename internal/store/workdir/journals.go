package workdir

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/custody"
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
	pins := r.Pins()
	if head.Destroyed {
		pins = nil
	}
	return errors.Join(journal.Write(d.Journal(r.Generation), head, r), d.SharePins(r.Generation, pins))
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

// Custody says who has a generation, as far as its journal can tell. Nothing shows that one without a journal was saved.
func (d Dir) Custody(generation string) custody.State {
	head, err := journal.ReadHead(d.Journal(generation))
	switch {
	case err == nil && head.Workspace != workspace():
		return custody.Saved
	case head.Destroyed:
		return custody.Destroyed
	case exists(d.Journal(generation) + seenSuffix):
		return custody.Saved
	case head.HandedOver:
		return custody.HandedOver
	case head.Returned:
		return custody.Returned
	}
	return custody.Unsaved
}

// Recalled is a record from the state, with what the journals know beyond it.
type Recalled struct {
	*record.Record
	// Merged is set when a journal was ahead of the state. Journalled is set if one holds the record, merged or not.
	Merged, Journalled bool
	// Custody is Saved, or else Superseded once the later create has told Terraform of itself.
	Custody custody.State
}

// Recall brings a record from the state up to date. After a replacement that
// Terraform did not save, that is the record of the new generation.
func (d Dir) Recall(r *record.Record) (Recalled, diag.List) {
	j, err := journal.Read(d.Journal(r.Generation))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Recalled{Record: r, Custody: custody.Saved}, nil
	case err != nil:
		return Recalled{}, unreadable(err)
	case j.Record.Creates > r.Creates && j.Returned && !j.Destroyed:
		return Recalled{Record: r, Custody: custody.Superseded}, nil
	}
	if !j.HandedOver {
		d.Acknowledge(r.Generation)
	}
	if !j.Record.Newer(r) {
		return Recalled{Record: r, Journalled: !r.Newer(j.Record), Custody: custody.Saved}, nil
	}
	for j.Successor != "" && exists(d.Journal(j.Successor)) {
		if j, err = journal.Read(d.Journal(j.Successor)); err != nil {
			return Recalled{}, unreadable(err)
		}
		d.Acknowledge(j.Record.Generation)
	}
	// Terraform still holds the object as tainted, whatever became of it since.
	j.Record.Creating = j.Record.Creating || r.Creating
	return Recalled{Record: j.Record, Merged: true, Journalled: true, Custody: custody.Saved}, nil
}

func unreadable(err error) diag.List {
	return diag.Fail("The assembly's journal cannot be read", diag.Sentence(err))
}

// generations lists those in certain states whose journals have a name, or may have it.
func (d Dir) generations(name string, states ...custody.State) (found []string) {
	entries, _ := os.ReadDir(d.path("journal"))
	for _, entry := range entries {
		generation, isJournal := strings.CutSuffix(entry.Name(), ".log")
		if !isJournal || !slices.Contains(states, d.Custody(generation)) {
			continue
		}
		if head, _ := journal.ReadHead(d.Journal(generation)); head.Name == name || head.Name == "" {
			found = append(found, generation)
		}
	}
	return found
}

// UnfinishedCreate finds the first apply that a create is to resume, or returns nil.
// unclaimed is a generation that the user knows to be in no state. path is that of the journal, unless it was handed over.
func (d Dir) UnfinishedCreate(target *concerto.Target, unclaimed string) (r *record.Record, path string, _ diag.List) {
	for _, generation := range d.generations(target.Name, custody.Unsaved, custody.HandedOver, custody.Returned) {
		j, err := journal.Read(d.Journal(generation))
		if err != nil {
			return nil, "", unreadable(err)
		}
		named, placed := j.Name == target.Name, j.Record.SharesMachine(target)
		met, found := custody.Case{Call: custody.Create, State: d.Custody(generation), Fits: named && placed, Unclaimed: generation == unclaimed}, d.Journal(generation)
		if j.HandedOver {
			met.Fits, found = named || placed && sharesInstance(j.Record, target), ""
		} else if j.Format == 1 && j.Record.Creating && !slices.ContainsFunc(slices.Collect(maps.Values(j.Record.Instances)), hasFailed) {
			// That format calls an apply returned even if Terraform was killed. Only a failed action shows otherwise.
			met.State = custody.Unsaved
		}
		if custody.Decide(met) == custody.Resume && (r == nil || j.HandedOver && named) {
			r, path = j.Record, found
		}
	}
	return r, path, nil
}

func hasFailed(in *record.Instance) bool { return in.Progress.Has(record.Failed) }

func sharesInstance(r *record.Record, target *concerto.Target) bool {
	for name, in := range r.Instances {
		if target.Instances[name].Type == r.TypeOf(in).Name {
			return true
		}
	}
	return false
}

// Destroyed returns what is left of the records of this name that were destroyed from here.
func (d Dir) Destroyed(name string) (records []*record.Record) {
	for _, generation := range d.generations(name, custody.Destroyed) {
		if j, err := journal.Read(d.Journal(generation)); err == nil {
			records = append(records, j.Record)
		}
	}
	return records
}

// Begin removes the journals of a destroyed name: a state that still holds one learns of the destroy from the hosts.
// That of the generation which is replaced, if any, stays and leads to the new one, since Terraform may be killed
// before it has saved either half of the replacement.
func (d Dir) Begin(name, generation, replaced string) error {
	for _, old := range d.generations(name, custody.Destroyed) {
		if old != replaced {
			_ = errors.Join(os.Remove(d.Journal(old)), os.Remove(d.Journal(old)+seenSuffix))
		}
	}
	if replaced == "" {
		return nil
	}
	j, err := journal.Read(d.Journal(replaced))
	if err != nil {
		return err
	}
	j.Successor = generation
	return d.WriteJournal(j.Head, j.Record)
}
