package assembly

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// A service can pass from one assembly to another in one apply, as when a resource and its
// `name` are renamed together. Markers cannot see that, since the names differ. The instance
// that leaves and the one that arrives are twins, and the teardown must not follow the deployment.

// move is the instances that one operation adds, or those that it tears down.
type move struct {
	assembly string
	// byKey lists each instance under its name, and under its type and parameters.
	byKey map[string][]footprint
	// done is closed when the operation has ended.
	done chan struct{}
}

// footprint is what tells of an instance's place on a machine.
type footprint struct {
	instance string
	// makeup is a digest of its type's name and its parameters.
	makeup string
	// host is nil for `local`.
	host *concerto.Host
}

func newMove(assembly string) *move {
	return &move{assembly: assembly, byKey: map[string][]footprint{}, done: make(chan struct{})}
}

func (m *move) add(instance string, t *concerto.Type, params map[string]string, hostKey string, host concerto.Host) {
	// Scripts that go by the assembly's name keep the services of two assemblies apart.
	scripted := slices.ContainsFunc(t.Transitions, func(tr concerto.Transition) bool { return tr.Run != "" })
	if !scripted || slices.ContainsFunc(t.Transitions, func(tr concerto.Transition) bool { return strings.Contains(tr.Run, "CONCERTO_ASSEMBLY") }) {
		return
	}
	f := footprint{instance: instance, makeup: record.Digest(fmt.Sprintf("%q %q", t.Name, params))}
	if hostKey != concerto.Local {
		f.host = &host
	}
	m.byKey[instance] = append(m.byKey[instance], f)
	if !slices.ContainsFunc(t.Transitions, func(tr concerto.Transition) bool { return strings.Contains(tr.Run, "CONCERTO_INSTANCE") }) {
		m.byKey[" "+f.makeup] = append(m.byKey[" "+f.makeup], f)
	}
}

func (f footprint) sharesMachine(o footprint) bool {
	if f.host == nil || o.host == nil {
		return f.host == o.host
	}
	return f.host.SameMachine(*o.host, false) == concerto.Same
}

// twinsIn maps each of m's instances that has a twin in another move to whether the two are made alike.
func (m *move) twinsIn(other *move) map[string]bool {
	twins := map[string]bool{}
	if m.assembly == other.assembly {
		return twins
	}
	for key, footprints := range m.byKey {
		for _, f := range footprints {
			if at := slices.IndexFunc(other.byKey[key], f.sharesMachine); at >= 0 {
				twins[f.instance] = twins[f.instance] || other.byKey[key][at].makeup == f.makeup
			}
		}
	}
	return twins
}

// movesOf lists what a change from a record to a target adds, and what it tears down.
func movesOf(r *record.Record, target *concerto.Target) (arriving, departing *move) {
	arriving, departing = newMove(target.Name), newMove(r.Name)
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
		arriving.add(name, target.Types[want.Type], params, want.Host, target.Hosts[want.Host])
	}
	for name, in := range r.Instances {
		if stays[name] || in.Forget {
			continue
		}
		params := make(map[string]string, len(in.Params))
		for param, p := range in.Params {
			params[param] = r.Text(p.Wanted())
		}
		departing.add(name, r.TypeOf(in), params, in.Host, r.Machines[in.Host].Host)
	}
	return arriving, departing
}

// passage is one apply's place in the order of those in this process.
type passage struct {
	peers               *peers
	arriving, departing *move
	// arrivals and departures are those of the applies that came before it.
	arrivals, departures []*move
}

func (p *peers) enter(r *record.Record, target *concerto.Target) *passage {
	arriving, departing := movesOf(r, target)
	p.mu.Lock()
	defer p.mu.Unlock()
	way := &passage{p, arriving, departing, slices.Clone(p.arrivals), slices.Clone(p.departures)}
	p.arrivals, p.departures = append(p.arrivals, arriving), append(p.departures, departing)
	return way
}

// leave lets later applies go on. One that has not acted has deployed nothing that they must spare.
func (way *passage) leave(acted bool) {
	close(way.departing.done)
	if p := way.peers; !acted {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.arrivals = slices.DeleteFunc(p.arrivals, func(m *move) bool { return m == way.arriving })
	}
}

// performAfter waits for the earlier applies that tear down a twin of what this one adds. Where
// an earlier one has deployed a twin of what this one removes, it spares that instance, or refuses.
func (a *apply) performAfter(ctx context.Context, way *passage) (*State, diag.List) {
	var diagnostics diag.List
	for _, earlier := range way.arrivals {
		diagnostics = append(diagnostics, a.spare(way.departing.twinsIn(earlier), earlier.assembly)...)
	}
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	for _, earlier := range way.departures {
		if len(way.arriving.twinsIn(earlier)) > 0 {
			select {
			case <-earlier.done:
			case <-ctx.Done():
			}
		}
	}
	for _, h := range a.peers.find(func(h held) bool { return h.destroyed != nil }) {
		if a.operation == creating && (h.destroyed.Name == a.target.Name || h.destroyed.SharesMachine(a.target)) {
			a.record.SpendAssumptions(h.destroyed, a.target)
		}
	}
	if a.operation == creating && len(a.record.Spent) > 0 && len(a.record.Instances) == 0 {
		// The plan that Terraform has just made again takes these assumptions. The one that the user saw said otherwise.
		a.approved = nil
	}
	state, more := a.perform(ctx)
	return state, append(diagnostics, more...)
}

// performInOrder is performAfter, for an apply that takes its place only now.
func (a *apply) performInOrder(ctx context.Context) (*State, diag.List) {
	way := a.peers.enter(a.record, a.target)
	state, diagnostics := a.performAfter(ctx, way)
	way.leave(state != nil)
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
	for _, name := range names {
		if in := a.record.Instances[name]; in != nil {
			in.Forget = true
		}
	}
	return diag.Warn("Instances have passed to another assembly", found+fmt.Sprintf(
		" Their types and parameters are the same, so they are taken for the same services, and assembly %q drops them without a teardown.", a.record.Name))
}
