package planner

import (
	"terraform-provider-concerto/internal/concerto"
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
	// tied marks, by id, the use ports that have a tie.
	tied []bool
	// readsEarly marks, by id, the use ports that may be left with old data.
	readsEarly []bool
	// uncertain holds the instances with a claim whose name is unknown, and may be one that is handed over.
	uncertain map[*instance]bool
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
	// turnWait keeps a group within its cap.
	turnWait
	// anchorWait keeps the members of a group up until its anchor is.
	anchorWait
	// dataWait keeps a user out of a port until the data is final.
	dataWait
	// handOver passes a claim from one holder to the next.
	handOver
	// succession adds a successor once its predecessor is gone.
	succession
)

// orderOrigin says why an order is in the program.
type orderOrigin struct {
	kind orderKind
	// use is nil for a hand-over and for a succession.
	use *usePlan
	// giver and taker are the two sides of a hand-over.
	giver, taker holding
}

// orderBuilder runs the third stage. It writes only to result.
type orderBuilder struct {
	*ways
	assembly *assembly
	decided  orderDecisions
	result   *ordering
}

// orderInstances orders the ways of the instances through their ports, groups and claims.
func orderInstances(a *assembly, w *ways, decided orderDecisions) *ordering {
	b := &orderBuilder{ways: w, assembly: a, decided: decided, result: &ordering{
		tied: make([]bool, a.useCount), readsEarly: make([]bool, a.useCount), uncertain: map[*instance]bool{},
	}}
	for _, in := range a.instances {
		for _, u := range in.uses {
			b.orderPort(&w.uses[u.id])
		}
		if in.predecessor != nil {
			gone := concerto.Point{Kind: concerto.Gone, Instance: in.predecessor.node}
			b.order(gone, concerto.Point{Kind: concerto.Arrive, Instance: in.node}, orderOrigin{kind: succession})
		}
	}
	b.orderDelays()
	b.orderHandOvers()
	return b.result
}

// order holds back the point then until the point first has been reached.
func (b *orderBuilder) order(first, then concerto.Point, origin orderOrigin) {
	b.result.orders = append(b.result.orders, concerto.Order{After: first, Before: then})
	b.result.orderOrigins = append(b.result.orderOrigins, origin)
}

// tie ties the user's epochs from first to last to one epoch of a provider.
func (b *orderBuilder) tie(u *usePlan, first, last int, p *providePort, epoch int, loose bool) {
	b.result.ties = append(b.result.ties, concerto.Tie{
		User: concerto.PortRef{Instance: u.user.node, Port: u.name()}, First: first, Last: last,
		Provider: p.ref(), Epoch: epoch, Loose: loose || first == 0 && b.decided.waived[link{u.usePort, p}],
	})
	b.result.tieOrigins = append(b.result.tieOrigins, tieOrigin{u, p})
	b.result.tied[u.id] = true
}

// finallyUp is the point at which a provide port comes up for the last time.
func (b *orderBuilder) finallyUp(p *providePort) concerto.Point {
	return p.point(concerto.Up, b.lastEpoch(p))
}
