package order

import (
	"fmt"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/store/record"
)

// Rule is a reason for orders. Its row below is all that says whether they may be dropped, when, and with what warning.
type Rule struct {
	// Rank is 0 if its orders are never dropped. To end a deadlock, those of a lower rank go first.
	Rank DropRank
	// summary and detail are the warning for dropping one. In detail, %[1]s is its use port or instance, and %[2]s the host.
	summary, detail string
}

// DropRank orders the rules by what it costs to do without them.
type DropRank uint8

// These ranks each end a tier. The other remedies for a deadlock are tried between the tiers.
const (
	// Slower costs only a longer outage, or a gate or soak that comes earlier than it could.
	Slower DropRank = 7
	// Hastier lets an instance go on before all that it would like is ready.
	Hastier DropRank = 11
	// Unguarded lets a clean-up run without regard to others.
	Unguarded DropRank = 14
	// LastResort leaves something for the next plan to mend.
	LastResort DropRank = 17
)

var (
	// TurnWait keeps a list within its cap, and TimetableWait does so in the order that the exact search has found.
	TurnWait, TimetableWait = &Rule{}, &Rule{}
	// RollWait puts the batches, gates, soaks and evictions of a named group one after the other.
	RollWait = &Rule{}
	// AnchorWait keeps the members of a list up until its anchor is.
	AnchorWait = &Rule{}
	// HandOver passes a claim from one holder to the next.
	HandOver = &Rule{}
	// Evidence keeps a claim from its next holder until the last one's undo has succeeded.
	Evidence = &Rule{}
	// Succession adds a successor once its predecessor is gone.
	Succession = &Rule{}

	// EntryCheck keeps a user out of a port until its provider has passed its checks. It is dropped only for a provider
	// whose port is up, and that cannot get to its checks without this user.
	EntryCheck = &Rule{1, "An instance is relied on before its check has passed",
		"%[1]s is entered before its provider is checked, since that cannot finish without it."}
	// LateLeave keeps a user in a port until its provider has nothing else to do first.
	LateLeave = &Rule{Rank: 2}
	// ExportWait keeps the users of a port in service until other assemblies have let go of it.
	ExportWait = &Rule{Rank: 3}
	// LateAside keeps an instance up until its machine is about to reboot.
	LateAside = &Rule{Rank: 4}
	// TrafficWait begins a soak once its members are back in a list.
	TrafficWait = &Rule{Rank: 5}
	// FounderWait keeps the founders of a group waiting for each other's data.
	FounderWait = &Rule{Rank: 6}
	// LateGate keeps a health gate waiting until its members are about to go down.
	LateGate = &Rule{Rank: Slower}

	// Delay keeps a user up until its new providers are, and that user's own users as long.
	Delay = &Rule{Rank: 8}
	// UsersFirst holds a check that needs its users until they have entered.
	UsersFirst = &Rule{Rank: 9}
	// HealthWait keeps the next turn of a list waiting until a member has passed its checks.
	HealthWait = &Rule{10, "An instance is relied on before its check has passed",
		"Those who wait for %[1]s go on before it is checked, since it cannot finish without them."}
	// ReturnWait holds a machine that was lost until its former holders have let go, and its owed teardowns have run.
	ReturnWait = &Rule{Hastier, "An instance starts early on a host that was lost",
		"%[1]s does not wait for the roles and teardowns that host %[2]s owes, since those need it first."}

	// UndoWait makes an undo obey ports: its providers are up, and its users have drained it.
	UndoWait = &Rule{12, "An undo cannot wait for a port",
		"An undo at one end of %[1]s runs without regard to the other, since each would wait for the other."}
	// FallbackWait holds an instance that has fallen back onto a claim, until the one that has the claim lets go.
	FallbackWait = &Rule{Rank: 13}
	// PathWait keeps a file from its path until another instance has let go of that.
	PathWait = &Rule{13, "A file takes its path early",
		"%[1]s replaces a file of another instance on host %[2]s before that has let go of it, since each would wait for the other."}
	// LeaverWait gives turns to the members that leave a list whose user does not drain them.
	LeaverWait = &Rule{Rank: Unguarded}

	// DataWait keeps a user out of a port until the data is final.
	DataWait = &Rule{15, "A user reads data before it is final",
		"%[1]s cannot wait for its provider's data; the next plan shows whether it has to follow."}
	// RebootTurn keeps a list within its cap while the machines of members that cannot step aside reboot.
	RebootTurn = &Rule{16, "A group goes down beyond its cap", "Several members of %[1]s cannot step aside, and their machines reboot together."}
	// RebootWait puts a reboot between an instance's stepping aside and its return, and before its check.
	RebootWait = &Rule{LastResort, "A reboot hits instances that are in service",
		"%[1]s cannot step aside for the reboot of host %[2]s, and is not started again afterwards."}
)

// Origin says why an order is in the program.
type Origin struct {
	Preference
	// Roll is set for a TurnWait and a RollWait.
	Roll *choose.Roll
	// Giver and Taker are the two sides of a hand-over.
	Giver, Taker Holding
	// PassedOn is set for a delay that a user has only from its provider.
	PassedOn bool
}

// Preference is the orders that are dropped together: those of one rule for one use port, one instance or both.
type Preference struct {
	Rule     *Rule
	Use      *reconcile.UsePort
	Instance *reconcile.Instance
}

func (r *Rule) at(u *choose.UsePlan) Origin {
	return Origin{Preference: Preference{Rule: r, Use: u.UsePort}}
}

func (r *Rule) of(in *reconcile.Instance) Origin {
	return Origin{Preference: Preference{Rule: r, Instance: in}}
}

func (r *Rule) between(u *choose.UsePlan, provider *reconcile.Instance) Origin {
	return Origin{Preference: Preference{Rule: r, Use: u.UsePort, Instance: provider}}
}

func (r *Rule) in(turns *choose.Roll) Origin {
	return Origin{Preference: Preference{Rule: r}, Roll: turns}
}

// warning says that the program does without these orders. It is empty if that needs no word.
func (p Preference) warning() diag.List {
	switch {
	case p.Rule.summary == "", p.Rule == DataWait && p.Use.Passive():
		return nil
	case p.Use != nil:
		return diag.Warn(p.Rule.summary, fmt.Sprintf(p.Rule.detail, p.Use))
	}
	return diag.Warn(p.Rule.summary, fmt.Sprintf(p.Rule.detail, p.Instance.Name, record.HostName(p.Instance.Entry.Host)))
}
