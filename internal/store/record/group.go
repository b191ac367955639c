package record

import (
	"iter"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// Group is a group as it was last applied. Until an apply finishes, its Members also holds those that are to leave.
type Group struct {
	concerto.Group
	// Evictions names the former members that left without their teardown, and that the others still know.
	Evictions []string `json:"evictions,omitempty"`
	// Founders names those of an apply whose result was lost. The record lacks any that had not begun.
	Founders []string `json:"founders,omitempty"`
	// Founded is set once a member that has been up has left, while a founder that has not stayed.
	Founded bool `json:"founded,omitempty"`
	// Reverting is set from the failure of a roll until its revert has ended.
	Reverting bool `json:"reverting,omitempty"`
}

// Membership is the part of an instance that belongs to its group.
type Membership struct {
	Group string `json:"group,omitempty"`
	// Joined is set from the beginning of its first turn to the beginning of its teardown.
	Joined bool `json:"joined,omitempty"`
	// Founder is set for a member of a new group's first list, until it has been up.
	Founder bool `json:"founder,omitempty"`
	// Last is set if the group's script `last` passed there in the latest refresh.
	Last bool `json:"last,omitempty"`
	// Soaking is set from the end of its turn until its batch has passed the soak.
	Soaking bool `json:"soaking,omitempty"`
}

// Members yields the instances of a group that the record has, in the order of its list.
func (r *Record) Members(group string) iter.Seq2[string, *Instance] {
	return func(yield func(string, *Instance) bool) {
		for _, name := range r.Groups[group].Members {
			if in := r.Instances[name]; in != nil && in.Group == group && !yield(name, in) {
				return
			}
		}
	}
}

// Peer is one line of a member's GROUP variables.
func (r *Record) Peer(name string, in *Instance) Binding {
	b := r.bind(concerto.PortRef{Instance: name}, in, r.Groups[in.Group].Data)
	for datum := range b.Data {
		// A member in its turn is shown as it will be after it.
		if param, isParam := in.Params[datum]; isParam && in.Progress != nil && in.Progress.Goal != nil {
			b.Data[datum] = param.Wanted().AsData()
		}
	}
	return b
}

// SensitiveOfPeers lists the sensitive outputs that an instance can read of its group.
func (r *Record) SensitiveOfPeers(in *Instance) []string {
	var values []string
	for _, datum := range r.Groups[in.Group].Data {
		if !r.SensitiveOutput(in, datum) {
			continue
		}
		for _, peer := range r.Members(in.Group) {
			values = append(values, peer.Outputs[datum])
		}
	}
	return values
}

// Evicted notes that a group no longer knows a former member.
func (r *Record) Evicted(group, leaver string) {
	g := r.Groups[group]
	g.Evictions = slices.DeleteFunc(slices.Clone(g.Evictions), func(name string) bool { return name == leaver })
	r.Groups[group] = g
}

// Untouched reports whether nothing has ever run for an instance.
func (in *Instance) Untouched() bool {
	return in.FirstDeployment && in.Progress == nil && len(in.Behaviors) == 0 && len(in.Undo) == 0
}

// finishGroups drops what only a roll needs.
func (r *Record) finishGroups() {
	for name, g := range r.Groups {
		g.Members = nil
		for member := range r.Members(name) {
			g.Members = append(g.Members, member)
		}
		r.Groups[name] = g
	}
}

// Watches reports whether a health gate asks an instance's host. It does not ask one on which nothing has ever run.
func (r *Record) Watches(in *Instance) bool {
	return len(r.TypeOf(in).Def.Checks) > 0 || in.Host != concerto.Local && r.Machines[in.Host].Marked != ""
}
