package planner

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/queue"
)

// effortLimit bounds the whole planning, in positions visited and instances handled.
const effortLimit = 5_000_000

func (s *subject) Compare(o *subject) int { return cmp.Compare(s.rank, o.rank) }

// failure says that a subject has no way.
type failure struct {
	subject *subject
	// duties are those that could not be met together; none if the goal itself is out of reach.
	duties []duty
	// certain is set when no choice made elsewhere could have avoided it.
	certain  bool
	cutShort bool
}

// findWays gives every subject a way, providers first. When a way changes, those
// that it affects are looked at again; when a user cannot follow, its provider
// is forbidden what caused that.
func (p *planning) findWays() *failure {
	var work queue.Queue[*subject]
	revisit := func(s *subject) {
		if !s.queued {
			s.queued = true
			work.Push(s)
		}
	}
	for _, s := range p.subjects {
		s.queued = false
		p.forgetWay(s)
		revisit(s)
	}
	for len(work) > 0 {
		s := work.Pop()
		s.queued = false
		if p.effort++; p.effort > effortLimit {
			return &failure{subject: s, cutShort: true}
		}
		w, failed := p.chooseWay(s)
		if failed != nil {
			if !p.pushBack(failed, revisit) {
				return failed
			}
			revisit(s)
			continue
		}
		if s.planned && sameSteps(w, s.way) {
			continue
		}
		p.setWay(s, w)
		s.planned = true
		for _, o := range s.offers {
			if o != nil {
				for _, u := range o.users {
					revisit(u.user)
				}
			}
		}
		for _, u := range s.uses {
			for _, o := range u.members {
				if u.unsure && !o.surelyUp() {
					revisit(o.provider)
				}
			}
		}
	}
	return nil
}

func sameSteps(a, b *way) bool { return a == b || slices.Equal(a.steps, b.steps) }

// forgetWay gives a subject the way that does nothing.
func (p *planning) forgetWay(s *subject) {
	if p.stills[s.start] == nil {
		p.stills[s.start] = newWay(s.start, nil)
	}
	p.setWay(s, p.stills[s.start])
	s.planned = false
}

func (p *planning) setWay(s *subject, w *way) {
	s.way = w
	for _, o := range s.offers {
		if o != nil {
			p.forecast(o)
		}
	}
}

func (p *planning) chooseWay(s *subject) (*way, *failure) {
	if s.forgotten {
		return s.way, nil
	}
	for {
		s.duties = s.findDuties()
		w, cutShort := p.wayWithOptions(s)
		if w == nil {
			return nil, p.diagnose(s, cutShort)
		}
		drained, stuck := p.addDrains(s, w)
		if stuck == nil {
			return drained, nil
		}
		stuck.mustLeave = true
	}
}

// wayWithOptions drops the optional duties if they cannot be met harmlessly.
func (p *planning) wayWithOptions(s *subject) (w *way, cutShort bool) {
	if s.pinned != nil {
		if s.pinned.meets(s.duties) {
			return s.pinned, false
		}
		return nil, false
	}
	all := p.find(s.problem(s.duties))
	if all.way != nil && !all.way.destructive || !slices.ContainsFunc(s.duties, func(d duty) bool { return d.optional }) {
		return all.way, all.cutShort
	}
	required := slices.DeleteFunc(slices.Clone(s.duties), func(d duty) bool { return d.optional })
	fewer := p.find(s.problem(required))
	if all.way != nil && (fewer.way == nil || fewer.way.destructive) {
		return all.way, false
	}
	for _, d := range s.duties {
		if !d.optional {
			continue
		}
		if more := p.find(s.problem(append(slices.Clone(required), d))); more.way != nil && !more.way.destructive {
			required, fewer = append(required, d), more
		}
	}
	s.duties = required
	return fewer.way, fewer.cutShort
}

// addDrains inserts, for each group that rolls, one renewal for each batch of
// members. It returns the port for which there is no harmless way to renew.
func (p *planning) addDrains(s *subject, w *way) (*way, *usage) {
	for _, u := range s.uses {
		if !u.drains() {
			continue
		}
		first := 0
		if s.resume != nil {
			first = 1
		}
		// The group rolls just before the way would renew or leave the port anyway.
		at := first + slices.IndexFunc(w.steps[first:], func(step Step) bool {
			return duty{kind: renew, port: u.port}.metBy(step.Execution) || duty{kind: release, port: u.port}.metBy(step.Execution)
		})
		released := w.trace(u.port).released
		if at < first || released >= 0 && released < at || s.pinned != nil {
			return nil, u
		}
		round := p.renewal(s, u, w.steps[at].From)
		if round == nil {
			if at, round = first, p.renewal(s, u, w.steps[first].From); round == nil {
				return nil, u
			}
		}
		w = newWay(s.start, slices.Insert(slices.Clone(w.steps), at, slices.Repeat(round, len(u.rota.batches()))...))
	}
	return w, nil
}

// renewal finds behaviors that renew a port once and come back to the same state.
func (p *planning) renewal(s *subject, u *usage, state *concerto.State) []Step {
	duties := slices.DeleteFunc(slices.Clone(s.duties), duty.isTask)
	duties = append(duties, duty{kind: renew, port: u.port}, duty{kind: neverRelease, port: u.port})
	w := p.find(problem{start: state, goal: state, duties: duties}).way
	if w == nil || w.destructive || len(w.trace(u.port).turns) != 1 {
		return nil
	}
	steps := slices.Clone(w.steps)
	for i := range steps {
		steps[i].drains = 1 + u.port
	}
	return steps
}

// diagnose narrows a subject's duties down to some that cannot be met together.
// Those of its own are tried first, so an imposed one is blamed only if it must be.
func (p *planning) diagnose(s *subject, cutShort bool) *failure {
	f := &failure{subject: s, cutShort: cutShort}
	hard := slices.DeleteFunc(slices.Clone(s.duties), func(d duty) bool { return d.optional || !d.isTask() && !d.isBan() })
	if s.pinned != nil {
		f.duties = slices.DeleteFunc(hard, func(d duty) bool { return s.pinned.meets([]duty{d}) })
		return f
	}
	if cutShort {
		return f
	}
	weight := func(d duty) int {
		switch {
		case d.imposed:
			return 2
		case d.cause != nil:
			return 1
		default:
			return 0
		}
	}
	slices.SortStableFunc(hard, func(a, b duty) int { return cmp.Compare(weight(a), weight(b)) })
	fails := func(duties []duty) bool {
		found := p.find(s.problem(duties))
		return found.way == nil && !found.cutShort
	}
	// Each round finds, by bisection, the last duty of the shortest prefix that fails.
	for !fails(f.duties) && len(hard) > 0 {
		low, high := 1, len(hard)
		for low < high {
			if middle := (low + high) / 2; fails(slices.Concat(f.duties, hard[:middle])) {
				high = middle
			} else {
				low = middle + 1
			}
		}
		f.duties, hard = append(f.duties, hard[low-1]), hard[:low-1]
	}
	imposed := 0
	f.certain = !s.together
	for _, d := range f.duties {
		if d.imposed {
			imposed++
		}
		f.certain = f.certain && (d.cause == nil || d.cause.certain) && !slices.Contains(s.wishes, d)
		if d.imposed && d.kind == release && len(s.uses[d.port].members) > 1 {
			f.certain = false
		}
	}
	f.certain = f.certain && imposed <= 1
	return f
}

// pushBack bans, at the other end of a connection, what led to an imposed duty.
func (p *planning) pushBack(f *failure, revisit func(*subject)) bool {
	at := slices.IndexFunc(f.duties, func(d duty) bool { return d.imposed })
	if at < 0 {
		return false
	}
	s, d, banned := f.subject, f.duties[at], false
	ban := func(other *subject, kind dutyKind, port int) {
		if slices.ContainsFunc(other.bans, func(b duty) bool { return b.kind == kind && b.port == port }) {
			return
		}
		other.bans, banned = append(other.bans, duty{kind: kind, port: port, cause: f}), true
		// Until it is planned again, its old way must not impose the duty anew.
		p.forgetWay(other)
		revisit(other)
	}
	if d.kind == enter {
		for _, u := range s.offers[d.port].users {
			if u.is(isMember, s.offers[d.port]) && u.unsure {
				ban(u.user, neverEnter, u.port)
				if len(u.members) > 1 {
					f.certain = false
				}
			}
		}
		return banned
	}
	closing := slices.DeleteFunc(slices.Clone(s.uses[d.port].relied), func(o *offer) bool { return !o.closes() })
	if slices.ContainsFunc(closing, func(o *offer) bool { return o.provider.removed() }) {
		return false
	}
	for _, o := range closing {
		ban(o.provider, neverRelease, o.port)
	}
	return banned
}
