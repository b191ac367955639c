package order

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/store/record"
)

// orderPaths lets a file take a path only once the instances with another file there have let go of it.
func (b *builder) orderPaths() {
	type giver struct {
		in    *reconcile.Instance
		value record.Value
	}
	givers := map[[2]string][]giver{}
	for _, in := range b.assembly.Instances {
		if !in.Tidies(b.Of(in)) {
			continue
		}
		for _, path := range in.Entry.Paths() {
			if value, _ := in.Entry.ValueAt(path); !in.EndsWithFileAt(path) {
				key := [2]string{in.Entry.Host, path}
				givers[key] = append(givers[key], giver{in, value})
			}
		}
	}
	if len(givers) == 0 {
		return
	}
	for _, in := range b.assembly.Instances {
		for step, x := range b.Of(in).Steps {
			for _, i := range x.Fired {
				tr := &in.Type.Transitions[i]
				for _, name := range tr.Applies {
					value := in.Entry.Params[name].Wanted()
					for _, g := range givers[[2]string{in.Entry.Host, value.Site.Path}] {
						if !in.Removed() && !slices.Contains([]*reconcile.Instance{in, in.Predecessor}, g.in) && !g.value.SameButEdition(value) {
							b.order(g.in.Point(concerto.Healthy), in.ActionPoint(concerto.Start, step, tr), PathWait.of(in))
						}
					}
				}
			}
		}
	}
}
