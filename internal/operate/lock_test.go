package operate

import (
	"strings"
	"testing"
	"time"
)

const holder = "\nLock Info:\n  ID:        5e1f-77\n  Path:      denied.tfstate\n  Created:   2026-03-01 10:00:00.25 +0000 UTC\n"

func TestALockIsToldFromARefusal(t *testing.T) {
	for cause, locked := range map[string]bool{
		"HTTP remote state already locked: ID=5e1f-77" + holder:   true,
		"resource temporarily unavailable":                        true,
		"PutObject, StatusCode: 412, PreconditionFailed" + holder: true,
		`workspace already locked (lock ID: "team/shop")`:         true,
		"HTTP remote state endpoint invalid auth":                 false,
		"Unexpected HTTP response code 500":                       false,
		"open terraform.tfstate: permission denied":               false,
		"PutObject, StatusCode: 403, AccessDenied" + holder:       false,
		"pq: the database system is shutting down" + holder:       false,
		"timeout\nLock Info:\n  ID:        \n  Path:      \n":     false,
	} {
		if _, got := contentionIn([]string{"Error acquiring the state lock: Error message: " + cause}); got != locked {
			t.Errorf("%q: locked is %t", cause, got)
		}
	}
	if _, got := contentionIn([]string{"concerto_assembly.a: An action failed: Error acquiring the state lock: already locked"}); got {
		t.Error("what a script has printed counts as a lock")
	}
}

func TestALockInPlainTextIsReadWithItsAge(t *testing.T) {
	m := readMessages(strings.NewReader("[command]/bin/terraform plan -var=Error=hunter2\n╷\n│ \x1b[1mError: \x1b[0mError acquiring the state lock\n│ " + holder + "::debug::hunter2\n"))
	c, locked := contentionIn([]string{m.plain})
	if !locked || !c.since.Equal(time.Date(2026, 3, 1, 10, 0, 0, 25e7, time.UTC)) || strings.Contains(m.plain, "hunter2") {
		t.Errorf("%q gives %v, %t", m.plain, c, locked)
	}
}

func TestWaitingBecomesHeldAfterFifteenMinutes(t *testing.T) {
	var p patience
	start := time.Now()
	for i, step := range []struct {
		minute     int
		was, want  Result
		lockedFrom time.Time
	}{
		{minute: 0, was: Waiting, want: Waiting}, {minute: 14, was: Waiting, want: Waiting},
		{minute: 15, was: Waiting, want: Held}, {minute: 16, was: Waiting, want: Held},
		{minute: 17, was: Steady, want: Steady}, {minute: 18, was: Waiting, want: Waiting, lockedFrom: start.Add(10 * time.Minute)},
		{minute: 19, was: Waiting, want: Held, lockedFrom: start},
	} {
		round := Round{Result: step.was, waitsFor: contention{since: step.lockedFrom}}
		p.judge(&round, start.Add(time.Duration(step.minute)*time.Minute))
		if round.Result != step.want || (round.Held != nil) != (step.want == Held) {
			t.Errorf("step %d: %+v", i, round)
		}
	}
}
