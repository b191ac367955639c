package exact

import (
	"math/bits"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
)

func (x *explorer) portSteps(run *concerto.Execution) []concerto.PortStep {
	if _, known := x.steps[run]; !known {
		x.steps[run] = run.PortSteps()
	}
	return x.steps[run]
}

// ready reports whether the port step i is still to be taken, and all that come before it have been.
func (x *explorer) ready(at localState, i int) bool {
	open := func(j int) bool { return at.taken&(1<<j) == 0 }
	return open(i) && !slices.ContainsFunc(x.portSteps(at.running)[i].After, open)
}

// settle takes at once the port steps that no guard covers, because they can only help.
func (x *explorer) settle(now *jointState) {
	for i, part := range x.participants {
		at := &now.locals[i]
		if at.running == nil {
			continue
		}
		steps := x.portSteps(at.running)
		for j, step := range steps[:min(len(steps), 64)] {
			guarded := slices.ContainsFunc(step.Changes, func(c concerto.PortChange) bool {
				kind := part.Type.Ports[c.Port].Kind
				return kind != concerto.Provide && c.Tokens > 0 || kind == concerto.Provide && c.Tokens < 0
			})
			if !guarded && x.ready(*at, j) {
				at.take(j, step)
			}
		}
		if bits.OnesCount64(at.taken) == len(steps) {
			at.running, at.taken = nil, 0
			at.views = part.restViews(at.views)
		}
	}
}

func (at *localState) take(i int, step concerto.PortStep) {
	at.taken |= 1 << i
	at.tokens = slices.Clone(at.tokens)
	for _, c := range step.Changes {
		at.tokens[c.Port] += int16(c.Tokens)
	}
}

// present reports whether an instance exists. A successor does not until its predecessor is deleted.
func (x *explorer) present(now *jointState, in *reconcile.Instance) bool {
	if before, ok := x.index[in.Predecessor]; ok && !now.locals[before].deleted {
		return false
	}
	return !now.locals[x.index[in]].deleted
}

// needed reports whether some participant is using a provide port.
func (x *explorer) needed(now *jointState, p *reconcile.ProvidePort) bool {
	for _, u := range p.Users {
		i, ok := x.index[u.User]
		if !ok || !x.present(now, u.User) {
			continue
		}
		at := &now.locals[i]
		if at.tokens[u.Port] > 0 && (x.participants[i].providers[u.Port][at.entered>>u.Port&1] == p || x.holds(now, u, p)) {
			return true
		}
	}
	return false
}

// taken reports whether another participant has a claim. It leaves out claims whose names change.
func (x *explorer) taken(now *jointState, in *reconcile.Instance, port int) bool {
	key := func(in *reconcile.Instance, port int) (reconcile.ClaimKey, bool) {
		names := in.Claims[in.Type.Ports[port].Name]
		return in.ClaimKey(in.Type.Ports[port].Name, names.Next), names.Held == names.Next
	}
	wanted, steady := key(in, port)
	for i, other := range x.participants {
		for claim := len(other.Type.Ports) - len(other.Claims); steady && claim < len(other.Type.Ports); claim++ {
			if other.Instance == in || now.locals[i].tokens[claim] == 0 || !x.present(now, other.Instance) {
				continue
			}
			if held, steady := key(other.Instance, claim); steady && held == wanted {
				return true
			}
		}
	}
	return false
}

// jointMove is one participant's next state, with what has happened on the way.
type jointMove struct {
	to       localState
	cost     int
	meetings []choose.Meeting
	falls    []choose.Fall
	takings  []choose.Taking
}

// moves yields every state that one move of participant i leads to: a port step, its deletion, or a new behavior.
func (x *explorer) moves(now *jointState, i int, yield func(*jointState)) {
	part, at := x.participants[i], now.locals[i]
	if !x.present(now, part.Instance) {
		return
	}
	yieldAll := func(moves ...jointMove) {
		for _, m := range moves {
			next := &jointState{locals: slices.Clone(now.locals), cost: now.cost + m.cost, parent: now, meetings: m.meetings, falls: m.falls, takings: m.takings}
			next.locals[i] = m.to
			yield(next)
		}
	}
	if at.running != nil {
		steps := x.portSteps(at.running)
		x.incomplete = x.incomplete || len(steps) > 64
		for j, step := range steps[:min(len(steps), 64)] {
			if !x.ready(at, j) {
				continue
			}
			if m, entered, ok := x.guard(now, i, step); ok {
				m.to.take(j, step)
				yieldAll(x.chooseAll(now, i, m, entered)...)
			}
		}
		return
	}
	needed := func(p *reconcile.ProvidePort) bool { return x.needed(now, p) }
	if part.Removed() && part.search.Arrived(at.route) && !slices.ContainsFunc(part.Provides, needed) {
		gone := at
		gone.deleted = true
		yieldAll(jointMove{to: gone})
	}
	if part.Forgotten {
		return
	}
	for _, r := range part.search.Successors(at.route) {
		to := at
		to.route, to.running = r, r.Steps[len(r.Steps)-1].Execution
		renewals := slices.DeleteFunc(slices.Clone(to.running.Periods), func(p concerto.Period) bool { return !p.Renews() })
		cost := 1 + len(to.running.Fired) + 1000*(r.Cost.Destructive-at.route.Cost.Destructive)
		yieldAll(x.chooseAll(now, i, jointMove{to: to, cost: cost}, renewals)...)
	}
}

// guard applies the two guards and the claims to a step, and notes which of its provider's epochs each entry meets.
// It also returns the periods of use ports that the step enters.
func (x *explorer) guard(now *jointState, i int, step concerto.PortStep) (m jointMove, entered []concerto.Period, ok bool) {
	part, to := x.participants[i], now.locals[i]
	for _, c := range step.Changes {
		switch part.Type.Ports[c.Port].Kind {
		case concerto.Provide:
			if int(to.tokens[c.Port])+c.Tokens > 0 {
				continue
			}
			falls, allowed := x.fallsOf(now, part.Provide(c.Port))
			m.falls = append(m.falls, falls...)
			if !allowed || x.needed(now, part.Provide(c.Port)) {
				return m, nil, false
			}
		case concerto.Use:
			providers, period := part.providers[c.Port], to.running.Periods[c.Period]
			if to.tokens[c.Port] > 0 {
				continue
			}
			if period.Continued && part.offered[c.Port] != nil {
				return m, nil, false
			}
			entered = append(entered, period)
			if providers[0] != providers[1] {
				to.entered |= 1 << c.Port
			}
			if p := providers[1]; p != nil && !x.isUp(now, p) {
				return m, nil, false
			} else if p != nil {
				mine, theirs := epochsBefore(to, c.Port)+period.Epoch, x.epochOf(now.locals[x.index[p.Provider]], p)
				m.meetings = append(m.meetings, choose.Meeting{Link: choose.Link{Use: part.Uses[c.Port], Member: p}, Epoch: mine, ProviderEpoch: theirs})
			}
		case concerto.Claim:
			if to.tokens[c.Port] == 0 && x.taken(now, part.Instance, c.Port) {
				return m, nil, false
			} else if to.tokens[c.Port] == 0 {
				epoch := part.EpochOffset(c.Port) + epochsBefore(to, c.Port) + to.running.Periods[c.Period].Epoch
				m.takings = append(m.takings, choose.Taking{Instance: part.Instance, Port: c.Port, Epoch: epoch})
			}
		}
	}
	m.to = to
	return m, entered, true
}

// epochsBefore counts a port's epochs in the steps that a participant has finished.
func epochsBefore(at localState, port int) int {
	steps, count := at.route.Steps, 0
	if at.running != nil {
		steps = steps[:len(steps)-1]
	}
	for _, step := range steps {
		if periods := step.PeriodsOf(port); len(periods) > 0 {
			count += periods[len(periods)-1].Epoch
		}
	}
	return count
}

// epochOf returns the epoch that a provide port has reached.
func (x *explorer) epochOf(at localState, p *reconcile.ProvidePort) int {
	within := 0
	if at.running != nil {
		for j, step := range x.portSteps(at.running) {
			for _, c := range step.Changes {
				if c.Port == p.Port && at.taken&(1<<j) != 0 {
					within = max(within, at.running.Periods[c.Period].Epoch)
				}
			}
		}
	}
	return p.Provider.EpochOffset(p.Port) + epochsBefore(at, p.Port) + within
}
