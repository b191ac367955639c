package host

import "fmt"

// Summary says in a few words how an action ended.
func (r Result) Summary() string {
	switch r.Outcome {
	case Succeeded:
		return ""
	case Failed:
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
