// Package guarantee refuses a plan that could take more of some ports down than its assembly allows. It is pure.
//
// A gate of the engine never shuts again. So one outage can overlap another exactly if neither, held open for good, keeps the
// other from beginning. That is a partial order, and the most ports that can be down at once is its largest antichain.
package guarantee

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/rehearsal"
	"terraform-provider-concerto/internal/store/record"
)

// MostEffort bounds the runs of the engine for the guarantees of one change: their number, times the Size of each.
const MostEffort = 12_000_000

// Change is a plan, with what it was made from.
type Change struct {
	Prior   *record.Record
	Target  *concerto.Target
	Plan    *planner.Plan
	Options planner.Options
	// LacksSecret, if set, reports whether the provider block has no value under a key.
	LacksSecret func(key string) bool
}

// judge holds what the guarantees of one change share.
type judge struct {
	rehearsal.Change
	options planner.Options
	// changes is keyed by the name in the program.
	changes map[string]*planner.Change
	// runs and rehearsals are the efforts spent so far.
	runs, rehearsals int
}

// port is a provide port that a guarantee covers.
type port struct {
	concerto.PortRef
	// upAtStart is false for one that nobody can count on, wherever its tokens are.
	upAtStart bool
}

// claim is a guarantee as it bears on one change.
type claim struct {
	concerto.Guarantee
	ports     []*port
	upAtStart int
}

// floor is how many ports must stay up. A guarantee that is broken already refuses only what would make that worse.
func (c claim) floor(wanted int) int { return min(wanted, c.upAtStart) }

// Judge returns an error for each guarantee that the plan could break, or that it cannot decide.
func Judge(c Change) (refusals diag.List) {
	if len(c.Target.Guarantees) == 0 || len(c.Plan.Changes) == 0 || c.Prior.Creating {
		return nil
	}
	j := newJudge(c)
	var survivors []claim
	for _, g := range c.Target.Guarantees {
		claim := j.claimOf(g)
		refusal := j.judgeEveryMoment(claim)
		if refusals = append(refusals, refusal...); refusal == nil && claim.floor(g.AfterFailure) > 0 {
			survivors = append(survivors, claim)
		}
	}
	return append(refusals, j.judgeFailures(survivors)...)
}

// CountedOn lists the instances whose ports some guarantee takes to be up at the start of a plan.
func CountedOn(c Change) (instances []string) {
	if len(c.Target.Guarantees) == 0 || c.Prior.Creating {
		return nil
	}
	j := newJudge(c)
	for _, g := range c.Target.Guarantees {
		for _, p := range j.claimOf(g).ports {
			if p.upAtStart && g.AtLeast+g.AfterFailure > 0 {
				instances = append(instances, p.Instance)
			}
		}
	}
	slices.Sort(instances)
	return slices.Compact(instances)
}

func newJudge(c Change) *judge {
	j := &judge{
		Change:  rehearsal.Change{Prior: c.Prior, Target: c.Target, Plan: c.Plan, LacksSecret: c.LacksSecret},
		options: c.Options, changes: map[string]*planner.Change{},
	}
	for _, change := range c.Plan.Changes {
		j.changes[change.Name] = change
	}
	return j
}

func (j *judge) claimOf(g concerto.Guarantee) claim {
	c, byRef := claim{Guarantee: g}, map[concerto.PortRef]*port{}
	var patterns []func(string) bool
	for _, pattern := range g.Patterns {
		patterns = append(patterns, phrase.Pattern(pattern))
	}
	add := func(instance string, t *concerto.Type, state *concerto.State) {
		for i, def := range t.Ports {
			ref := concerto.PortRef{Instance: instance, Port: def.Name}
			if def.Kind != concerto.Provide || byRef[ref] != nil || !slices.ContainsFunc(patterns, func(matches func(string) bool) bool { return matches(ref.String()) }) {
				continue
			}
			byRef[ref] = &port{ref, state != nil && state.Active[i]}
			if c.ports = append(c.ports, byRef[ref]); byRef[ref].upAtStart {
				c.upAtStart++
			}
		}
	}
	for _, n := range j.Plan.World.Nodes {
		if in := j.Plan.Start.Instances[n.Name]; in != nil && in.Kind == record.KindService && !j.isDoubted(n.Name, in) {
			add(n.Name, n.State.Type, n.State)
		}
	}
	for name, want := range j.Target.Instances {
		add(name, j.Target.Types[want.Type], nil)
	}
	slices.SortFunc(c.ports, func(a, b *port) int { return cmp.Compare(a.String(), b.String()) })
	return c
}

// isDoubted reports whether an instance's ports count as down until it has changed, wherever its tokens are.
func (j *judge) isDoubted(name string, in *record.Instance) bool {
	const doubts = record.Lost | record.CheckFailed | record.Unreachable | record.OwesUndo | record.Returning
	return j.options.Sick[name] || j.options.Silent[name] || j.Plan.Start.Conditions(in).Any(doubts)
}
