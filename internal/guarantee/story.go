package guarantee

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/rehearsal"
	"terraform-provider-concerto/internal/store/record"
)

const shownPorts = 8

func refuse(c claim, key, story string) diag.List {
	return diag.Fail("The change could break the guarantee "+c.Name, story, "guarantees", c.Name, key)
}

func undecided(c claim, key, why string) diag.List {
	return diag.Of(diag.GaveUp, "The guarantee "+c.Name+" could not be decided",
		"The provider could not decide whether the change keeps it, and so refuses. "+why, "guarantees", c.Name, key)
}

func tooLarge(t trial) string {
	if len(t.switches) == 0 {
		return "The change has too many steps. Apply it in smaller parts."
	}
	return fmt.Sprintf("The change has too many courses, since each of its %d switches can take any destination. Apply it in smaller parts.", len(t.switches))
}

// demand says what a guarantee asks of this change.
func (c claim) demand(wanted int) string {
	if c.upAtStart < wanted {
		return fmt.Sprintf("It asks for %d. Only %d are up now, and the change must not make that worse.", wanted, c.upAtStart)
	}
	return fmt.Sprintf("It asks for %d.", wanted)
}

// condition names the switches that a course takes off the plan, to begin a sentence.
func (along course) condition(t trial) (clauses []string) {
	for _, s := range t.switches {
		if arm := along[s.step]; arm > 0 {
			clauses = append(clauses, fmt.Sprintf("%s leads to %s", s.step, s.typ.Transitions[s.transition].To[arm]))
		}
	}
	return clauses
}

func (j *judge) tellMoment(c claim, along course, t trial, together []*outage) diag.List {
	var lines []string
	var moving []*planner.Change
	for _, o := range together {
		if o.from.count == 0 {
			lines = append(lines, fmt.Sprintf("%s: %s", o.port, j.whyDown(o.port)))
			continue
		}
		change := j.changes[t.Name(o.from.node)]
		line := fmt.Sprintf("%s: %s", o.port, describe(change))
		if !o.ends() {
			line += "; it stays down"
		}
		lines, moving = append(lines, line), append(moving, change)
	}
	opening := "These ports can be down at the same time"
	if len(together) == 1 {
		opening = "This port goes down"
	}
	if clauses := along.condition(t); clauses != nil {
		opening = fmt.Sprintf("If %s, %s", strings.Join(clauses, " and "), strings.ToLower(opening[:1])+opening[1:])
	}
	return refuse(c, "at_least", fmt.Sprintf("%s, which leaves %d of the guarantee's ports up. %s\n\n  %s\n\n%s", opening, len(c.ports)-len(together),
		c.demand(c.AtLeast), strings.Join(phrase.Lines(lines, shownPorts), "\n  "), j.advise(together, moving)))
}

func (j *judge) whyDown(p *port) string {
	in := j.Plan.Start.Instances[p.Instance]
	switch {
	case in == nil || in.FirstDeployment:
		return "it is new, and not up yet"
	case j.options.Sick[p.Instance]:
		return "a health gate has found it sick"
	case j.options.Silent[p.Instance], in.Unreachable:
		return "its host does not answer"
	case j.Plan.Start.Conditions(in).Any(record.Lost):
		return "its host is lost"
	}
	return "it is down already"
}

func describe(c *planner.Change) string {
	var behaviors []string
	for _, step := range c.Steps {
		behaviors = append(behaviors, step.Behavior)
	}
	text := cmp.Or(strings.Join(behaviors, ", "), "it leaves")
	if len(c.Reasons) > 0 {
		text += ", because " + c.Reasons[0]
	}
	return text
}

// advise says what to change. moving holds the changes that begin some of the outages.
func (j *judge) advise(together []*outage, moving []*planner.Change) string {
	const otherwise = "or lower `at_least` for this change."
	instances := map[string]bool{}
	for _, c := range moving {
		instances[c.Instance] = true
	}
	group, cause := moving[0].Entry.Group, moving[0].Follows
	oneGroup := !slices.ContainsFunc(moving, func(c *planner.Change) bool { return c.Entry.Group != group })
	switch {
	case cause != "" && !slices.ContainsFunc(moving, func(c *planner.Change) bool { return c.Follows != cause }):
		return "That is for the sake of " + cause + ". Connect the users to a list of providers that take turns, make their use port passive, " + otherwise
	case len(instances) == 1 && slices.ContainsFunc(together, func(o *outage) bool { return o.from.count == 0 }):
		return "Bring the others up first, in an apply of their own, " + otherwise
	case len(instances) == 1 || slices.ContainsFunc(together, func(o *outage) bool { return o.from.count > 0 && !o.ends() }):
		return "Add an instance first that can stand in, " + otherwise
	case oneGroup && group == "":
		return fmt.Sprintf("Put the instances into a group with `max_unavailable = %d`, so that they take turns, %s", len(instances)-1, otherwise)
	case oneGroup && j.Target.Groups[group].MaxUnavailable >= len(instances):
		return fmt.Sprintf("Give the group %s `max_unavailable = %d`, %s", group, len(instances)-1, otherwise)
	}
	return "Apply their changes one after the other, " + otherwise
}

func (j *judge) tellFailure(c claim, s rehearsal.Scenario, t trial, result rehearsal.Result, down []*port) diag.List {
	failure := s.Fails.String() + " fails"
	if s.Kills {
		failure += " after it has ended the service"
	}
	var lines []string
	for _, p := range down {
		why := "it stays down"
		if stay, left := result.Left[p.Instance]; left {
			why = "it is not reverted, because " + stay.Why
		} else if !p.upAtStart {
			why = j.whyDown(p)
		}
		lines = append(lines, fmt.Sprintf("%s: %s", p, why))
	}
	advice := "Give the assembly `on_failure = \"revert\"`, add an instance that can stand in, or lower `after_failure` for this change."
	if j.Target.Reverts {
		advice = "Apply what cannot be taken back by itself, add an instance that can stand in, or lower `after_failure` for this change."
	}
	return refuse(c, "after_failure", fmt.Sprintf("If %s, the apply ends with %d of the guarantee's ports up. %s\n\n  %s\n\n%s",
		strings.Join(append(course(s.Arms).condition(t), failure), " and "), len(c.ports)-len(down), c.demand(c.AfterFailure),
		strings.Join(phrase.Lines(lines, shownPorts), "\n  "), advice))
}
