package planner

import (
	"maps"
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
)

// draft is a program together with the reason for each of its ties and orders,
// so that a deadlock can be traced to a decision.
type draft struct {
	concerto.Program
	ties   []tieOrigin
	orders []orderOrigin
}

type tieOrigin struct {
	usage  *usage
	member *offer
}

type orderKind uint8

const (
	// delay keeps a user up until its new providers are; relay passes that on to its own users.
	delay orderKind = iota
	relay
	lane
	anchor
	dataWait
	handOver
	succession
)

type orderOrigin struct {
	kind  orderKind
	usage *usage
	// giver and taker are the two sides of a hand-over.
	giver, taker holding
}

func (d *draft) order(o concerto.Order, origin orderOrigin) {
	d.Orders, d.orders = append(d.Orders, o), append(d.orders, origin)
}

func (d *draft) tie(u *usage, first, last int, o *offer, turn int, loose bool) {
	user := concerto.PortRef{Instance: u.user.name, Port: u.name()}
	d.Ties = append(d.Ties, concerto.Tie{User: user, First: first, Last: last, Provider: o.ref(), Epoch: turn, Loose: loose || first == 0 && u.waived[o]})
	d.ties = append(d.ties, tieOrigin{u, o})
}

// write turns the ways into a program.
func (p *planning) write() *draft {
	d := &draft{}
	for _, s := range p.subjects {
		for _, u := range s.uses {
			before := len(d.Ties)
			u.writeTies(d)
			u.tied = len(d.Ties) > before
		}
		thread := s.thread()
		if s.threaded = len(thread) > 0; s.threaded {
			d.Threads = append(d.Threads, thread)
		}
		if s.predecessor != nil {
			d.order(concerto.Order{
				After:  concerto.Point{Kind: concerto.Gone, Instance: s.predecessor.name},
				Before: concerto.Point{Kind: concerto.Arrive, Instance: s.name},
			}, orderOrigin{kind: succession})
		}
		p.writeEstimates(d, s)
	}
	p.writeDelays(d)
	p.writeHandOvers(d)
	return d
}

// writeEstimates states the declared durations that the prior record does not hold.
func (p *planning) writeEstimates(d *draft, s *subject) {
	var before map[string]time.Duration
	if old := p.prior.Instances[s.instance]; old != nil && !s.added {
		before = old.Estimates
	}
	if !s.threaded || maps.Equal(before, s.entry.Estimates) {
		return
	}
	for _, tr := range s.typ.Transitions {
		estimate, own := s.entry.Estimates[tr.Name]
		if former, had := before[tr.Name]; own == had && estimate == former {
			continue
		}
		if !own && tr.Estimate != nil {
			estimate = *tr.Estimate
		}
		d.Estimates = append(d.Estimates, concerto.Estimate{Instance: s.name, Transition: tr.Name, Duration: estimate})
	}
}

func (s *subject) thread() []concerto.Instruction {
	var code, last []concerto.Instruction
	if s.added {
		code = append(code, concerto.Instruction{Op: concerto.Add, Instance: s.name, Name: s.typ.Name, Host: s.entry.Host})
	}
	for _, u := range s.uses {
		link := func(op concerto.Op, provider concerto.PortRef) concerto.Instruction {
			return concerto.Instruction{Op: op, Instance: s.name, Name: u.name(), Provider: provider}
		}
		for _, o := range u.linked {
			switch {
			case u.is(isMember, o) && !s.removed():
			case !u.tied:
				code = append(code, link(concerto.Dcon, o.ref()))
			case !s.removed() || !s.way.end.Active[u.port]:
				// With ties, a dcon waits for the user to let go, so it must not hold up the behaviors.
				last = append(last, link(concerto.Dcon, o.ref()))
			}
		}
		for _, o := range u.members {
			if !u.is(isLinked, o) {
				code = append(code, link(concerto.Con, o.ref()))
			}
		}
		if u.connected && len(u.members) == 0 && !s.removed() && (s.added || len(u.linked) > 0 || !u.wasConnected && len(s.way.steps) > 0) {
			code = append(code, link(concerto.Con, concerto.PortRef{}))
		}
	}
	for _, transition := range s.entry.Undo {
		code = append(code, concerto.Instruction{Op: concerto.Undo, Instance: s.name, Name: transition})
	}
	for _, step := range s.way.steps {
		code = append(code, concerto.Instruction{Op: concerto.PushB, Instance: s.name, Name: step.Behavior})
	}
	if s.removed() && len(s.way.steps) > 0 {
		code = append(code, concerto.Instruction{Op: concerto.Wait, Instance: s.name})
	}
	code = append(code, last...)
	if s.removed() {
		code = append(code, concerto.Instruction{Op: concerto.Del, Instance: s.name})
	}
	return code
}

// pause is the first step in which a user goes down: it leaves the port, or one of its own goes down.
func (u *usage) pause() int {
	s := u.user
	first := s.way.trace(u.port).released
	for _, o := range s.offers {
		if o != nil && o.closes() && !s.removed() {
			first = min(first, s.way.trace(o.port).released)
		}
	}
	return first
}

// writeDelays keeps a user that is to enter a port again, and its own users,
// up until there is something new to enter it with.
func (p *planning) writeDelays(d *draft) {
	held := map[*subject][]int{}
	byRank := slices.Clone(p.subjects)
	slices.SortFunc(byRank, (*subject).Compare)
	for _, s := range byRank {
		for _, u := range s.uses {
			if !u.activeAtStart() || s.removed() || u.noDelay {
				continue
			}
			step, signals, kind := u.pause(), []concerto.Point(nil), delay
			if u.drains() {
				step = slices.IndexFunc(s.way.steps, func(step Step) bool { return step.drains == 1+u.port })
			} else if step >= 0 && s.way.trace(u.port).firstEntry() > 0 {
				signals = u.awaited()
			}
			if signals == nil {
				signals, kind = u.heldProviders(held), relay
			}
			if step < 0 || signals == nil {
				continue
			}
			held[s] = append(held[s], step)
			for _, signal := range signals {
				d.order(concerto.Order{After: signal, Before: concerto.Point{Kind: concerto.Begin, Instance: s.name, Count: step + 1}}, orderOrigin{kind: kind, usage: u})
			}
		}
	}
}

// awaited lists what must happen before a user can come back, and can happen while it is still up.
func (u *usage) awaited() []concerto.Point {
	var signals []concerto.Point
	for _, o := range u.members {
		old := u.before(o)
		if u.interrupts(o) && !u.rolls() || u.leaving && old != nil || !o.upAtEnd() || old != nil && !old.upAtStart() && u.news == noNews {
			continue
		}
		if o.lastTurn() > 0 {
			signals = append(signals, o.point(concerto.Up, o.lastTurn()))
		}
		signals = append(signals, u.publications(o)...)
	}
	return signals
}

// heldProviders lists the delays of the providers for which the user goes down, or drains first.
func (u *usage) heldProviders(held map[*subject][]int) []concerto.Point {
	closing := u.relied
	if u.drains() {
		closing = nil
		for _, s := range u.rota.batches()[0] {
			if s.down != nil {
				closing = append(closing, s.down)
			}
		}
	} else if !u.leaving {
		return nil
	}
	var signals []concerto.Point
	for _, o := range closing {
		for _, step := range held[o.provider] {
			if o.closes() && step <= o.provider.way.trace(o.port).released {
				signals = append(signals, concerto.Point{Kind: concerto.Cleared, Instance: o.provider.name, Count: step + 1})
			}
		}
	}
	return signals
}
