package fleet

import (
	"context"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/receipt"
	"terraform-provider-concerto/internal/store/record"
)

// knowledge is what a record can tell of the runs on its hosts.
type knowledge struct {
	// serial is that of the apply to come.
	serial   int
	machines map[string]record.Machine
	inFlight map[string]bool
	stamps   map[string]bool
	// spent and undos are for the runs of formats 1 and 2: the counts of those that have ended, and the ids of the queued
	// undos and evictions, which may have started already.
	spent map[string]int
	undos map[record.RunID]bool
	// reached is the digest of the configuration that the last apply has finished, if it has.
	reached string
}

// knowledgeOf takes the machines under the keys by which they will be reached.
func knowledgeOf(r *record.Record, machines map[string]record.Machine) knowledge {
	k := knowledge{
		serial: r.Serial, machines: maps.Clone(machines), spent: maps.Clone(r.Runs),
		inFlight: map[string]bool{}, stamps: map[string]bool{}, undos: map[record.RunID]bool{},
	}
	if !r.Open {
		k.serial, k.reached = k.serial+1, r.Digest
	}
	k.stamps[Marker{Serial: r.Serial, Digest: r.Digest}.stamp()] = true
	for _, m := range r.Machines {
		for _, stamp := range append([]string{m.Stamp}, m.Announced...) {
			k.stamps[stamp] = true
		}
	}
	for _, g := range r.Groups {
		for _, leaver := range g.Evictions {
			k.undos[r.CountedRun(leaver, record.EvictTransition, true)] = true
		}
	}
	for name, in := range r.Instances {
		for _, undo := range in.Undo {
			k.undos[r.CountedRun(name, undo, true)] = true
		}
		for _, id := range in.InFlight() {
			k.inFlight[id] = true
		}
	}
	return k
}

// inventory is the receipts of one machine, held against a record.
type inventory struct {
	// old holds the ids of those that the record has long had.
	old []string
	// Found has those that it lacks, and that say what they were. It has runs only if some of them have a fact.
	receipt.Found
	// undescribed holds those of formats 1 and 2 that it lacks, and damaged those whose facts the host has lost.
	undescribed, damaged []record.RunID
	// behind is set if the marker tells of an unfinished apply that the record lacks, which may have run things elsewhere.
	behind bool
}

// isOutdated reports whether an apply that the record lacks has finished, so that some other state should hold it.
func (k knowledge) isOutdated(m Marker, inv inventory) bool {
	return m.Serial > k.serial || m.Finished && !k.stamps[m.stamp()] && len(inv.Runs) > 0
}

// takeInventory reads no more than the runs' ids, unless the record lacks some, or their results.
func (k knowledge) takeInventory(ctx context.Context, machine Machine, key string, m Marker, runs []string) (inventory, error) {
	inv := inventory{
		Found:  receipt.Found{Key: key, Marked: m.under, Space: m.Space, Stamp: m.stamp()},
		behind: m.Format > 2 && !m.Finished && m.Serial == k.serial && !k.stamps[m.stamp()],
	}
	entry := k.machines[key]
	var fresh, inFlight []string
	for _, text := range runs {
		id, ok := record.ParseRunID(text)
		inv.LastRun = max(inv.LastRun, id.Number)
		switch {
		case !ok:
		case k.inFlight[text]:
			inFlight = append(inFlight, text)
		// A machine that has left the configuration and come back has nothing to tell of the time before.
		case id.Number > entry.LastRun && (entry.Marked != "" || id.Serial >= k.serial):
			fresh = append(fresh, text)
		case id.Number == 0 && k.lacksCounted(m, id):
			inv.undescribed = append(inv.undescribed, id)
		case id.Serial < k.serial:
			inv.old = append(inv.old, text)
		}
	}
	if len(fresh)+len(inFlight) == 0 {
		return inv, nil
	}
	receipts, err := machine.Receipts(ctx, m.Space, slices.Concat(fresh, inFlight))
	if err != nil {
		return inv, err
	}
	k.describe(&inv, fresh, receipts)
	for _, text := range inFlight {
		if found := receipts[text]; found.Outputs != nil {
			id, _ := record.ParseRunID(text)
			fact, _ := receipt.Parse(found.Facts) // The record has the run itself.
			inv.Succeeded = append(inv.Succeeded, receipt.Run{ID: id, Fact: fact, Outputs: found.Outputs})
		}
	}
	return inv, nil
}

func (k knowledge) describe(inv *inventory, fresh []string, receipts map[string]host.Receipt) {
	facts, newest := map[string]*receipt.Fact{}, map[string]int{}
	var bare []receipt.Run
	for _, text := range fresh {
		id, _ := record.ParseRunID(text)
		found := receipts[text]
		run := receipt.Run{ID: id, Outputs: found.Outputs}
		if len(found.Facts) > 0 {
			if facts[found.Facts[0]] == nil {
				facts[found.Facts[0]], _ = receipt.Parse(found.Facts) // One that is damaged is as good as none.
			}
			run.Fact = facts[found.Facts[0]]
		}
		if run.Fact == nil {
			bare = append(bare, run)
			continue
		}
		newest[id.Instance()] = max(newest[id.Instance()], id.Number)
		if k.ranOn(inv.Key, run.Fact) {
			inv.Runs = append(inv.Runs, run)
		}
	}
	for _, run := range bare {
		if run.ID.Number > newest[run.ID.Instance()] {
			inv.damaged = append(inv.damaged, run.ID)
		} else if len(inv.Runs) > 0 {
			inv.Runs = append(inv.Runs, run)
		}
	}
	// A fact shows all that its instance had done before.
	inv.undescribed = slices.DeleteFunc(inv.undescribed, func(id record.RunID) bool {
		superseded := newest[id.Instance()] > 0 && len(inv.Runs) > 0
		if superseded {
			inv.Runs = append(inv.Runs, receipt.Run{ID: id})
		}
		return superseded
	})
}

// ranOn tells a machine's receipts from those of others that share its home directory. Of two hosts that are one
// machine, the one that the fact names takes it.
func (k knowledge) ranOn(key string, fact *receipt.Fact) bool {
	named, listed := k.machines[fact.Instance.Host]
	if listed && fact.IsOf(fact.Instance.Host, named) {
		return key == fact.Instance.Host
	}
	return fact.IsOf(key, k.machines[key])
}

// newRuns lists the runs that the record lacks, and can take up.
func (inv inventory) newRuns() (ids []record.RunID) {
	for _, run := range inv.Runs {
		if run.Fact != nil {
			ids = append(ids, run.ID)
		}
	}
	return ids
}
