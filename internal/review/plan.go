package review

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/rehearsal"
	"terraform-provider-concerto/internal/store/record"
)

const verbDestroyed, verbReplaced = "destroyed", "replaced"

// Step is one action of a plan.
type Step struct {
	Assembly     string  `json:"assembly"`
	Instance     string  `json:"instance"`
	Transition   string  `json:"transition"`
	Host         string  `json:"host"`
	StartSeconds float64 `json:"start_seconds"`
	Seconds      float64 `json:"seconds"`
	Reason       string  `json:"reason"`
}

// Change is what a plan does to one assembly.
type Change struct {
	Assembly string
	Steps    []Step
	Program  string
	// Failures and Undecided are set by Rehearse.
	Failures  []Failure
	Undecided bool

	parts []part
	// readAgain returns an equal change that shares nothing with this one.
	readAgain func() *Change
	address   string
	// facts says what happens without a step, such as a move or an adoption. stepless is set if nothing else does.
	facts    []fact
	stepless bool

	// verb is empty if nothing changes.
	verb                                           string
	total                                          time.Duration
	tornDown, destructive, requested, rolls, waits []string
	goingBack                                      string
	downtime                                       map[string]float64
	// caveats says where the steps may not be those of the apply, and what the plan warns of.
	caveats []string
	// ran is what `plan.behaviors` says, if it is the same plan.
	ran map[string][]string
	// prior is the record before the change. vague is set if the steps cannot be told, not even at their worst.
	prior *record.Record
	vague bool
	// freed names the instances whose `assembly:` claims are freed by the loss of their host.
	// abandoned names the protected ones that are removed from a lost host, or moved.
	freed, abandoned []string
}

// Summary is what a plan does to an assembly as a whole.
type Summary struct {
	Assembly string `json:"assembly"`
	Address  string `json:"address"`
	Change   string `json:"change"`
	// Undecided is set if its failures were too many to work out.
	Undecided bool `json:"failures_undecided,omitempty"`
}

// Summary gives the words of the comment's heading.
func (c *Change) Summary() Summary {
	return Summary{c.Assembly, c.address, cmp.Or(c.verb, "no change"), c.Undecided}
}

// ReadPlan returns a change for each assembly of a plan.
func ReadPlan(input io.Reader) ([]*Change, error) {
	plan, err := ReadSaved(input)
	if err != nil {
		return nil, err
	}
	if plan.Failed() {
		return nil, fmt.Errorf("%w is a plan that has failed", ErrInput)
	}
	var changes []*Change
	for _, resource := range plan.entries() {
		if !resource.isAssembly() {
			continue
		}
		c, err := readChange(resource)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", resource.address(), err)
		}
		c.readAgain = func() *Change {
			again, _ := readChange(resource) // It has been read once.
			return again
		}
		changes = append(changes, c)
	}
	if changes == nil {
		return nil, fmt.Errorf("%w is a plan without a %s", ErrInput, assemblyType)
	}
	return changes, nil
}

func readChange(resource entry) (c *Change, err error) {
	change := resource.Get("change")
	before, after := change.Get("before"), change.Get("after").WithUnknowns(change.Get("after_unknown"))
	c = &Change{Assembly: cmp.Or(after.Get("name").Text, before.Get("name").Text, "(name not known yet)"), downtime: map[string]float64{}}
	prior := record.New()
	if before.Kind == config.Map {
		if prior, err = record.Decode(before.Get("record").Text); err != nil {
			return nil, err
		}
	}
	c.prior, c.address = prior, resource.address()
	c.noteIdentity(resource, before, after)
	deletes, creates := resource.does("delete"), resource.does("create")
	switch {
	case resource.deferred != "":
		c.verb, c.stepless = "left to a later plan", true
		c.caveats = append(c.caveats, "Terraform cannot plan it yet ("+resource.deferred+").")
		return c, nil
	case !understood(resource.actions()):
		c.verb, c.stepless = "an action that is not known here", true
		c.caveats = append(c.caveats, "The plan says: "+resource.what()+". Read Terraform's own output.")
		return c, nil
	case resource.does("forget"):
		c.verb, c.stepless = "forgotten", !creates
		for key := range prior.Residents() {
			c.note(forgottenLabel, record.InstanceName(key))
		}
		if !creates {
			return c, nil
		}
		c.verb, prior = "forgotten, and created anew", record.New()
	case deletes && creates && prior.Creating && resource.Get("action_reason").Text == "replace_because_tainted":
		c.verb = "its first apply goes on"
	case deletes:
		c.verb = verbDestroyed
		if c.add(prior, prior.EmptyTarget()); !creates {
			return c, nil
		}
		c.verb, prior = verbReplaced, record.New()
	case creates:
		c.verb = "created"
	case resource.does("update") && after.Get("record").Kind == config.Unknown:
		c.verb = "changed"
	case resource.movedFrom() != "":
		c.verb, c.stepless = "moved in the state", true
		return c, nil
	case resource.does("update"):
		c.verb, c.stepless = "changed only in which values are sensitive", true
		return c, nil
	default:
		return c, nil
	}
	target, problems := config.Planned(after, after)
	switch c.requested = texts(after.Get("requested")); {
	case problems != nil:
		return nil, fmt.Errorf("this version of the provider cannot read it: %s", problems)
	case target.Unknown.Everything || len(target.Unknown.Instances) > 0:
		c.vague = true
		c.caveats = append(c.caveats, "The instances are not known until apply, so neither are the steps. Any instance may be torn down.")
	case prior.ResumesRevert(target):
		c.caveats = append(c.caveats, "This apply only ends a revert that was interrupted, and then fails.")
	default:
		c.add(prior, target)
		c.compare(after.Get("plan"))
		// A create may resume an apply that only the work directory knows.
		c.vague = c.vague || len(target.Unknown.HostStates) > 0 || creates && after.Get("plan").Kind == config.Unknown
	}
	return c, nil
}

// add plans the way to a target, and appends it to what the change has so far.
func (c *Change) add(prior *record.Record, target *concerto.Target) {
	plan, problems := planner.Make(prior, target, planner.Options{})
	if problems != nil {
		c.vague = true
		c.caveats = append(c.caveats, "Its steps could not be worked out: "+problems[0].Summary+".")
		return
	}
	c.noteLosses(prior, plan.Start)
	c.noteRestated(prior, plan)
	estimate, schedule := preview.Estimate(plan, prior.History())
	// A saved plan does not show which secrets the provider block has.
	c.goingBack, _ = preview.GoingBack(plan, schedule, target, preview.Keys{Unknown: true})
	reasons := map[string]string{}
	for _, change := range plan.Changes {
		reasons[change.Name] = cmp.Or(strings.Join(change.Reasons[:min(2, len(change.Reasons))], "; "), "it replaces the old one")
	}
	p, steps := part{Change: rehearsal.Change{Prior: prior, Target: target, Plan: plan, Durations: preview.Durations(plan, prior.History())}}, rehearsal.Steps{}
	for _, span := range schedule.Spans {
		if step := steps.Next(span.Instance, span.Transition.Name); span.Shows() {
			p.steps = append(p.steps, step)
			c.Steps = append(c.Steps, Step{
				Assembly: c.Assembly, Instance: record.InstanceName(concerto.BaseName(span.Instance)), Transition: span.Transition.Name,
				Host: record.HostName(span.Host), StartSeconds: preview.Seconds(c.total + span.Start), Seconds: preview.Seconds(span.End - span.Start),
				Reason: reasons[span.Instance],
			})
		}
	}
	p.destroys = c.verb == verbDestroyed
	c.parts = append(c.parts, p)
	for _, warning := range plan.Warnings {
		c.caveats = append(c.caveats, warning.Summary+": "+warning.Detail)
	}
	maps.Copy(c.downtime, estimate.DowntimeSeconds)
	c.total, c.Program, c.ran, c.rolls = c.total+schedule.Total, c.Program+estimate.Program, estimate.Behaviors, preview.RollLines(plan)
	c.waits = append(c.waits, preview.WaitLines(plan)...)
	c.tornDown, c.destructive = phrase.Distinct(c.tornDown, estimate.TornDown), phrase.Distinct(c.destructive, estimate.Destructive)
}

// compare holds the steps against the plan that Terraform has saved, which is the one that bounds the apply.
func (c *Change) compare(saved config.Value) {
	c.tornDown, c.destructive = phrase.Distinct(c.tornDown, texts(saved.Get("torn_down"))), phrase.Distinct(c.destructive, texts(saved.Get("destructive")))
	same := func(behaviors config.Value, ran []string) bool { return slices.Equal(texts(behaviors), ran) }
	if saved.Kind == config.Unknown {
		c.caveats = slices.Insert(c.caveats, 0, "The plan is not known until apply. These steps are the worst case.")
	} else if !maps.EqualFunc(saved.Get("behaviors").Entries(), c.ran, same) {
		c.caveats = slices.Insert(c.caveats, 0,
			"The saved plan has other steps. It resumes an apply that only its work directory knows, or another version of the provider made it.")
	}
}
