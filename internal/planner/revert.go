package planner

import (
	"cmp"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/store/record"
)

// Stays says, by instance, why a revert does not bring it back.
type Stays = reconcile.Stays

// keepPast has the entries of a change that may be reverted say how to go back.
func keepPast(plan *Plan, a *reconcile.Assembly, solved *solver) {
	switch {
	case a.Restores:
	case !a.Target.MayGoBack():
		a.Start.ForgetPast()
	case len(plan.Changes) > 0:
		plan.KeepsPast = true
		a.KeepPast(func(u *reconcile.UsePort, p *reconcile.ProvidePort) bool {
			return solved.ways.Uses[u.ID].Change >= choose.NewData && solved.ways.HasNews(u, p)
		})
	}
}

// Revert plans the revert that [Setback.BeginRevert] has noted: a run to the previous configuration of the instances that
// were touched. Members take turns within their caps, and users follow. The plan runs nothing destructive and reboots
// nothing. It is nil if nothing can move.
func Revert(s Setback) (*Plan, Stays) {
	stays, left := Stays{}, map[string]bool{}
	for name, param := range s.LacksUpload {
		left[name], stays[name] = true, reconcile.Stay{Why: "neither its host nor this machine has the previous upload of its parameter " + param}
	}
	for {
		a := s.ForRevert(left, stays)
		if a == nil {
			return nil, stays
		}
		plan, problems := solve(a)
		if plan != nil {
			return plan, stays
		}
		why := "its way back does not fit those of its providers and users"
		if slices.Contains(problems[0].Path, "max_unavailable") {
			why = "its group has no member to spare"
		}
		for _, in := range blamed(a, problems) {
			left[in.Name], stays[in.Name] = true, cmp.Or(stays[in.Name], reconcile.Stay{Why: why})
		}
	}
}

// blamed lists the instances without which a revert is tried again. They are few where the problems say who is at fault.
func blamed(a *reconcile.Assembly, problems diag.List) []*reconcile.Instance {
	if culprits := named(a, problems); len(culprits) > 0 {
		return culprits
	}
	moving := slices.DeleteFunc(slices.Clone(a.Instances), func(in *reconcile.Instance) bool { return in.Fixed })
	// Those that are down may still come back alone.
	if healthy := slices.DeleteFunc(slices.Clone(moving), func(in *reconcile.Instance) bool { return !in.ServesAtStart() }); len(healthy) > 0 {
		return healthy
	}
	return moving
}

// Outcome sorts the instances that a revert covers and the change has touched: those that had another configuration and are
// back, and those that are not back. stays is what Revert has said.
func Outcome(r *record.Record, stays Stays) (reverted []string, left Stays) {
	left = departures(r)
	for name, e := range r.Services() {
		switch {
		case !r.InRevert(e) || !e.Touched:
		case !r.IsBack(e):
			left[name] = cmp.Or(stays[name], reconcile.Stay{Why: "its way back is unfinished"})
		case e.Differs():
			reverted = append(reverted, name)
		}
	}
	return reverted, left
}

// departures holds the instances that a revert would cover if they were not gone.
func departures(r *record.Record) Stays {
	gone := Stays{}
	for name, group := range r.Leavers {
		if e := r.Instances[name]; (r.RevertsAll || r.Groups[group].Reverting) && (e == nil || e.Fate == record.Replaced) {
			gone[name] = reconcile.Stay{Why: "it is torn down", Cause: name}
		}
	}
	return gone
}

// Foresee says what a revert would not take back if the plan failed at its very end. It is nil if there would be no revert.
func (p *Plan) Foresee(target *concerto.Target, lacksSecret func(key string) bool) Stays {
	if !p.KeepsPast {
		return nil
	}
	s := Setback{Before: p.Start, Now: p.end(target), Target: target, LacksSecret: lacksSecret, LacksUpload: map[string]string{}}
	s.BeginLateRevert()
	if len(s.Now.Reverting()) == 0 {
		return nil
	}
	for name, e := range s.Now.Services() {
		if param := neverUploaded(s.Now, e); param != "" {
			s.LacksUpload[name] = param
		}
	}
	_, stays := Revert(s)
	maps.DeleteFunc(stays, func(name string, _ reconcile.Stay) bool {
		e := s.Now.Instances[name]
		return e == nil || !s.Now.InRevert(e) || !e.Touched || !e.Changes()
	})
	maps.Copy(stays, departures(s.Now))
	return stays
}

// neverUploaded names a parameter of an adopted instance whose previous upload no action has brought to its host, and
// whose file has been overwritten.
func neverUploaded(r *record.Record, e *record.Instance) string {
	for _, name := range slices.Sorted(maps.Keys(e.Previous)) {
		p := e.Previous[name]
		if e.Assumed != "" && p.Value.Kind == concerto.Upload && p.Path == e.Params[name].Path && !slices.ContainsFunc(r.TypeOf(e).Def.Params[name].AppliedBy, e.HasMeasured) {
			return name
		}
	}
	return ""
}

// end returns the record as it is when the last action of a plan has succeeded, apart from new outputs.
func (p *Plan) end(target *concerto.Target) *record.Record {
	r := p.Start.Clone()
	for _, c := range p.Changes {
		if c.Removed {
			delete(r.Instances, c.Instance)
			continue
		}
		e := c.Entry.Clone()
		r.Put(c.Instance, e)
		t := r.TypeOf(e)
		for _, step := range c.Steps {
			e.Progress = &record.Progress{Behavior: step.Behavior, Trigger: step.Trigger}
			for _, i := range step.Fired {
				token := record.Token{Params: map[string]record.Value{}}
				for _, name := range t.Transitions[i].Applies {
					token.Params[name] = e.Params[name].Wanted()
				}
				r.NoteBegun(e, t.Transitions[i].Name, false)
				e.Succeed(&token, "", nil)
			}
			e.EndBehavior(step.To, c.Behaviors)
		}
		e.Progress, e.Undo, e.Repairing = nil, nil, false
		e.Arrive(record.Arrival{Behaviors: c.Behaviors, Drained: c.Drained})
	}
	for name, want := range target.Instances {
		e := r.Instances[name]
		for port, connection := range want.Connections {
			use, known := e.Uses[port]
			if !known {
				continue
			}
			use.Members, use.Read, use.Entered, use.Dirty = connection.Members, nil, true, false
			for _, ref := range connection.Members {
				if provider := r.Instances[ref.Instance]; provider != nil && r.AtGoal(provider) {
					use.Read = append(use.Read, r.Offer(ref, provider))
				}
			}
			e.Uses[port] = use
		}
	}
	return r
}
