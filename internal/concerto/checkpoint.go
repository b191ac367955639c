package concerto

import (
	"fmt"
	"time"
)

// Checkpoint is a job of a group, which moves no token. It waits at the gate Reach, and gives the signal Passed.
// It belongs to one instance, but runs beside that instance's queue.
type Checkpoint struct {
	Kind     CheckpointKind
	Instance string
	// Count tells it from the other checkpoints of its instance.
	Count int
	// Duration is that of a soak.
	Duration time.Duration
	Line     int
}

// CheckpointKind says what a checkpoint does.
type CheckpointKind uint8

const (
	// Inspect is a health gate: it asks whether a group can spare the members whose turn is next.
	Inspect CheckpointKind = iota
	// Soak watches a batch that is back for a while.
	Soak
	// Evict has a member drop one that has left without its teardown.
	Evict
	// Meet does nothing. It lets many wait for many with few orders.
	Meet
)

var checkpointSteps = [...]Transition{
	Inspect: {Name: "inspect", Implied: true}, Soak: {Name: "soak", Implied: true},
	Evict: {Name: "evict", Implied: true}, Meet: {Name: "meet", Implied: true},
}

func (k CheckpointKind) String() string { return k.Step().Name }

// Step stands for a checkpoint of this kind where a transition is expected. That of a soak takes only the time beyond its Duration.
func (k CheckpointKind) Step() *Transition { return &checkpointSteps[k] }

func (c Checkpoint) String() string {
	if c.Kind == Soak {
		return call(c.Kind.String(), c.Instance, fmt.Sprint(c.Count), c.Duration.String())
	}
	return call(c.Kind.String(), c.Instance, fmt.Sprint(c.Count))
}

// Point is the checkpoint's gate or its signal.
func (c Checkpoint) Point(kind PointKind) Point {
	return Point{Kind: kind, Instance: c.Instance, Count: c.Count}
}

func (l *loader) loadCheckpoints(checkpoints []Checkpoint) {
	l.checkpoints, l.checkpointsLeft = checkpoints, len(checkpoints)
	for i, c := range checkpoints {
		l.line = c.Line
		n := l.node(c.Instance)
		if n == nil {
			continue
		}
		if _, taken := n.checkpoints[c.Count]; taken {
			l.fail(fmt.Sprintf("%s has two checkpoints with the number %d", c.Instance, c.Count))
		} else if n.checkpoints == nil {
			n.checkpoints = map[int]CheckpointKind{}
		}
		n.checkpoints[c.Count] = c.Kind
		l.readySteps.push(&step{node: n, kind: checkpointStep, index: i})
	}
}

// reach starts a checkpoint. A soak takes time in an estimate too, so it is always reported.
func (e *Engine) reach(s *step) {
	c := e.checkpoints[s.index]
	switch {
	case !e.pass(s, s.node.gates[pointKey{kind: Reach, count: c.Count}]):
	case c.Kind == Soak, c.Kind != Meet && e.reports(s.node, c.Kind.Step()):
		e.actions = append(e.actions, action{step: s})
		e.emit(Event{Kind: Reached, Node: s.node.id, Action: Action(len(e.actions) - 1), Count: s.index})
	default:
		e.passCheckpoint(s, s.cause)
	}
}

func (e *Engine) passCheckpoint(s *step, cause Cause) {
	e.checkpointsLeft--
	e.signal(s.node, pointKey{kind: Passed, count: e.checkpoints[s.index].Count}, cause)
}

// awaited completes the words "waits for".
func (k CheckpointKind) awaited(instance string) string {
	return fmt.Sprintf([...]string{
		Inspect: "the health gate before the turn of %s", Soak: "the soak of %s",
		Evict: "%s to evict a former member", Meet: "the members that go with %s",
	}[k], instance)
}
