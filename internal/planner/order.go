package planner

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

// ordering is the result of the third stage: what each instance waits for. Only an orderBuilder writes to it.
type ordering struct {
	// ties and orders go into the program as they are.
	ties   []concerto.Tie
	orders []concerto.Order
	// tieOrigins and orderOrigins have the same indexes. They let a deadlock be traced to something that a repair can
	// change.
	tieOrigins   []tieOrigin
	orderOrigins []orderOrigin
	// checkpoints goes into the program too. duties has the same indexes, and points into pools.
	checkpoints []concerto.Checkpoint
	duties      []Duty
	pools       []Pool
	// soaks holds the soak that follows an instance's turn.
	soaks map[*instance]concerto.Checkpoint
	// tied marks, by id, the use ports that have a tie.
	tied []bool
	// readsEarly marks, by id, the use ports that may be left with old data.
	readsEarly []bool
	// uncertain holds the instances with a claim whose name is unknown, and may be one that is handed over.
	uncertain map[*instance]bool
	// undoFrees holds the instances whose undo must succeed, because that is the evidence that a claim is free.
	undoFrees map[*instance]bool
	// orphans lists the roles that instances are dropped with.
	orphans []record.Orphan
	// unprepared lists the instances that are still in service when their machine reboots.
	unprepared []*instance
	// closedFor names, by export, the instance whose change closes it.
	closedFor map[*instance]string
	// problems is set when a role is to pass on without evidence that it is free.
	problems diag.List
	// barred lists such takings by instances that are being removed. Those can settle for less.
	barred []holding
}

// tieOrigin names the two ends of a tie.
type tieOrigin struct {
	use    *usePlan
	member *providePort
}

// orderKind says what an order is for.
type orderKind uint8

const (
	// delay keeps a user up until its new providers are.
	delay orderKind = iota
	// passedDelay passes a delay on to the users of the delayed instance.
	passedDelay
	// turnWait keeps a list within its cap.
	turnWait
	// timetableWait does so in the order that the exact search has found.
	timetableWait
	// rollWait puts the batches, gates, soaks and evictions of a named group one after the other.
	rollWait
	// lateGate keeps a health gate waiting until its members are about to go down.
	lateGate
	// trafficWait begins a soak once its members are back in a list.
	trafficWait
	// founderWait keeps the founders of a group waiting for each other's data.
	founderWait
	// leaverWait does the same for the members that leave a group whose user does not drain them.
	leaverWait
	// anchorWait keeps the members of a group up until its anchor is.
	anchorWait
	// dataWait keeps a user out of a port until the data is final.
	dataWait
	// handOver passes a claim from one holder to the next.
	handOver
	// succession adds a successor once its predecessor is gone.
	succession
	// evidence keeps a claim from its next holder until the last one's undo has succeeded.
	evidence
	// lateLeave keeps a user in a port until its provider has nothing else to do first.
	lateLeave
	// lateAside keeps an instance up until its machine is about to reboot.
	lateAside
	// undoWait makes an undo obey ports: its providers are up, and its users have drained it.
	undoWait
	// healthWait keeps users and the next turn waiting until an instance has passed its checks.
	healthWait
	// returnWait holds a machine that was lost until its former holders have let go, and its owed teardowns have run.
	returnWait
	// fallbackWait holds an instance that has fallen back onto a claim, until the one that has the claim lets go.
	fallbackWait
	// rebootWait puts a reboot between an instance's stepping aside and its return.
	rebootWait
	// exportWait keeps the users of a port in service until other assemblies have let go of it.
	exportWait
)

// orderOrigin says why an order is in the program.
type orderOrigin struct {
	kind orderKind
	// use is nil for a hand-over and for a succession.
	use *usePlan
	// instance is the one that the order is for, where use is nil or does not say.
	instance *instance
	// roll is set for a rollWait.
	roll *roll
	// giver and taker are the two sides of a hand-over.
	giver, taker holding
}

// orderBuilder runs the third stage. It writes only to result.
type orderBuilder struct {
	*ways
	assembly *assembly
	decided  orderDecisions
	result   *ordering
	// held lists the steps of each instance whose beginning is delayed.
	held map[*instance][]int
	// waitsForTurn holds the ports whose going down is delayed.
	waitsForTurn map[*providePort]bool
	// ahead lists, by machine that reboots, the members elsewhere that must be back before one there may go down.
	ahead map[string][]*providePort
	// turnsOn lists, by machine that reboots, the points with which its members' turns in named groups begin.
	turnsOn map[string][]concerto.Point
	// gated holds the ports that have a health gate just before they go down.
	gated map[*providePort]bool
	// checkpointsOf counts the checkpoints of each instance.
	checkpointsOf map[*instance]int
	// poolsOfLists and poolsOfRolls hold indexes of result.pools.
	poolsOfLists map[*usePort]int
	poolsOfRolls map[*group]int
	pools        pools
}

// orderInstances orders the ways of the instances through their ports, groups and claims.
func orderInstances(a *assembly, w *ways, decided orderDecisions) *ordering {
	b := &orderBuilder{ways: w, assembly: a, decided: decided, result: &ordering{
		tied: make([]bool, a.useCount), readsEarly: make([]bool, a.useCount), uncertain: map[*instance]bool{},
		undoFrees: map[*instance]bool{}, soaks: map[*instance]concerto.Checkpoint{}, closedFor: map[*instance]string{},
	},
		held: map[*instance][]int{}, waitsForTurn: map[*providePort]bool{}, ahead: map[string][]*providePort{},
		turnsOn: map[string][]concerto.Point{}, gated: map[*providePort]bool{}, checkpointsOf: map[*instance]int{},
		poolsOfLists: map[*usePort]int{}, poolsOfRolls: map[*group]int{},
		pools: pools{map[string]int{}, map[gateKey]concerto.Checkpoint{}},
	}
	for i := range w.rolls {
		b.orderRoll(&w.rolls[i])
	}
	for _, in := range a.instances {
		for _, u := range in.uses {
			b.orderPort(&w.uses[u.id])
			b.orderUndos(&w.uses[u.id])
		}
		if in.predecessor != nil {
			gone := concerto.Point{Kind: concerto.Gone, Instance: in.predecessor.node}
			b.order(gone, concerto.Point{Kind: concerto.Arrive, Instance: in.node}, orderOrigin{kind: succession})
		}
	}
	b.orderReboots()
	b.orderReturns()
	b.orderExports()
	b.orderDelays()
	b.orderHandOvers()
	for i := range w.rolls {
		b.gateAgain(&w.rolls[i])
	}
	return b.result
}

// order holds back the point then until the point first has been reached.
func (b *orderBuilder) order(first, then concerto.Point, origin orderOrigin) {
	b.result.orders = append(b.result.orders, concerto.Order{After: first, Before: then})
	b.result.orderOrigins = append(b.result.orderOrigins, origin)
}

// prefer adds an order unless a repair has dropped it, and reports whether it did.
func (b *orderBuilder) prefer(first, then concerto.Point, origin orderOrigin) bool {
	if b.decided.dropped[origin.preference()] {
		return false
	}
	b.order(first, then, origin)
	return true
}

func (o orderOrigin) preference() preference {
	if o.use == nil {
		return preference{kind: o.kind, instance: o.instance}
	}
	return preference{kind: o.kind, use: o.use.usePort}
}

func (in *instance) point(kind concerto.PointKind) concerto.Point {
	return concerto.Point{Kind: kind, Instance: in.node}
}

// stepPoint is the beginning or the end of a step of the instance's way.
func (in *instance) stepPoint(kind concerto.PointKind, step int) concerto.Point {
	return concerto.Point{Kind: kind, Instance: in.node, Count: step + 1}
}

// awaitHealth holds a point back until a provider that is repaired, or takes a turn, has passed its checks.
func (b *orderBuilder) awaitHealth(p *providePort, then concerto.Point) {
	if in := p.provider; b.verifies(in) && p.upAtEnd() {
		b.prefer(in.point(concerto.Healthy), then, orderOrigin{kind: healthWait, instance: in})
	}
}

// tie ties the user's epochs from first to last to one epoch of a provider.
func (b *orderBuilder) tie(u *usePlan, first, last int, p *providePort, epoch int, loose bool) {
	b.result.ties = append(b.result.ties, concerto.Tie{
		User: concerto.PortRef{Instance: u.user.node, Port: u.name()}, First: first, Last: last,
		Provider: p.ref(), Epoch: epoch, Loose: loose || first == 0 && b.decided.waived[link{u.usePort, p}],
	})
	b.result.tieOrigins = append(b.result.tieOrigins, tieOrigin{u, p})
	b.result.tied[u.id] = true
	if first > 0 && epoch == b.lastEpoch(p) {
		b.awaitHealth(p, concerto.Point{Kind: concerto.Enter, Instance: u.user.node, Name: u.name(), Count: first})
	}
}

// finallyUp is the point at which a provide port comes up for the last time.
func (b *orderBuilder) finallyUp(p *providePort) concerto.Point {
	return p.point(concerto.Up, b.lastEpoch(p))
}
