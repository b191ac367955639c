package choose

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
)

// Failure says that an instance has no way.
type Failure struct {
	Instance *reconcile.Instance
	// Requirements are those that could not be met together. There are none if the goal itself is out of reach.
	Requirements []search.Requirement
	// Certain is set when no choice that was made elsewhere could have avoided the failure.
	Certain bool
	// CutShort is set when the search reached a limit, so that a way may exist.
	CutShort bool
}

// diagnose narrows an instance's requirements down to some that cannot be met together. It tries the instance's own
// first, so that an imposed one is blamed only if it must be.
func (c *chooser) diagnose(in *reconcile.Instance, all []search.Requirement, cutShort bool) *Failure {
	f := &Failure{Instance: in, CutShort: cutShort}
	hard := slices.DeleteFunc(slices.Clone(all), func(req search.Requirement) bool {
		return req.Optional || !req.IsDemand() && !req.IsBan()
	})
	if pinned := c.decided.Pinned[in]; pinned != nil {
		f.Requirements = slices.DeleteFunc(hard, func(req search.Requirement) bool { return pinned.Meets([]search.Requirement{req}) })
		return f
	}
	if cutShort {
		return f
	}
	weight := func(req search.Requirement) int {
		if req.Imposed {
			return 2
		}
		return min(req.Cause, 1)
	}
	slices.SortStableFunc(hard, func(a, b search.Requirement) int { return cmp.Compare(weight(a), weight(b)) })
	fails := func(requirements []search.Requirement) bool {
		found := c.find(in, requirements)
		return found.Way == nil && !found.CutShort
	}
	// Each pass finds, by bisection, the last requirement of the shortest prefix that fails.
	for !fails(f.Requirements) && len(hard) > 0 {
		low, high := 1, len(hard)
		for low < high {
			if middle := (low + high) / 2; fails(slices.Concat(f.Requirements, hard[:middle])) {
				high = middle
			} else {
				low = middle + 1
			}
		}
		f.Requirements, hard = append(f.Requirements, hard[low-1]), hard[:low-1]
	}
	imposed := 0
	f.Certain = !c.decided.Together[in]
	for _, req := range f.Requirements {
		if req.Imposed {
			imposed++
		}
		if c.decided.Guessed(in, req) || req.Imposed && req.Kind == search.Release && len(in.Uses[req.Port].Members) > 1 {
			f.Certain = false
		}
	}
	f.Certain = f.Certain && imposed <= 1
	return f
}

// pushBack answers a failure on an imposed demand with a ban at the other end of the connection. It reports whether
// there was anything new to ban.
func (c *chooser) pushBack(f *Failure) bool {
	at := slices.IndexFunc(f.Requirements, func(req search.Requirement) bool { return req.Imposed })
	if at < 0 {
		return false
	}
	in, req, banned := f.Instance, f.Requirements[at], false
	c.decided.Causes = append(c.decided.Causes, f)
	ban := func(other *reconcile.Instance, kind search.Kind, port int) {
		if c.decided.Ask(other, search.Requirement{Kind: kind, Port: port, Cause: len(c.decided.Causes)}) {
			// Until it is planned again, its old way must not impose the requirement anew.
			c.forgetWay(other)
			c.revisit(other)
			banned = true
		}
	}
	if req.Kind == search.Enter {
		for _, u := range in.Provide(req.Port).Users {
			if u.Is(reconcile.IsMember, in.Provide(req.Port)) && u.Unsure {
				ban(u.User, search.NeverEnter, u.Port)
				f.Certain = f.Certain && len(u.Members) == 1
			}
		}
		return banned
	}
	closing := slices.DeleteFunc(slices.Clone(in.Uses[req.Port].Relied), func(p *reconcile.ProvidePort) bool {
		return !c.ways.Closes(p)
	})
	if slices.ContainsFunc(closing, func(p *reconcile.ProvidePort) bool { return p.Provider.Removed() }) {
		return false
	}
	for _, p := range closing {
		ban(p.Provider, search.NeverRelease, p.Port)
	}
	return banned
}

// Involved lists the instances whose ways led to a failure.
func (f *Failure) Involved(d *Decisions) []*reconcile.Instance {
	var found []*reconcile.Instance
	seen := map[int]bool{}
	for todo := []*Failure{f}; len(todo) > 0; todo = todo[1:] {
		in := todo[0].Instance
		found = append(found, in)
		for _, req := range todo[0].Requirements {
			switch {
			case req.Cause > 0 && !seen[req.Cause]:
				seen[req.Cause], todo = true, append(todo, d.Causes[req.Cause-1])
			case slices.Contains([]search.Kind{search.RunTrigger, search.ApplyParam, search.StepAside, search.Restart, search.NeverDestroy, search.NeverReboot, search.NeverServe}, req.Kind):
			case req.Port < len(in.Uses):
				for _, p := range slices.Concat(in.Uses[req.Port].Relied, in.Uses[req.Port].Members) {
					found = append(found, p.Provider)
				}
			case in.Type.Ports[req.Port].Kind == concerto.Provide:
				for _, u := range in.Provide(req.Port).Users {
					found = append(found, u.User)
				}
			}
		}
	}
	return found
}
