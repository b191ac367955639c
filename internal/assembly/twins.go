package assembly

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// A service can pass from one assembly to another in one apply, as when a resource and its
// `name` are renamed together. Markers cannot see that, since the names differ. The instance
// that leaves and the one that arrives are twins, and the teardown must not follow the deployment.

// footprint is what tells of an instance's place on a machine. What its scripts do with that cannot be known.
type footprint struct {
	// makeup is a digest of its type's name and its parameters.
	instance, makeup string
	// host is empty for `local`.
	host concerto.Host
}

// footprints lists each instance under its name, and under its makeup.
type footprints map[string][]footprint

func (all footprints) add(instance string, t *concerto.Type, params map[string]string, host concerto.Host) {
	if slices.ContainsFunc(t.Transitions, func(tr concerto.Transition) bool { return tr.Run != "" }) {
		f := footprint{instance, " " + record.Digest(fmt.Sprintf("%q %q", t.Name, params)), host}
		all[instance], all[f.makeup] = append(all[instance], f), append(all[f.makeup], f)
	}
}

// twinsIn maps each instance that has a twin among the others to whether the two agree in both name and makeup.
func (all footprints) twinsIn(others footprints) map[string]bool {
	twins := map[string]bool{}
	for key, list := range all {
		for _, f := range list {
			at := slices.IndexFunc(others[key], func(o footprint) bool { return f.host.SameMachine(o.host, false) == concerto.Same })
			if at >= 0 {
				twins[f.instance] = twins[f.instance] || key == f.instance && others[key][at].makeup == f.makeup
			}
		}
	}
	return twins
}

// passage is the instances that one apply adds, and those that it tears down.
type passage struct {
	assembly            string
	arriving, departing footprints
	ended               event
	// finished may be read once it has ended.
	finished bool
	// earlier holds those of other assemblies that began before it.
	earlier []*passage
}

// enter takes a place among the applies of this process.
func (p *peers) enter(r *record.Record, target *concerto.Target) *passage {
	own := &passage{assembly: target.Name, arriving: footprints{}, departing: footprints{}, ended: newEvent()}
	stays := map[string]bool{}
	for name, want := range target.Instances {
		former := name
		if r.Instances[name] == nil {
			former = want.MovedFrom
		}
		if in := r.Instances[former]; in != nil && r.IsOn(in, target, want.Host) {
			stays[former] = true
			continue
		}
		params := make(map[string]string, len(want.Params))
		for param, v := range want.Params {
			params[param] = cmp.Or(v.Written, v.Text)
		}
		own.arriving.add(name, target.Types[want.Type], params, target.Hosts[want.Host])
	}
	for name, in := range r.Instances {
		if stays[name] || in.Forget {
			continue
		}
		params := make(map[string]string, len(in.Params))
		for param, p := range in.Params {
			params[param] = r.Text(p.Wanted())
		}
		own.departing.add(name, r.TypeOf(in), params, r.Machines[in.Host].Host)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	own.earlier = slices.DeleteFunc(slices.Clone(p.passages), func(o *passage) bool { return o.assembly == own.assembly })
	p.passages = append(p.passages, own)
	return own
}

// performAfter waits for the earlier applies that tear down a twin of what this one adds. Where
// an earlier one has deployed a twin of what this one removes, it spares that instance, or refuses.
func (a *apply) performAfter(ctx context.Context, own *passage) (*State, diag.List) {
	var diagnostics diag.List
	for _, other := range own.earlier {
		diagnostics = append(diagnostics, a.spare(own.departing.twinsIn(other.arriving), other.assembly)...)
		twins := slices.Sorted(maps.Keys(own.arriving.twinsIn(other.departing)))
		if len(twins) > 0 && other.ended.await(ctx) && !other.finished {
			return nil, diag.Fail("A teardown has to finish first", fmt.Sprintf("Assembly %q is to tear down the like of %s on the same machine, and has failed. "+
				"Nothing of assembly %q was run, since the rest of that teardown might hit it. Apply again.", other.assembly, phrase.Names(twins, 8), own.assembly))
		}
	}
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	for _, o := range a.peers.find(func(o object) bool { return o.destroyed != nil }) {
		if a.operation == creating && (o.destroyed.Name == a.target.Name || o.destroyed.SharesMachine(a.target)) {
			a.record.SpendAssumptions(o.destroyed, a.target)
		}
	}
	if a.operation == creating && len(a.record.Spent) > 0 && len(a.record.Instances) == 0 {
		// The plan that Terraform has just made again takes these assumptions. The one that the user saw said otherwise.
		a.approved = nil
	}
	state, more := a.perform(ctx)
	own.finished = !more.Failed()
	return state, append(diagnostics, more...)
}

// performInOrder is performAfter, for an apply that takes its place only now.
func (a *apply) performInOrder(ctx context.Context) (*State, diag.List) {
	own := a.peers.enter(a.record, a.target)
	defer own.ended.announce()
	state, diagnostics := a.performAfter(ctx, own)
	a.peers.mu.Lock()
	defer a.peers.mu.Unlock()
	// One that has not acted has deployed nothing that later applies must spare.
	a.peers.passages = slices.DeleteFunc(a.peers.passages, func(p *passage) bool { return p == own && state == nil })
	return state, diagnostics
}

// spare keeps a teardown from hitting what another assembly has just deployed.
func (a *apply) spare(twins map[string]bool, other string) diag.List {
	names := slices.Sorted(maps.Keys(twins))
	if len(names) == 0 {
		return nil
	}
	found := fmt.Sprintf("This same apply has deployed assembly %q, which has the like of %s on the same machine.", other, phrase.Names(names, 8))
	if slices.Contains(slices.Collect(maps.Values(twins)), false) {
		return diag.Fail("A teardown might hit what was just deployed", found+fmt.Sprintf(
			" Nothing of assembly %q was torn down. If they are different services, apply again. "+
				"If they are the same, drop the old ones without a teardown: by `terraform state rm`, or by `on_remove = \"forget\"`.", a.record.Name))
	}
	for name, in := range a.record.Instances {
		in.Forget = in.Forget || twins[name]
	}
	return diag.Warn("Instances have passed to another assembly", found+fmt.Sprintf(
		" Their names, types and parameters are the same, so they are taken for the same services, and assembly %q drops them without a teardown. "+
			"If only the assembly's name keeps them apart, the old ones still run: adopt them with `assume` under that name, and destroy that.", a.record.Name))
}
