// Package operate repeats plan and apply with nobody watching. It applies only a saved plan that review has admitted.
// All that it needs to go on is in Terraform's state, so it may be killed at any moment.
package operate

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"time"

	"terraform-provider-concerto/internal/review"
	"terraform-provider-concerto/internal/store/workdir"
)

// oncePatience is how long a single round is begun again while others keep the state.
const oncePatience = 15 * time.Minute

// Result is how a round ended.
type Result string

// The results of a round.
const (
	Steady     Result = "steady"
	Applied    Result = "applied"
	Held       Result = "held"
	Failed     Result = "failed"
	BackingOff Result = "backing_off"
	Waiting    Result = "waiting"
	Stopped    Result = "stopped"
)

// Loop says what to repeat, and how.
type Loop struct {
	CLI      CLI
	PlanArgs []string
	Policy   review.Policy
	WorkDir  workdir.Dir
	// Every is the time from the start of one round to that of the next.
	Every time.Duration
	Once  bool
	// Grace is how long an apply may go on after the loop has been told to stop.
	Grace time.Duration
	// Log takes one Round as a line of JSON.
	Log io.Writer
}

// Round is one line of the log.
type Round struct {
	Time      time.Time           `json:"time"`
	Number    int                 `json:"round"`
	Result    Result              `json:"result"`
	Seconds   float64             `json:"seconds"`
	Changes   []string            `json:"changes,omitempty"`
	Behaviors map[string][]string `json:"behaviors,omitempty"`
	Held      []string            `json:"held,omitempty"`
	RetryAt   time.Time           `json:"retry_at,omitzero"`
	Errors    []string            `json:"errors,omitempty"`
	Warnings  []string            `json:"warnings,omitempty"`
}

// Run goes on until the context ends, or for one round. It returns the last round's result.
func (l Loop) Run(ctx context.Context) (Result, error) {
	dir, release, err := l.WorkDir.Rounds()
	if err != nil {
		return Failed, err
	}
	defer release()
	log, tries, began := json.NewEncoder(l.Log), newTries(l.Every), time.Now()
	log.SetEscapeHTML(false)
	for number := 1; ; number++ {
		start := time.Now()
		round := Round{Time: start.UTC().Truncate(time.Millisecond), Number: number}
		round.Result = l.play(ctx, dir, &round, tries)
		round.Seconds = float64(time.Since(start).Milliseconds()) / 1000
		if err := log.Encode(round); err != nil {
			return round.Result, err
		}
		pause := l.Every
		if round.Result == Waiting && (!l.Once || time.Since(began) < oncePatience) {
			pause = min(pause, time.Second)
		} else if l.Once || round.Result == Stopped {
			return round.Result, nil
		}
		select {
		case <-ctx.Done():
			return Stopped, nil
		case <-time.After(time.Until(start.Add(pause))):
		}
	}
}

// play has a directory of its own, because the Terraform of a killed loop may still be writing to an earlier one.
func (l Loop) play(ctx context.Context, parent string, round *Round, tries *tries) Result {
	dir, err := os.MkdirTemp(parent, "round-")
	if err != nil {
		return round.fail(ctx, err)
	}
	defer os.RemoveAll(dir)
	tf := terraform{CLI: l.CLI, dir: dir, saved: filepath.Join(dir, "plan"), lockWait: max(l.Every, time.Second), round: round}
	if changes, err := tf.plan(ctx, l.PlanArgs); err != nil {
		return round.fail(ctx, err)
	} else if !changes {
		tries.rest()
		return Steady
	}
	verdict, err := tf.judge(ctx, l.Policy)
	if err != nil || ctx.Err() != nil {
		return round.fail(ctx, err)
	}
	if round.Changes, round.Behaviors, round.Held = verdict.Changes, verdict.Behaviors, verdict.Held; len(round.Held) > 0 {
		return Held
	}
	if due := tries.due(verdict.Digest); time.Now().Before(due) {
		round.RetryAt = due.UTC().Truncate(time.Millisecond)
		return BackingOff
	}
	result := Applied
	if err := tf.apply(ctx, l.Grace); err != nil {
		result = round.fail(ctx, err)
	}
	if result != Waiting {
		tries.note(verdict.Digest, result == Applied, time.Now())
	}
	return result
}
