package reconcile

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// Group is instances that take turns within one cap: an entry of `groups`, or the providers of a use port.
type Group struct {
	concerto.Group
	// A named group has a name and an id, which is its index in Assembly.Groups. Any other has a list.
	ID   int
	Name string
	List *UsePort
	// Seats is in the order in which healthy members take their turns.
	Seats []*Seat
	// Lost names the members that are on lost hosts. They have no seat, and count against the cap.
	Lost []string
	// Evictions names the former members that the others have to be told of.
	Evictions []string
}

// Seat is one place in a group. It passes from one instance to another in a single turn if a member is replaced, or if
// a newcomer needs a claim that a leaver holds.
type Seat struct {
	Group *Group
	// Before has the seat at the start, and is nil for a newcomer. After has it at the end, and is nil for a leaver.
	Before, After *Instance
	// Old and Member are their ports, in a list. A newcomer to a list may be running already, and then has a before.
	Old, Member *ProvidePort
	Newcomer    bool
	// Position is its index in Group.Seats, and Zone is its host's label of `batch_by`.
	Position int
	Zone     string
	// Last is set if the group's script `last` has passed on it.
	Last bool
}

// Holders lists the one or two instances of a seat, in the order in which they have it.
func (s *Seat) Holders() []*Instance {
	switch {
	case s.Before == nil:
		return []*Instance{s.After}
	case s.After == nil || s.After == s.Before:
		return []*Instance{s.Before}
	}
	return []*Instance{s.Before, s.After}
}

// First is the instance with which the seat's turn begins.
func (s *Seat) First() *Instance { return s.Holders()[0] }

func (s *Seat) ServesAtStart() bool {
	if s.Old != nil {
		return s.Old.UpAtStart()
	}
	return s.Before != nil && s.Before.ServesAtStart()
}

func (s *Seat) ServesAtEnd() bool {
	if s.Member != nil {
		return s.Member.UpAtEnd()
	}
	return s.After != nil && s.After.ServesAtEnd()
}

func (in *Instance) ServesAtStart() bool {
	behaviors := in.Entry.Behaviors
	if len(behaviors) == 0 && !in.Removed() {
		behaviors = in.Want.Behaviors
	}
	return !in.Added && !in.Forgotten && !in.Conditions.Any(record.Returning) && in.Start.InService(behaviors)
}

func (in *Instance) ServesAtEnd() bool {
	if in.Fixed {
		return in.ServesAtStart()
	}
	return !in.Removed() && in.Goal.InService(in.Want.Behaviors)
}

// OwesCheck reports whether an instance is to be checked whatever its way.
func (in *Instance) OwesCheck() bool {
	return in.Unproven || in.Notes.Assumed || in.Conditions.Any(record.OwesCheck)
}

// Doubted reports whether an instance that the record has as up is not counted on.
func (in *Instance) Doubted() bool { return in.Sick || in.Unreachable() }

// Impaired reports whether a member is degraded or unchecked. It counts against the cap, but its users keep it.
func (in *Instance) Impaired() bool { return in.Conditions.Any(record.Degraded | record.Unchecked) }

func (in *Instance) Unreachable() bool { return in.silent || in.Conditions.Any(record.Unreachable) }
