package health

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// observations is what a round has written into the record, with a line of warning for each thing that is not well.
type observations struct {
	changed                                          bool
	doubted, drifted, degraded, unchecked, undecided []string
}

var doubts = map[record.Doubt]string{
	record.Unmarked:    "the assembly's marker is gone",
	record.Taken:       "the assembly was destroyed there, or another has taken its name",
	record.UnknownRuns: "an apply that this state does not know has run actions there",
}

func (o *observations) warnings() diag.List {
	return slices.Concat(
		someOf("The state may be out of date", "The instances of these hosts have the condition `unknown`. "+
			"An apply looks again, and goes on from what it finds or says how to.", o.doubted),
		someOf("Checks have failed", "These instances have the condition `drifted`. Apply to repair them.", o.drifted),
		someOf("Some instances are degraded", "They serve, and no repair starts. Mend the cause that their checks give.", o.degraded),
		someOf("Some checks cannot run", "These instances have the condition `unchecked`, and no repair starts. Mend the check, or install what it needs.", o.unchecked),
		someOf("Some checks gave no answer", "This is not taken as drift, and the next plan asks again.", o.undecided))
}

// noteMachine takes in a visit, or why it has failed, and the checks that were to run there.
func (o *observations) noteMachine(r *record.Record, key string, visit fleet.Visit, err error, checks []*check.Check) {
	m := r.Machines[key]
	if err == nil {
		o.changed, m.Doubt = o.changed || m.Doubt != visit.Doubt, visit.Doubt
		r.Machines[key] = m
	} else if len(checks) > 0 {
		// Without checks, the instances' condition says all that is known.
		o.undecided = append(o.undecided, fmt.Sprintf("Host %s: %v.", record.HostName(key), err))
	}
	if m.Doubt != "" {
		o.doubted = append(o.doubted, fmt.Sprintf("Host %s: %s.", record.HostName(key), doubts[m.Doubt]))
	}
	byInstance := map[string][]*check.Check{}
	for _, c := range checks {
		if c.Place == "" {
			o.noteLast(r.Instances[c.Instance], c)
		} else {
			byInstance[c.Instance] = append(byInstance[c.Instance], c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byInstance)) {
		in, own := r.Instances[name], byInstance[name]
		for _, c := range own {
			runner.Excuse(r, in, c)
		}
		unreachable := err != nil || check.Worst(own) == check.Silent
		o.changed, in.Unreachable = o.changed || unreachable != in.Unreachable, unreachable
		if err == nil && m.Doubt == "" && check.Worst(own) != 0 {
			o.noteChecks(r, in, own)
		}
	}
}

func (o *observations) noteLast(in *record.Instance, c *check.Check) {
	last := c.Verdict == check.Healthy
	o.changed, in.Last = o.changed || last != in.Last, last
	if c.Verdict == check.Silent || c.Verdict == check.Broken {
		o.undecided = append(o.undecided, fmt.Sprintf("The script `last` on %s %s.", c.Instance, c.Why))
	}
}

func (o *observations) noteChecks(r *record.Record, in *record.Instance, checks []*check.Check) {
	serves := true
	for _, c := range checks {
		switch c.Verdict {
		case check.Healthy:
		case check.Degraded:
			o.degraded = append(o.degraded, fmt.Sprintf("  %s at %s %s", c.Instance, c.Place, lastWords(c.Why, c.Log)))
		case check.Sick:
			o.drifted, serves = append(o.drifted, fmt.Sprintf("  %s has failed its check of %s %s", c.Instance, c.Place, lastWords(c.Why, c.Log))), false
		case check.Broken:
			o.unchecked, serves = append(o.unchecked, fmt.Sprintf("  %s at %s %s", c.Instance, c.Place, lastWords("its check "+c.Why, c.Log))), false
			continue
		case check.Silent, check.Excused:
			o.undecided, serves = append(o.undecided, fmt.Sprintf("The check of %s at %s %s.", c.Instance, c.Place, c.Why)), false
			continue
		}
		o.changed = in.Observe(r.TypeOf(in), c.Place, c.Verdict != check.Sick) || o.changed
	}
	finding, owed := in.Finding, in.Repairing
	// An apply that has ended early leaves the check of its change to this one.
	runner.Note(in, checks, owed || in.Soaking)
	in.Repairing = owed && (!serves || in.Progress != nil)
	o.changed = o.changed || finding != in.Finding || owed != in.Repairing
}
