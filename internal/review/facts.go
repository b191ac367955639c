package review

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/store/record"
)

const forgottenLabel = "Forgotten, without a teardown"

// fact is something that a plan does, and that no step shows.
type fact struct {
	label string
	names []string
}

func (c *Change) note(label string, names ...string) {
	at := slices.IndexFunc(c.facts, func(f fact) bool { return f.label == label })
	if at < 0 {
		at, c.facts = len(c.facts), append(c.facts, fact{label: label})
	}
	c.facts[at].names = append(c.facts[at].names, names...)
}

// noteIdentity tells what becomes of the assembly's address and name.
func (c *Change) noteIdentity(resource entry, before, after config.Value) {
	if from := resource.movedFrom(); from != "" {
		c.note("Former address", from)
	}
	if old, now := before.Get("name"), after.Get("name"); old.Kind == config.String && now.Kind == config.String && old.Text != now.Text {
		c.note("Former name", old.Text)
	}
	if resource.Get("deposed").Kind != config.Null {
		c.caveats = append(c.caveats, "This is the old object that an earlier replacement has left in the state.")
	}
}

var hostStateLabels = map[concerto.HostState]string{
	concerto.HostUp: "Hosts that are up again", concerto.HostDrained: "Hosts that are drained", concerto.HostLost: "Hosts that are declared lost",
}

// noteRestated tells what a plan changes only in the record.
func (c *Change) noteRestated(prior *record.Record, plan *planner.Plan) {
	for _, change := range plan.Changes {
		if change.Forgotten {
			c.note(forgottenLabel, record.InstanceName(change.Instance))
		}
	}
	c.note("Secrets with a new value, which cannot be reverted", preview.Rotations(plan)...)
	c.note("Renamed to", plan.Renamed...)
	c.note("Assumed to be in place", plan.Assumed...)
	for _, state := range []concerto.HostState{concerto.HostLost, concerto.HostDrained, concerto.HostUp} {
		for key, now := range plan.Start.Machines {
			if old, known := prior.Machines[key]; known && old.State != state && now.State == state {
				c.note(hostStateLabels[state], key)
			}
		}
	}
	for key, in := range prior.Services() {
		now := plan.Start.Instances[key]
		if now != nil && in.Protect && !now.Protect {
			c.note("No longer protected", key)
		}
	}
}
