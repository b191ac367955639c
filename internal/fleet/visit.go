package fleet

import (
	"context"
	"slices"
	"time"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// visitPatience is how long a dead host can delay a plan.
const visitPatience = 5 * time.Second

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

// Visit is what a machine shows of the assembly.
type Visit struct {
	Machine runner.Machine
	// Doubt is set if the machine does not bear the record out. Its checks would then prove nothing.
	Doubt record.Doubt
	// Repair holds the runs of an unsaved apply that show a repair. Those are all of them if it had the
	// record's own configuration, and otherwise its undos.
	Repair []record.RunID
	// SealKey is that of the marker.
	SealKey string
}

// Visit tries a machine once.
func (v *Visitor) Visit(ctx context.Context, key string) (Visit, error) {
	target, err := v.access.target(v.record.Machines, key)
	if err != nil {
		return Visit{}, err
	}
	target.RetryFor = visitPatience
	machine := v.pool.Machine(target)
	shown := foresee(machine, v.record.Name, v.record.Generation, "", v.record.Machines[key])
	// Connecting costs CPU here, so many hosts at once get longer.
	if err := machine.Probe(ctx, visitPatience+time.Duration(len(v.record.Machines))*50*time.Millisecond); err != nil {
		return Visit{}, err
	}
	return v.compare(ctx, shown, key)
}

func (v *Visitor) compare(ctx context.Context, shown *sight, key string) (Visit, error) {
	ctx, cancel := context.WithTimeout(ctx, check.Patience)
	defer cancel()
	if err := shown.take(ctx); err != nil {
		return Visit{}, err
	}
	m, r, entry := shown.machine, v.record, v.record.Machines[key]
	found, err := findMarker(ctx, shown, r.Name, r.Generation, entry)
	if err != nil {
		return Visit{}, err
	}
	switch custody.Decide(found.meet(r.Generation, r.Creates, entry, func(string) custody.State { return custody.Saved })) {
	case custody.Begin:
		if entry.ExpectsMarker(key) {
			return Visit{Doubt: record.Unmarked}, nil
		}
		return Visit{Machine: m}, nil
	case custody.Refuse:
		return Visit{Doubt: record.Taken}, nil
	}
	if found.Wiped && entry.ExpectsMarker(key) {
		return Visit{Doubt: record.Unmarked}, nil
	} else if found.Serial > v.knows.serial {
		return Visit{Doubt: record.UnknownRuns}, nil
	}
	runs, err := shown.runs(ctx, found.Space)
	_, unknown := v.knows.sort(found, runs)
	unknown = slices.DeleteFunc(unknown, func(id record.RunID) bool { return v.knows.undos[id] })
	if len(unknown) > 0 && (r.Open || found.Serial != v.knows.serial || found.Digest != r.Digest) {
		undos := slices.DeleteFunc(unknown, func(id record.RunID) bool { return !id.Undo() || id.Serial != v.knows.serial })
		return Visit{Doubt: record.UnknownRuns, Repair: undos}, nil
	}
	return Visit{Machine: m, Repair: unknown, SealKey: found.SealKey}, err
}
