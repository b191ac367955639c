package operate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
	"time"
)

func digestOf(n int) [sha256.Size]byte { return sha256.Sum256(fmt.Append(nil, n)) }

func TestThePauseDoublesForOnePlanOnly(t *testing.T) {
	for _, succeeds := range []bool{false, true} {
		tried, now := newTries(4*time.Minute), time.Now()
		if succeeds {
			tried.note(digestOf(1), true, now)
		}
		var pauses []float64
		for range 4 {
			tried.note(digestOf(1), succeeds, now)
			pauses = append(pauses, tried.due(digestOf(1)).Sub(now).Minutes())
		}
		if !slices.Equal(pauses, []float64{4, 8, 15, 15}) || !tried.due(digestOf(2)).IsZero() {
			t.Errorf("pauses of %v minutes, and a new plan is due at %v", pauses, tried.due(digestOf(2)))
		}
		if tried.rest(); !tried.due(digestOf(1)).IsZero() {
			t.Error("a steady round has not ended the pause")
		}
	}
}

func TestTriesStayBoundedAndLeaveOutputsAlone(t *testing.T) {
	tried := newTries(time.Minute)
	for n := range 1000 {
		tried.note(digestOf(n), false, time.Now())
		tried.note([sha256.Size]byte{}, false, time.Now())
	}
	if len(tried.tried) > maxTried || !tried.due([sha256.Size]byte{}).IsZero() {
		t.Errorf("it holds %d plans, and outputs are due at %v", len(tried.tried), tried.due([sha256.Size]byte{}))
	}
}
