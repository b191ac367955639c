package planner

import (
	"slices"
	"strings"
)

// wayDecisions is what one round passes on to the next about the choice of ways. Each entry departs from what the stage
// would do if left alone. Repairs write it, and so does the chooser when it finds that a user cannot follow.
type wayDecisions struct {
	// asked holds, once each, the bans on an instance, and the demands that it gives up a claim before it takes its new one.
	asked map[*instance][]requirement
	// causes holds the failures that have led to bans. requirement.cause counts them from 1.
	causes []*failure
	// rivals holds the instances for which one gives up a claim.
	rivals map[*instance][]*instance
	// together holds the instances that must leave all the ports that they release before they enter any again.
	together map[*instance]bool
	// pinned holds the ways that the exact search has fixed, and timetables what it has decided for their ports.
	pinned     map[*instance]*way
	timetables map[*usePort]*timetable
	// mustLeave holds the ports that the user leaves although other members could have carried it.
	mustLeave map[*usePort]bool
	// lateArrivals holds the lists that roll without waiting for their new members.
	lateArrivals map[*usePort]bool
	// untimed holds the members that go down together, whatever their cap says.
	untimed map[*seat]bool
	// advanced numbers, from 1, the members that go ahead of their order. A later one goes ahead of an earlier one.
	advanced map[*seat]int
}

func newWayDecisions(a *assembly) *wayDecisions {
	return &wayDecisions{
		asked: map[*instance][]requirement{}, rivals: map[*instance][]*instance{}, together: map[*instance]bool{},
		pinned: map[*instance]*way{}, timetables: map[*usePort]*timetable{}, mustLeave: map[*usePort]bool{},
		lateArrivals: map[*usePort]bool{}, untimed: askedTogether(a), advanced: map[*seat]int{},
	}
}

// ask adds a requirement on an instance, and reports whether it is new.
func (d *wayDecisions) ask(in *instance, req requirement) bool {
	known := slices.ContainsFunc(d.asked[in], func(old requirement) bool { return old.kind == req.kind && old.port == req.port })
	if !known {
		d.asked[in] = append(d.asked[in], req)
	}
	return !known
}

// guessed reports whether a requirement on an instance rests on a choice that could have been made otherwise.
func (d *wayDecisions) guessed(in *instance, req requirement) bool {
	return req.cause > 0 && !d.causes[req.cause-1].certain || req.isDemand() && slices.Contains(d.asked[in], req)
}

// untimedIn lists the members of a group that take no turns.
func (d *wayDecisions) untimedIn(g *group) (seats []*seat) {
	for _, s := range g.seats {
		if d.untimed[s] {
			seats = append(seats, s)
		}
	}
	return seats
}

// link is a use port with one of its providers.
type link struct {
	use    *usePort
	member *providePort
}

// askedTogether finds the imports in lists that their owner takes down for one cause. They cannot take turns, since
// none comes back before all are free.
func askedTogether(a *assembly) map[*seat]bool {
	type cause struct {
		list           *usePort
		exporter, text string
	}
	byCause, together := map[cause][]*seat{}, map[*seat]bool{}
	for _, in := range a.instances {
		for _, u := range in.uses {
			for _, s := range u.group.seats {
				if a.start.Exchange == nil || !u.is(isRelied, s.old) {
					continue
				}
				if request := s.before.entry.Imported().Request; request != nil && request.Cause != "" {
					exporter, _, _ := strings.Cut(s.before.name, "/")
					key := cause{u, exporter, request.Cause}
					byCause[key] = append(byCause[key], s)
				}
			}
		}
	}
	for key, seats := range byCause {
		for _, s := range seats {
			together[s] = len(seats) > max(1, key.list.group.MaxUnavailable)
		}
	}
	return together
}

// timetable is what the exact search has decided for one use port.
type timetable struct {
	meetings []meeting
	falls    []fall
}

// fall is the end of a member's epoch. The members in after have begun the given epochs by then.
type fall struct {
	use *usePort
	memberEpoch
	after []memberEpoch
	// sparedIn is the user's epoch if it still has the member, and otherwise -1.
	sparedIn int
}

type memberEpoch struct {
	member *providePort
	epoch  int
}

// meeting says in which of its provider's epochs a user begins one of its own.
type meeting struct {
	link
	epoch, providerEpoch int
}

// taking is the epoch with which an instance takes a claim.
type taking struct {
	instance    *instance
	port, epoch int
}
