package workdir

import (
	"encoding/json"
	"errors"
	"os"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

// Note tells which object of the state a planned create replaces. Under create_before_destroy, the process of the
// apply is shown nothing of that object before it has to plan the create again.
type Note struct {
	// Record is the object's, as the state has it.
	Record string `json:"record"`
	// Resumes is set for a failed first apply, which the create takes over. Any other object still holds its hosts.
	Resumes bool    `json:"resumes"`
	Author  Command `json:"author"`
}

// LeaveNote replaces the note for a record's name.
func (d Dir) LeaveNote(author Command, r *record.Record, resumes bool) diag.List {
	text, _ := json.Marshal(Note{r.Encode(), resumes, author}) // plain data cannot fail
	if err := errors.Join(d.Create(), os.WriteFile(d.lockPath(r.Name)+".note", text, 0o600)); err != nil {
		return diag.Warn("The work directory cannot be written", diag.Sentence(err))
	}
	return nil
}

// TakeNote removes the note for a name, and returns it if the reader may be applying the plan that left it.
// A command that makes a plan of its own applies no other.
func (d Dir) TakeNote(reader Command, name string) (note Note) {
	path := d.lockPath(name) + ".note"
	text, err := os.ReadFile(path)
	if err != nil || os.Remove(path) != nil || json.Unmarshal(text, &note) != nil || note.Author != reader && exists(string(reader)) {
		return Note{}
	}
	return note
}
