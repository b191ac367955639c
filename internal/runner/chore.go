package runner

import (
	"cmp"
	"context"
	"time"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/record"
)

const choreTimeout = 10 * time.Minute

// Chore is work on files that no transition carries. It needs no receipt, since doing it twice does no harm.
type Chore struct {
	// Machine is a key of the record.
	Machine string
	Action  host.Action
	// Instances has the one that each placement is for.
	Instances []string
	// Optional is set if its failure stops nothing.
	Optional bool
	account  record.Account

	Result host.Result
	Err    error
}

// Chores holds one chore for each machine and account.
type Chores []*Chore

func (chores *Chores) of(f Files, account record.Account, base host.Action) *Chore {
	for _, c := range *chores {
		if c.Machine == f.Entry.Host && c.account == account {
			return c
		}
	}
	c := &Chore{Machine: f.Entry.Host, account: account, Action: host.Action{
		Script: ":", Sudo: account.Sudo, User: account.User, Timeout: cmp.Or(base.Timeout, choreTimeout),
		Env: base.Env, Stored: base.Stored, Teardown: base.Teardown, Files: base.Files, Uploads: base.Uploads, Mask: base.Mask,
	}}
	*chores = append(*chores, c)
	return c
}

func (chores *Chores) add(f Files, account record.Account, base host.Action, p host.Placement) *Chore {
	c := chores.of(f, account, base)
	c.Action.Placements, c.Instances = append(c.Action.Placements, p), append(c.Instances, f.Instance)
	return c
}

// Do runs it.
func (c *Chore) Do(ctx context.Context, machine Machine) {
	c.Result, c.Err = machine.Check(ctx, c.Action)
}

// Failed reports whether it has not been seen to succeed.
func (c *Chore) Failed() bool { return c.Err != nil || c.Result.Outcome != host.Succeeded }

// Why says in a few words how it has failed.
func (c *Chore) Why() string {
	if c.Err != nil {
		return c.Err.Error()
	}
	return cmp.Or(c.Result.Problem, c.Result.Summary())
}

// do runs them in order, and returns the first that fails.
func (chores Chores) do(ctx context.Context, machine Machine) *Chore {
	for _, c := range chores {
		if c.Do(ctx, machine); c.Failed() && !c.Optional {
			return c
		}
	}
	return nil
}

func (r *run) files(instance string, in *record.Instance) Files {
	return Files{Record: r.record, Instance: instance, Entry: in, Secrets: r.Secrets}
}

// noteKept gathers where the edited copies of files are.
func (r *run) noteKept(machine string, result host.Result) {
	for _, note := range result.FileNotes {
		if note.Finding == host.Kept {
			r.Kept = append(r.Kept, KeptCopy{record.HostName(machine), note.Path, note.Copy})
		}
	}
}

// KeptCopy says where a file that had been edited is, now that it has been replaced.
type KeptCopy struct{ Host, Path, Copy string }

// Validating and tidying are the names under which chores are reported, like transitions.
const Validating, tidying = "validate", "files"

// doChores runs chores of one instance, once its machine is ready. then gets the failure, or nil. One without a summary has
// been reported elsewhere.
func (r *run) doChores(f Files, name string, chores Chores, unmade error, then func(*Failure)) {
	if len(chores) == 0 && unmade == nil {
		then(nil)
		return
	}
	label := report.Action{Instance: f.Instance, Transition: name, Host: record.HostName(f.Entry.Host), Attempt: 1}
	failure := &Failure{Instance: f.Instance, Transition: name, Host: label.Host, Files: true, Outcome: host.Refused}
	again := func() { r.doChores(f, name, chores, unmade, then) }
	switch {
	case unmade != nil:
		failure.Summary = unmade.Error()
		then(failure)
		return
	case r.stopping():
		then(failure)
		return
	case !r.admit(f.Entry.Host, again, func() { then(failure) }):
		return
	}
	machine := r.sites[f.Entry.Host].Machine
	r.Report.Started(label)
	r.await(func() func() {
		failed := chores.do(r.ctx, machine)
		return func() {
			var log []byte
			for _, c := range chores {
				r.noteKept(c.Machine, c.Result)
				log = append(log, c.Result.Log...)
			}
			if failed == nil {
				r.Report.Finished(label, report.Outcome{OK: true, Log: log})
				then(nil)
				return
			}
			failure.Summary, failure.Log, failure.Gone = failed.Why(), log, failed.Result.NoAccount
			failure.LogPath = r.Report.Finished(label, report.Outcome{Summary: failure.Summary, Log: log})
			then(failure)
		}
	})
}

// went notes a chore's failure, and reports whether there was none.
func (r *run) went(failure *Failure) bool {
	if failure != nil && failure.Summary != "" && r.ctx.Err() == nil {
		r.Failures = append(r.Failures, *failure)
	}
	return failure == nil
}

// conclude ends an instance's thread: it writes the files that are owed, and runs the checks.
func (r *run) conclude(v ledger.Verification) {
	f, began := r.files(v.Instance, v.Entry), time.Now()
	changes, done := r.Ledger.OwedFiles(v)
	var chores Chores
	var err error
	if changes != nil {
		chores, err = f.Chores(f.variables(changes), changes, host.ForGood)
	}
	r.doChores(f, tidying, chores, err, func(failure *Failure) {
		if !r.went(failure) {
			r.Ledger.Reject(v, nil)
		} else if done(); v.Checks {
			r.verify(v, began)
		} else {
			r.passed(v)
		}
	})
}

// passed lets go of the paths that an instance has no more use for, and tells the engine that all is well.
func (r *run) passed(v ledger.Verification) {
	f, spare := r.files(v.Instance, v.Entry), r.Ledger.SpareFiles(v)
	var chores Chores
	f.Plain(&chores, host.Release, spare)
	var next func(rest Chores)
	next = func(rest Chores) {
		if len(rest) == 0 {
			r.portsProven(v.Node())
			r.Ledger.Pass(v)
			return
		}
		r.doChores(f, tidying, rest[:1], nil, func(failure *Failure) {
			// A teardown may remove the account, and nobody could ever do this chore then.
			if !r.went(failure) && !failure.Gone {
				r.Ledger.Reject(v, nil)
				return
			}
			for _, p := range rest[0].Action.Placements {
				r.Ledger.Released(v, p.Path)
			}
			next(rest[1:])
		})
	}
	next(chores)
}
