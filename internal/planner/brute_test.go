package planner_test

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
	"terraform-provider-concerto/internal/store/record"
)

// The brute force walks every state of up to three instances, token by token,
// under the two guards. It shares no code with the planner or the engine, and
// knows single connections, triggers, behaviors and removal.

// local is one instance's share of a state.
type local struct {
	concertotest.Run
	// listed counts the listed behaviors that have begun.
	listed  int
	trigger string
	// bound is, for each use port in name order, the provider that it entered with.
	bound   []concerto.PortRef
	deleted bool

	next, visible []*local
	// up and needs have a bit for each provide port of the assembly.
	up, needs uint
	done      bool
}

type bruteInstance struct {
	name            string
	net             concertotest.Net
	want            *concerto.Instance
	uses, behaviors []string
	wanted          []concerto.PortRef
	// after[i] is where the first i listed behaviors lead.
	after  []concertotest.Tokens
	locals map[string]*local
	bits   map[concerto.PortRef]uint
}

func only(members []concerto.PortRef) concerto.PortRef {
	if len(members) == 0 {
		return concerto.PortRef{}
	}
	return members[0]
}

func newBruteInstance(
	name string, prior *record.Record, target *concerto.Target, bits map[concerto.PortRef]uint,
) (*bruteInstance, *local) {
	b := &bruteInstance{name: name, bits: bits, locals: map[string]*local{}}
	was := prior.Instances[name]
	if want, ok := target.Instances[name]; ok {
		b.want, b.net = &want, concertotest.NewNet(target.Types[want.Type].Def)
	} else {
		b.net = concertotest.NewNet(prior.TypeOf(was).Def)
	}
	b.uses, b.after = slices.Sorted(maps.Keys(b.net.Uses)), []concertotest.Tokens{concertotest.At(b.net.Initial)}
	for _, tr := range b.net.Transitions {
		if !slices.Contains(b.behaviors, tr.Behavior) {
			b.behaviors = append(b.behaviors, tr.Behavior)
		}
	}
	start := local{Run: concertotest.Run{Tokens: b.after[0]}, bound: make([]concerto.PortRef, len(b.uses))}
	if was != nil {
		start.Tokens = concertotest.At(was.Places...)
		for i, port := range b.uses {
			start.bound[i] = only(was.Uses[port].Members)
		}
	}
	b.wanted = slices.Clone(start.bound)
	if b.want == nil {
		return b, b.intern(start)
	}
	for i, port := range b.uses {
		b.wanted[i] = only(b.want.Connections[port].Members)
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
	l.next, l.visible, l.up, l.needs, l.bound = nil, nil, 0, 0, slices.Clone(l.bound)
	for i, port := range b.uses {
		if l.Tokens.Within(b.net.Definition, b.net.Uses[port].During) {
			l.needs |= b.bit(l.bound[i])
		} else {
			l.bound[i] = b.wanted[i]
		}
	}
	for port, def := range b.net.Provides {
		if l.Tokens.Within(b.net.Definition, def.During) {
			l.up |= b.bit(concerto.PortRef{Instance: b.name, Port: port})
		}
	}
	last := len(b.after) - 1
	l.done = l.deleted || b.want != nil && l.Behavior == "" && l.listed == last && l.trigger == "" &&
		slices.Equal(l.Tokens, b.after[last]) && slices.Equal(l.bound, b.wanted)
	key := fmt.Sprint(l.Run, l.listed, l.trigger, l.bound, l.deleted)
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
			case seen[next]:
			case next.done || next.up != l.up || next.needs != l.needs:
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
			add(func(n *local) { n.Run = m.Next })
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
		begin(behavior, l.listed)
	}
	if b.want == nil && slices.Equal(l.Tokens, b.after[0]) {
		add(func(n *local) { n.Tokens, n.deleted = nil, true })
	}
	if l.listed < len(b.after)-1 && slices.Equal(l.Tokens, b.after[l.listed]) {
		begin(b.want.Behaviors[l.listed], l.listed+1)
	}
	return l.next
}

// harmless reports whether a move takes its token into no use port and out of no
// provide port. Nothing is gained by putting such a move off.
func (b *bruteInstance) harmless(m concertotest.Move) bool {
	def := b.net.Definition
	for _, port := range def.Uses {
		if m.To.Within(def, port.During) && !m.From.Within(def, port.During) {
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

func bruteForce(prior *record.Record, target *concerto.Target) bool {
	type state [3]*local
	var instances []*bruteInstance
	nobody := &local{done: true}
	start, bits := state{nobody, nobody, nobody}, map[concerto.PortRef]uint{}
	names := slices.AppendSeq(slices.Collect(maps.Keys(prior.Instances)), maps.Keys(target.Instances))
	for i, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		b, l := newBruteInstance(name, prior, target, bits)
		instances, start[i] = append(instances, b), l
	}
	seen := map[state]bool{start: true}
	for todo := []state{start}; len(todo) > 0; todo = todo[1:] {
		if now := todo[0]; now[0].done && now[1].done && now[2].done {
			return true
		}
		for i, b := range instances {
			for _, l := range b.visible(todo[0][i]) {
				s := todo[0]
				s[i] = l
				// Together the guards say just this: no active use port is ever without its provider.
				if (s[0].needs|s[1].needs|s[2].needs)&^(s[0].up|s[1].up|s[2].up) == 0 && !seen[s] {
					seen[s], todo = true, append(todo, s)
				}
			}
		}
	}
	return false
}
