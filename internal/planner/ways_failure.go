package planner

import (
	"cmp"
	"slices"
)

// failure says that an instance has no way.
type failure struct {
	instance *instance
	// requirements are those that could not be met together. There are none if the goal itself is out of reach.
	requirements []requirement
	// certain is set when no choice that was made elsewhere could have avoided the failure.
	certain bool
	// cutShort is set when the search reached a limit, so that a way may exist.
	cutShort bool
}

// diagnose narrows an instance's requirements down to some that cannot be met together. It tries the instance's own
// first, so that an imposed one is blamed only if it must be.
func (c *chooser) diagnose(in *instance, all []requirement, cutShort bool) *failure {
	f := &failure{instance: in, cutShort: cutShort}
	hard := slices.DeleteFunc(slices.Clone(all), func(req requirement) bool {
		return req.optional || !req.isDemand() && !req.isBan()
	})
	if pinned := c.decided.pinned[in]; pinned != nil {
		f.requirements = slices.DeleteFunc(hard, func(req requirement) bool { return pinned.meets([]requirement{req}) })
		return f
	}
	if cutShort {
		return f
	}
	weight := func(req requirement) int {
		if req.imposed {
			return 2
		}
		return min(req.cause, 1)
	}
	slices.SortStableFunc(hard, func(a, b requirement) int { return cmp.Compare(weight(a), weight(b)) })
	fails := func(requirements []requirement) bool {
		found := c.find(in, requirements)
		return found.way == nil && !found.cutShort
	}
	// Each pass finds, by bisection, the last requirement of the shortest prefix that fails.
	for !fails(f.requirements) && len(hard) > 0 {
		low, high := 1, len(hard)
		for low < high {
			if middle := (low + high) / 2; fails(slices.Concat(f.requirements, hard[:middle])) {
				high = middle
			} else {
				low = middle + 1
			}
		}
		f.requirements, hard = append(f.requirements, hard[low-1]), hard[:low-1]
	}
	imposed := 0
	f.certain = !c.decided.together[in]
	for _, req := range f.requirements {
		if req.imposed {
			imposed++
		}
		if c.decided.guessed(in, req) || req.imposed && req.kind == release && len(in.uses[req.port].members) > 1 {
			f.certain = false
		}
	}
	f.certain = f.certain && imposed <= 1
	return f
}

// pushBack answers a failure on an imposed demand with a ban at the other end of the connection. It reports whether
// there was anything new to ban.
func (c *chooser) pushBack(f *failure) bool {
	at := slices.IndexFunc(f.requirements, func(req requirement) bool { return req.imposed })
	if at < 0 {
		return false
	}
	in, req, banned := f.instance, f.requirements[at], false
	c.decided.causes = append(c.decided.causes, f)
	ban := func(other *instance, kind requirementKind, port int) {
		if c.decided.ask(other, requirement{kind: kind, port: port, cause: len(c.decided.causes)}) {
			// Until it is planned again, its old way must not impose the requirement anew.
			c.forgetWay(other)
			c.revisit(other)
			banned = true
		}
	}
	if req.kind == enter {
		for _, u := range in.provides[req.port].users {
			if u.is(isMember, in.provides[req.port]) && u.unsure {
				ban(u.user, neverEnter, u.port)
				f.certain = f.certain && len(u.members) == 1
			}
		}
		return banned
	}
	closing := slices.DeleteFunc(slices.Clone(in.uses[req.port].relied), func(p *providePort) bool {
		return !c.ways.closes(p)
	})
	if slices.ContainsFunc(closing, func(p *providePort) bool { return p.provider.removed() }) {
		return false
	}
	for _, p := range closing {
		ban(p.provider, neverRelease, p.port)
	}
	return banned
}

// involved lists the instances whose ways led to a failure.
func (f *failure) involved(d *wayDecisions) []*instance {
	var found []*instance
	seen := map[int]bool{}
	for todo := []*failure{f}; len(todo) > 0; todo = todo[1:] {
		in := todo[0].instance
		found = append(found, in)
		for _, req := range todo[0].requirements {
			switch {
			case req.cause > 0 && !seen[req.cause]:
				seen[req.cause], todo = true, append(todo, d.causes[req.cause-1])
			case slices.Contains([]requirementKind{runTrigger, applyParam, stepAside, restart, neverDestroy, neverReboot, neverServe}, req.kind):
			case req.port < len(in.uses):
				for _, p := range slices.Concat(in.uses[req.port].relied, in.uses[req.port].members) {
					found = append(found, p.provider)
				}
			case in.provides[req.port] != nil:
				for _, u := range in.provides[req.port].users {
					found = append(found, u.user)
				}
			}
		}
	}
	return found
}
