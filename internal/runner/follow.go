package runner

import (
	"context"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/report"
)

// offerOutput lets `logs --follow` see a running action, unless that is to set a sensitive output. Nobody could mask
// that before it is set.
func offerOutput(ctx context.Context, log *report.Run, label report.Action, machine Machine, action host.Action, tr concerto.TransitionDef) {
	if slices.ContainsFunc(tr.Outputs, func(name string) bool { return slices.Contains(action.SensitiveOutputs, name) }) {
		return
	}
	log.Offer(label, func() []byte {
		text, _ := machine.Peek(ctx, action) // The action itself reports a host that is lost.
		return text
	})
}
