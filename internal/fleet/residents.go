package fleet

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// residents is the instances of one machine, as far as its ownership depends on them.
// An assumption vouches for its own instance alone. A nil residents is a machine without instances.
type residents struct {
	// vouched holds the instances whose assumption this apply takes, each with the digest of that assumption.
	vouched map[string]string
	// unvouched lists the others, but for those that are dropped without an action.
	unvouched []string
	// taken holds the digests of all assumptions that the instances have taken.
	// released holds those of instances that are dropped while they still run, and may be adopted again.
	taken, released []string
	// staying and leaving list those of the unvouched that are there already.
	staying, leaving []string
}

func residentsOf(plan *planner.Plan) map[string]*residents {
	all := map[string]*residents{}
	add := func(name string, in *record.Instance, change planner.Change) {
		if in.StandsIn() {
			return
		}
		if all[in.Host] == nil {
			all[in.Host] = &residents{vouched: map[string]string{}}
		}
		r := all[in.Host]
		switch {
		case change.Forgotten:
			r.released = append(r.released, in.Assumed)
			return
		case in.Vouched:
			r.vouched[name] = in.Assumed
		default:
			r.unvouched = append(r.unvouched, name)
			if change.Removed {
				r.leaving = append(r.leaving, name)
			} else if !change.Added {
				r.staying = append(r.staying, name)
			}
		}
		if in.Assumed != "" {
			r.taken = append(r.taken, in.Assumed)
		}
	}
	changed := map[*record.Instance]bool{}
	for _, c := range plan.Changes {
		changed[c.Entry] = true
		add(c.Instance, c.Entry, *c)
	}
	for name, in := range plan.Start.Instances {
		if !changed[in] {
			add(name, in, planner.Change{})
		}
	}
	for _, r := range all {
		slices.Sort(r.unvouched)
		slices.Sort(r.released)
		slices.Sort(r.staying)
		slices.Sort(r.leaving)
	}
	return all
}

func (r *residents) someVouched() bool { return r != nil && len(r.vouched) > 0 }

func (r *residents) allVouched() bool { return r.someVouched() && len(r.unvouched) == 0 }

// someUnproved reports whether only the record says where some instance is.
func (r *residents) someUnproved() bool { return r != nil && len(r.staying)+len(r.leaving) > 0 }

// spent adds the assumptions of these instances to those that a marker lists.
func (r *residents) spent(earlier []string) []string {
	if r == nil {
		return earlier
	}
	digests := slices.DeleteFunc(slices.Clone(earlier), func(digest string) bool {
		_, released := slices.BinarySearch(r.released, digest)
		return released
	})
	digests = append(digests, r.taken...)
	slices.Sort(digests)
	return slices.Compact(digests)
}

// unvouchedRuns leaves out the runs of instances whose assumption overrules them.
func (r *residents) unvouchedRuns(runs []record.RunID) []record.RunID {
	return slices.DeleteFunc(slices.Clone(runs), func(id record.RunID) bool {
		return r != nil && r.vouched[id.Instance()] != ""
	})
}

// refuseSpent objects to assumptions that the generation of a marker has taken already.
func (r *residents) refuseSpent(hostName string, found Marker) error {
	if r == nil {
		return nil
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.vouched)), func(name string) bool {
		_, spent := slices.BinarySearch(found.Spent, r.vouched[name])
		return !spent
	})
	if len(names) == 0 {
		return nil
	}
	return RefuseAssumptions("on host "+hostName, names, found.holds())
}
