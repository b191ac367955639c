package runner

import (
	"context"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

// Permit is asked about every script, just before it is handed to a host. It returns why
// the script must not run, or "". No action, retry, undo or eviction has another way to a host.
type Permit func(Request) (refusal string)

// Request is a script that is about to run.
type Request struct {
	Instance, Transition string
	Entry                *record.Instance
	Destructive          bool
	// Listed is set within one of the instance's `behaviors`, but never for an undo.
	Listed bool
}

// NewPermit lets a destructive script through only if `protect` allows it and the plan has named it.
// named holds "instance.transition".
func NewPermit(named []string) Permit {
	isNamed := make(map[string]bool, len(named))
	for _, action := range named {
		isNamed[action] = true
	}
	return func(r Request) string {
		switch {
		case !r.Destructive:
		case !r.Entry.MayLoseData(r.Listed):
			return "it is destructive, and " + r.Instance + " has `protect` set"
		case !isNamed[r.Instance+"."+r.Transition]:
			return "it is destructive, and the approved plan does not name it"
		}
		return ""
	}
}

// refuser answers for a host when a script has no permit, so that the refusal is recorded like any other result.
type refuser struct {
	Machine
	why string
}

func (r refuser) Run(context.Context, host.Action) (host.Result, error) {
	return host.Result{Outcome: host.Refused, Problem: r.why}, nil
}
