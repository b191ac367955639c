package workdir

import (
	"encoding/json"
	"errors"
	"os"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/journal"
	"terraform-provider-concerto/internal/store/record"
)

// Under create_before_destroy, the process of an apply is shown nothing of the object that is replaced before
// it has to plan the create again. So the process of the plan leaves a note. The first plan of a create
// that sees no such object takes it. If that is the plan of another state, its apply finds none.

// Note tells which object of the state a planned create replaces.
type Note struct {
	// Record is the object's, as the state has it.
	Record string `json:"record"`
	// Resumes is set for a failed first apply, which the create takes over. Any other object still holds its hosts.
	Resumes bool `json:"resumes"`
}

func (d Dir) note(name string) string {
	return d.path("locks", record.Digest(workspace()+"\x00"+name)+".note")
}

// LeaveNote also gives a record that is to be resumed a journal, in case it ran in another directory.
func (d Dir) LeaveNote(r *record.Record, resumes bool) diag.List {
	err := d.Create()
	if err == nil && resumes && !exists(d.Journal(r.Generation)) {
		err = d.WriteJournal(journal.Head{Name: r.Name, Returned: true}, r)
		d.Acknowledge(r.Generation)
	}
	text, _ := json.Marshal(Note{r.Encode(), resumes}) // plain data cannot fail
	if err = errors.Join(err, os.WriteFile(d.note(r.Name), text, 0o600)); err != nil {
		return diag.Warn("The work directory cannot be written", diag.Sentence(err))
	}
	return nil
}

// TakeNote removes the note for a name, and returns it if there was one.
func (d Dir) TakeNote(name string) (note Note, found bool) {
	text, err := os.ReadFile(d.note(name))
	return note, err == nil && os.Remove(d.note(name)) == nil && json.Unmarshal(text, &note) == nil
}
