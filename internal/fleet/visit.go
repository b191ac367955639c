package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// visitPatience is how long a dead host can delay a plan.
const visitPatience = 5 * time.Second

// ErrUnknownRuns says that what a check would see on a machine may be the work of another apply.
var ErrUnknownRuns = errors.New("an apply that this state does not know has run actions there")

// Visitor reaches a record's machines for a refresh. It takes no lock and changes nothing.
type Visitor struct {
	access Access
	pool   Pool
	record *record.Record
	knows  knowledge
}

// NewVisitor connects to nothing yet.
func NewVisitor(access Access, r *record.Record) *Visitor {
	return &Visitor{access: access, pool: access.NewPool(access.Settings), record: r, knows: knowledgeOf(r)}
}

// Close ends the connections.
func (v *Visitor) Close() { v.pool.Close() }

// Visit tries a machine once. An unsaved apply of the record's own configuration
// can only have been a repair; its runs there are returned.
func (v *Visitor) Visit(ctx context.Context, key string) (m runner.Machine, repair []record.RunID, err error) {
	target, err := v.access.target(v.record.Machines, key)
	if err != nil {
		return nil, nil, err
	}
	target.ConnectTimeout = visitPatience
	machine := v.pool.Machine(target)
	// Connecting costs CPU here, so many hosts at once get longer.
	reach, cancel := context.WithTimeout(ctx, visitPatience+time.Duration(len(v.record.Machines))*50*time.Millisecond)
	defer cancel()
	if err := machine.Probe(reach); err != nil {
		return nil, nil, err
	}
	repair, err = v.unsavedRuns(ctx, machine)
	return machine, repair, err
}

func (v *Visitor) unsavedRuns(ctx context.Context, m Machine) ([]record.RunID, error) {
	ctx, cancel := context.WithTimeout(ctx, HangPatience)
	defer cancel()
	r := v.record
	found, err := readMarker(ctx, m, r.Name)
	if err != nil || found.Generation != r.Generation {
		return nil, err
	}
	runs, err := m.Runs(ctx, found.Space)
	_, unknown := v.knows.sort(found, runs)
	unknown = slices.DeleteFunc(unknown, func(id record.RunID) bool { return v.knows.undos[id] })
	if len(unknown) > 0 && (r.Open || found.Serial != v.knows.serial || found.Digest != r.Digest) {
		return nil, ErrUnknownRuns
	}
	return unknown, err
}
