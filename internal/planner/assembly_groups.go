package planner

import "terraform-provider-concerto/internal/concerto"

// group is a group of the target. Only a reconciler writes to it.
type group struct {
	concerto.Group
	// id is its index in assembly.groups.
	id   int
	name string
	// seats is in the order in which healthy members take their turns.
	seats []*seat
	// lost names the members that are on lost hosts. They have no seat, and count against the cap.
	lost []string
	// evictions names the former members that the others have to be told of.
	evictions []string
}

// seat is one place in a group. It passes from one instance to another in a single turn if a member is replaced, or if
// a newcomer needs a claim that a leaver holds.
type seat struct {
	group *group
	// before has the seat at the start, and is nil for a newcomer. after has it at the end, and is nil for a leaver.
	before, after *instance
	// position is its index in group.seats, and zone is its host's label of `batch_by`.
	position int
	zone     string
	// last is set if the group's script `last` has passed on it.
	last bool
}

// holders lists the one or two instances of a seat, in the order in which they have it.
func (s *seat) holders() []*instance {
	switch {
	case s.before == nil:
		return []*instance{s.after}
	case s.after == nil || s.after == s.before:
		return []*instance{s.before}
	}
	return []*instance{s.before, s.after}
}

// first is the instance with which the seat's turn begins.
func (s *seat) first() *instance { return s.holders()[0] }

func (s *seat) servesAtStart() bool { return s.before != nil && s.before.servesAtStart() }

func (s *seat) servesAtEnd() bool { return s.after != nil && s.after.servesAtEnd() }

func (in *instance) servesAtStart() bool {
	behaviors := in.entry.Behaviors
	if len(behaviors) == 0 && !in.removed() {
		behaviors = in.want.Behaviors
	}
	return !in.added && !in.forgotten && !in.entry.Returning && in.start.InService(behaviors)
}

func (in *instance) servesAtEnd() bool {
	if in.fixed {
		return in.servesAtStart()
	}
	return !in.removed() && in.goal.InService(in.want.Behaviors)
}

// doubted reports whether an instance that the record has as up is not counted on.
func (in *instance) doubted() bool { return in.sick || in.unreachable() }

func (in *instance) unreachable() bool { return in.silent || in.entry.Unreachable }
