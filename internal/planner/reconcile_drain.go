package planner

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
)

// aimAside makes it the goal of an instance on a drained host to step aside from a state. Its listed behaviors wait.
func (r *reconciler) aimAside(in *instance, from *concerto.State) {
	want := *in.want
	want.Behaviors = slices.DeleteFunc(slices.Clone(in.entry.Behaviors), func(name string) bool {
		return !in.typ.HasBehavior(name)
	})
	in.want, in.drained, in.listed = &want, true, len(want.Behaviors)
	in.goal = from.Aside(in.typ.Goal(want.Behaviors))
}

func (r *reconciler) isDrained(in *instance) bool {
	return r.target.Hosts[in.entry.Host].State == concerto.HostDrained
}

// foreseeDrain sets the goal by which an unfinished behavior is judged. It goes on only if it was part of the drain.
func (r *reconciler) foreseeDrain(in *instance) {
	if progress := in.entry.Progress; progress != nil && r.isDrained(in) {
		// If the place is gone, resolveFaults says so.
		if from, err := in.typ.Resting(progress.From); err == nil {
			r.aimAside(in, from)
		}
	}
}

// drain sets the goal of an instance on a drained host, once it is known where it starts. Its changes wait.
func (r *reconciler) drain(in *instance) {
	if !r.isDrained(in) {
		return
	}
	from := in.start
	if in.resume != nil {
		from = in.resume.To
	}
	r.aimAside(in, from)
	r.goals[in.name] = in.goal.Places()
	in.own = append(in.own, requirement{kind: neverDestroy})
	if in.start == in.goal && !in.entry.Returning {
		in.own = append(in.own, requirement{kind: neverServe})
	}
	if in.goal.ActivePorts() > 0 {
		r.warn("An instance cannot leave service", fmt.Sprintf(
			"Host %s is drained, but %s stays at %s, where it has an active port. "+
				"It has no way out and back without a destructive or manual behavior.",
			in.entry.Host, in.name, phrase.Some(in.goal.Places())))
	}
}
