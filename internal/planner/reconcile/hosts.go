package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// aimAside makes it the goal of an instance on a drained host to step aside from a state. Its listed behaviors wait.
func (r *reconciler) aimAside(in *Instance, from *concerto.State) {
	want := *in.Want
	want.Behaviors = slices.DeleteFunc(slices.Clone(in.Entry.Behaviors), func(name string) bool {
		return !in.Type.HasBehavior(name)
	})
	in.Want, in.Drained, in.Listed = &want, true, len(want.Behaviors)
	in.Goal = from.Aside(in.Type.Goal(want.Behaviors))
}

func (r *reconciler) isDrained(in *Instance) bool {
	return r.Target.Hosts[in.Entry.Host].State == concerto.HostDrained
}

// foreseeDrain sets the goal by which an unfinished behavior is judged. It goes on only if it was part of the drain.
func (r *reconciler) foreseeDrain(in *Instance) {
	if progress := in.Entry.Progress; progress != nil && r.isDrained(in) {
		// If the place is gone, resolveFaults says so.
		if from, err := in.Type.Resting(progress.From); err == nil {
			r.aimAside(in, from)
		}
	}
}

// drain sets the goal of an instance on a drained host, once it is known where it starts. Its changes wait.
func (r *reconciler) drain(in *Instance) {
	if !r.isDrained(in) {
		return
	}
	from := in.Start
	if in.Resume != nil {
		from = in.Resume.To
	}
	r.aimAside(in, from)
	r.Goals[in.Name] = in.Goal.Places()
	in.Own = append(in.Own, search.Requirement{Kind: search.NeverDestroy})
	if in.Start == in.Goal && !in.Entry.Returning {
		in.Own = append(in.Own, search.Requirement{Kind: search.NeverServe})
	}
	if in.Goal.ActivePorts() > 0 {
		r.warn("An instance cannot leave service", fmt.Sprintf(
			"Host %s is drained, but %s stays at %s, where it has an active port. "+
				"It has no way out and back without a destructive or manual behavior.",
			in.Entry.Host, in.Name, phrase.Some(in.Goal.Places())))
	}
}

// isLost reports whether a host of the target is lost.
func (r *reconciler) isLost(key string) bool { return r.Target.Hosts[key].State == concerto.HostLost }

// lostHostOf returns the key of an entry's host if that is listed as lost, and otherwise "".
func (r *reconciler) lostHostOf(entry *record.Instance) string {
	for _, key := range r.lostHosts {
		if r.surelySame(entry.Host, key) {
			return key
		}
	}
	return ""
}

// waitsForHost deals with a name whose instance is on a lost host. Such an instance is no part of the
// plan: its ports are down, its claims are free, and its entry waits. It reports whether nothing is left to plan.
func (r *reconciler) waitsForHost(name string) bool {
	if len(r.lostHosts) == 0 {
		return false
	}
	entry := r.Start.Instances[name]
	want, wanted := r.Target.Instances[name]
	if entry != nil {
		host := r.lostHostOf(entry)
		if host == "" {
			if wanted && r.isLost(want.Host) {
				r.refuse("An instance moves to a lost host", fmt.Sprintf(
					"%s would be torn down, and could not be deployed on %s.", name, want.Host), "instances", name,
					"host")
			}
			return false
		}
		if entry.Progress.Has(record.Running) {
			r.MachineKeys[entry.Host] = host
		}
		stays := wanted && r.surelySame(entry.Host, want.Host)
		entry.Host, entry.Returning = host, true
		entry.Unfreed, entry.FailedUndos, entry.StillUp, entry.Unreachable = nil, nil, false, false
		if stays {
			r.wait(name, entry, &want)
			return true
		}
		r.owe(name, entry)
	}
	if !wanted || !r.isLost(want.Host) {
		return !wanted
	}
	t := r.Target.Types[want.Type]
	entry = &record.Instance{
		Type: r.Start.KeepType(t), Born: r.Start.Applies, Places: []string{t.Def.Initial}, FirstDeployment: true,
		Returning: true,
	}
	r.Start.Instances[name] = entry
	r.takeValues(&Instance{Entry: entry, Type: t, Want: &want}, true)
	r.wait(name, entry, &want)
	return true
}

// wait takes over the settings of an instance that stays on a lost host.
func (r *reconciler) wait(name string, entry *record.Instance, want *concerto.Instance) {
	entry.Host, entry.Protect, entry.Forget = want.Host, want.Protect, want.Forget
	// A new name for its type is taken now, since it could not be told from another type later.
	old, t := r.Start.TypeOf(entry), r.Target.Types[want.Type]
	if old.Name != t.Name && r.kinshipOf(old, t) == sameType {
		entry.Type = r.Start.KeepType(old.Renamed(t.Name))
	}
	r.Goals[name] = r.Start.Whereabouts(entry)
}

// owe keeps the teardown of an instance that is removed from a lost host, or moved, for when the host is back.
func (r *reconciler) owe(name string, entry *record.Instance) {
	want, moved := r.Target.Instances[record.InstanceName(name)]
	if moved {
		entry.Protect, entry.Forget = want.Protect, entry.Forget || want.Forget
	}
	if entry.Kind == record.KindOwed {
		return
	}
	if entry.Forget || entry.Untouched() {
		delete(r.Start.Instances, name)
		return
	}
	r.Start.Refile(name, record.OwedKey(name, entry))
	if entry.Assumed != "" {
		r.Start.Spent[name] = entry.Assumed
	}
	r.warn("A teardown is owed", fmt.Sprintf(
		"%s stays on the lost host %s. It is torn down when that host is up again, and forgotten when it leaves "+
			"`hosts`.", name, entry.Host))
}

// reviveOwed takes back the removal of an instance whose teardown has not begun, and lets the others follow `protect`.
func (r *reconciler) reviveOwed() {
	r.lostHosts = slices.DeleteFunc(slices.Sorted(maps.Keys(r.Target.Hosts)), func(key string) bool {
		return !r.isLost(key)
	})
	for key, entry := range r.Start.Residents() {
		name := record.InstanceName(key)
		want, wanted := r.Target.Instances[name]
		if entry.Kind != record.KindOwed || !wanted {
			continue
		}
		entry.Protect = want.Protect
		if r.Start.Instances[name] == nil && r.surelySame(entry.Host, want.Host) {
			r.Start.Refile(key, name)
		}
	}
}

// doubtReturning treats an instance whose machine was off as if its checks had failed, where that repair
// loses no data. A role needs an undo with a script, since nothing else shows that it is given up.
func (r *reconciler) doubtReturning(in *Instance) {
	e, t := in.Entry, in.Type
	if !e.Returning || e.Progress != nil || in.Forgotten {
		return
	}
	r.explain(in, "its host is back", "the return of "+record.HostName(e.Host))
	for _, place := range e.Places {
		check, checked := t.Def.Checks[place]
		if !checked {
			continue
		}
		undo := t.Def.Transitions[check.Undo]
		at, _ := t.Resting([]string{place})
		from, _ := t.Resting([]string{check.Fallback})
		holdsRole := slices.ContainsFunc(t.PortsAt(at.Spots[0]), func(port int) bool { return t.Ports[port].IsRole() })
		if !undo.Destructive && (undo.Run != "" || !holdsRole) &&
			slices.Contains(from.Reach((*concerto.Execution).Harmless), at) {
			e.Observe(t, place, false)
		}
	}
}

// restartReturning asks an instance whose machine was off to leave the ports and roles that it is still in.
func (r *reconciler) restartReturning(in *Instance) {
	if !in.Entry.Returning {
		return
	}
	for port, def := range in.Type.Ports {
		if in.Start.Active[port] && def.EndsWithItsMachine() {
			in.Own = append(in.Own, search.Requirement{Kind: search.Release, Port: port, Optional: !def.IsRole()})
		}
	}
}
