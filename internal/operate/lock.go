package operate

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// lockPatience is how long others may keep the state before a person has to look.
const lockPatience = 15 * time.Minute

// contention is an error that is another's work on the state, and no fault.
type contention struct {
	// stale is set if the other has finished, after the plan was made.
	stale bool
	// since is when the lock was taken, if the backend tells.
	since time.Time
}

var (
	// A backend names the holder, or says one of these.
	lockTaken = regexp.MustCompile(`(?i)Lock Info:\s+ID: +[^\s:]+\s|already locked|resource temporarily unavailable|locked a portion of the file`)
	// Some backends add a lock's description to any error: S3 the holder's, and PostgreSQL that of the attempt itself.
	lockRefused = regexp.MustCompile(`(?i)denied|forbidden|unauthori[sz]ed|expired ?token|connection refused|bad connection|\bpq: `)
	lockCreated = regexp.MustCompile(`Created: +(\d{4}-\d\d-\d\d [\d:.]+ [+-]\d{4})`)
)

// contentionIn tells a lock from a refusal, for which the CLIs have the same summary.
func contentionIn(errors []string) (c contention, found bool) {
	for _, text := range errors {
		if strings.HasPrefix(text, "Saved plan is stale") {
			return contention{stale: true}, true
		}
		cause, _, _ := strings.Cut(text, "Lock Info:")
		if !strings.HasPrefix(text, "Error acquiring the state lock") || !lockTaken.MatchString(text) || lockRefused.MatchString(cause) {
			continue
		}
		if created := lockCreated.FindStringSubmatch(text); created != nil {
			c.since, _ = time.Parse("2006-01-02 15:04:05 -0700", created[1]) // Without a time, the loop's own count holds.
		}
		return c, true
	}
	return c, false
}

// patience counts how long rounds have been waiting.
type patience struct{ since time.Time }

// judge holds a round that has to wait, if that has gone on for too long. The lock's own age counts too, since a loop that
// cron starts remembers nothing.
func (p *patience) judge(round *Round, now time.Time) {
	if round.Result != Waiting {
		p.since = time.Time{}
		return
	}
	if p.since.IsZero() {
		p.since = now
	}
	waited := now.Sub(p.since)
	if taken := round.waitsFor.since; taken.Unix() > 0 {
		waited = max(waited, now.Sub(taken))
	}
	if waited >= lockPatience {
		round.Result, round.Held = Held, []string{fmt.Sprintf(
			"Others have kept the state for %.0f minutes, and `errors` says who. If no run holds the lock any more, end it with `force-unlock`.",
			waited.Minutes())}
	}
}
