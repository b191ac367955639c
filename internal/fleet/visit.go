package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/receipt"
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
	// resumes, if set, reports whether the apply of a marker is the one at hand.
	resumes func(Marker) bool

	mu sync.Mutex
	// silent holds the machines that did not answer, so that each delays a refresh only once.
	silent map[string]error
}

// NewVisitor connects to nothing yet.
func NewVisitor(access Access, r *record.Record) *Visitor {
	return &Visitor{access: access, pool: access.NewPool(access.Settings), record: r, silent: map[string]error{}, knows: knowledgeOf(r, r.Machines)}
}

// Reread is for a record that has learned more.
func (v *Visitor) Reread() { v.knows = knowledgeOf(v.record, v.record.Machines) }

// Close ends the connections.
func (v *Visitor) Close() { v.pool.Close() }

// Visit is what a machine shows of the assembly.
type Visit struct {
	Machine runner.Machine
	// Doubt is set if the machine does not bear the record out. Its checks would then prove nothing.
	Doubt record.Doubt
	// Behind is set if it tells of an apply whose result was lost, which Recover reads.
	Behind bool
	// SealKey is that of the marker.
	SealKey string

	found receipt.Found
}

// Visit tries a machine once.
func (v *Visitor) Visit(ctx context.Context, key string) (visit Visit, err error) {
	v.mu.Lock()
	err = v.silent[key]
	v.mu.Unlock()
	if err == nil {
		visit, err = v.reach(ctx, key)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.silent[key] = err
	return visit, err
}

// Machine gives a machine whatever its marker says, for a look that changes nothing.
func (v *Visitor) Machine(key string) (Machine, error) {
	target, err := v.access.target(v.record.Machines, key)
	if err != nil {
		return nil, err
	}
	return v.pool.Machine(target), nil
}

func (v *Visitor) reach(ctx context.Context, key string) (Visit, error) {
	target, err := v.access.target(v.record.Machines, key)
	if err != nil {
		return Visit{}, err
	}
	// A refresh keeps no key that it meets, so a host on which nothing has run gets a password only if its key is known.
	target.RetryFor, target.GuardPasswords = visitPatience, v.resumes == nil && v.record.Machines[key].Marked == ""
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
	}
	runs, err := shown.runs(ctx, found.Space)
	if err != nil {
		return Visit{}, err
	}
	inv, err := v.knows.takeInventory(ctx, m, key, found, runs)
	unplaced := slices.ContainsFunc(inv.undescribed, func(id record.RunID) bool { return !v.knows.undos[id] }) && !v.knows.repairedOnly(found)
	visit := Visit{Machine: m, SealKey: found.SealKey, Behind: len(inv.Runs) > 0 || inv.behind, found: inv.Found}
	switch {
	case v.knows.isOutdated(found, inv) && (v.resumes == nil || !v.resumes(found)), len(inv.damaged) > 0:
		visit = Visit{Doubt: record.UnknownRuns}
	case unplaced:
		visit.Doubt = record.UnknownRuns
	}
	return visit, err
}
