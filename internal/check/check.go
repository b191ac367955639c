// Package check runs checks, for a refresh, a health gate, a soak and the end of a change alike, and says what each has found.
package check

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"terraform-provider-concerto/internal/host"
)

const (
	// Patience is how long a host may take over a small request, beyond the timeout that it enforces itself.
	Patience = 30 * time.Second
	// atOnce bounds the checks on one host, so that they do not time out for their own number.
	atOnce = 16
	// A check that fails is repeated after firstPause, and then less and less often.
	firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second
)

// Verdict is what a check has found, from the best to the worst. The zero value is that of a check which was not run.
type Verdict uint8

const (
	Healthy Verdict = iota + 1
	// Excused says that it has failed, for a known reason that is not the service's.
	Excused
	// Degraded says that the service serves, and that a restart would not help.
	Degraded
	// Broken says that the check itself could not look, and Silent that the host did not answer.
	Broken
	Silent
	Sick
)

// Worst is the verdict on an instance with these checks.
func Worst(checks []*Check) (worst Verdict) {
	for _, c := range checks {
		worst = max(worst, c.Verdict)
	}
	return worst
}

// Check is one script to run, and then its finding. It holds nothing of a record, so it can run beside the record's owner.
type Check struct {
	Instance, Place string
	// Machine is a key of the record.
	Machine string
	Action  host.Action
	// It is repeated for as long as Within, and at least once, while its verdict is one of While.
	Within time.Duration
	While  []Verdict

	Verdict Verdict
	// Why says in a few words how it ended, unless it has passed. Err is set if the host is silent.
	Why string
	Err error
	Log []byte

	excuse string
}

// Excuse gives the reason for a failure, found already or later.
func (c *Check) Excuse(why string) {
	c.excuse = why
	if c.Verdict == Sick && why != "" {
		c.Verdict, c.Why = Excused, why
	}
}

// Machine runs a script that leaves no receipt.
type Machine interface {
	Check(ctx context.Context, action host.Action) (host.Result, error)
}

// Driver runs the checks of one refresh or apply. It is safe for concurrent use.
type Driver struct {
	open func(ctx context.Context, machine string) (Machine, error)

	mu    sync.Mutex
	slots map[string]chan struct{}
}

// NewDriver takes a function that waits until a machine is ready, and gives up on a silent one.
func NewDriver(open func(ctx context.Context, machine string) (Machine, error)) *Driver {
	return &Driver{open: open, slots: map[string]chan struct{}{}}
}

// Run runs checks, on all their machines at once, and fills in their findings.
func (d *Driver) Run(ctx context.Context, checks []*Check) {
	var all sync.WaitGroup
	for _, c := range checks {
		all.Go(func() { d.repeat(ctx, c) })
	}
	all.Wait()
}

func (d *Driver) repeat(ctx context.Context, c *Check) {
	deadline := time.Now().Add(c.Within)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		before := c.Log
		c.Note(d.once(ctx, c))
		if len(c.Log) == 0 && pause > firstPause {
			// An attempt that has timed out says less than an earlier one.
			c.Log = before
		}
		left := time.Until(deadline)
		if !slices.Contains(c.While, c.Verdict) || left <= 0 && pause > firstPause {
			return
		}
		select {
		case <-time.After(min(pause, left)):
		case <-ctx.Done():
			c.Note(host.Result{}, ctx.Err())
			return
		}
	}
}

func (d *Driver) once(ctx context.Context, c *Check) (host.Result, error) {
	machine, err := d.open(ctx, c.Machine)
	if err != nil {
		return host.Result{}, err
	}
	slots := d.slotsOf(c.Machine)
	slots <- struct{}{}
	defer func() { <-slots }()
	ctx, cancel := context.WithTimeout(ctx, c.Action.Timeout+Patience)
	defer cancel()
	action := c.Action
	action.LogOnFailure = true
	return machine.Check(ctx, action)
}

func (d *Driver) slotsOf(machine string) chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.slots[machine] == nil {
		d.slots[machine] = make(chan struct{}, atOnce)
	}
	return d.slots[machine]
}

// Note turns the end of the script into the finding.
func (c *Check) Note(result host.Result, err error) {
	const temporaryFailure, cannotExecute, notFound = 75, 126, 127
	c.Why, c.Err, c.Log = result.Summary(), err, result.Log
	switch outcome := result.Outcome; {
	case err != nil:
		c.Verdict, c.Why = Silent, "could not be run: "+err.Error()
	case outcome == host.Succeeded, outcome == host.BadOutput:
		c.Verdict, c.Why = Healthy, ""
	case outcome == host.Failed && result.ExitCode == temporaryFailure:
		c.Verdict = Degraded
	case outcome == host.Failed && (result.ExitCode == cannotExecute || result.ExitCode == notFound):
		c.Verdict, c.Why = Broken, fmt.Sprintf("ended with exit code %d: a command in it was not found or could not be run", result.ExitCode)
	case outcome == host.Failed, outcome == host.TimedOut:
		c.Verdict = Sick
		c.Excuse(c.excuse)
	default:
		c.Verdict, c.Why = Broken, "was "+c.Why
	}
}
