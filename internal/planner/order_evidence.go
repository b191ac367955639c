package planner

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

// awaitEvidence keeps each claim that is in doubt from its next holders, until an action shows that it is free.
// Where no action will, it refuses the plan.
func (b *orderBuilder) awaitEvidence(all map[claimKey][]holding) {
	for _, in := range b.assembly.instances {
		if in.fixed || b.assembly.start.IsLost(in.entry) {
			continue
		}
		for _, name := range in.entry.Unfreed {
			b.awaitUnfreed(in, in.claimKey(name, name), all)
		}
		if in.removed() {
			for key := range in.claimsAt(b.of(in).end, heldName) {
				b.orphan(in, key)
			}
		}
	}
	for i, orphan := range slices.Concat(b.assembly.start.Orphans, b.result.orphans) {
		for _, h := range all[claimKey{name: orphan.Claim}] {
			in := h.instance
			itself := i >= len(b.assembly.start.Orphans) && in.removed() && in.name == orphan.Instance
			if h.first > 0 && !itself {
				b.refuseTaker(h, orphan.Instance+" was dropped without giving it up", fmt.Sprintf(
					"If host %s is off, list it with `state = \"lost\"`. Otherwise stop %s there by hand, "+
						"and give an instance of that name an `assume` that says so.",
					orphan.HostName, orphan.Instance))
			}
		}
	}
}

func (b *orderBuilder) awaitUnfreed(in *instance, key claimKey, all map[claimKey][]holding) {
	// Holding the claim properly again, and then leaving it, is evidence too.
	retakes := slices.IndexFunc(all[key], func(h holding) bool { return h.instance == in && h.first > 0 })
	switch role := key.host == ""; {
	case in.undoes():
		// An undo that is dropped after a failure would leave the role in doubt for good.
		b.result.undoFrees[in] = b.result.undoFrees[in] || role && (retakes < 0 || in.removed() || in.entry.Returning)
	case retakes < 0 && in.removed():
		b.orphan(in, key)
		return
	}
	origin := evidence.of(in)
	for _, h := range all[key] {
		switch {
		case h.instance == in || h.first == 0:
		case in.undoes():
			b.result.undoFrees[in] = true
			b.order(in.point(concerto.Undone), h.point(concerto.Acquire, h.first), origin)
		case retakes >= 0:
			again := all[key][retakes]
			b.order(again.point(concerto.Released, again.last), h.point(concerto.Acquire, h.first), origin)
		default:
			why := " may still hold it: its action or its check has failed, and it has no `undo` with a script"
			b.refuseTaker(h, in.name+why, fmt.Sprintf(
				"Repair %s first, by applying a configuration in which it has the claim. "+
					"Or stop it by hand and say so with `assume`. If host %s is off, set `state = \"lost\"`.",
				in.name, record.HostName(in.entry.Host)))
		}
	}
}

func (b *orderBuilder) orphan(in *instance, key claimKey) {
	if key.host == "" {
		b.result.orphans = append(b.result.orphans, record.Orphan{
			Claim: key.name, Instance: record.InstanceName(in.name),
			HostName: record.HostName(in.entry.Host), Host: b.assembly.start.Machines[in.entry.Host].Host,
		})
	}
}

func (b *orderBuilder) refuseTaker(h holding, why, advice string) {
	in := h.instance
	if in.removed() {
		b.result.barred = append(b.result.barred, h)
	}
	detail := fmt.Sprintf("%s is to take the claim %q, but %s. %s", in.name, in.typ.Ports[h.port].Name, why, advice)
	b.result.problems = append(b.result.problems,
		diag.Of(diag.Impossible, "A claim is not known to be free", detail, "instances", in.name)...)
}
