package planner_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
	"terraform-provider-concerto/internal/store/record"
)

// The brute force walks every state of up to four instances, token by token, under the two guards. It shares no code
// with the planner or the engine, and knows connections, lists with their caps and drains, triggers, behaviors,
// removal, claims, and drained and lost hosts.

// bruteStates bounds one walk.
const bruteStates = 400_000

// bruteForceKnows is false where policy decides what a solution is: when a lost host returns, when a role
// was left behind, and when a list loses its lost provider, or changes under a user that ends outside its port.
func bruteForceKnows(prior *record.Record, target *concerto.Target) bool {
	for name, in := range prior.Instances {
		if host, listed := target.Hosts[in.Host]; in.Returning && (!listed || host.State != concerto.HostLost) {
			return false
		}
		for port, c := range target.Instances[name].Connections {
			var read []concerto.PortRef
			for _, b := range in.Uses[port].Read {
				read = append(read, b.PortRef)
			}
			up := slices.DeleteFunc(slices.Clone(c.Members), func(m concerto.PortRef) bool { return !endsIn(target, concerto.Provide, m) })
			outside := !endsIn(target, concerto.Use, concerto.PortRef{Instance: name, Port: port})
			if len(c.Members) == 0 && len(read) > 0 && isLost(read[0].Instance, prior, target) ||
				len(c.Members) > 1 && in.Uses[port].Entered && outside && !slices.Equal(read, up) {
				return false
			}
		}
	}
	return len(prior.Orphans) == 0
}

func endsIn(target *concerto.Target, kind concerto.PortKind, ref concerto.PortRef) bool {
	in := target.Instances[ref.Instance]
	t := target.Types[in.Type]
	port, _ := t.PortIndex(kind, ref.Port)
	return t.Goal(in.Behaviors).Active[port]
}

// local is one instance's share of a state.
type local struct {
	concertotest.Run
	// listed counts the listed behaviors that have begun.
	listed  int
	trigger string
	// views has an element for each use port, in name order.
	views   [2]view
	deleted bool

	next, visible []*local
	// up has a bit for each provide port of the assembly, and claims for each claim.
	up, claims uint
	done       bool
}

type bruteInstance struct {
	name      string
	net       concertotest.Net
	want      *concerto.Instance
	uses      []bruteUse
	behaviors []string
	// after[i] is where the first i listed behaviors lead.
	after  []concertotest.Tokens
	locals map[string]*local
	bits   map[concerto.PortRef]uint
	host   string
	// asides lists where it may end on a drained host. It is nil on any other.
	asides []concertotest.Tokens
	// parked is set if it is there already. It then brings no port up.
	parked bool
}

func isLost(name string, prior *record.Record, target *concerto.Target) bool {
	host := target.Instances[name].Host
	if was := prior.Instances[name]; was != nil {
		host = was.Host
	}
	return target.Hosts[host].State == concerto.HostLost
}

// reach lists the states to which behaviors without a destructive transition lead.
func (b *bruteInstance) reach(from concertotest.Tokens) []concertotest.Tokens {
	found := []concertotest.Tokens{from}
	for i := 0; i < len(found); i++ {
		for _, behavior := range b.behaviors {
			to, destructive := walk(b.net, found[i], behavior)
			if !destructive && !containsTokens(found, to) {
				found = append(found, to)
			}
		}
	}
	return found
}

func containsTokens(all []concertotest.Tokens, tokens concertotest.Tokens) bool {
	return slices.ContainsFunc(all, func(other concertotest.Tokens) bool { return slices.Equal(other, tokens) })
}

// walk runs a behavior to its end.
func walk(net concertotest.Net, from concertotest.Tokens, behavior string) (to concertotest.Tokens, destructive bool) {
	run := concertotest.Run{Behavior: behavior, Tokens: from}
	for moves := net.Moves(run); moves != nil; moves = net.Moves(run) {
		run = moves[0].Next
		destructive = destructive || net.Transitions[moves[0].To[0].Transition].Destructive
	}
	return run.Tokens, destructive
}

func (b *bruteInstance) activePorts(tokens concertotest.Tokens) (count int) {
	ports := slices.Collect(maps.Values(b.net.Claims))
	for _, port := range b.net.Uses {
		ports = append(ports, port.During)
	}
	for _, port := range b.net.Provides {
		ports = append(ports, port.During)
	}
	for _, during := range ports {
		if tokens.Within(b.net.Definition, during) {
			count++
		}
	}
	return count
}

// drain lets the instance end wherever it has the fewest active ports, and can come back from.
func (b *bruteInstance) drain(from concertotest.Tokens, begun []string) {
	home := b.net.After(b.after[0], begun...)
	b.after, b.asides = b.after[:1], []concertotest.Tokens{from}
	for _, tokens := range b.reach(from) {
		switch fewer := b.activePorts(b.asides[0]) - b.activePorts(tokens); {
		case fewer < 0 || !containsTokens(b.reach(tokens), home) && !containsTokens(b.reach(tokens), from):
		case fewer > 0:
			b.asides = []concertotest.Tokens{tokens}
		default:
			b.asides = append(b.asides, tokens)
		}
	}
	if b.parked = slices.Equal(b.asides[0], from); b.parked {
		b.asides = b.asides[:1]
	}
}

func newBruteInstance(
	name string, prior *record.Record, target *concerto.Target, bits map[concerto.PortRef]uint,
) (*bruteInstance, *local) {
	b := &bruteInstance{name: name, bits: bits, locals: map[string]*local{}}
	was := prior.Instances[name]
	if want, ok := target.Instances[name]; ok {
		b.want, b.host, b.net = &want, want.Host, concertotest.NewNet(target.Types[want.Type].Def)
	} else {
		b.host, b.net = was.Host, concertotest.NewNet(prior.TypeOf(was).Def)
	}
	b.after = []concertotest.Tokens{concertotest.At(b.net.Initial)}
	for _, tr := range b.net.Transitions {
		if !slices.Contains(b.behaviors, tr.Behavior) {
			b.behaviors = append(b.behaviors, tr.Behavior)
		}
	}
	start := local{Run: concertotest.Run{Tokens: b.after[0]}}
	if was != nil {
		start.Tokens = concertotest.At(was.Places...)
	}
	for i, port := range slices.Sorted(maps.Keys(b.net.Uses)) {
		u := b.newUse(port, prior, target)
		if b.uses = append(b.uses, u); start.Tokens.Within(b.net.Definition, u.During) {
			start.views[i] = view{inside: true, has: u.read}
		}
	}
	if b.want == nil {
		return b, b.intern(start)
	}
	if target.Hosts[b.host].State == concerto.HostDrained {
		b.drain(start.Tokens, cmp.Or(was, &record.Instance{}).Behaviors)
	}
	if b.asides != nil {
		return b, b.intern(start)
	}
	for i, behavior := range b.want.Behaviors {
		b.after = append(b.after, b.net.After(b.after[i], behavior))
	}
	if was != nil {
		start.listed = len(b.want.Behaviors)
		if len(was.Behaviors) < start.listed && slices.Equal(was.Behaviors, b.want.Behaviors[:len(was.Behaviors)]) {
			start.listed = len(was.Behaviors)
		}
		for behavior, value := range b.want.Triggers {
			if was.Triggers[behavior] != record.Digest(value.Text) {
				start.trigger = behavior
			}
		}
	}
	return b, b.intern(start)
}

func (b *bruteInstance) bit(ref concerto.PortRef) uint {
	if b.bits[ref] == 0 && ref.Instance != "" {
		b.bits[ref] = 1 << len(b.bits)
	}
	return b.bits[ref]
}

func (b *bruteInstance) intern(l local) *local {
	l.next, l.visible, l.up = nil, nil, 0
	for port, def := range b.net.Provides {
		if l.Tokens.Within(b.net.Definition, def.During) {
			l.up |= b.bit(concerto.PortRef{Instance: b.name, Port: port})
		}
	}
	l.claims = 0
	for name := range b.net.Claims {
		scope := "claim on " + b.host
		if strings.HasPrefix(name, "assembly:") {
			scope = "claim"
		}
		if l.Tokens.Within(b.net.Definition, claimed(b.net.Definition, name)) {
			l.claims |= b.bit(concerto.PortRef{Instance: scope, Port: name})
		}
	}
	last := len(b.after) - 1
	l.done = b.want != nil && l.Behavior == "" && l.listed == last && l.trigger == "" &&
		(b.asides == nil && slices.Equal(l.Tokens, b.after[last]) || containsTokens(b.asides, l.Tokens))
	l.done = l.done || l.deleted
	key := fmt.Sprint(l.Run, l.listed, l.trigger, l.views, l.deleted)
	if b.locals[key] == nil {
		b.locals[key] = &l
	}
	return b.locals[key]
}

// visible skips the steps that no other instance can tell, and that finish nothing.
func (b *bruteInstance) visible(l *local) []*local {
	if l.visible != nil {
		return l.visible
	}
	l.visible = []*local{}
	seen := map[*local]bool{l: true}
	for todo := []*local{l}; len(todo) > 0; todo = todo[1:] {
		for _, next := range b.successors(todo[0]) {
			switch {
			case seen[next], b.parked && next.up&^todo[0].up != 0:
			case next.done || next.up != l.up || next.views != l.views || next.claims != l.claims:
				l.visible = append(l.visible, next)
			default:
				todo = append(todo, next)
			}
			seen[next] = true
		}
	}
	return l.visible
}

func (b *bruteInstance) successors(l *local) []*local {
	if l.next != nil || l.deleted {
		return l.next
	}
	add := func(change func(*local)) {
		next := *l
		change(&next)
		l.next = append(l.next, b.intern(next))
	}
	if l.Behavior != "" {
		moves := b.net.Moves(l.Run)
		if at := slices.IndexFunc(moves, b.harmless); at >= 0 {
			moves = moves[at : at+1]
		}
		for _, m := range moves {
			for _, views := range b.viewsAfter(l, m) {
				add(func(n *local) { n.Run, n.views = m.Next, views })
			}
		}
		if l.next == nil {
			add(func(n *local) { n.Run = concertotest.Run{Tokens: l.Tokens} })
		}
		return l.next
	}
	begin := func(behavior string, listed int) {
		add(func(n *local) {
			if n.Behavior, n.listed = behavior, listed; behavior == n.trigger && b.net.Moves(n.Run) != nil {
				n.trigger = ""
			}
		})
	}
	for _, behavior := range b.behaviors {
		if _, destructive := walk(b.net, l.Tokens, behavior); !destructive || b.asides == nil {
			begin(behavior, l.listed)
		}
	}
	if b.want == nil && slices.Equal(l.Tokens, b.after[0]) {
		add(func(n *local) { n.Tokens, n.deleted = nil, true })
	}
	if l.listed < len(b.after)-1 && slices.Equal(l.Tokens, b.after[l.listed]) {
		begin(b.want.Behaviors[l.listed], l.listed+1)
	}
	return l.next
}

// harmless reports whether a move takes its token into no use port, renewal or claim, and out of no
// provide port. Nothing is gained by putting such a move off.
func (b *bruteInstance) harmless(m concertotest.Move) bool {
	def := b.net.Definition
	for _, port := range b.uses {
		if m.To.Within(def, port.During) && !m.From.Within(def, port.During) || port.renewedBy(m.To) {
			return false
		}
	}
	for name := range def.Claims {
		if during := claimed(def, name); m.To.Within(def, during) && !m.From.Within(def, during) {
			return false
		}
	}
	for _, port := range def.Provides {
		if m.From.Within(def, port.During) && !m.To.Within(def, port.During) {
			return false
		}
	}
	return true
}

// joint is where all instances are.
type joint [4]*local

func (s joint) up() uint { return s[0].up | s[1].up | s[2].up | s[3].up }

// bruteForce reports whether there is a way to the target. It is not sure if it has run out of states first.
func bruteForce(prior *record.Record, target *concerto.Target) (solvable, sure bool) {
	var instances []*bruteInstance
	nobody := &local{done: true}
	start, bits := joint{nobody, nobody, nobody, nobody}, map[concerto.PortRef]uint{}
	names := slices.AppendSeq(slices.Collect(maps.Keys(prior.Instances)), maps.Keys(target.Instances))
	names = slices.DeleteFunc(names, func(name string) bool { return isLost(name, prior, target) })
	for i, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		b, l := newBruteInstance(name, prior, target, bits)
		instances, start[i] = append(instances, b), l
	}
	seen := map[joint]bool{start: true}
	for todo := []joint{start}; len(todo) > 0; todo = todo[1:] {
		now, done := todo[0], true
		for i, b := range instances {
			done = done && now[i].done && b.hasAll(now[i], now.up())
			for _, l := range b.visible(now[i]) {
				next := now
				next[i] = l
				taken := now[(i+1)%4].claims | now[(i+2)%4].claims | now[(i+3)%4].claims
				if l.claims&taken == 0 && guarded(instances, start, now, next) && !seen[next] {
					seen[next], todo = true, append(todo, next)
				}
			}
		}
		if done || len(seen) > bruteStates {
			return done, done
		}
	}
	return false, true
}
