package planner

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// isLost reports whether a host of the target is lost.
func (r *reconciler) isLost(key string) bool { return r.target.Hosts[key].State == concerto.HostLost }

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
	entry := r.start.Instances[name]
	want, wanted := r.target.Instances[name]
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
			r.machineKeys[entry.Host] = host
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
	t := r.target.Types[want.Type]
	entry = &record.Instance{
		Type: r.start.KeepType(t), Born: r.start.Applies, Places: []string{t.Def.Initial}, FirstDeployment: true,
		Returning: true,
	}
	r.start.Instances[name] = entry
	r.takeValues(&instance{entry: entry, typ: t, want: &want}, true)
	r.wait(name, entry, &want)
	return true
}

// wait takes over the settings of an instance that stays on a lost host.
func (r *reconciler) wait(name string, entry *record.Instance, want *concerto.Instance) {
	entry.Host, entry.Protect, entry.Forget = want.Host, want.Protect, want.Forget
	// A new name for its type is taken now, since it could not be told from another type later.
	old, t := r.start.TypeOf(entry), r.target.Types[want.Type]
	if old.Name != t.Name && r.kinshipOf(old, t) == sameType {
		entry.Type = r.start.KeepType(old.Renamed(t.Name))
	}
	r.goals[name] = r.start.Whereabouts(entry)
}

// owe keeps the teardown of an instance that is removed from a lost host, or moved, for when the host is back.
func (r *reconciler) owe(name string, entry *record.Instance) {
	want, moved := r.target.Instances[record.InstanceName(name)]
	if moved {
		entry.Protect, entry.Forget = want.Protect, entry.Forget || want.Forget
	}
	if entry.Kind == record.KindOwed {
		return
	}
	if entry.Forget || entry.Untouched() {
		delete(r.start.Instances, name)
		return
	}
	r.start.Refile(name, record.OwedKey(name, entry))
	if entry.Assumed != "" {
		r.start.Spent[name] = entry.Assumed
	}
	r.warn("A teardown is owed", fmt.Sprintf(
		"%s stays on the lost host %s. It is torn down when that host is up again, and forgotten when it leaves "+
			"`hosts`.", name, entry.Host))
}

// reviveOwed takes back the removal of an instance whose teardown has not begun, and lets the others follow `protect`.
func (r *reconciler) reviveOwed() {
	r.lostHosts = slices.DeleteFunc(slices.Sorted(maps.Keys(r.target.Hosts)), func(key string) bool {
		return !r.isLost(key)
	})
	for key, entry := range r.start.Residents() {
		name := record.InstanceName(key)
		want, wanted := r.target.Instances[name]
		if entry.Kind != record.KindOwed || !wanted {
			continue
		}
		entry.Protect = want.Protect
		if r.start.Instances[name] == nil && r.surelySame(entry.Host, want.Host) {
			r.start.Refile(key, name)
		}
	}
}

// doubtReturning treats an instance whose machine was off as if its checks had failed, where that repair
// loses no data. A role needs an undo with a script, since nothing else shows that it is given up.
func (r *reconciler) doubtReturning(in *instance) {
	e, t := in.entry, in.typ
	if !e.Returning || e.Progress != nil || in.forgotten {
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
func (r *reconciler) restartReturning(in *instance) {
	if !in.entry.Returning {
		return
	}
	for port, def := range in.typ.Ports {
		if in.start.Active[port] && def.EndsWithItsMachine() {
			in.own = append(in.own, requirement{kind: release, port: port, optional: !def.IsRole()})
		}
	}
}
