package operate

import (
	"context"
	"crypto/sha256"
	"maps"
	"os"
	"slices"
	"time"

	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/review"
)

// Round is one line of the log.
type Round struct {
	Time      time.Time           `json:"time"`
	Number    int                 `json:"round"`
	Result    Result              `json:"result"`
	Seconds   float64             `json:"seconds"`
	Changes   []string            `json:"changes,omitempty"`
	Behaviors map[string][]string `json:"behaviors,omitempty"`
	Held      []string            `json:"held,omitempty"`
	// Repairs is what has run although the plan was not applied.
	Repairs map[string][]string `json:"repairs,omitempty"`
	// Unwell holds the conditions that are not good at the round's end.
	Unwell   map[string]string `json:"unwell,omitempty"`
	RetryAt  time.Time         `json:"retry_at,omitzero"`
	Errors   []string          `json:"errors,omitempty"`
	Warnings []string          `json:"warnings,omitempty"`

	// waitsFor is set with the result Waiting.
	waitsFor contention
}

// hear notes what a call has said, and reports whether it went well.
func (r *Round) hear(m messages, err error) bool {
	r.Errors, r.Warnings = keep(r.Errors, m.errors...), keep(r.Warnings, m.warnings...)
	if err != nil && len(m.errors) == 0 {
		r.Errors = keep(r.Errors, err.Error())
	}
	return err == nil
}

// failure tells a fault from a stop, and from another's work on the state.
func (r *Round) failure(ctx context.Context) Result {
	if ctx.Err() != nil {
		return Stopped
	}
	if c, found := contentionIn(r.Errors); found {
		r.waitsFor = c
		return Waiting
	}
	return Failed
}

// mustPause reports whether something has been tried in vain too recently.
func (r *Round) mustPause(tried *tries, digest [sha256.Size]byte) bool {
	due := tried.due(digest)
	if time.Now().Before(due) {
		r.RetryAt = due.UTC().Truncate(time.Millisecond)
	}
	return !r.RetryAt.IsZero()
}

// player plays one round.
type player struct {
	*Round
	*memory
	tf     *terraform
	policy review.Policy
}

func (p player) play(ctx context.Context) Result {
	if !p.hear(p.tf.plan(ctx)) {
		return p.afterFailedPlan(ctx)
	}
	plan, m, err := p.tf.readPlan(ctx)
	if !p.hear(m, err) || ctx.Err() != nil {
		return p.failure(ctx)
	}
	p.Unwell, err = plan.Unwell()
	if !p.hear(messages{}, err) {
		return Failed
	}
	if plan.Failed() {
		p.Errors = keep(p.Errors, "The saved plan says that it has failed.")
		p.repair(ctx, plan)
		return Failed
	}
	verdict := p.policy.Judge(plan)
	p.Changes, p.Behaviors, p.Held = verdict.Changes, verdict.Behaviors, verdict.Held
	if len(p.Held) > 0 {
		p.repair(ctx, plan)
		return Held
	}
	p.repairs.rest()
	savesDrift := p.tf.arguments.refreshOnly() && plan.Drifted()
	if len(p.Changes) == 0 && !savesDrift {
		p.plans.rest()
		return p.unlessUnwell(Steady)
	}
	return p.apply(ctx, plan, verdict.Digest)
}

// afterFailedPlan still repairs, since a change that is refused must stop the healing no more than one that is held.
func (p player) afterFailedPlan(ctx context.Context) Result {
	result := p.failure(ctx)
	if _, err := os.Stat(p.tf.saved()); result != Failed || err != nil {
		return result
	}
	// The plan's own errors say more than those of reading what is left of it.
	plan, _, err := p.tf.readPlan(ctx)
	if err != nil {
		return Failed
	}
	if plan.MissesAnAssembly() && !p.tf.arguments.targeted() {
		// What it depends on has failed to be planned, as a placement does that finds no room. A refresh plans nothing.
		_, _ = p.tf.run(ctx, p.tf.refresh(nil, report.RepairOrder{}))
		if refresh, _, err := p.tf.readPlan(ctx); err == nil {
			plan = plan.WithStateOf(refresh)
		}
	}
	p.Unwell, _ = plan.Unwell()
	p.repair(ctx, plan)
	return Failed
}

func (p player) apply(ctx context.Context, plan review.Saved, digest [sha256.Size]byte) Result {
	if p.mustPause(p.plans, digest) {
		return BackingOff
	}
	result := Applied
	if !p.hear(p.tf.apply(ctx)) {
		result = p.failure(ctx)
	}
	if result == Waiting || result == Stopped {
		return result
	}
	p.plans.note(digest, result == Applied, time.Now())
	if !p.lookAgain(ctx) {
		return Failed
	}
	if result == Failed && slices.Contains(slices.Collect(maps.Values(p.Unwell)), "drifted") {
		// The apply has not come to that repair, as when something fails that the assembly depends on.
		p.repair(ctx, plan)
	}
	return p.unlessUnwell(result)
}

// lookAgain reads the conditions from the state that an apply has saved. A loop that is stopping does without them.
func (p player) lookAgain(ctx context.Context) bool {
	unwell, m, err := p.tf.readUnwell(ctx)
	if ctx.Err() != nil {
		p.Unwell = nil
		return true
	}
	p.Unwell = unwell
	return p.hear(m, err)
}

func (p player) unlessUnwell(result Result) Result {
	if result != Failed && len(p.Unwell) > 0 {
		return Degraded
	}
	return result
}
