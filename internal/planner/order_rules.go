package planner

import (
	"fmt"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

// rule is a reason for orders. Its row below is all that says whether they may be dropped, when, and with what warning.
type rule struct {
	// rank is 0 if its orders are never dropped. To end a deadlock, those of a lower rank go first.
	rank dropRank
	// summary and detail are the warning for dropping one. In detail, %[1]s is its use port or instance, and %[2]s the host.
	summary, detail string
}

// dropRank orders the rules by what it costs to do without them.
type dropRank uint8

// These ranks each end a tier. The other remedies for a deadlock are tried between the tiers.
const (
	// slower costs only a longer outage, or a gate or soak that comes earlier than it could.
	slower dropRank = 6
	// hastier lets an instance go on before all that it would like is ready.
	hastier dropRank = 9
	// unguarded lets a clean-up run without regard to others.
	unguarded dropRank = 12
	// lastResort leaves something for the next plan to mend.
	lastResort dropRank = 14
)

var (
	// turnWait keeps a list within its cap, and timetableWait does so in the order that the exact search has found.
	turnWait, timetableWait = &rule{}, &rule{}
	// rollWait puts the batches, gates, soaks and evictions of a named group one after the other.
	rollWait = &rule{}
	// anchorWait keeps the members of a list up until its anchor is.
	anchorWait = &rule{}
	// handOver passes a claim from one holder to the next.
	handOver = &rule{}
	// evidence keeps a claim from its next holder until the last one's undo has succeeded.
	evidence = &rule{}
	// succession adds a successor once its predecessor is gone.
	succession = &rule{}

	// lateLeave keeps a user in a port until its provider has nothing else to do first.
	lateLeave = &rule{rank: 1}
	// exportWait keeps the users of a port in service until other assemblies have let go of it.
	exportWait = &rule{rank: 2}
	// lateAside keeps an instance up until its machine is about to reboot.
	lateAside = &rule{rank: 3}
	// trafficWait begins a soak once its members are back in a list.
	trafficWait = &rule{rank: 4}
	// founderWait keeps the founders of a group waiting for each other's data.
	founderWait = &rule{rank: 5}
	// lateGate keeps a health gate waiting until its members are about to go down.
	lateGate = &rule{rank: slower}

	// delay keeps a user up until its new providers are, and that user's own users as long.
	delay = &rule{rank: 7}
	// healthWait keeps users and the next turn waiting until an instance has passed its checks.
	healthWait = &rule{8, "An instance is relied on before its check has passed",
		"Those who wait for %[1]s go on before it is checked, since it cannot finish without them."}
	// returnWait holds a machine that was lost until its former holders have let go, and its owed teardowns have run.
	returnWait = &rule{hastier, "An instance starts early on a host that was lost",
		"%[1]s does not wait for the roles and teardowns that host %[2]s owes, since those need it first."}

	// undoWait makes an undo obey ports: its providers are up, and its users have drained it.
	undoWait = &rule{10, "An undo cannot wait for a port",
		"An undo at one end of %[1]s runs without regard to the other, since each would wait for the other."}
	// fallbackWait holds an instance that has fallen back onto a claim, until the one that has the claim lets go.
	fallbackWait = &rule{rank: 11}
	// leaverWait gives turns to the members that leave a list whose user does not drain them.
	leaverWait = &rule{rank: unguarded}

	// dataWait keeps a user out of a port until the data is final.
	dataWait = &rule{13, "A user reads data before it is final",
		"%[1]s cannot wait for its provider's data; the next plan shows whether it has to follow."}
	// rebootWait puts a reboot between an instance's stepping aside and its return.
	rebootWait = &rule{lastResort, "A reboot hits instances that are in service",
		"%[1]s cannot step aside for the reboot of host %[2]s, and is not started again afterwards."}
)

// orderOrigin says why an order is in the program.
type orderOrigin struct {
	preference
	// roll is set for a turnWait and a rollWait.
	roll *roll
	// giver and taker are the two sides of a hand-over.
	giver, taker holding
	// passedOn is set for a delay that a user has only from its provider.
	passedOn bool
}

// preference is the orders that are dropped together: those of one rule for one use port, or else for one instance.
type preference struct {
	rule     *rule
	use      *usePort
	instance *instance
}

func (r *rule) at(u *usePlan) orderOrigin {
	return orderOrigin{preference: preference{rule: r, use: u.usePort}}
}

func (r *rule) of(in *instance) orderOrigin {
	return orderOrigin{preference: preference{rule: r, instance: in}}
}

func (r *rule) in(turns *roll) orderOrigin {
	return orderOrigin{preference: preference{rule: r}, roll: turns}
}

// warning says that the program does without these orders. It is empty if that needs no word.
func (p preference) warning() diag.List {
	switch {
	case p.rule.summary == "", p.rule == dataWait && p.use.passive():
		return nil
	case p.use != nil:
		return diag.Warn(p.rule.summary, fmt.Sprintf(p.rule.detail, p.use))
	}
	return diag.Warn(p.rule.summary, fmt.Sprintf(p.rule.detail, p.instance.name, record.HostName(p.instance.entry.Host)))
}
