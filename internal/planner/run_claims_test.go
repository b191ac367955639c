package planner_test

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// holder is an instance on a host, with a role.
type holder struct{ instance, host, role string }

// doubts holds those that had a role when an apply ended, until something shows that they have given it up.
// It knows nothing of what the record says.
type doubts map[holder]bool

// claimed lists the places of a claim, and the transitions that lead in and out.
func claimed(def concerto.Definition, claim string) []string {
	during := slices.Clone(def.Claims[claim])
	listed := func(place string) bool { return slices.Contains(def.Claims[claim], place) }
	for name, tr := range def.Transitions {
		if listed(tr.From) || slices.ContainsFunc(tr.To, listed) {
			during = append(during, name)
		}
	}
	return during
}

func (r *run) holder(id concerto.NodeID, role string) holder {
	name := record.InstanceName(concerto.BaseName(r.Engine.Name(id)))
	return holder{name, record.HostName(r.Engine.Host(id)), role}
}

// remember takes up the doubts of earlier applies, but for those that this plan has evidence against.
func (r *run) remember(d doubts) *run {
	r.doubts = d
	maps.DeleteFunc(d, func(h holder, _ bool) bool {
		// A type that no longer declares the role is the operator's word too.
		if in := r.Record.Instances[h.instance]; in != nil && r.Record.TypeOf(in).Def.Claims[h.role] == nil {
			return true
		}
		return r.target.Hosts[h.host].State == concerto.HostLost || slices.Contains(r.plan.Assumed, h.instance)
	})
	for _, c := range r.plan.Changes {
		// An action in flight is taken to succeed, so the tokens tell.
		maps.DeleteFunc(d, func(h holder, _ bool) bool { return len(c.InFlight) > 0 && h.instance == c.Instance })
	}
	return r
}

func (r *run) forgetDoubts(id concerto.NodeID) {
	maps.DeleteFunc(r.doubts, func(h holder, _ bool) bool { return h == r.holder(id, h.role) })
}

func (r *run) noteDoubts() {
	for id := range concerto.NodeID(len(r.ports)) {
		for i, port := range r.Engine.Type(id).Ports {
			if r.doubts != nil && port.IsRole() && r.active(concerto.Member{Node: id, Port: i}) {
				r.doubts[r.holder(id, port.Name)] = true
			}
		}
	}
}

// checkClaim judges the claims whose names hold no parameter.
func (r *run) checkClaim(id concerto.NodeID, name string) {
	if strings.Contains(name, "{") {
		return
	}
	for other := range concerto.NodeID(len(r.ports)) {
		port, claims := r.Engine.Type(other).PortIndex(concerto.Claim, name)
		if claims && other != id && (concerto.IsRole(name) || r.Engine.Host(other) == r.Engine.Host(id)) &&
			r.active(concerto.Member{Node: other, Port: port}) {
			r.fault("%s takes a claim that %s holds", r.Engine.Name(id), r.Engine.Name(other))
		}
	}
	for h := range r.doubts {
		if h.role == name && h != r.holder(id, name) {
			r.fault("%s takes a role that %s may still hold", r.Engine.Name(id), h.instance)
		}
	}
}

// handsOver reports whether a member goes down with a claim that another needs to come up. No cap can hold then.
func (r *run) handsOver(id concerto.NodeID, down []concerto.PortRef) bool {
	return slices.ContainsFunc(down, func(m concerto.PortRef) bool {
		other := r.target.Instances[m.Instance]
		for claim := range r.Engine.Type(id).Def.Claims {
			if m.Instance != r.Engine.Name(id) && r.target.Types[other.Type].Def.Claims[claim] != nil &&
				(concerto.IsRole(claim) || other.Host == r.Engine.Host(id)) {
				return true
			}
		}
		return false
	})
}
