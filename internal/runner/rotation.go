package runner

import (
	"slices"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// Excuse keeps a check from finding an instance sick if it uses a secret whose new value the instance has not taken in.
// It would fail on all members at once, and they would be repaired regardless of their cap.
func Excuse(r *record.Record, in *record.Instance, c *check.Check) {
	var variables []string
	for _, name := range in.RotatedParams() {
		if p := in.Params[name]; !p.Dirty && p.Value.Site.Path == "" {
			variables = append(variables, paramPrefix+concerto.VariableName(name))
		}
	}
	for port, names := range r.RotatedData(in) {
		for _, name := range names {
			variables = append(variables, usePrefix+concerto.VariableName(port+"_"+name))
		}
	}
	uses := func(variable string) bool { return slices.Contains(usedVariables(c.Action.Script, variable), variable) }
	// After a failed attempt, the instance may hold either value.
	if in.Progress == nil && slices.ContainsFunc(variables, uses) {
		c.Excuse("has failed with the new value of a secret, which the instance has not taken in yet")
	}
}
