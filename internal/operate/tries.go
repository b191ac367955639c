package operate

import (
	"crypto/sha256"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	longestPause = 15 * time.Minute
	maxTried     = 100
)

// tries holds back a plan that has been applied in vain: one that failed, or that is needed again at once.
// A new plan is never held back, so that a repair that keeps failing does not delay the answer to a lost host.
type tries struct {
	tried  map[[sha256.Size]byte]bool
	pauses *backoff.ExponentialBackOff
	next   time.Time
}

func newTries(every time.Duration) *tries {
	return &tries{
		tried:  map[[sha256.Size]byte]bool{},
		pauses: &backoff.ExponentialBackOff{InitialInterval: max(every, time.Second), Multiplier: 2, MaxInterval: max(every, longestPause)},
	}
}

// due gives the time from which a plan may be applied.
func (t *tries) due(plan [sha256.Size]byte) time.Time {
	if t.tried[plan] {
		return t.next
	}
	return time.Time{}
}

// note takes the end of an apply.
func (t *tries) note(plan [sha256.Size]byte, succeeded bool, now time.Time) {
	if succeeded && !t.tried[plan] {
		t.rest()
	} else {
		t.next = now.Add(t.pauses.NextBackOff())
	}
	if len(t.tried) >= maxTried {
		clear(t.tried)
	}
	// Outputs may well change in every plan, and trying them again harms no host.
	if plan != [sha256.Size]byte{} {
		t.tried[plan] = true
	}
}

// rest forgets all tries.
func (t *tries) rest() {
	clear(t.tried)
	t.pauses.Reset()
	t.next = time.Time{}
}
