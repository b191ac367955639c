// Package operate repeats plan and apply with nobody watching. It applies only a saved plan that review has admitted,
// and makes only repairs while a plan is held.
// All that it needs to go on is in Terraform's state, so it may be killed at any moment.
package operate

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"time"

	"terraform-provider-concerto/internal/review"
	"terraform-provider-concerto/internal/store/workdir"
)

// longestLockWait lets a round outlast another's short plan, and still tell soon that it waits.
const longestLockWait = 3 * time.Second

// Result is how a round ended.
type Result string

// The results of a round.
const (
	Steady     Result = "steady"
	Applied    Result = "applied"
	Degraded   Result = "degraded"
	Held       Result = "held"
	Failed     Result = "failed"
	BackingOff Result = "backing_off"
	Waiting    Result = "waiting"
	Stopped    Result = "stopped"
)

// Loop says what to repeat, and how.
type Loop struct {
	CLI       CLI
	Arguments Arguments
	Policy    review.Policy
	WorkDir   workdir.Dir
	// Every is the time from the start of one round to that of the next.
	Every time.Duration
	Once  bool
	// Grace is how long an apply may go on after the loop has been told to stop.
	Grace time.Duration
	// Log takes one Round as a line of JSON.
	Log io.Writer
}

// memory is what a loop carries from one round to the next.
type memory struct {
	plans, repairs *tries
	patience       patience
}

// Run goes on until the context ends, or for one round that need not wait. It returns the last round's result.
func (l Loop) Run(ctx context.Context) (Result, error) {
	dir, release, err := l.WorkDir.Rounds()
	if err != nil {
		return Failed, err
	}
	defer release()
	log, remembered := json.NewEncoder(l.Log), &memory{plans: newTries(l.Every), repairs: newTries(l.Every)}
	log.SetEscapeHTML(false)
	for number := 1; ; number++ {
		start := time.Now()
		round := Round{Time: start.UTC().Truncate(time.Millisecond), Number: number}
		round.Result = l.play(ctx, dir, &round, remembered)
		remembered.patience.judge(&round, time.Now())
		round.Seconds = float64(time.Since(start).Milliseconds()) / 1000
		if err := log.Encode(round); err != nil {
			return round.Result, err
		}
		if round.Result == Stopped || l.Once && round.Result != Waiting {
			return round.Result, nil
		}
		pause := l.Every
		if round.Result == Waiting && round.waitsFor.stale {
			pause = min(pause, time.Second)
		}
		select {
		case <-ctx.Done():
			return Stopped, nil
		case <-time.After(time.Until(start.Add(pause))):
		}
	}
}

// play has a directory of its own, because the Terraform of a killed loop may still be writing to an earlier one.
func (l Loop) play(ctx context.Context, parent string, round *Round, remembered *memory) Result {
	dir, err := os.MkdirTemp(parent, "round-")
	if !round.hear(messages{}, err) {
		return Failed
	}
	defer os.RemoveAll(dir)
	tf := &terraform{CLI: l.CLI, arguments: l.Arguments, dir: dir, lockWait: min(max(l.Every, time.Second), longestLockWait), grace: l.Grace}
	return player{round, remembered, tf, l.Policy}.play(ctx)
}
