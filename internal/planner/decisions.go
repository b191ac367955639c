package planner

// decisions is all that one round of planning passes on to the next. It starts all but empty, and each entry departs from
// what a stage would do if left alone. The repairer writes it, with the two exceptions that wayDecisions names.
type decisions struct {
	ways  wayDecisions
	order orderDecisions
}

// wayDecisions constrains the choice of ways. The chooser itself adds to bans and mustLeave when it finds that a user
// cannot follow, so that later rounds do not make the same mistake.
type wayDecisions struct {
	// bans holds what an instance must not do. Each entry is a ban, and none is there twice.
	bans map[*instance][]requirement
	// claimReleases holds the demands that an instance gives up a claim before it takes its new one.
	claimReleases map[*instance][]requirement
	// rivals holds the instances for which it does so.
	rivals map[*instance][]*instance
	// together holds the instances that must leave all the ports that they release before they enter any again.
	together map[*instance]bool
	// pinned holds the ways that the exact search has fixed.
	pinned map[*instance]*way
	// searchedWith holds the set in which the exact search last solved an instance. The set includes the instance, and
	// only grows, so that no set is searched twice.
	searchedWith map[*instance][]*instance
	// timetabled holds the size of the last set in which it has looked for timetables, and timetables what it has found.
	timetabled map[*instance]int
	timetables map[*usePort]*timetable
	// mustLeave holds the ports that the user leaves although other members could have carried it.
	mustLeave map[*usePort]bool
	// lateArrivals holds the groups that roll without waiting for their new members.
	lateArrivals map[*usePort]bool
	// forced holds, for a group, the members that go down together whatever its cap says.
	forced map[*usePort]map[*providePort]bool
	// untimed holds the members of named groups that do so.
	untimed map[*seat]bool
	// advanced numbers, from 1, the members that go ahead of their order. A later one goes ahead of an earlier one.
	advanced map[*seat]int
}

// orderDecisions loosens or changes the order between instances. It never changes a way.
type orderDecisions struct {
	// noDelay holds the ports whose user does not stay up until its new providers are.
	noDelay map[*usePort]bool
	// dropped holds the orders that were only preferred, and have led to a deadlock.
	dropped map[preference]bool
	// noDataWait holds the ports whose user does not wait for its providers' final data.
	noDataWait map[*usePort]bool
	// waived holds the links whose provider goes down while it is still used. Both ends are being removed.
	waived map[link]bool
	// providerEpoch ties an epoch of a user to another epoch of a provider than its last.
	providerEpoch map[*usePort]map[tieKey]int
	// takings numbers the takings of claims in the order that the exact search has found.
	takings map[taking]int
	// overtakes holds the pairs of which the first gets a claim before the second. No pair is there in both orders.
	overtakes map[[2]holding]bool
}

// preference is the orders of one kind for one use port, or else for one instance.
type preference struct {
	kind     orderKind
	use      *usePort
	instance *instance
}

// link is a use port with one of its providers.
type link struct {
	use    *usePort
	member *providePort
}

// tieKey is one provider of a use port, in one epoch of the user.
type tieKey struct {
	member *providePort
	epoch  int
}

func newDecisions() *decisions {
	return &decisions{
		ways: wayDecisions{
			bans:          map[*instance][]requirement{},
			claimReleases: map[*instance][]requirement{},
			rivals:        map[*instance][]*instance{},
			together:      map[*instance]bool{},
			pinned:        map[*instance]*way{},
			searchedWith:  map[*instance][]*instance{},
			timetabled:    map[*instance]int{},
			timetables:    map[*usePort]*timetable{},
			mustLeave:     map[*usePort]bool{},
			lateArrivals:  map[*usePort]bool{},
			untimed:       map[*seat]bool{},
			advanced:      map[*seat]int{},
		},
		order: orderDecisions{
			noDelay:       map[*usePort]bool{},
			dropped:       map[preference]bool{},
			noDataWait:    map[*usePort]bool{},
			waived:        map[link]bool{},
			providerEpoch: map[*usePort]map[tieKey]int{},
			takings:       map[taking]int{},
			overtakes:     map[[2]holding]bool{},
		},
	}
}
