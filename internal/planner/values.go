package planner

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

func triggerDigest(v concerto.Value) string {
	if v.Unknown {
		return "unknown"
	}
	return record.Digest(v.Text)
}

// takeValues puts the configured parameters and triggers into an instance's entry.
func (p *planning) takeValues(s *subject, first bool) {
	e := s.entry
	if e.Params == nil && len(s.want.Params) > 0 {
		e.Params = make(map[string]record.Param, len(s.want.Params))
	}
	for name, configured := range s.want.Params {
		param, known := e.Params[name]
		value := p.start.KeepFor(param, configured)
		needsAction := len(s.typ.Def.Params[name].AppliedBy) > 0
		switch {
		case first || !needsAction:
			param = record.Param{Value: value, Fresh: needsAction}
		case !known:
			param = record.Param{Value: value, Dirty: true}
			s.newParams = append(s.newParams, name)
		case value == param.Value:
			param.Next = nil
		case param.Fresh:
			param.Value, param.Dirty = value, true
		default:
			param.Next = &value
		}
		param.Path = configured.Path
		e.Params[name] = param
		if configured.Unknown && (!first && needsAction || e.Born < p.start.Applies && shared(s.typ, name)) {
			s.uncertain = true
		}
	}
	if !first {
		return
	}
	e.Triggers = nil
	for behavior, value := range s.want.Triggers {
		if e.Triggers == nil {
			e.Triggers = map[string]string{}
		}
		e.Triggers[behavior] = triggerDigest(value)
	}
}

// shared reports whether a parameter can affect other instances.
func shared(t *concerto.Type, param string) bool {
	for _, port := range t.Def.Provides {
		if slices.Contains(port.Data, param) {
			return true
		}
	}
	for claim := range t.Def.Claims {
		if strings.Contains(claim, "{"+param+"}") {
			return true
		}
	}
	return false
}

func (p *planning) findOwnDuties(s *subject) {
	e := s.entry
	for _, behavior := range slices.Sorted(maps.Keys(s.want.Triggers)) {
		value := s.want.Triggers[behavior]
		s.uncertain = s.uncertain || value.Unknown
		digest := triggerDigest(value)
		if digest == e.Triggers[behavior] || s.resume != nil && s.resume.Behavior == behavior && s.resume.Trigger == digest {
			continue
		}
		d := duty{kind: runTrigger, name: behavior}
		s.own, s.motives = append(s.own, d), append(s.motives, motive{"its trigger " + behavior + " changes", s.instance + "'s trigger " + behavior, &d})
	}
	var changed []string
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		if !e.Params[name].Pending() {
			continue
		}
		if s.stoppedFor(name) {
			s.waiting = append(s.waiting, name)
			continue
		}
		// A parameter that the type has just gained is not worth losing data for.
		s.own = append(s.own, duty{kind: applyParam, name: name, optional: slices.Contains(s.newParams, name)})
		if e.Params[name].Next != nil || len(s.motives) == 0 {
			changed = append(changed, name)
		}
	}
	if names := list(changed); len(changed) == 1 {
		s.explain("its parameter "+names+" changes", s.instance+"'s parameter "+names)
	} else if len(changed) > 1 {
		s.explain("its parameters "+names+" change", s.instance+"'s parameters "+names)
	}
}

// restart is what the first listed behavior would do from the goal, or nil if
// that leads nowhere else: a behavior of self-loops starts nothing.
func (s *subject) restart() *concerto.Execution {
	if len(s.want.Behaviors) > 0 {
		if x := s.goal.Run(s.want.Behaviors[0]); x.To != s.goal {
			return x
		}
	}
	return nil
}

// stoppedFor reports whether applying a parameter would mean starting a stopped service.
func (s *subject) stoppedFor(param string) bool {
	var appliers []int
	for _, name := range s.typ.Def.Params[param].AppliedBy {
		i, _ := s.typ.TransitionIndex(name)
		appliers = append(appliers, i)
	}
	if x := s.restart(); x != nil && slices.ContainsFunc(x.Fired, func(i int) bool { return slices.Contains(appliers, i) }) {
		return true
	}
	if len(s.want.Behaviors) == 0 {
		return !slices.ContainsFunc(appliers, func(i int) bool {
			tr := &s.typ.Transitions[i]
			return tr.Source == s.typ.Initial && tr.Dests[0] == tr.Source
		})
	}
	for port, def := range s.typ.Ports {
		outside := def.Kind != concerto.Claim && !s.goal.Active[port]
		if outside && !slices.ContainsFunc(appliers, func(i int) bool { return !restsIn(s.typ, i, port) }) {
			return true
		}
	}
	return false
}

// stoppedOutside reports whether entering a use port would mean starting a stopped service.
func (s *subject) stoppedOutside(port int) bool {
	if x := s.restart(); len(s.want.Behaviors) == 0 || x != nil && len(x.PeriodsOf(port)) > 0 {
		return true
	}
	for i := range s.typ.Transitions {
		if restsIn(s.typ, i, port) {
			return true
		}
	}
	return false
}

// restsIn reports whether a transition ends on a place of a port, and its behavior stays in that port.
func restsIn(t *concerto.Type, transition, port int) bool {
	tr := &t.Transitions[transition]
	place := concerto.Spot(tr.Dests[0])
	return t.InGroup(port, place) && t.StateOf(place).Run(tr.Behavior).To.Active[port]
}

// forecast works out what a provider's way does to the data of a port.
func (p *planning) forecast(o *offer) {
	s := o.provider
	ref := concerto.PortRef{Instance: s.instance, Port: o.ref().Port}
	o.final, o.volatile, o.publishers = p.start.Offer(ref, s.entry), false, nil
	if len(o.final.Data) == 0 {
		return
	}
	last := map[string][]publisher{}
	for step, x := range s.way.steps {
		for _, i := range x.Possible {
			tr := &s.typ.Transitions[i]
			for name := range o.final.Data {
				param, isParam := s.entry.Params[name]
				switch {
				case !isParam && slices.Contains(tr.Outputs, name):
					o.volatile = true
					last[name] = slices.DeleteFunc(last[name], func(earlier publisher) bool { return earlier.step < step })
				case isParam && param.Next != nil && last[name] == nil && slices.Contains(tr.Applies, name) && slices.Contains(x.Fired, i):
					o.final.Data[name] = *param.Next
				default:
					continue
				}
				if slices.Contains(x.Fired, i) {
					last[name] = append(last[name], publisher{step, i})
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(last)) {
		for _, pub := range last[name] {
			if !slices.Contains(o.publishers, pub) {
				o.publishers = append(o.publishers, pub)
			}
		}
	}
	for _, name := range s.inFlight {
		for _, output := range s.typ.Def.Transitions[name].Outputs {
			_, shown := o.final.Data[output]
			o.volatile = o.volatile || shown
		}
	}
}

// stale reports whether what a user read differs from what the port will offer.
func (o *offer) stale(read record.Binding) bool {
	if read.Address != o.final.Address {
		return true
	}
	for name, value := range o.final.Data {
		old := read.Data[name]
		old.Masked = value.Masked
		if value != old {
			return true
		}
	}
	return false
}
