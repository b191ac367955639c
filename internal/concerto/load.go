package concerto

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// ProgramError is a mistake in a program.
type ProgramError struct {
	// Line is 0 for a program that was not read from text.
	Line    int
	Message string
	// Name is an unknown name, if that is the mistake, and Known the valid ones.
	Name  string
	Known []string
	// NoInstance is set if Name should have been an instance.
	NoInstance bool
}

// UnknownName reports that owner has nothing of that name. what is the kind of thing, such as "behavior".
func UnknownName(line int, owner, what, name string, known []string) *ProgramError {
	message := fmt.Sprintf("%s has no %s %q", owner, what, name)
	return &ProgramError{Line: line, Message: message, Name: name, Known: known}
}

// UnknownInstance reports that the assembly has no instance of that name.
func UnknownInstance(line int, name string, known []string) *ProgramError {
	err := UnknownName(line, "the assembly", "instance", name, known)
	err.NoInstance = true
	return err
}

func (e *ProgramError) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

// NewEngine prepares a program to run on a world. Its error joins one
// ProgramError for each mistake.
func NewEngine(w *World, p *Program) (*Engine, error) {
	e := &Engine{
		causes:    []CauseNode{{Action: Join}},
		resources: map[resourceKey]*resource{}, claims: map[resourceKey]*claim{}, rebooted: map[string]*machine{},
		hostCaps: w.HostCaps, machines: w.Machines, maxParallel: w.MaxParallel, serial: w.OneActionPerInstance,
	}
	l := &loader{
		Engine: e, world: w,
		byName:   make(map[string]*node, len(w.Nodes)+len(w.Newcomers)),
		links:    make(map[[2]*port]*link, len(w.Nodes)),
		absentIn: map[*node]int{},
	}
	l.loadWorld()
	l.loadThreads(p.Threads)
	l.loadCheckpoints(p.Checkpoints)
	for i := range p.Ties {
		l.loadTie(i, &p.Ties[i])
	}
	for i, o := range p.Orders {
		l.loadOrder(i, o)
	}
	if len(l.errs) > 0 {
		return nil, errors.Join(l.errs...)
	}
	for _, n := range e.nodes {
		for i := range n.ports {
			if n.ports[i].kind == Use {
				e.updateNeed(&n.ports[i], 0)
			}
		}
	}
	for _, begin := range l.clearedGates {
		if begin.pending == 0 {
			e.meet(begin.onOpen, 0)
		}
	}
	e.readyThreads.push(e.threads...)
	return e, nil
}

// loader looks up a program's names, and builds the engine's nodes, threads and gates.
type loader struct {
	*Engine
	world  *World
	byName map[string]*node
	// links holds, by user and provider, the connections that exist at the instruction being bound.
	links map[[2]*port]*link
	// absent gives the thread in which a node is not yet added, or already deleted.
	absentIn map[*node]int
	// clearedGates lists the Begin gates that some Cleared signal waits for.
	clearedGates []*gate
	line         int
	errs         []error
}

func (l *loader) fail(message string) {
	l.errs = append(l.errs, &ProgramError{Line: l.line, Message: message})
}

func (l *loader) unknown(owner, what, name string, known []string) {
	l.errs = append(l.errs, UnknownName(l.line, owner, what, name, known))
}

func (l *loader) newNode(name, host string, t *Type, spec Node) *node {
	n := &node{
		id: NodeID(len(l.nodes)), name: name, host: host, typ: t,
		tokens: map[Spot]Cause{}, ports: make([]port, len(t.Ports)),
	}
	for i, def := range t.Ports {
		n.ports[i] = port{node: n, index: i, kind: def.Kind, maxUnavailable: 1, nextName: def.Name}
		if names, ok := spec.Claims[def.Name]; ok && def.Kind == Claim {
			n.ports[i].nextName = names.Next
		}
		if limit, ok := spec.MaxUnavailable[def.Name]; ok {
			n.ports[i].maxUnavailable = limit
		}
	}
	l.nodes = append(l.nodes, n)
	if t.reboots && l.rebooted[l.machineOf(n)] == nil {
		l.rebooted[l.machineOf(n)] = &machine{}
	}
	return n
}

func (l *loader) loadWorld() {
	for _, spec := range l.world.Nodes {
		n := l.newNode(spec.Name, spec.Host, spec.State.Type, spec)
		n.present = true
		l.byName[spec.Name] = n
		for _, spot := range spec.State.Spots {
			n.tokens[spot] = 0
			for _, index := range n.typ.portsAt[spot] {
				n.ports[index].tokens++
				n.ports[index].ended = -1
			}
		}
		for i := range n.ports {
			if p := &n.ports[i]; p.kind == Claim && p.tokens > 0 {
				held := p.name()
				if names, ok := spec.Claims[held]; ok {
					held = names.Held
				}
				l.takeClaim(p, held)
			}
		}
	}
	for id, spec := range l.world.Nodes {
		for i := range l.nodes[id].ports {
			user := &l.nodes[id].ports[i]
			members, connected := spec.Connections[user.name()]
			if user.kind != Use || !connected {
				continue
			}
			user.connected = true
			for _, member := range members {
				if provider := l.port(Provide, member); provider != nil {
					l.links[[2]*port{user, provider}] = &link{user: user, provider: provider}
					l.connect(l.links[[2]*port{user, provider}])
				}
			}
		}
	}
}

// loadThreads makes all added nodes first, since one thread may name what another adds.
func (l *loader) loadThreads(threads [][]Instruction) {
	for id, code := range threads {
		t := &thread{code: make([]boundInstruction, len(code))}
		l.threads, l.instructions = append(l.threads, t), l.instructions+len(code)
		for i, in := range code {
			t.code[i].Instruction, l.line = &code[i], in.Line
			if in.Op != Add {
				continue
			}
			typ := l.world.Types[in.Name]
			if typ == nil {
				l.unknown("the assembly", "type", in.Name, slices.Sorted(maps.Keys(l.world.Types)))
				continue
			}
			if in.Host == "" {
				in.Host = Local
			}
			n := l.newNode(in.Instance, in.Host, typ, l.world.Newcomers[in.Instance])
			t.code[i].node, l.absentIn[n] = n, id
			if l.byName[in.Instance] == nil {
				l.byName[in.Instance] = n
			}
		}
	}
	for id, t := range l.threads {
		for i := range t.code {
			l.line = t.code[i].Line
			l.bind(id, &t.code[i])
		}
	}
}

func (l *loader) node(name string) *node {
	n := l.byName[name]
	if n == nil {
		l.errs = append(l.errs, UnknownInstance(l.line, name, slices.Sorted(maps.Keys(l.byName))))
	}
	return n
}

var portKindNames = [...]string{Use: "use port", Provide: "provide port", Claim: "claim"}

func (l *loader) port(kind PortKind, ref PortRef) *port {
	n := l.node(ref.Instance)
	if n == nil {
		return nil
	}
	index, ok := n.typ.PortIndex(kind, ref.Port)
	if !ok {
		l.unknown(n.name, portKindNames[kind], ref.Port, slices.Sorted(maps.Keys(n.typ.portIndex[kind])))
		return nil
	}
	return &n.ports[index]
}

func (l *loader) transition(n *node, name string) (int, bool) {
	index, ok := n.typ.TransitionIndex(name)
	if !ok {
		l.unknown(n.name, "transition", name, slices.Sorted(maps.Keys(n.typ.transitionIndex)))
	}
	return index, ok
}

func (l *loader) exists(thread int, n *node) bool {
	if in, absent := l.absentIn[n]; absent && in == thread {
		l.fail(n.name + " is not in the assembly at this point")
		return false
	}
	return true
}

func (l *loader) bind(thread int, in *boundInstruction) {
	switch {
	case in.Op == WaitAll, in.Op == Add && in.node == nil:
		return
	case in.Op == Add:
		former := l.byName[in.Instance]
		if where, absent := l.absentIn[former]; former != in.node && (!absent || where != thread) {
			l.fail(in.Instance + " is already in the assembly")
		}
		l.byName[in.Instance] = in.node
		delete(l.absentIn, in.node)
		return
	}
	if in.node = l.node(in.Instance); in.node == nil || !l.exists(thread, in.node) {
		return
	}
	switch in.Op {
	case Del:
		l.absentIn[in.node] = thread
	case PushB:
		if !in.node.typ.HasBehavior(in.Name) {
			l.unknown(in.Instance, "behavior", in.Name, in.node.typ.Behaviors)
		}
	case Undo:
		in.undo, _ = l.transition(in.node, in.Name)
	case Con, Dcon:
		l.bindLink(thread, in)
	case Add, Wait, WaitAll, Check:
	}
}

func (l *loader) bindLink(thread int, in *boundInstruction) {
	in.port = l.port(Use, PortRef{in.Instance, in.Name})
	if in.Op == Con && in.Provider == (PortRef{}) {
		return
	}
	provider := l.port(Provide, in.Provider)
	if in.port == nil || provider == nil || !l.exists(thread, provider.node) {
		return
	}
	key := [2]*port{in.port, provider}
	in.link = l.links[key]
	switch {
	case provider.node == in.node:
		l.fail(in.Instance + " cannot be connected to itself")
	case in.Op == Con && in.link != nil:
		l.fail(fmt.Sprintf("%s is already connected to %s", in.port.ref(), provider.ref()))
	case in.Op == Con:
		in.link = &link{user: in.port, provider: provider}
		l.links[key] = in.link
	case in.link == nil:
		l.fail(fmt.Sprintf("%s is not connected to %s", in.port.ref(), provider.ref()))
	default:
		in.link.leaving = true
		delete(l.links, key)
	}
}

func (l *loader) loadTie(index int, tie *Tie) {
	l.line = tie.Line
	user, provider := l.port(Use, tie.User), l.port(Provide, tie.Provider)
	if user == nil || provider == nil {
		return
	}
	user.ties = append(user.ties, boundTie{tie, provider})
	if tie.First > 0 && tie.Epoch > 0 {
		entry := user.node.gate(pointKey{Enter, user.index, tie.First})
		provider.node.require(pointKey{Up, provider.index, tie.Epoch}, entry, Rule{TieEntry, index})
	}
	if !tie.Loose && (tie.Last == Forever || tie.Last > user.ended) {
		exit := provider.node.gate(pointKey{Leave, provider.index, tie.Epoch})
		user.node.require(pointKey{epochEnded, user.index, tie.Last}, exit, Rule{TieHold, index})
	}
}

func (l *loader) loadOrder(index int, o Order) {
	l.line = o.Line
	if o.After.Kind >= Enter || o.Before.Kind < Enter {
		l.fail("an order takes a signal (up, released, done, cleared, gone, due, near, ready, ended, undone, healthy " +
			"or passed) and then a gate (enter, acquire, leave, begin, arrive, start, cleanup, reach or examine)")
		return
	}
	source, signal := l.point(o.After)
	target, key := l.point(o.Before)
	if source == nil || target == nil || signal.kind == Up && signal.count == 0 {
		return
	}
	source.require(signal, target.gate(key), Rule{Ordered, index})
	if signal.kind == Cleared {
		l.clearedGates = append(l.clearedGates, source.gate(pointKey{kind: Begin, count: signal.count}))
	}
}

func (l *loader) point(p Point) (*node, pointKey) {
	key := pointKey{kind: p.Kind, count: p.Count}
	kind := Provide
	switch p.Kind {
	case Cleared, Gone, Begin, Arrive, Ended, Undone, Healthy, CleanUp, Examine:
		return l.node(p.Instance), key
	case Reach, Passed:
		n := l.node(p.Instance)
		if n != nil {
			if _, declared := n.checkpoints[p.Count]; !declared {
				l.fail(fmt.Sprintf("%s has no checkpoint with the number %d", p.Instance, p.Count))
			}
		}
		return n, key
	case Done, Ready, Start:
		if n := l.node(p.Instance); n != nil {
			if index, ok := l.transition(n, p.Name); ok {
				return n, pointKey{p.Kind, index, p.Count}
			}
		}
		return nil, key
	case Enter, epochEnded:
		kind = Use
	case Acquire:
		kind, key.kind = Claim, Enter
	case Released:
		kind, key.kind = Claim, epochEnded
	case Up, Leave, Due, Near:
	}
	found := l.port(kind, PortRef{p.Instance, p.Name})
	if found == nil {
		return nil, key
	}
	key.index = found.index
	return found.node, key
}
