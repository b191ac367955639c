package planner

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// group is instances that take turns within one cap: an entry of `groups`, or the providers of a use port.
type group struct {
	concerto.Group
	// A named group has a name and an id, which is its index in assembly.groups. Any other has a list.
	id   int
	name string
	list *usePort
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
	// old and member are their ports, in a list. A newcomer to a list may be running already, and then has a before.
	old, member *providePort
	newcomer    bool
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

func (s *seat) servesAtStart() bool {
	if s.old != nil {
		return s.old.upAtStart()
	}
	return s.before != nil && s.before.servesAtStart()
}

func (s *seat) servesAtEnd() bool {
	if s.member != nil {
		return s.member.upAtEnd()
	}
	return s.after != nil && s.after.servesAtEnd()
}

func (in *instance) servesAtStart() bool {
	behaviors := in.entry.Behaviors
	if len(behaviors) == 0 && !in.removed() {
		behaviors = in.want.Behaviors
	}
	return !in.added && !in.forgotten && !in.conditions.Any(record.Returning) && in.start.InService(behaviors)
}

func (in *instance) servesAtEnd() bool {
	if in.fixed {
		return in.servesAtStart()
	}
	return !in.removed() && in.goal.InService(in.want.Behaviors)
}

// doubted reports whether an instance that the record has as up is not counted on.
func (in *instance) doubted() bool { return in.sick || in.unreachable() }

func (in *instance) unreachable() bool { return in.silent || in.conditions.Any(record.Unreachable) }
