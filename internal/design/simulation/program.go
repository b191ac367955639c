package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// lifetime follows one instance through a program. A name that is deleted and added again has two.
type lifetime struct {
	planner.Change
	state *concerto.State
	// thread is 1 + the thread that changes it, or 0.
	thread int
}

// planBuilder turns a program into the plan that it amounts to.
type planBuilder struct {
	from      *concerto.Target
	world     *concerto.World
	lifetimes map[string]*lifetime
	changed   []*lifetime
	mistakes  []*concerto.ProgramError
	// adders gives the thread that adds each instance.
	adders map[string]int
}

// cutNote ends the plan.program of an assembly when that is too long.
var cutNote = regexp.MustCompile(`(?m)^# \d+ more lines; an apply writes the whole program`)

func handWritten(text string, from *concerto.Target, unchanged *planner.Plan) (*planner.Plan, []*concerto.ProgramError) {
	b := newPlanBuilder(from, unchanged)
	program, err := concerto.Parse(text)
	b.note(err)
	if at := cutNote.FindStringIndex(text); at != nil {
		b.fail(1+strings.Count(text[:at[0]], "\n"), "the program was cut here; the whole text is in the work directory")
	}
	b.follow(program)
	_, err = concerto.NewEngine(b.world, program)
	b.note(err)
	if b.mistakes != nil {
		return nil, b.firstMistakes(text)
	}
	return &planner.Plan{Start: unchanged.Start, World: b.world, Program: program, Changes: b.changes()}, nil
}

func newPlanBuilder(from *concerto.Target, unchanged *planner.Plan) *planBuilder {
	b := &planBuilder{from: from, world: unchanged.World, lifetimes: map[string]*lifetime{}, adders: map[string]int{}}
	for name, host := range from.Hosts {
		b.world.HostCaps[name] = host.MaxParallel
	}
	for i, n := range b.world.Nodes {
		change := planner.Change{Name: n.Name, Instance: n.Name, Entry: unchanged.Start.Instances[n.Name]}
		b.lifetimes[n.Name] = &lifetime{Change: change, state: n.State}
		b.world.Nodes[i].Claims = privateClaims(n.Name, n.State.Type)
	}
	return b
}

// privateClaims gives an instance its own copy of each claim that is named after a parameter.
// A program holds no values, so such claims would otherwise all collide.
// A generated program states their hand-overs as orders.
func privateClaims(instance string, t *concerto.Type) map[string]concerto.ClaimNames {
	names := map[string]concerto.ClaimNames{}
	for claim := range t.Def.Claims {
		if strings.Contains(claim, "{") {
			names[claim] = concerto.ClaimNames{Held: claim + "\x00" + instance, Next: claim + "\x00" + instance}
		}
	}
	return names
}

func (b *planBuilder) fail(line int, format string, args ...any) {
	b.mistakes = append(b.mistakes, &concerto.ProgramError{Line: line, Message: fmt.Sprintf(format, args...)})
}

func (b *planBuilder) unknown(line int, owner, what, name string, known []string) {
	b.mistakes = append(b.mistakes, concerto.UnknownName(line, owner, what, name, known))
}

func (b *planBuilder) note(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			b.note(one)
		}
	} else if mistake, ok := errors.AsType[*concerto.ProgramError](err); ok {
		b.mistakes = append(b.mistakes, mistake)
	}
}

var addedName = regexp.MustCompile(`(?i)^\s*add\W+([\w.~-]+)`)

// firstMistakes sorts by line, and leaves out the uses of an instance whose add is faulty.
func (b *planBuilder) firstMistakes(text string) []*concerto.ProgramError {
	lines, faultyAdds := strings.Split(text, "\n"), map[string]bool{}
	for _, m := range b.mistakes {
		if found := addedName.FindStringSubmatch(lines[min(m.Line, len(lines))-1]); found != nil {
			faultyAdds[found[1]] = true
		}
	}
	mistakes := slices.DeleteFunc(b.mistakes, func(m *concerto.ProgramError) bool {
		return m.NoInstance && faultyAdds[m.Name]
	})
	slices.SortStableFunc(mistakes, func(x, y *concerto.ProgramError) int { return cmp.Compare(x.Line, y.Line) })
	return mistakes
}

// follow works out each instance's behaviors. It skips the mistakes that the engine reports.
func (b *planBuilder) follow(program *concerto.Program) {
	for id, thread := range program.Threads {
		for _, in := range thread {
			if in.Op == concerto.Add {
				b.adders[in.Instance] = id
			}
		}
	}
	for id, thread := range program.Threads {
		for i := range thread {
			in := &thread[i]
			switch in.Op {
			case concerto.Add:
				b.add(in, id)
			case concerto.Con, concerto.Dcon:
				b.putUserFirst(in)
			case concerto.PushB, concerto.Undo, concerto.Check, concerto.Del:
				b.change(in, id)
			case concerto.Wait, concerto.WaitAll:
			}
		}
	}
	for _, e := range program.Estimates {
		b.estimate(e)
	}
}

func (b *planBuilder) add(in *concerto.Instruction, thread int) {
	if _, known := b.from.Hosts[in.Host]; !known && in.Host != concerto.Local {
		hosts := append(slices.Collect(maps.Keys(b.from.Hosts)), concerto.Local)
		b.unknown(in.Line, "the assembly", "host", in.Host, hosts)
	}
	t := b.from.Types[in.Name]
	if t == nil {
		return
	}
	entry, instance := &record.Instance{Host: in.Host}, concerto.BaseName(in.Instance)
	if former := b.lifetimes[instance]; former != nil {
		if former.Successor = in.Host; former.Name == in.Instance {
			// Estimates go by name, so namesakes share them.
			entry = former.Entry
		}
	}
	change := planner.Change{Name: in.Instance, Instance: instance, Entry: entry, Added: true}
	l := &lifetime{Change: change, state: t.Start(), thread: thread + 1}
	b.lifetimes[in.Instance], b.changed = l, append(b.changed, l)
	b.world.Newcomers[in.Instance] = concerto.Node{Claims: privateClaims(in.Instance, t)}
}

// putUserFirst swaps the ends of a connection that names the provider first, as some listings in the thesis do.
func (b *planBuilder) putUserFirst(in *concerto.Instruction) {
	has := func(kind concerto.PortKind, ref concerto.PortRef) (found bool) {
		if l := b.lifetimes[ref.Instance]; l != nil {
			_, found = l.state.Type.PortIndex(kind, ref.Port)
		}
		return found
	}
	first, second := concerto.PortRef{Instance: in.Instance, Port: in.Name}, in.Provider
	if !has(concerto.Use, first) && has(concerto.Provide, first) && has(concerto.Use, second) {
		in.Instance, in.Name, in.Provider = second.Instance, second.Port, first
	}
}

const splitThreads = "another thread changes %s; keep its add, pushB, undo and del in one"

func (b *planBuilder) change(in *concerto.Instruction, thread int) {
	l := b.lifetimes[in.Instance]
	switch {
	case l == nil:
		if adder, added := b.adders[in.Instance]; added && adder != thread {
			b.fail(in.Line, splitThreads, in.Instance)
		}
		return
	case l.thread == 0:
		l.thread, b.changed = thread+1, append(b.changed, l)
	case l.thread != thread+1:
		b.fail(in.Line, splitThreads, in.Instance)
	}
	l.Removed = l.Removed || in.Op == concerto.Del
	if in.Op == concerto.PushB && l.state.Type.HasBehavior(in.Name) {
		x := l.state.Run(in.Name)
		l.Steps, l.state, l.TornDown = append(l.Steps, planner.Step{Execution: x}), x.To, l.TornDown || x.Destructive
		for _, i := range x.Possible {
			if tr := &x.From.Type.Transitions[i]; tr.Destructive && tr.Run != "" {
				l.Destructive = append(l.Destructive, tr.Name)
			}
		}
	}
}

func (b *planBuilder) estimate(e concerto.Estimate) {
	l := b.lifetimes[e.Instance]
	if l == nil {
		known := slices.Collect(maps.Keys(b.lifetimes))
		b.mistakes = append(b.mistakes, concerto.UnknownInstance(e.Line, e.Instance, known))
		return
	}
	if _, known := l.state.Type.TransitionIndex(e.Transition); !known {
		transitions := slices.Collect(maps.Keys(l.state.Type.Def.Transitions))
		b.unknown(e.Line, e.Instance, "transition", e.Transition, transitions)
		return
	}
	estimates := map[string]time.Duration{}
	maps.Copy(estimates, l.Entry.Estimates)
	estimates[e.Transition], l.Entry.Estimates = e.Duration, estimates
}

// changes is in the planner's order: by name, and a replaced instance before its successor.
func (b *planBuilder) changes() []*planner.Change {
	changes := make([]*planner.Change, len(b.changed))
	for i, l := range b.changed {
		moves := l.Successor != "" && l.Successor != l.Entry.Host
		l.TornDown, changes[i] = l.TornDown || l.Removed && (!l.Entry.Forget || moves), &l.Change
	}
	slices.SortStableFunc(changes, func(x, y *planner.Change) int {
		return cmp.Or(cmp.Compare(x.Instance, y.Instance), cmp.Compare(x.Name, y.Name))
	})
	return changes
}
