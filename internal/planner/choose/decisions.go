package choose

import (
	"slices"
	"strings"

	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
)

// Decisions is what one round passes on to the next about the choice of ways. Each entry departs from what the stage
// would do if left alone. Repairs write it, and so does the chooser when it finds that a user cannot follow.
type Decisions struct {
	// Asked holds, once each, the bans on an instance, and the demands that it gives up a claim before it takes its new one.
	Asked map[*reconcile.Instance][]search.Requirement
	// Causes holds the failures that have led to bans. Requirement.Cause counts them from 1.
	Causes []*Failure
	// Rivals holds the instances for which one gives up a claim.
	Rivals map[*reconcile.Instance][]*reconcile.Instance
	// Together holds the instances that must leave all the ports that they release before they enter any again.
	Together map[*reconcile.Instance]bool
	// Pinned holds the ways that the exact search has fixed, and timetables what it has decided for their ports.
	Pinned     map[*reconcile.Instance]*search.Way
	Timetables map[*reconcile.UsePort]*Timetable
	// MustLeave holds the ports that the user leaves although other members could have carried it.
	MustLeave map[*reconcile.UsePort]bool
	// LateArrivals holds the lists that roll without waiting for their new members.
	LateArrivals map[*reconcile.UsePort]bool
	// Untimed holds the members that go down together, whatever their cap says.
	Untimed map[*reconcile.Seat]bool
	// JointTurns is set once the groups have to agree on an order. The members of a joint turn go together, and joint turns go as they sort.
	JointTurns map[*reconcile.Instance]string
	// Whole holds the members of named groups whose joint turn is one batch, although that is larger than the cap.
	Whole map[*reconcile.Seat]bool
	// Advanced numbers, from 1, the members that go ahead of their order. A later one goes ahead of an earlier one.
	Advanced map[*reconcile.Seat]int
}

func NewDecisions(a *reconcile.Assembly) *Decisions {
	return &Decisions{
		Asked: map[*reconcile.Instance][]search.Requirement{}, Rivals: map[*reconcile.Instance][]*reconcile.Instance{}, Together: map[*reconcile.Instance]bool{},
		Pinned: map[*reconcile.Instance]*search.Way{}, Timetables: map[*reconcile.UsePort]*Timetable{}, MustLeave: map[*reconcile.UsePort]bool{},
		LateArrivals: map[*reconcile.UsePort]bool{}, Untimed: askedTogether(a), Advanced: map[*reconcile.Seat]int{},
		Whole: map[*reconcile.Seat]bool{},
	}
}

// Ask adds a requirement on an instance, and reports whether it is new.
func (d *Decisions) Ask(in *reconcile.Instance, req search.Requirement) bool {
	known := slices.ContainsFunc(d.Asked[in], func(old search.Requirement) bool { return old.Kind == req.Kind && old.Port == req.Port })
	if !known {
		d.Asked[in] = append(d.Asked[in], req)
	}
	return !known
}

// Guessed reports whether a requirement on an instance rests on a choice that could have been made otherwise.
func (d *Decisions) Guessed(in *reconcile.Instance, req search.Requirement) bool {
	return req.Cause > 0 && !d.Causes[req.Cause-1].Certain || req.IsDemand() && slices.Contains(d.Asked[in], req)
}

// UntimedIn lists the members of a group that take no turns.
func (d *Decisions) UntimedIn(g *reconcile.Group) (seats []*reconcile.Seat) {
	for _, s := range g.Seats {
		if d.Untimed[s] {
			seats = append(seats, s)
		}
	}
	return seats
}

// Link is a use port with one of its providers.
type Link struct {
	Use    *reconcile.UsePort
	Member *reconcile.ProvidePort
}

// askedTogether finds the imports in lists that their owner takes down for one cause. They cannot take turns, since
// none comes back before all are free.
func askedTogether(a *reconcile.Assembly) map[*reconcile.Seat]bool {
	type cause struct {
		list           *reconcile.UsePort
		exporter, text string
	}
	byCause, together := map[cause][]*reconcile.Seat{}, map[*reconcile.Seat]bool{}
	for _, u := range a.Uses {
		for _, s := range u.Group.Seats {
			if a.Start.Exchange == nil || !u.Is(reconcile.IsRelied, s.Old) {
				continue
			}
			if request := s.Before.Entry.Imported().Request; request != nil && request.Cause != "" {
				exporter, _, _ := strings.Cut(s.Before.Name, "/")
				key := cause{u, exporter, request.Cause}
				byCause[key] = append(byCause[key], s)
			}
		}
	}
	for key, seats := range byCause {
		for _, s := range seats {
			together[s] = len(seats) > max(1, key.list.Group.MaxUnavailable)
		}
	}
	return together
}

// Timetable is what the exact search has decided for one use port.
type Timetable struct {
	Meetings []Meeting
	Falls    []Fall
}

// Fall is the end of a member's epoch. The members in after have begun the given epochs by then.
type Fall struct {
	Use *reconcile.UsePort
	MemberEpoch
	After []MemberEpoch
	// SparedIn is the user's epoch if it still has the member, and otherwise -1.
	SparedIn int
}

type MemberEpoch struct {
	Member *reconcile.ProvidePort
	Epoch  int
}

// Meeting says in which of its provider's epochs a user begins one of its own.
type Meeting struct {
	Link
	Epoch, ProviderEpoch int
}

// Taking is the epoch with which an instance takes a claim.
type Taking struct {
	Instance    *reconcile.Instance
	Port, Epoch int
}
