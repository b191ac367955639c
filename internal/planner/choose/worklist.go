package choose

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/queue"
)

// chooser builds the ways of one round.
type chooser struct {
	assembly *reconcile.Assembly
	finder   *search.Finder
	decided  *Decisions
	ways     *Ways
	// work holds the instances to look at, providers first. queued marks them by id.
	work   queue.Queue[*reconcile.Instance]
	queued []bool
	// deferred holds the neighbours of reboots, and the users of lists that follow a roll. They are looked at together,
	// or the user of a list would be planned again for each of its members.
	deferred []*reconcile.Instance
	// staleRolls holds the groups in which a way has changed since their roll was planned.
	staleRolls map[*reconcile.Group]bool
}

// All gives every instance a way, providers first. When a way changes, the instances that it affects are
// looked at again. When a user cannot follow, its provider is banned from what caused that.
//
// With a failure it returns the ways as far as it got, for the exact search to start from.
func All(a *reconcile.Assembly, f *search.Finder, decided *Decisions) (*Ways, *Failure) {
	c := newChooser(a, f, decided)
	for c.moreWork() {
		in := c.work.Pop()
		c.queued[in.ID] = false
		c.finder.Effort++
		if c.finder.Effort > search.EffortLimit {
			return c.ways, &Failure{Instance: in, CutShort: true}
		}
		w, failed := c.chooseWay(in)
		if failed != nil {
			if !c.pushBack(failed) {
				return c.ways, failed
			}
			c.revisit(in)
			continue
		}
		if chosen := &c.ways.Choices[in.ID]; !chosen.Planned || !sameSteps(w, chosen.way) {
			c.setWay(in, w)
			chosen.Planned = true
			c.revisitNeighbours(in)
		}
	}
	return c.ways, nil
}

// newChooser starts from ways in which nobody does anything, with every instance to be looked at.
func newChooser(a *reconcile.Assembly, f *search.Finder, decided *Decisions) *chooser {
	c := &chooser{assembly: a, finder: f, decided: decided, queued: make([]bool, len(a.Instances)), staleRolls: map[*reconcile.Group]bool{}, ways: &Ways{
		Choices: make([]Choice, len(a.Instances)), data: make([]PortData, a.ProvideCount), Uses: make([]UsePlan, len(a.Uses)),
		Rebooters: map[string]map[*reconcile.Instance]bool{}, Rolls: make([]Roll, len(a.Groups)),
	}}
	for _, g := range a.Groups {
		c.staleRolls[g] = true
	}
	for _, in := range a.Instances {
		for _, u := range in.Uses {
			c.ways.Uses[u.ID].UsePort = u
		}
		c.forgetWay(in)
		c.revisit(in)
	}
	return c
}

func (c *chooser) revisit(in *reconcile.Instance) {
	if !c.queued[in.ID] {
		c.queued[in.ID] = true
		c.work.Push(in)
	}
}

// revisitNeighbours queues the users of an instance, and the providers that may have to come up just for it.
func (c *chooser) revisitNeighbours(in *reconcile.Instance) {
	for _, p := range in.Provides {
		for _, u := range p.Users {
			c.revisit(u.User)
		}
	}
	for _, u := range in.Uses {
		for _, p := range u.Members {
			if u.Unsure && !p.SurelyUp() {
				c.revisit(p.Provider)
			}
		}
	}
}

func sameSteps(a, b *search.Way) bool { return a == b || slices.Equal(a.Steps, b.Steps) }

// forgetWay gives an instance the way that does nothing.
func (c *chooser) forgetWay(in *reconcile.Instance) {
	c.setWay(in, c.finder.Stay(in.Start))
	c.ways.Choices[in.ID].Planned = false
}

func (c *chooser) setWay(in *reconcile.Instance, w *search.Way) {
	c.ways.Choices[in.ID].way = w
	c.noteReboots(in, w)
	for _, s := range in.Seats {
		c.staleRolls[s.Group] = true
	}
	for _, p := range in.Provides {
		c.ways.data[p.ID] = forecast(c.assembly.Start, p, w)
	}
}

// chooseWay finds the best way for one instance, given the ways of the others so far.
func (c *chooser) chooseWay(in *reconcile.Instance) (*search.Way, *Failure) {
	if in.Forgotten || in.Fixed {
		return c.ways.Of(in), nil
	}
	uses := c.ways.UsesOf(in)
	for {
		for i, u := range in.Uses {
			uses[i] = c.ways.PlanUse(u, c.decided)
		}
		found, kept := c.findWay(in, c.ways.RequirementsOf(in, uses, c.decided))
		c.ways.Choices[in.ID].Requirements = kept
		if found.Way == nil {
			return nil, c.diagnose(in, kept, found.CutShort)
		}
		drained, stuck := c.addDrains(in, found.Way, kept)
		if stuck == nil {
			c.findOwnWay(in, uses)
			return drained, nil
		}
		c.decided.MustLeave[stuck] = true
	}
}

// findOwnWay tells what an instance leaves only for the sake of others. That it does as late as it can.
func (c *chooser) findOwnWay(in *reconcile.Instance, uses []UsePlan) {
	leaves := slices.ContainsFunc(uses, func(u UsePlan) bool { return u.Leaving })
	if !leaves && !c.ways.MustStepAside(in) {
		return
	}
	own := c.finder.Stay(in.Start)
	if len(in.Own) > 0 || in.Start != in.Goal || in.Listed < len(in.Want.Behaviors) {
		own = cmp.Or(c.find(in, in.Own).Way, own)
	}
	c.ways.Choices[in.ID].Own = own
	for i := range uses {
		uses[i].OnlyForProvider = uses[i].Leaving && own.Trace(i).Released < 0
	}
}

func (c *chooser) find(in *reconcile.Instance, requirements []search.Requirement) search.Answer {
	return c.finder.Find(in.Query(requirements, c.decided.Together[in]))
}

// findWay finds a way for the requirements, and returns those that it kept. It drops the optional ones that cannot be
// met without losing data.
func (c *chooser) findWay(in *reconcile.Instance, requirements []search.Requirement) (found search.Answer, kept []search.Requirement) {
	if pinned := c.decided.Pinned[in]; pinned != nil {
		if pinned.Meets(requirements) {
			found.Way = pinned
		}
		return found, requirements
	}
	optional := func(req search.Requirement) bool { return req.Optional }
	all := c.find(in, requirements)
	if all.Harmless() || !slices.ContainsFunc(requirements, optional) {
		return all, requirements
	}
	kept = slices.DeleteFunc(slices.Clone(requirements), optional)
	found = c.find(in, kept)
	if all.Way != nil && !found.Harmless() {
		return all, requirements
	}
	for _, req := range requirements {
		if !req.Optional {
			continue
		}
		if more := c.find(in, append(slices.Clone(kept), req)); more.Harmless() {
			kept, found = append(kept, req), more
		}
	}
	return found, kept
}

// addDrains inserts one renewal for each batch of each group that the instance drains. If some port cannot be renewed
// without harm, it returns that port instead.
func (c *chooser) addDrains(in *reconcile.Instance, w *search.Way, requirements []search.Requirement) (*search.Way, *reconcile.UsePort) {
	for _, u := range c.ways.UsesOf(in) {
		if !u.Drains {
			continue
		}
		first := 0
		if in.Resume != nil {
			first = 1
		}
		// The group rolls just before the way would renew or leave the port anyway.
		at := first + slices.IndexFunc(w.Steps[first:], func(step search.Step) bool {
			return search.Requirement{Kind: search.Renew, Port: u.Port}.MetBy(step.Execution) ||
				search.Requirement{Kind: search.Release, Port: u.Port}.MetBy(step.Execution)
		})
		released := w.Trace(u.Port).Released
		if at < first || released >= 0 && released < at || c.decided.Pinned[in] != nil {
			return nil, u.UsePort
		}
		renewal := c.renewal(requirements, u.UsePort, w.Steps[at].From)
		if renewal == nil {
			at, renewal = first, c.renewal(requirements, u.UsePort, w.Steps[first].From)
			if renewal == nil {
				return nil, u.UsePort
			}
		}
		steps, count := slices.Clone(w.Steps), len(u.Roll.Batches)
		if at == released && len(w.Trace(u.Port).Epochs) == 1 && w.End == w.Steps[at].From {
			// The user is away only while its own machine reboots, and then goes on with the later batches.
			later := c.ways.batchesAfterReboot(&u)
			steps, count = append(steps, slices.Repeat(renewal, later)...), count-later
		}
		w = search.NewWay(in.Start, slices.Insert(steps, at, slices.Repeat(renewal, count)...))
	}
	return w, nil
}

// renewal finds behaviors that renew a port once and come back to the same state.
func (c *chooser) renewal(all []search.Requirement, u *reconcile.UsePort, state *concerto.State) []search.Step {
	requirements := slices.DeleteFunc(slices.Clone(all), search.Requirement.IsDemand)
	requirements = append(requirements,
		search.Requirement{Kind: search.Renew, Port: u.Port}, search.Requirement{Kind: search.NeverRelease, Port: u.Port})
	w := c.finder.Find(search.Query{Start: state, Goal: state, Requirements: requirements}).Way
	if w == nil || w.Destructive || len(w.Trace(u.Port).Epochs) != 1 {
		return nil
	}
	steps := slices.Clone(w.Steps)
	for i := range steps {
		steps[i].Drains = 1 + u.Port
	}
	return steps
}

// moreWork reports whether an instance is left to look at. It takes up the deferred ones when no other is.
func (c *chooser) moreWork() bool {
	if len(c.work) == 0 {
		c.replanRolls()
		for _, in := range c.deferred {
			c.revisit(in)
		}
		c.deferred = c.deferred[:0]
	}
	return len(c.work) > 0
}
