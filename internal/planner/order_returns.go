package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// orderReturns lets nothing start on a machine that was lost before its former holders
// have given up their roles, and its owed teardowns have run.
func (b *orderBuilder) orderReturns() {
	type debt struct {
		instance *instance
		done     concerto.Point
	}
	first := map[string][]debt{}
	for _, in := range b.assembly.instances {
		if !in.entry.Returning || in.fixed || in.forgotten {
			continue
		}
		add := func(done concerto.Point) { first[in.entry.Host] = append(first[in.entry.Host], debt{in, done}) }
		if in.removed() {
			add(in.point(concerto.Gone))
			continue
		}
		if in.undoes() && slices.ContainsFunc(in.entry.Unfreed, concerto.IsRole) {
			add(in.point(concerto.Undone))
		}
		for key, port := range in.claimsAt(in.start, heldName) {
			if key.host == "" {
				add(holding{instance: in, port: port}.point(concerto.Released, 0))
			}
		}
	}
	for _, in := range b.assembly.instances {
		// Steps that only leave ports start nothing, and the others may be waiting for them.
		step := slices.IndexFunc(b.of(in).steps, func(step Step) bool {
			return step.To.ActivePorts() >= step.From.ActivePorts() && len(step.Fired) > 0
		})
		if step < 0 || in.removed() {
			continue
		}
		for _, d := range first[in.entry.Host] {
			if d.instance != in {
				b.hold(in, step, returnWait.of(in), d.done)
			}
		}
	}
}
