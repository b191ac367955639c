package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

type requirementKind uint8

const (
	// A demand is something that a way must do.

	runTrigger requirementKind = iota
	applyParam
	// release ends the period of a port that is under way.
	release
	// enter begins a new period of a port.
	enter
	// renew begins a new epoch of a port, by entering it or by running one of its `applied_by` transitions.
	renew
	// renewLater is like renew, but the unfinished behavior does not count, because it runs before a group rolls.
	renewLater
	// stepAside comes to rest, for a reboot, where no more ports are active than the number in port.
	stepAside
	// restart does so with a behavior that leads elsewhere, which counts for a type without ports.
	restart

	// A ban is something that a way must not do.

	neverRelease
	neverEnter
	neverRenew
	// These three are about no one port. They ban destructive transitions, reboots, and bringing a provide port up.
	neverDestroy
	neverReboot
	neverServe

	// A cost is something that a way avoids if it can.

	ratherNotRelease
	ratherNotEnter
)

// requirement is one condition on an instance's way: a demand, a ban or a cost.
type requirement struct {
	kind requirementKind
	// An optional demand is dropped when it cannot be met without losing data.
	optional bool
	// An imposed demand follows from another instance's way, so that instance can be asked to choose again.
	imposed bool
	// newProviders is set when a renewal is for other providers, and not only for new data. Errors say which it is.
	newProviders bool
	// name is the behavior of runTrigger or the parameter of applyParam. All other kinds are about port.
	name string
	port int
	// cause numbers the failure that led to a ban, or is 0.
	cause int
}

func (req requirement) isDemand() bool { return req.kind < neverRelease }

func (req requirement) isBan() bool { return req.kind >= neverRelease && req.kind < ratherNotRelease }

// metBy reports whether an execution does what a demand demands, or what a ban or a cost is about.
func (req requirement) metBy(x *concerto.Execution) bool {
	t := x.From.Type
	switch req.kind {
	case runTrigger:
		return x.Behavior == req.name && len(x.Fired) > 0 && x.From.Stable()
	case applyParam:
		applies := func(i int) bool { return slices.Contains(t.Transitions[i].Applies, req.name) }
		return slices.ContainsFunc(x.Fired, applies)
	case stepAside:
		return x.To.ActivePorts() <= req.port
	case restart:
		return x.To != x.From && x.To.ActivePorts() <= req.port
	case neverDestroy:
		return x.Destructive
	case neverReboot:
		return slices.ContainsFunc(x.Possible, func(i int) bool { return t.Transitions[i].Reboots })
	case neverServe:
		return slices.ContainsFunc(x.Periods, func(p concerto.Period) bool {
			return !p.Continued && t.Ports[p.Port].Kind == concerto.Provide
		})
	case release, neverRelease, ratherNotRelease:
		return slices.ContainsFunc(x.PeriodsOf(req.port), func(p concerto.Period) bool { return !p.Open })
	case enter, neverEnter, ratherNotEnter:
		return slices.ContainsFunc(x.PeriodsOf(req.port), func(p concerto.Period) bool { return !p.Continued })
	default:
		return slices.ContainsFunc(x.PeriodsOf(req.port), func(p concerto.Period) bool { return p.Epoch > 0 })
	}
}
