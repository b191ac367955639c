package host

import "fmt"

// Summary says in a few words how an action ended.
func (r Result) Summary() string {
	switch {
	case r.Undone:
		return r.ending() + "; the host has run its undo"
	case r.Stuck:
		return r.ending() + "; the host has tried its undo, which failed"
	}
	return r.ending()
}

func (r Result) ending() string {
	switch r.Outcome {
	case Succeeded:
		return ""
	case Failed:
		if r.Unconfirmed {
			return r.Problem
		}
		return fmt.Sprintf("exit code %d", r.ExitCode)
	case TimedOut:
		return "timed out"
	case Lost:
		return "lost: the host rebooted, or the action was killed, before it left a receipt"
	case Cancelled:
		return "cancelled"
	case BadOutput:
		return "exit code 0, but " + r.Problem
	case Refused:
		return "not started: " + r.Problem
	default:
		return "not started"
	}
}
