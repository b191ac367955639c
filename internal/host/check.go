package host

import (
	"context"
	"math"
	"strconv"
	"time"
)

// checkLead is how long an attended check runs before the host begins to read its log and to listen for its cancellation.
const checkLead = 100 * time.Millisecond

// Check runs an action that needs no space or id and leaves nothing behind its link.
// Unlike other actions, it ends with its context or its link.
func (m *Machine) Check(ctx context.Context, a Action) (Result, error) {
	var result Result
	err := m.withLink(ctx, func(l *link) (err error) {
		// The shell clears this space when it ends.
		a.Space, a.ID, a.Reboots = "check."+l.token, randomName(), false
		space := l.space(a.Space)
		if result, err = (&run{machine: m, action: a, mayStart: true, isCheck: true}).follow(ctx, l); err == nil {
			l.retire(space+"/"+a.ID+".run", space+"/"+a.ID+".out")
			return nil
		}
		// Even when the context has ended, this should be sent.
		cleaning, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
		defer cancel()
		_, _ = l.send(cleaning, words("c_cancel", space, a.ID))
		return err
	})
	return result, err
}

// logWanted is the argument LOG of c_report.
func (r *run) logWanted() string {
	if r.isCheck && r.action.LogOnFailure {
		return "on-failure"
	}
	return "always"
}

// isAttended reports whether attend.sh runs it. All else needs a supervisor: to outlive the link, to hold locks, or to cross sudo.
func (r *run) isAttended(account string) bool {
	return r.isCheck && account == "" && len(r.action.Locks) == 0 && r.action.Confirmation.Within == 0
}

// attendant is the starter of an attended check, whose script is started by a command.
func (r *run) attendant(command ...string) []string {
	timeout := r.action.Timeout
	if timeout <= 0 {
		timeout = math.MaxInt32 * time.Second
	}
	lead := min(checkLead, timeout/2)
	return append([]string{"c_attend", r.event, r.logWanted(), seconds(lead), seconds(timeout - lead), wholeSeconds(timeout)}, command...)
}

func seconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) }

func wholeSeconds(d time.Duration) string {
	return strconv.FormatFloat(math.Ceil(d.Seconds()), 'f', 0, 64)
}
