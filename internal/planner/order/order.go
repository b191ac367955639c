// Package order says what each instance waits for. It writes the ties, the orders and the checkpoints of a program, and
// keeps the origin of each. rules.go has the reasons for an order, and passes lists the steps that apply them.
package order

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/store/record"
)

// Ordering is the result of the third stage: what each instance waits for. Only a builder writes to it.
type Ordering struct {
	// Ties and orders go into the program as they are.
	Ties   []concerto.Tie
	Orders []concerto.Order
	// TieOrigins and OrderOrigins have the same indexes. They let a deadlock be traced to something that a repair can
	// change.
	TieOrigins   []TieOrigin
	OrderOrigins []Origin
	// Checkpoints goes into the program too. CheckpointPlans has the same indexes, and points into GroupPlans.
	Checkpoints     []concerto.Checkpoint
	CheckpointPlans []CheckpointPlan
	GroupPlans      []GroupPlan
	// Soaks holds the soak that follows an instance's turn.
	Soaks map[*reconcile.Instance]concerto.Checkpoint
	// Tied marks, by id, the use ports that have a tie.
	Tied []bool
	// Uncertain holds the instances with a claim whose name is unknown, and may be one that is handed over.
	Uncertain map[*reconcile.Instance]bool
	// UndoFrees holds the instances whose undo must succeed, because that is the evidence that a claim is free.
	UndoFrees map[*reconcile.Instance]bool
	// Orphans lists the roles that instances are dropped with.
	Orphans []record.Orphan
	// Warnings tells of the rules that are not kept.
	Warnings diag.List
	// ClosedFor names, by export, the instance whose change closes it.
	ClosedFor map[*reconcile.Instance]string
	// Problems is set when a role is to pass on without evidence that it is free.
	Problems diag.List
	// Barred lists such takings by instances that are being removed. Those can settle for less.
	Barred []Holding
}

// TieOrigin names the two ends of a tie.
type TieOrigin struct {
	Use    *choose.UsePlan
	Member *reconcile.ProvidePort
}

// builder runs the third stage. It writes only to result.
type builder struct {
	*choose.Ways
	assembly *reconcile.Assembly
	decided  *Decisions
	result   *Ordering
	// held lists the steps of each instance whose beginning is delayed.
	held map[*reconcile.Instance][]int
	// waitsForTurn holds the ports whose going down is delayed.
	waitsForTurn map[*reconcile.ProvidePort]bool
	// beforeReboot lists, by machine that reboots, the points that must be reached before a member there has its turn.
	beforeReboot map[string][]concerto.Point
	// gated holds the ports that have a health gate just before they go down.
	gated map[*reconcile.ProvidePort]bool

	// entered holds the links whose user a check already waits for.
	entered       map[choose.Link]bool
	forgone       map[Preference]bool
	checkpointsOf map[*reconcile.Instance]int
	// groupPlans holds indexes of result.GroupPlans. Lists with the same members and cap share theirs, and their gates.
	groupPlans  map[*reconcile.Group]int
	sharedPlans map[string]int
	gates       map[gateKey]concerto.Checkpoint
}

// passes lists the parts of the stage, in their order. Each reads the ways and the decisions. The comments say which of
// the builder's notes it reads besides, and which it adds to. A pass comes after all that add to what it reads.
var passes = []func(*builder){
	(*builder).orderRolls, // adds soaks, held, waitsForTurn, beforeReboot
	(*builder).orderPorts, // reads soaks; adds gated, waitsForTurn, beforeReboot
	(*builder).orderUndos, // adds waitsForTurn
	(*builder).orderSuccessors,
	(*builder).orderPaths,
	(*builder).orderRideOuts, // adds beforeReboot, gated, waitsForTurn
	(*builder).orderReboots,  // reads beforeReboot; adds held
	(*builder).orderReturns,  // adds held
	(*builder).orderExports,  // adds ClosedFor
	(*builder).orderDelays,   // reads ClosedFor, gated, waitsForTurn; reads and adds held, providers first
	(*builder).orderHandOvers,
	(*builder).gateAgain, // reads held; reads and adds gated
}

// Instances orders the ways of the instances through their ports, groups and claims.
func Instances(a *reconcile.Assembly, w *choose.Ways, decided *Decisions) *Ordering {
	b := &builder{Ways: w, assembly: a, decided: decided, result: &Ordering{
		Tied: make([]bool, len(a.Uses)), Uncertain: map[*reconcile.Instance]bool{}, UndoFrees: map[*reconcile.Instance]bool{},
		Soaks: map[*reconcile.Instance]concerto.Checkpoint{}, ClosedFor: map[*reconcile.Instance]string{},
	},
		held: map[*reconcile.Instance][]int{}, waitsForTurn: map[*reconcile.ProvidePort]bool{}, beforeReboot: map[string][]concerto.Point{},
		gated: map[*reconcile.ProvidePort]bool{}, entered: map[choose.Link]bool{}, forgone: map[Preference]bool{}, checkpointsOf: map[*reconcile.Instance]int{},
		groupPlans: map[*reconcile.Group]int{}, sharedPlans: map[string]int{}, gates: map[gateKey]concerto.Checkpoint{},
	}
	for _, pass := range passes {
		pass(b)
	}
	return b.result
}

// orderSuccessors adds each successor once its predecessor is gone.
func (b *builder) orderSuccessors() {
	for _, in := range b.assembly.Instances {
		if in.Predecessor != nil {
			b.order(in.Predecessor.Point(concerto.Gone), in.Point(concerto.Arrive), Succession.of(in))
		}
	}
}

// order holds back the point then until the point first has been reached. It reports false if a repair has dropped that.
func (b *builder) order(first, then concerto.Point, origin Origin) bool {
	if b.drops(origin) {
		return false
	}
	b.result.Orders = append(b.result.Orders, concerto.Order{After: first, Before: then})
	b.result.OrderOrigins = append(b.result.OrderOrigins, origin)
	return true
}

// drops reports whether a repair has dropped an order, and notes that for the warnings.
func (b *builder) drops(origin Origin) bool {
	dropped := b.decided.Dropped[origin.Preference]
	if dropped {
		b.forgo(origin)
	}
	return dropped
}

// forgo warns that the program does not keep a rule.
func (b *builder) forgo(origin Origin) {
	if !b.forgone[origin.Preference] {
		b.forgone[origin.Preference], b.result.Warnings = true, append(b.result.Warnings, origin.warning()...)
	}
}

// hold keeps a step from beginning until some points have been reached, and notes that for the passes that follow.
func (b *builder) hold(in *reconcile.Instance, step int, origin Origin, until ...concerto.Point) {
	if step < 0 || len(until) == 0 || b.drops(origin) {
		return
	}
	b.held[in] = append(b.held[in], step)
	for _, point := range until {
		b.order(point, in.StepPoint(concerto.Begin, step), origin)
	}
}

// tie ties the user's epochs from first to last to one epoch of a provider.
func (b *builder) tie(u *choose.UsePlan, first, last int, p *reconcile.ProvidePort, epoch int, loose bool) {
	b.result.Ties = append(b.result.Ties, concerto.Tie{
		User: concerto.PortRef{Instance: u.User.Node, Port: u.Name()}, First: first, Last: last,
		Provider: p.Ref(), Epoch: epoch, Loose: loose || first == 0 && b.decided.Waived[choose.Link{Use: u.UsePort, Member: p}],
	})
	b.result.TieOrigins = append(b.result.TieOrigins, TieOrigin{u, p})
	b.result.Tied[u.ID] = true
	// The renewal that drops dead members does not wait for the checks of those that the user keeps.
	keeps := u.Drains && u.Roll.DropsDead && epoch == 0 && last != concerto.Forever && u.Is(reconcile.IsRelied, p)
	if first > 0 && epoch == b.LastEpoch(p) && !keeps {
		b.orderEntry(u, p, first)
	}
}

// finallyUp is the point at which a provide port comes up for the last time.
func (b *builder) finallyUp(p *reconcile.ProvidePort) concerto.Point {
	return p.Point(concerto.Up, b.LastEpoch(p))
}

// Decisions loosens or changes the order between instances. It never changes a way.
type Decisions struct {
	// Dropped holds the orders that were only preferred, and have led to a deadlock.
	Dropped map[Preference]bool
	// Waived holds the links whose provider goes down while it is still used. Both ends are being removed.
	Waived map[choose.Link]bool
	// EarlyEnds holds the members whose turns end before the renewals with which they follow the rolls of their own lists.
	EarlyEnds map[*reconcile.Instance]bool
	// ProviderEpoch ties an epoch of a user to another epoch of a provider than its last.
	ProviderEpoch map[*reconcile.UsePort]map[TieKey]int
	// Takings numbers the takings of claims in the order that the exact search has found.
	Takings map[choose.Taking]int
	// Overtakes holds the pairs of which the first gets a claim before the second. No pair is there in both orders.
	Overtakes map[[2]Holding]bool
}

// TieKey is one provider of a use port, in one epoch of the user.
type TieKey struct {
	Member *reconcile.ProvidePort
	Epoch  int
}

func NewDecisions() *Decisions {
	return &Decisions{
		Dropped: map[Preference]bool{}, Waived: map[choose.Link]bool{}, EarlyEnds: map[*reconcile.Instance]bool{},
		ProviderEpoch: map[*reconcile.UsePort]map[TieKey]int{}, Takings: map[choose.Taking]int{}, Overtakes: map[[2]Holding]bool{},
	}
}
