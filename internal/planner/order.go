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
	// uncertain holds the instances with a claim whose name is unknown, and may be one that is handed over.
	uncertain map[*instance]bool
	// undoFrees holds the instances whose undo must succeed, because that is the evidence that a claim is free.
	undoFrees map[*instance]bool
	// orphans lists the roles that instances are dropped with.
	orphans []record.Orphan
	// warnings tells of the rules that are not kept.
	warnings diag.List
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

// orderBuilder runs the third stage. It writes only to result.
type orderBuilder struct {
	*ways
	assembly *assembly
	decided  *orderDecisions
	result   *ordering
	// held lists the steps of each instance whose beginning is delayed.
	held map[*instance][]int
	// waitsForTurn holds the ports whose going down is delayed.
	waitsForTurn map[*providePort]bool
	// beforeReboot lists, by machine that reboots, the points that must be reached before a member there has its turn.
	beforeReboot map[string][]concerto.Point
	// gated holds the ports that have a health gate just before they go down.
	gated map[*providePort]bool

	forgone       map[preference]bool
	checkpointsOf map[*instance]int
	// pools holds indexes of result.pools. Lists with the same members and cap share theirs, and their gates.
	pools       map[*group]int
	sharedPools map[string]int
	gates       map[gateKey]concerto.Checkpoint
}

// passes lists the parts of the stage, in their order. Each reads the ways and the decisions. The comments say which of
// the builder's notes it reads besides, and which it adds to. No pass but orderDelays reads a note that is still to grow.
var passes = []func(*orderBuilder){
	(*orderBuilder).orderRolls,      // adds soaks, held, waitsForTurn, beforeReboot
	(*orderBuilder).orderPorts,      // reads soaks; adds gated, waitsForTurn, beforeReboot
	(*orderBuilder).orderUndos,      // adds waitsForTurn
	(*orderBuilder).orderSuccessors, //
	(*orderBuilder).orderReboots,    // reads beforeReboot; adds held
	(*orderBuilder).orderReturns,    // adds held
	(*orderBuilder).orderExports,    // adds closedFor
	(*orderBuilder).orderDelays,     // reads closedFor, gated, waitsForTurn; reads and adds held, providers first
	(*orderBuilder).orderHandOvers,  //
	(*orderBuilder).gateAgain,       // reads held; reads and adds gated
}

// orderInstances orders the ways of the instances through their ports, groups and claims.
func orderInstances(a *assembly, w *ways, decided *orderDecisions) *ordering {
	b := &orderBuilder{ways: w, assembly: a, decided: decided, result: &ordering{
		tied: make([]bool, a.useCount), uncertain: map[*instance]bool{}, undoFrees: map[*instance]bool{},
		soaks: map[*instance]concerto.Checkpoint{}, closedFor: map[*instance]string{},
	},
		held: map[*instance][]int{}, waitsForTurn: map[*providePort]bool{}, beforeReboot: map[string][]concerto.Point{},
		gated: map[*providePort]bool{}, forgone: map[preference]bool{}, checkpointsOf: map[*instance]int{},
		pools: map[*group]int{}, sharedPools: map[string]int{}, gates: map[gateKey]concerto.Checkpoint{},
	}
	for _, pass := range passes {
		pass(b)
	}
	return b.result
}

// orderSuccessors adds each successor once its predecessor is gone.
func (b *orderBuilder) orderSuccessors() {
	for _, in := range b.assembly.instances {
		if in.predecessor != nil {
			b.order(in.predecessor.point(concerto.Gone), in.point(concerto.Arrive), succession.of(in))
		}
	}
}

// order holds back the point then until the point first has been reached. It reports false if a repair has dropped that.
func (b *orderBuilder) order(first, then concerto.Point, origin orderOrigin) bool {
	if b.drops(origin) {
		return false
	}
	b.result.orders = append(b.result.orders, concerto.Order{After: first, Before: then})
	b.result.orderOrigins = append(b.result.orderOrigins, origin)
	return true
}

// drops reports whether a repair has dropped an order, and notes that for the warnings.
func (b *orderBuilder) drops(origin orderOrigin) bool {
	dropped := b.decided.dropped[origin.preference]
	if dropped {
		b.forgo(origin)
	}
	return dropped
}

// forgo warns that the program does not keep a rule.
func (b *orderBuilder) forgo(origin orderOrigin) {
	if !b.forgone[origin.preference] {
		b.forgone[origin.preference], b.result.warnings = true, append(b.result.warnings, origin.warning()...)
	}
}

// hold keeps a step from beginning until some points have been reached, and notes that for the passes that follow.
func (b *orderBuilder) hold(in *instance, step int, origin orderOrigin, until ...concerto.Point) {
	if step < 0 || len(until) == 0 || b.drops(origin) {
		return
	}
	b.held[in] = append(b.held[in], step)
	for _, point := range until {
		b.order(point, in.stepPoint(concerto.Begin, step), origin)
	}
}

// awaitHealth holds a point back until a provider that is repaired, or takes a turn, has passed its checks.
func (b *orderBuilder) awaitHealth(p *providePort, then concerto.Point) {
	if in := p.provider; b.verifies(in) && p.upAtEnd() {
		b.order(in.point(concerto.Healthy), then, healthWait.of(in))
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
		b.awaitHealth(p, u.entry(first))
	}
}

// finallyUp is the point at which a provide port comes up for the last time.
func (b *orderBuilder) finallyUp(p *providePort) concerto.Point {
	return p.point(concerto.Up, b.lastEpoch(p))
}

// orderDecisions loosens or changes the order between instances. It never changes a way.
type orderDecisions struct {
	// dropped holds the orders that were only preferred, and have led to a deadlock.
	dropped map[preference]bool
	// waived holds the links whose provider goes down while it is still used. Both ends are being removed.
	waived map[link]bool
	// providerEpoch ties an epoch of a user to another epoch of a provider than its last.
	providerEpoch map[*usePort]map[tieKey]int
	// takings numbers the takings of claims in the order that the exact search has found.
	takings map[taking]int
	// overtakes holds the pairs of which the first gets a claim before the second. No pair is there in both orders.
	overtakes map[[2]holding]bool
}

// tieKey is one provider of a use port, in one epoch of the user.
type tieKey struct {
	member *providePort
	epoch  int
}

func newOrderDecisions() *orderDecisions {
	return &orderDecisions{map[preference]bool{}, map[link]bool{}, map[*usePort]map[tieKey]int{}, map[taking]int{}, map[[2]holding]bool{}}
}
