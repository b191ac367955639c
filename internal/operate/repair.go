package operate

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/review"
)

// repair has the provider mend what it can during a refresh, which applies nothing of the configuration.
func (p player) repair(ctx context.Context, plan review.Saved) {
	repairs := plan.Repairs(p.tf.arguments.targeted())
	if len(repairs.Addresses) == 0 {
		p.repairs.rest()
		return
	}
	if ctx.Err() != nil || p.mustPause(p.repairs, repairs.Digest) {
		return
	}
	// The provider has to know beforehand whether the refresh can be saved. That takes outputs that can be evaluated
	// without the change, and would save moves and imports too.
	order, targets := report.RepairOrder{Generations: repairs.Generations, Unsaved: plan.Rearranges()}, repairs.Addresses
	if !order.Unsaved {
		m, err := p.tf.run(ctx, p.tf.refresh(targets, report.RepairOrder{}))
		if p.mustWait(ctx, m) {
			return
		}
		order.Unsaved = err != nil
	}
	if order.Unsaved {
		// Terraform refuses targets that leave a move out.
		targets = nil
	}
	_ = os.Remove(p.tf.saved()) // Only a plan of the next call may be applied.
	m, err := p.tf.runGracefully(ctx, p.tf.refresh(targets, order))
	if _, locked := contentionIn(m.errors); locked && p.mustWait(ctx, m) {
		return
	}
	p.hearTargeted(m, err)
	p.Repairs = repairs.Behaviors
	p.repairs.note(repairs.Digest, err == nil, time.Now())
	if !order.Unsaved && p.saveRefresh(context.WithoutCancel(ctx)) {
		p.lookAgain(ctx)
		return
	}
	p.Warnings = keep(p.Warnings, "The state could not be saved after the repairs, so `unwell` is from before them. "+
		"The journal and the hosts' receipts hold them until the next apply.")
}

func (p player) mustWait(ctx context.Context, m messages) bool {
	_, locked := contentionIn(m.errors)
	if locked {
		p.Warnings = keep(p.Warnings, "The repairs are left to the next round, since someone else has the state's lock.")
	}
	return locked || ctx.Err() != nil
}

// saveRefresh applies the plan of a refresh, which runs nothing. It also does so after a repair that has failed.
func (p player) saveRefresh(ctx context.Context) bool {
	refresh, _, err := p.tf.readPlan(ctx)
	if err != nil || refresh.Failed() || refresh.Rearranges() {
		return false
	}
	return !refresh.Drifted() || p.hearTargeted(p.tf.apply(ctx))
}

// hearTargeted leaves out the warnings about the loop's own -target.
func (p player) hearTargeted(m messages, err error) bool {
	m.warnings = slices.DeleteFunc(m.warnings, func(warning string) bool {
		return strings.HasPrefix(warning, "Resource targeting is in effect") || strings.HasPrefix(warning, "Applied changes may be incomplete")
	})
	return p.hear(m, err)
}
