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
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// life is an instance from the start or its add to the end or its del.
type life struct {
	planner.Change
	state *concerto.State
	// thread is 1 + the thread that changes it, or 0.
	thread int
}

// reading turns a program into the plan that it amounts to.
type reading struct {
	from     *concerto.Target
	world    *concerto.World
	lives    map[string]*life
	changed  []*life
	mistakes []*concerto.ProgramError
	// adders gives the thread that adds each instance.
	adders map[string]int
}

// cutNote ends the plan.program of an assembly when that is too long.
var cutNote = regexp.MustCompile(`(?m)^# \d+ more lines; an apply writes the whole program`)

func handWritten(text string, from *concerto.Target, still *planner.Plan) (*planner.Plan, diag.List) {
	r := newReading(from, still)
	program, err := concerto.Parse(text)
	r.note(err)
	if at := cutNote.FindStringIndex(text); at != nil {
		r.fail(1+strings.Count(text[:at[0]], "\n"), "the program was cut here; the whole text is in the work directory")
	}
	r.follow(program)
	_, err = concerto.NewEngine(r.world, program)
	r.note(err)
	if r.mistakes != nil {
		return nil, config.ProgramProblems(r.firstMistakes(text))
	}
	return &planner.Plan{Start: still.Start, World: r.world, Program: program, Changes: r.changes()}, nil
}

func newReading(from *concerto.Target, still *planner.Plan) *reading {
	r := &reading{from: from, world: still.World, lives: map[string]*life{}, adders: map[string]int{}}
	for name, host := range from.Hosts {
		r.world.HostCaps[name] = host.MaxParallel
	}
	for i, n := range r.world.Nodes {
		r.lives[n.Name] = &life{Change: planner.Change{Name: n.Name, Instance: n.Name, Entry: still.Start.Instances[n.Name]}, state: n.State}
		r.world.Nodes[i].Claims = privateClaims(n.Name, n.State.Type)
	}
	return r
}

// privateClaims keeps claims that are named after a parameter from colliding,
// since a program says nothing of values. A generated one orders their hand-overs.
func privateClaims(instance string, t *concerto.Type) map[string]concerto.ClaimNames {
	names := map[string]concerto.ClaimNames{}
	for claim := range t.Def.Claims {
		if strings.Contains(claim, "{") {
			names[claim] = concerto.ClaimNames{Held: claim + "\x00" + instance, Next: claim + "\x00" + instance}
		}
	}
	return names
}

func (r *reading) fail(line int, format string, args ...any) {
	r.mistakes = append(r.mistakes, &concerto.ProgramError{Line: line, Message: fmt.Sprintf(format, args...)})
}

func (r *reading) unknown(line int, owner, what, name string, known []string) {
	r.mistakes = append(r.mistakes, &concerto.ProgramError{Line: line, Message: fmt.Sprintf("%s has no %s %q", owner, what, name), Name: name, Known: known})
}

func (r *reading) note(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			r.note(one)
		}
	} else if mistake, ok := errors.AsType[*concerto.ProgramError](err); ok {
		r.mistakes = append(r.mistakes, mistake)
	}
}

var addedName = regexp.MustCompile(`(?i)^\s*add\W+([\w.~-]+)`)

// firstMistakes sorts by line, and leaves out the uses of an instance whose add is faulty.
func (r *reading) firstMistakes(text string) []*concerto.ProgramError {
	lines, spoilt := strings.Split(text, "\n"), map[string]bool{}
	for _, m := range r.mistakes {
		if found := addedName.FindStringSubmatch(lines[min(m.Line, len(lines))-1]); found != nil {
			spoilt[fmt.Sprintf("the assembly has no instance %q", found[1])] = true
		}
	}
	mistakes := slices.DeleteFunc(r.mistakes, func(m *concerto.ProgramError) bool { return spoilt[m.Message] })
	slices.SortStableFunc(mistakes, func(a, b *concerto.ProgramError) int { return cmp.Compare(a.Line, b.Line) })
	return mistakes
}

// follow works out each instance's behaviors. It skips the mistakes that the engine reports.
func (r *reading) follow(program *concerto.Program) {
	for id, thread := range program.Threads {
		for _, in := range thread {
			if in.Op == concerto.Add {
				r.adders[in.Instance] = id
			}
		}
	}
	for id, thread := range program.Threads {
		for i := range thread {
			in := &thread[i]
			switch in.Op {
			case concerto.Add:
				r.add(in, id)
			case concerto.Con, concerto.Dcon:
				r.putUserFirst(in)
			case concerto.PushB, concerto.Undo, concerto.Del:
				r.change(in, id)
			case concerto.Wait, concerto.WaitAll:
			}
		}
	}
	for _, e := range program.Estimates {
		r.estimate(e)
	}
}

func (r *reading) add(in *concerto.Instruction, thread int) {
	if _, known := r.from.Hosts[in.Host]; !known && in.Host != concerto.Local {
		r.unknown(in.Line, "the assembly", "host", in.Host, append(slices.Collect(maps.Keys(r.from.Hosts)), concerto.Local))
	}
	t := r.from.Types[in.Name]
	if t == nil {
		return
	}
	entry, instance := &record.Instance{Host: in.Host}, concerto.BaseName(in.Instance)
	if former := r.lives[instance]; former != nil {
		if former.Successor = in.Host; former.Name == in.Instance {
			// Estimates go by name, so namesakes share them.
			entry = former.Entry
		}
	}
	l := &life{Change: planner.Change{Name: in.Instance, Instance: instance, Entry: entry, Added: true}, state: t.Start(), thread: thread + 1}
	r.lives[in.Instance], r.changed = l, append(r.changed, l)
	r.world.Newcomers[in.Instance] = concerto.Node{Claims: privateClaims(in.Instance, t)}
}

// putUserFirst turns round a connection that names the provider first, as some of the thesis's listings do.
func (r *reading) putUserFirst(in *concerto.Instruction) {
	has := func(kind concerto.PortKind, ref concerto.PortRef) (found bool) {
		if l := r.lives[ref.Instance]; l != nil {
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

func (r *reading) change(in *concerto.Instruction, thread int) {
	l := r.lives[in.Instance]
	switch {
	case l == nil:
		if adder, added := r.adders[in.Instance]; added && adder != thread {
			r.fail(in.Line, splitThreads, in.Instance)
		}
		return
	case l.thread == 0:
		l.thread, r.changed = thread+1, append(r.changed, l)
	case l.thread != thread+1:
		r.fail(in.Line, splitThreads, in.Instance)
	}
	l.Removed = l.Removed || in.Op == concerto.Del
	if in.Op == concerto.PushB && l.state.Type.HasBehavior(in.Name) {
		x := l.state.Run(in.Name)
		l.Steps, l.state, l.TornDown = append(l.Steps, planner.Step{Execution: x}), x.To, l.TornDown || x.Destructive
	}
}

func (r *reading) estimate(e concerto.Estimate) {
	l := r.lives[e.Instance]
	if l == nil {
		r.unknown(e.Line, "the assembly", "instance", e.Instance, slices.Collect(maps.Keys(r.lives)))
		return
	}
	if _, known := l.state.Type.TransitionIndex(e.Transition); !known {
		r.unknown(e.Line, e.Instance, "transition", e.Transition, slices.Collect(maps.Keys(l.state.Type.Def.Transitions)))
		return
	}
	estimates := map[string]time.Duration{}
	maps.Copy(estimates, l.Entry.Estimates)
	estimates[e.Transition], l.Entry.Estimates = e.Duration, estimates
}

// changes is in the planner's order: by name, and a replaced instance before its successor.
func (r *reading) changes() []*planner.Change {
	changes := make([]*planner.Change, len(r.changed))
	for i, l := range r.changed {
		moves := l.Successor != "" && l.Successor != l.Entry.Host
		l.TornDown, changes[i] = l.TornDown || l.Removed && (!l.Entry.Forget || moves), &l.Change
	}
	slices.SortStableFunc(changes, func(a, b *planner.Change) int {
		return cmp.Or(cmp.Compare(a.Instance, b.Instance), cmp.Compare(a.Name, b.Name))
	})
	return changes
}
