package planner

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/queue"
)

// chooser builds the ways of one round.
type chooser struct {
	assembly *assembly
	finder   *finder
	decided  *wayDecisions
	ways     *ways
	// work holds the instances to look at, providers first. queued marks them by id.
	work   queue.Queue[*instance]
	queued []bool
	// deferred holds the neighbours of reboots, and the users of lists that follow a roll. They are looked at together,
	// or the user of a list would be planned again for each of its members.
	deferred []*instance
	// staleRolls holds the groups in which a way has changed since their roll was planned.
	staleRolls map[*group]bool
}

// chooseWays gives every instance a way, providers first. When a way changes, the instances that it affects are
// looked at again. When a user cannot follow, its provider is banned from what caused that.
//
// With a failure it returns the ways as far as it got, for the exact search to start from.
func chooseWays(a *assembly, f *finder, decided *wayDecisions) (*ways, *failure) {
	c := newChooser(a, f, decided)
	for c.moreWork() {
		in := c.work.Pop()
		c.queued[in.id] = false
		c.finder.effort++
		if c.finder.effort > effortLimit {
			return c.ways, &failure{instance: in, cutShort: true}
		}
		w, failed := c.chooseWay(in)
		if failed != nil {
			if !c.pushBack(failed) {
				return c.ways, failed
			}
			c.revisit(in)
			continue
		}
		if chosen := &c.ways.choices[in.id]; !chosen.planned || !sameSteps(w, chosen.way) {
			c.setWay(in, w)
			chosen.planned = true
			c.revisitNeighbours(in)
		}
	}
	c.ways.findVerified(c.assembly)
	return c.ways, nil
}

// newChooser starts from ways in which nobody does anything, with every instance to be looked at.
func newChooser(a *assembly, f *finder, decided *wayDecisions) *chooser {
	c := &chooser{assembly: a, finder: f, decided: decided, queued: make([]bool, len(a.instances)), staleRolls: map[*group]bool{}, ways: &ways{
		choices: make([]choice, len(a.instances)), data: make([]portData, a.provideCount), uses: make([]usePlan, a.useCount),
		rebooters: map[string]map[*instance]bool{}, rolls: make([]roll, len(a.groups)),
	}}
	for _, g := range a.groups {
		c.staleRolls[g] = true
	}
	for _, in := range a.instances {
		for _, u := range in.uses {
			c.ways.uses[u.id].usePort = u
		}
		c.forgetWay(in)
		c.revisit(in)
	}
	return c
}

func (c *chooser) revisit(in *instance) {
	if !c.queued[in.id] {
		c.queued[in.id] = true
		c.work.Push(in)
	}
}

// revisitNeighbours queues the users of an instance, and the providers that may have to come up just for it.
func (c *chooser) revisitNeighbours(in *instance) {
	for _, p := range in.provides {
		if p != nil {
			for _, u := range p.users {
				c.revisit(u.user)
			}
		}
	}
	for _, u := range in.uses {
		for _, p := range u.members {
			if u.unsure && !p.surelyUp() {
				c.revisit(p.provider)
			}
		}
	}
}

func sameSteps(a, b *way) bool { return a == b || slices.Equal(a.steps, b.steps) }

// forgetWay gives an instance the way that does nothing.
func (c *chooser) forgetWay(in *instance) {
	c.setWay(in, c.finder.stay(in.start))
	c.ways.choices[in.id].planned = false
}

func (c *chooser) setWay(in *instance, w *way) {
	c.ways.choices[in.id].way = w
	c.noteReboots(in, w)
	for _, s := range in.seats {
		c.staleRolls[s.group] = true
	}
	for _, p := range in.provides {
		if p != nil {
			c.ways.data[p.id] = forecast(c.assembly.start, p, w)
		}
	}
}

// chooseWay finds the best way for one instance, given the ways of the others so far.
func (c *chooser) chooseWay(in *instance) (*way, *failure) {
	if in.forgotten || in.fixed {
		return c.ways.of(in), nil
	}
	uses := c.ways.usesOf(in)
	for {
		for i, u := range in.uses {
			uses[i] = c.ways.planUse(u, c.decided)
		}
		found, kept := c.findWay(in, c.ways.requirementsOf(in, uses, c.decided))
		c.ways.choices[in.id].requirements = kept
		if found.way == nil {
			return nil, c.diagnose(in, kept, found.cutShort)
		}
		drained, stuck := c.addDrains(in, found.way, kept)
		if stuck == nil {
			c.findOwnWay(in, uses)
			return drained, nil
		}
		c.decided.mustLeave[stuck] = true
	}
}

// findOwnWay tells what an instance leaves only for the sake of others. That it does as late as it can.
func (c *chooser) findOwnWay(in *instance, uses []usePlan) {
	leaves := slices.ContainsFunc(uses, func(u usePlan) bool { return u.leaving })
	if !leaves && !c.ways.mustStepAside(in) {
		return
	}
	own := c.finder.stay(in.start)
	if len(in.own) > 0 || in.start != in.goal || in.listed < len(in.want.Behaviors) {
		own = cmp.Or(c.find(in, in.own).way, own)
	}
	c.ways.choices[in.id].own = own
	for i := range uses {
		uses[i].onlyForProvider = uses[i].leaving && own.trace(i).released < 0
	}
}

func (c *chooser) find(in *instance, requirements []requirement) outcome {
	return c.finder.find(in.query(requirements, c.decided.together[in]))
}

// findWay finds a way for the requirements, and returns those that it kept. It drops the optional ones that cannot be
// met without losing data.
func (c *chooser) findWay(in *instance, requirements []requirement) (found outcome, kept []requirement) {
	if pinned := c.decided.pinned[in]; pinned != nil {
		if pinned.meets(requirements) {
			found.way = pinned
		}
		return found, requirements
	}
	optional := func(req requirement) bool { return req.optional }
	all := c.find(in, requirements)
	if all.harmless() || !slices.ContainsFunc(requirements, optional) {
		return all, requirements
	}
	kept = slices.DeleteFunc(slices.Clone(requirements), optional)
	found = c.find(in, kept)
	if all.way != nil && !found.harmless() {
		return all, requirements
	}
	for _, req := range requirements {
		if !req.optional {
			continue
		}
		if more := c.find(in, append(slices.Clone(kept), req)); more.harmless() {
			kept, found = append(kept, req), more
		}
	}
	return found, kept
}

// addDrains inserts one renewal for each batch of each group that the instance drains. If some port cannot be renewed
// without harm, it returns that port instead.
func (c *chooser) addDrains(in *instance, w *way, requirements []requirement) (*way, *usePort) {
	for _, u := range c.ways.usesOf(in) {
		if !u.drains {
			continue
		}
		first := 0
		if in.resume != nil {
			first = 1
		}
		// The group rolls just before the way would renew or leave the port anyway.
		at := first + slices.IndexFunc(w.steps[first:], func(step Step) bool {
			return requirement{kind: renew, port: u.port}.metBy(step.Execution) ||
				requirement{kind: release, port: u.port}.metBy(step.Execution)
		})
		released := w.trace(u.port).released
		if at < first || released >= 0 && released < at || c.decided.pinned[in] != nil {
			return nil, u.usePort
		}
		renewal := c.renewal(requirements, u.usePort, w.steps[at].From)
		if renewal == nil {
			at, renewal = first, c.renewal(requirements, u.usePort, w.steps[first].From)
			if renewal == nil {
				return nil, u.usePort
			}
		}
		steps, count := slices.Clone(w.steps), len(u.roll.batches)
		if at == released && len(w.trace(u.port).epochs) == 1 && w.end == w.steps[at].From {
			// The user is away only while its own machine reboots, and then goes on with the later batches.
			later := c.ways.batchesAfterReboot(&u)
			steps, count = append(steps, slices.Repeat(renewal, later)...), count-later
		}
		w = newWay(in.start, slices.Insert(steps, at, slices.Repeat(renewal, count)...))
	}
	return w, nil
}

// renewal finds behaviors that renew a port once and come back to the same state.
func (c *chooser) renewal(all []requirement, u *usePort, state *concerto.State) []Step {
	requirements := slices.DeleteFunc(slices.Clone(all), requirement.isDemand)
	requirements = append(requirements,
		requirement{kind: renew, port: u.port}, requirement{kind: neverRelease, port: u.port})
	w := c.finder.find(query{start: state, goal: state, requirements: requirements}).way
	if w == nil || w.destructive || len(w.trace(u.port).epochs) != 1 {
		return nil
	}
	steps := slices.Clone(w.steps)
	for i := range steps {
		steps[i].drains = 1 + u.port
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
