package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/host/secret"
)

// run is one call's knowledge of an action, which outlives links.
type run struct {
	machine *Machine
	action  Action
	// mayStart is cleared once the id is known to be claimed. So the action
	// does not start again even if a power cut erases the claim.
	mayStart, claimed bool
	// works has the work directory of each try to start. sentOn is the host's boot id at the last try.
	works        []string
	sentOn       string
	wait         lockWait
	rebootWanted time.Time
	// A rescue has the work directories of the action that it rescues, and of the rescue that is ahead of it.
	rescues, ahead string
	isCheck        bool
	// event names the event that the present try waits for.
	event string
}

// Run starts the action unless its id is claimed, and waits for its end. An
// error means that the outcome is unknown.
func (m *Machine) Run(ctx context.Context, a Action) (Result, error) {
	return (&run{machine: m, action: a, mayStart: true}).see(ctx)
}

// Collect is Run, but never starts the action.
func (m *Machine) Collect(ctx context.Context, a Action) (Result, error) {
	return (&run{machine: m, action: a}).see(ctx)
}

// Peek returns the masked output that a run has so far.
func (m *Machine) Peek(ctx context.Context, a Action) (log []byte, err error) {
	err = m.withLink(ctx, func(l *link) error {
		found, err := l.fetch(ctx, a)
		_, outputs, _ := parseOutputs(found.outputs)
		log = m.maskLog(a, found, outputs)
		return err
	})
	return log, err
}

// Cancel ends the action's process group if it still runs, or its wait for locks.
func (m *Machine) Cancel(ctx context.Context, space, id string) error {
	if err := checkNames(space, id); err != nil {
		return err
	}
	m.cancelWait(runName{space, id})
	return m.withLink(ctx, func(l *link) error { return l.do(ctx, words("c_cancel", l.space(space), id)) })
}

// see takes a run to its end.
func (r *run) see(ctx context.Context) (Result, error) {
	if r.action.Confirmation.Within > 0 {
		return r.completeConfirmed(ctx)
	}
	return r.complete(ctx)
}

func (r *run) complete(ctx context.Context) (Result, error) {
	if err := checkNames(r.action.Space, r.action.ID); err != nil {
		return Result{}, err
	}
	if len(r.action.Locks) > 0 {
		defer r.cancellable()()
	}
	var result Result
	err := r.machine.withLink(ctx, func(l *link) (err error) {
		for result, err = r.follow(ctx, l); errors.Is(err, errDeclined); {
			if err = r.pauseForLocks(ctx, l, maxLockPoll); err == nil {
				result, err = r.follow(ctx, l)
			}
		}
		return err
	})
	if err != nil && ctx.Err() == nil && r.wait.active {
		// Whatever ended the wait, the action has certainly not started.
		result, err = Result{Outcome: Refused, Problem: err.Error()}, nil
	}
	result.Waited, result.LockedOut = r.wait.spent, r.wait.active && result.Outcome == Refused
	return result, err
}

// follow starts and awaits the run over one link. It fails if that link is lost.
func (r *run) follow(ctx context.Context, l *link) (Result, error) {
	a := r.action
	event, ended := l.expect()
	r.event = event
	problem, err := r.attach(ctx, l, words("c_watch", l.space(a.Space), a.ID, event, r.logWanted()))
	if err != nil {
		return Result{}, err
	}
	if problem != "" {
		return Result{Outcome: Refused, Problem: r.machine.pool.mask(problem, secret.Cut{}, a.Mask...), NoAccount: strings.HasSuffix(problem, noAccount)}, nil
	}
	found, err := r.awaitReport(ctx, l, ended)
	if err != nil {
		return Result{}, err
	}
	if !found.claimed {
		if declined, err := r.declined(ctx, l); err != nil || declined {
			return Result{}, cmp.Or(err, errDeclined)
		}
		if r.claimed {
			return Result{Outcome: Lost}, nil
		}
		return Result{Outcome: NotStarted}, nil
	}
	l.addRescueLogs(ctx, a, &found)
	result := r.judge(found, l.boot)
	result.noteRescue(a, found)
	if result.Outcome != Succeeded && result.Outcome != Cancelled && !result.Earlier {
		// The script's own complaint may not have fitted into its log, and the wiping of its files has made room since.
		cause := l.fullDisk(ctx)
		if cause == "" && found.logOpen && found.ending == "exited" && found.boot == l.boot {
			cause = fmt.Sprintf("the end of this log is missing; check whether the disk that holds %s is full", l.root)
		}
		if cause != "" {
			result.Log = fmt.Appendf(result.Log, "\n[%s]\n", r.machine.pool.mask(cause, secret.Cut{}))
		}
	}
	if a.Reboots && found.boot == l.boot && rebootMayFollow(found) {
		if err := r.awaitReboot(ctx, l); err != nil {
			return Result{}, err
		}
		result.Problem = "the action is declared to reboot, but the host did not"
		if result.Outcome == Succeeded {
			result.Outcome = TimedOut
		}
	}
	// The rescues of an action that is lost may still be at work.
	if sweepable.MatchString(found.work) && (a.Confirmation.Within == 0 || result.Outcome != Lost) {
		dir := l.space(a.Space) + "/" + found.work
		if len(found.log) == 0 && a.Confirmation.Within == 0 {
			l.retire(dir)
		} else {
			// A log may hold secrets, so it does not wait for a batch.
			_, _ = l.send(ctx, words("LC_ALL=C rm -rf", dir))
		}
	}
	return result, nil
}

// attach starts the action if it may, and sends the command that watches it.
func (r *run) attach(ctx context.Context, l *link, watch string) (problem string, err error) {
	if r.sentOn != "" && r.sentOn != l.boot {
		r.mayStart, r.claimed = false, true
	}
	taken := func() (bool, error) {
		answer, err := l.call(ctx, words("c_claim", l.space(r.action.Space), r.action.ID))
		return err == nil && answer.status == 0, err
	}
	// A run that has started needs no uploads, and must not wait for its own locks.
	if r.mayStart && (len(r.action.Uploads)+len(r.action.Locks) > 0 || slices.ContainsFunc(r.action.Placements, Placement.uploads)) {
		if r.claimed, err = taken(); err != nil {
			return "", err
		}
	}
	if r.mayStart && !r.claimed {
		var refused *refusal
		if len(r.action.Locks) > 0 {
			err = r.awaitLocks(ctx, l)
		}
		if err == nil {
			err = r.start(ctx, l, watch)
		}
		if !errors.As(err, &refused) {
			r.claimed = err == nil
			r.mayStart = !r.claimed
			return "", err
		}
		// What cannot start now may have started earlier.
		if r.claimed, err = taken(); !r.claimed {
			return refused.problem, err
		}
	}
	r.mayStart, r.wait.active = false, false
	return "", l.do(ctx, watch)
}

// rebootMayFollow is true after a success, and after the ends that a shutdown causes.
func rebootMayFollow(found report) bool {
	return found.ending == "" || found.ending == "exited" && (found.exitCode == 0 || found.exitCode > signalBase)
}

// awaitReboot returns an error when the link drops, and nil when it is too late for that.
func (r *run) awaitReboot(ctx context.Context, l *link) error {
	if r.rebootWanted.IsZero() {
		patience := r.machine.target.ConnectTimeout
		r.rebootWanted = time.Now().Add(min(patience, cmp.Or(r.action.Timeout, patience)))
	}
	select {
	case <-time.After(time.Until(r.rebootWanted)):
		return nil
	case <-l.life.Done():
		return errLostWaiting
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *run) judge(found report, boot string) Result {
	outputs, history, malformed := parseOutputs(found.outputs)
	result := Result{
		ExitCode: found.exitCode, Outputs: outputs, Log: r.machine.maskLog(r.action, found, history),
		Earlier: !slices.Contains(r.works, found.work),
	}
	switch {
	case r.action.Reboots && found.boot != "" && found.boot != boot && rebootMayFollow(found):
		result.Outcome, result.ExitCode = Succeeded, 0
	case found.ending == "timeout":
		result.Outcome = TimedOut
	case found.ending == "cancelled":
		result.Outcome = Cancelled
	case found.ending != "exited":
		result.Outcome = Lost
	case found.exitCode != 0:
		result.Outcome = Failed
	default:
		result.Outcome = Succeeded
	}
	if result.Outcome == Succeeded && malformed != nil {
		result.Outcome, result.Problem = BadOutput, malformed.Error()
	}
	result.readNotes(r.action, found.notes)
	return result
}

func (m *Machine) maskLog(a Action, found report, outputs map[string][]string) []byte {
	if len(found.log) == 0 {
		return nil
	}
	secrets := slices.Clone(a.Mask)
	for _, name := range a.SensitiveOutputs {
		secrets = slices.Concat(secrets, outputs[name], outputs[""])
	}
	cut := secret.Cut{Start: found.logCut, End: found.logOpen || found.ending != "exited"}
	log := m.pool.mask(string(found.log), cut, secrets...)
	if found.logCut {
		log = "[earlier output dropped]\n" + log
	}
	return []byte(log)
}
