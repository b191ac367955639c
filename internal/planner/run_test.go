package planner_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// run is an apply without hosts. It keeps its own account of where the tokens
// are and of what each script was told, and judges the guards and caps by that.
type run struct {
	*ledger.Ledger
	plan    *planner.Plan
	target  *concerto.Target
	running []*action
	faults  []string

	tokens []concertotest.Tokens
	// ports says, by node, which are active.
	ports [][]bool
	// holds gives the providers that an active use port has been told of.
	holds  map[concerto.Member][]concerto.Member
	groups []group
	// wasUp marks the ports that were up when the run began. The others count as down until they come to rest.
	wasUp map[concerto.Member]bool
	// stranded marks a user and a provider that was down under it, until the user takes it up again.
	stranded map[[2]concerto.Member]bool
	// unchecked marks the nodes on which something has run, or whose machine has rebooted, since their last check began.
	unchecked map[concerto.NodeID]bool
	// early names a user that was given a port which has come up in this run, before its instance was checked.
	early  map[concerto.Member]string
	cameUp map[concerto.Member]bool
	// founders names those that are founders at the start.
	founders []string
	// doubts outlasts the run. It is nil where earlier applies are not followed.
	doubts doubts
	// settling is set for a plan of Settle, which has connections of its own.
	settling bool
}

type action struct {
	*ledger.Task
	node   concerto.NodeID
	inputs ledger.Inputs
	// views are the providers that it takes up, by port.
	views map[int][]concerto.Member
	// check is set for the checks that end a repair. Its Task has only a name.
	check *ledger.Verification
	// checkpoint is set for a health gate, a soak or an eviction. Its Task has only a name too.
	checkpoint *concerto.Event
}

func (a *action) String() string { return a.Instance + "." + a.Transition.Name }

// group lists the members that a port has both before and after the change.
type group struct {
	user    string
	members []concerto.PortRef
	limit   int
}

func startRun(original *planner.Plan, target *concerto.Target) *run {
	plan := *original
	plan.Start, plan.Changes = original.Start.Clone(), nil
	for _, c := range original.Changes {
		own := *c
		if own.Entry = plan.Start.Instances[c.Instance]; c.Added {
			own.Entry = c.Entry.Clone()
		}
		plan.Changes = append(plan.Changes, &own)
	}
	l, err := ledger.Open(&plan)
	if err != nil {
		panic(err)
	}
	l.Record.Open = true
	r := &run{
		Ledger: l, plan: &plan, target: target, tokens: make([]concertotest.Tokens, l.Engine.Nodes()),
		ports: make([][]bool, l.Engine.Nodes()),
		holds: map[concerto.Member][]concerto.Member{}, wasUp: map[concerto.Member]bool{},
		stranded: map[[2]concerto.Member]bool{}, unchecked: map[concerto.NodeID]bool{}, early: map[concerto.Member]string{},
		cameUp: map[concerto.Member]bool{},
	}
	for _, c := range plan.Changes {
		if c.Entry.Founder {
			r.founders = append(r.founders, c.Name)
		}
	}
	ids := map[string]concerto.NodeID{}
	for id, n := range plan.World.Nodes {
		ids[n.Name] = concerto.NodeID(id)
		r.move(ids[n.Name], concertotest.Named(n.State.Type, n.State.Spots))
		for port, active := range r.ports[id] {
			r.wasUp[concerto.Member{Node: ids[n.Name], Port: port}] = active
		}
	}
	for _, n := range plan.World.Nodes {
		for _, name := range slices.Sorted(maps.Keys(plan.Start.Instances[n.Name].Uses)) {
			r.noteUse(ids, n, name)
		}
	}
	return r
}

func (r *run) noteUse(ids map[string]concerto.NodeID, n concerto.Node, name string) {
	use := r.Record.Instances[n.Name].Uses[name]
	port, _ := n.State.Type.PortIndex(concerto.Use, name)
	user := concerto.Member{Node: ids[n.Name], Port: port}
	if r.active(user) {
		r.holds[user] = nil
	}
	if isOwed(n.Name) {
		// An owed teardown waits for no port.
		return
	}
	for _, read := range use.Read {
		provider := r.Record.Instances[read.Instance]
		if provider != nil && provider.Born == read.Born && r.active(user) && !r.Record.IsLost(provider) {
			if i, ok := r.Engine.Type(ids[read.Instance]).PortIndex(concerto.Provide, read.Port); ok {
				m := concerto.Member{Node: ids[read.Instance], Port: i}
				r.holds[user], r.stranded[[2]concerto.Member{user, m}] = append(r.holds[user], m), !r.active(m)
			}
		}
	}
	wanted := r.target.Instances[n.Name].Connections[name]
	replaced := slices.ContainsFunc(r.plan.Changes, func(c *planner.Change) bool {
		return c.Instance == n.Name && c.Removed
	})
	staying := slices.DeleteFunc(slices.Clone(wanted.Members), func(m concerto.PortRef) bool {
		return !slices.Contains(use.Members, m)
	})
	if wanted.MaxUnavailable > 0 && !replaced {
		r.groups = append(r.groups, group{n.Name + "." + name, staying, wanted.MaxUnavailable})
	}
}

func (r *run) portName(m concerto.Member) string {
	return concerto.BaseName(r.Engine.Name(m.Node)) + "." + r.Engine.Type(m.Node).Ports[m.Port].Name
}

func (r *run) active(m concerto.Member) bool {
	return r.ports[m.Node] != nil && r.ports[m.Node][m.Port]
}

// up finds a provide port by its name in the configuration.
func (r *run) up(ref concerto.PortRef) bool {
	for id := range concerto.NodeID(len(r.tokens)) {
		i, ok := r.Engine.Type(id).PortIndex(concerto.Provide, ref.Port)
		if ok && concerto.BaseName(r.Engine.Name(id)) == ref.Instance && r.active(concerto.Member{Node: id, Port: i}) {
			return true
		}
	}
	return false
}

func (r *run) warned(summary, about string) bool {
	return slices.ContainsFunc(r.plan.Warnings, func(w diag.Diagnostic) bool {
		return strings.Contains(w.Summary, summary) &&
			(strings.Contains(w.Detail, about) || strings.Contains(w.Detail, "more like these"))
	})
}

func (r *run) fault(format string, names ...string) {
	for _, name := range names {
		format = strings.Replace(format, "%s", name, 1)
	}
	r.faults = append(r.faults, format)
}

// advance returns the actions that have just started.
func (r *run) advance() []*action {
	first := len(r.running)
	for _, event := range r.Advance() {
		t := r.Engine.Type(event.Node)
		switch event.Kind {
		case concerto.Added:
			r.move(event.Node, concertotest.At(t.Def.Initial))
		case concerto.Deleted:
			if !slices.ContainsFunc(r.plan.Changes, func(c *planner.Change) bool {
				return c.Forgotten && c.Name == r.Engine.Name(event.Node)
			}) {
				r.move(event.Node, nil)
			}
			r.ports[event.Node] = nil
		case concerto.Moved:
			r.move(event.Node, r.tokens[event.Node].Move(concertotest.Named(t, event.From),
				concertotest.Named(t, event.To)))
		case concerto.EpochBegan:
			if event.AtPlace {
				r.take(concerto.Member{Node: event.Node, Port: event.Port}, event.View)
			}
		case concerto.Started:
			r.begin(event)
		case concerto.Checking:
			v := r.Verification(event)
			task := &ledger.Task{Instance: v.Instance, Entry: v.Entry, Transition: &concerto.Transition{Name: "check"}}
			r.launch(&action{Task: task, node: event.Node, check: &v})
			r.checkEntries(event.Node, v.Entry)
		case concerto.PortUp, concerto.PortDown:
			port := concerto.Member{Node: event.Node, Port: event.Port}
			r.cameUp[port] = event.Kind == concerto.PortUp
			delete(r.early, port)
		case concerto.Reached:
			r.reach(event)
		default:
		}
	}
	return r.running[first:]
}

func (r *run) begin(event concerto.Event) {
	a := &action{Task: r.Task(event), node: event.Node, views: map[int][]concerto.Member{}}
	r.launch(a)
	r.noteUnchecked(a)
	if a.Undo {
		a.inputs = r.CleanUp(a.Task, a.Transition.Name)
		return
	}
	a.inputs = r.Begin(a.Task, "run", 1)
	for name, read := range a.inputs.Reads {
		port, _ := r.Engine.Type(a.node).PortIndex(concerto.Use, name)
		user := concerto.Member{Node: a.node, Port: port}
		if _, held := r.holds[user]; held && !slices.Contains(a.Transition.Takes, port) {
			continue
		}
		if _, held := r.holds[user]; held && r.allLost(a.Instance, name) || isOwed(a.Instance) {
			if len(read) != len(a.Entry.Uses[name].Read) {
				r.fault("%s does not see the providers that it had", a.String())
			}
			continue
		}
		a.views[port] = r.Engine.View(a.node, port)
		r.take(user, a.views[port])
		// A teardown also sees the providers that it is being disconnected from.
		if r.removed(a.node) && len(a.views[port]) == 0 {
			continue
		}
		if len(read) != len(a.views[port]) {
			r.fault("%s is told of other providers than it has", a.String())
		}
	}
}

// take is the first guard: whoever a user is given is up, and they are enough.
func (r *run) take(user concerto.Member, view []concerto.Member) {
	name := r.Engine.Type(user.Node).Ports[user.Port].Name
	for _, m := range view {
		if r.active(m) && !slices.Contains(r.holds[user], m) {
			delete(r.stranded, [2]concerto.Member{user, m})
			r.noteEntry(user, m)
		}
		if !r.active(m) && !r.passive(user) && !slices.Contains(r.holds[user], m) &&
			!r.stranded[[2]concerto.Member{user, m}] {
			r.fault("%s is given %s, which is down", r.portName(user), r.portName(m))
		}
	}
	connection, wanted := r.target.Instances[concerto.BaseName(r.Engine.Name(user.Node))].Connections[name]
	if len(view) == 0 && wanted && len(connection.Members) > 0 && !r.removed(user.Node) &&
		!r.passive(user) {
		r.fault("%s is entered or renewed without a provider", r.portName(user))
	}
	r.holds[user] = append(slices.Clone(r.holds[user]), view...)
}

func (r *run) removed(id concerto.NodeID) bool {
	return slices.ContainsFunc(r.plan.Changes, func(c *planner.Change) bool {
		return c.Name == r.Engine.Name(id) && c.Removed
	})
}

func (r *run) passive(user concerto.Member) bool {
	t := r.Engine.Type(user.Node)
	return t.Def.Uses[t.Ports[user.Port].Name].Passive
}

func (r *run) move(id concerto.NodeID, tokens concertotest.Tokens) {
	t, was := r.Engine.Type(id), r.ports[id]
	r.tokens[id], r.ports[id] = tokens, make([]bool, len(t.Ports))
	for i, port := range t.Ports {
		switch port.Kind {
		case concerto.Use:
			r.ports[id][i] = tokens.Within(t.Def, t.Def.Uses[port.Name].During)
		case concerto.Provide:
			r.ports[id][i] = tokens.Within(t.Def, t.Def.Provides[port.Name].During)
		case concerto.Claim:
			r.ports[id][i] = tokens.Within(t.Def, claimed(t.Def, port.Name))
		}
	}
	for i, port := range t.Ports {
		switch m := (concerto.Member{Node: id, Port: i}); {
		case port.Kind == concerto.Claim:
			if was != nil && !was[i] && r.active(m) {
				r.checkClaim(id, port.Name)
			} else if was != nil && was[i] && !r.active(m) && tokens != nil {
				delete(r.doubts, r.holder(id, port.Name))
			}
		case was == nil || !was[i] || r.active(m):
		case port.Kind == concerto.Use:
			delete(r.holds, m)
		default:
			r.checkDown(m)
		}
	}
}

// checkDown is the second guard, and the cap of each group.
func (r *run) checkDown(provider concerto.Member) {
	name := r.portName(provider)
	r.checkUndos(provider)
	for user, held := range r.holds {
		if !slices.Contains(held, provider) || !r.active(user) || r.stranded[[2]concerto.Member{user, provider}] ||
			r.warned("need each other", name) {
			continue
		}
		// A user that cannot drain stays with the rest of its group.
		t := r.Engine.Type(user.Node)
		members := r.target.Instances[concerto.BaseName(r.Engine.Name(user.Node))].Connections[t.Ports[user.Port].Name].Members
		if t.Ports[user.Port].Renewable ||
			!slices.ContainsFunc(members, r.up) && (len(members) > 0 || !r.passive(user)) {
			r.fault("%s goes down while %s uses it", name, r.portName(user))
		}
	}
	for _, g := range r.groups {
		down := slices.DeleteFunc(slices.Clone(g.members), r.up)
		if len(down) > g.limit && r.wasUp[provider] &&
			slices.ContainsFunc(down, func(m concerto.PortRef) bool { return m.String() == name }) &&
			!r.warned("beyond its cap", g.user) && !r.stopsForGood(down) && !r.handsOver(provider.Node, down) {
			r.fault("%s of the group of %s are down", fmt.Sprint(down), g.user)
		}
	}
}

// stopsForGood reports whether the configuration itself stops one of the members.
func (r *run) stopsForGood(members []concerto.PortRef) bool {
	return slices.ContainsFunc(members, func(m concerto.PortRef) bool {
		in := r.target.Instances[m.Instance]
		t := r.target.Types[in.Type]
		port, _ := t.PortIndex(concerto.Provide, m.Port)
		return !t.Goal(in.Behaviors).Active[port] || r.target.Hosts[in.Host].State == concerto.HostDrained
	})
}

func (r *run) succeed(a *action, arm int, outputs map[string]string) {
	r.running = slices.DeleteFunc(slices.Clone(r.running), func(o *action) bool { return o == a })
	for port, view := range a.views {
		r.holds[concerto.Member{Node: a.node, Port: port}] = view
	}
	if a.check != nil {
		r.Pass(*a.check)
		return
	}
	if a.checkpoint != nil {
		r.pass(*a.checkpoint)
		return
	}
	if a.Undo && a.Transition.Run != "" {
		r.CleanedUp(a.Task, a.Transition.Name, true)
		r.forgetDoubts(a.node)
	}
	r.Succeed(a.Task, arm, outputs)
}

func (r *run) fail(a *action) {
	r.running = slices.DeleteFunc(slices.Clone(r.running), func(o *action) bool { return o == a })
	switch {
	case a.check != nil:
		r.Reject(*a.check, r.Record.CheckedPlaces(a.Entry))
	case a.checkpoint != nil:
		r.halt(*a.checkpoint)
	case a.UndoFrees():
		r.Withdraw(a.Task)
	case a.Undo:
		r.CleanUpFailed(a.Task, a.Transition.Name)
		r.Succeed(a.Task, 0, nil)
	default:
		r.Fail(a.Task)
	}
}

func (r *run) finish() *record.Record {
	r.noteDoubts()
	if r.Flush(); r.Engine.Finished() && r.settling {
		r.Close()
	} else if r.Engine.Finished() {
		r.Close()
		r.Record.Finish()
		// An apply releases the machines that it has retired.
		maps.DeleteFunc(r.Record.Machines, func(key string, _ record.Machine) bool {
			return record.HostName(key) != key
		})
	}
	return r.Record
}

// checkEnd holds a finished run against its target.
func (r *run) checkEnd(end *record.Record) {
	if !r.Engine.Finished() {
		r.fault("the program does not finish: %s", fmt.Sprint(r.Engine.Blocks()))
		return
	}
	got, want := slices.Sorted(maps.Keys(end.Instances)), slices.Sorted(maps.Keys(r.target.Instances))
	got = slices.DeleteFunc(got, func(key string) bool { return isOwed(key) && end.IsLost(end.Instances[key]) })
	if !slices.Equal(got, want) {
		r.fault("it ends with the instances %s", fmt.Sprint(got))
		return
	}
	for name, want := range r.target.Instances {
		def := r.target.Types[want.Type].Def
		goal := concertotest.NewNet(def).After(concertotest.At(def.Initial), want.Behaviors...)
		if r.target.Hosts[want.Host].State != concerto.HostUp {
			goal = concertotest.At(r.plan.Goals[name]...)
		}
		if r.target.Hosts[want.Host].State == concerto.HostLost {
			continue
		}
		if !slices.Equal(goal, concertotest.At(end.Instances[name].Places...)) {
			r.fault("%s ends at %s", name, fmt.Sprint(end.Instances[name].Places))
		}
	}
	r.checkChecked()
	next, problems := planner.Make(end, r.target, planner.Options{})
	switch {
	case r.warned("before it is final", ""), r.warned("left with old data", ""):
	case problems != nil:
		r.fault("the next plan fails: %s", problems.String())
	case !next.Idle(end):
		r.fault("the next plan is not empty:\n%s", describeChanges(next)+next.Program.String())
	}
}

func describeChanges(plan *planner.Plan) string {
	var b strings.Builder
	for _, c := range plan.Changes {
		var steps []string
		for _, step := range c.Steps {
			steps = append(steps, step.Behavior)
		}
		fmt.Fprintf(&b, "%s: %v %s\n", c.Name, steps, strings.Join(c.Reasons, "; "))
	}
	for _, w := range plan.Warnings {
		fmt.Fprintf(&b, "warning: %s: %s\n", w.Summary, w.Detail)
	}
	return b.String()
}
