package assembly

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/store/workdir"
)

// terraform makes the calls of the real CLI for one resource, in its order, with a process for the plan and another for the apply.
type terraform struct {
	*world
	dir string
	// stored and tainted are the state.
	stored  string
	tainted bool
	// remote is set for a backend that saves only at the end of an apply.
	remote bool
	// fuse and fate say when the next apply is killed, if ever, and what becomes of its work directory.
	fuse int
	fate fate
	// shown is the plan that the user approved, and warnings what came with it.
	shown     *preview.Plan
	warnings  diag.List
	newPermit func([]string) runner.Permit
	// approved is what happens between a plan and its apply. It is called under the lock.
	approved func()
	// command is the run of the CLI that has made the latest plan, and applies it unless it was saved.
	command workdir.Command
}

func (w *world) terraform(dir string) *terraform {
	return &terraform{world: w, dir: dir, fuse: -1, newPermit: runner.NewPermit, approved: func() {}}
}

func generationOf(stored string) string {
	r, _ := record.Decode(stored)
	return r.Generation
}

func (p *process) hold(stored string) {
	if stored != "" {
		p.Hold(generationOf(stored), stored)
	}
}

// refresh begins a plan.
func (tf *terraform) refresh() (p *process, stored string, diagnostics diag.List) {
	p, tf.command = tf.start(tf.dir, -1), workdir.Command(tf.t.TempDir())
	p.peers.command = tf.command
	if p.hold(tf.stored); tf.stored == "" {
		return p, "", nil
	}
	state, diagnostics := p.Refresh(p.ctx, tf.stored)
	if state == nil {
		return p, "", diagnostics
	}
	return p, state.Record, diagnostics
}

func (tf *terraform) approve(plan *preview.Plan, warnings diag.List) {
	tf.mu.Lock()
	defer tf.mu.Unlock()
	tf.shown, tf.warnings = plan, warnings
	tf.approved()
}

// during runs the calls of an apply, and then saves what they returned unless it was killed.
func (tf *terraform) during(refreshed string, calls func(p *process) diag.List) diag.List {
	p, before := tf.start(tf.dir, tf.fuse), *tf
	p.newPermit, tf.fuse, tf.stored, p.peers.command = tf.newPermit, -1, refreshed, tf.command
	diagnostics := calls(p)
	tf.mu.Lock()
	defer tf.mu.Unlock()
	if p.remains == nil {
		return diagnostics
	}
	if tf.dir = p.aftermath(tf.fate); tf.remote {
		tf.stored, tf.tainted = before.stored, before.tainted
	}
	return diag.Fail("Killed", "")
}

func (tf *terraform) save(p *process, state *State, tainted bool) {
	tf.mu.Lock()
	defer tf.mu.Unlock()
	if p.remains == nil {
		if tf.stored, tf.tainted = "", tainted && state != nil; state != nil {
			tf.stored = state.Record
		}
	}
}

func (tf *terraform) delete(p *process, successor *Successor) diag.List {
	p.hold(tf.stored)
	state, diagnostics := p.Destroy(p.ctx, Removal{Record: tf.stored, Successor: successor})
	if !diagnostics.Failed() {
		tf.save(p, nil, false)
	} else if state != nil {
		tf.save(p, state, tf.tainted)
	}
	return diagnostics
}

// create plans again, as Terraform does, and insists on the same lists.
func (tf *terraform) create(p *process, target *concerto.Target, shown *preview.Plan) diag.List {
	again, _, diagnostics := p.PlanCreate(p.ctx, target, "")
	if diagnostics.Failed() || p.ctx.Err() != nil {
		return diagnostics
	}
	if shown != nil && (again.Plan == nil || !slices.Equal(shown.TornDown, again.Plan.TornDown) || !slices.Equal(shown.Destructive, again.Plan.Destructive)) {
		tf.t.Errorf("inconsistent final plan: %+v, then %+v", shown, again.Plan)
	}
	state, diagnostics := p.Apply(p.ctx, Change{Target: target, Approved: again.Plan})
	tf.save(p, state, diagnostics.Failed())
	return diagnostics
}

func (tf *terraform) apply(target *concerto.Target) diag.List {
	p, stored, warnings := tf.refresh()
	if warnings.Failed() {
		return warnings
	}
	if stored == "" || tf.tainted {
		expected, successor, diagnostics := p.PlanCreate(p.ctx, target, "")
		successor.Tainted = true
		return tf.recreate(stored, target, expected, successor, append(warnings, diagnostics...))
	}
	expected, diagnostics := p.Plan(stored, target)
	if warnings = append(warnings, diagnostics...); diagnostics.Failed() {
		return warnings
	}
	tf.approve(expected.Plan, warnings)
	return append(warnings, tf.during(stored, func(p *process) diag.List {
		if expected.Idle {
			return nil
		}
		p.hold(stored)
		p.Plan(stored, target)
		state, diagnostics := p.Apply(p.ctx, Change{Record: stored, Target: target, Approved: expected.Plan})
		if state != nil {
			tf.save(p, state, false)
		}
		return diagnostics
	})...)
}

// replace is apply with -replace. The warnings of its second plan call are not shown.
func (tf *terraform) replace(target *concerto.Target) diag.List {
	if tf.stored == "" || tf.tainted {
		return tf.apply(target)
	}
	p, stored, warnings := tf.refresh()
	_, first := p.Plan(stored, target)
	if warnings = append(warnings, first...); first.Failed() {
		return first
	}
	expected, successor, diagnostics := p.PlanCreate(p.ctx, target, generationOf(stored))
	if diagnostics.Failed() {
		return diagnostics
	}
	return tf.recreate(stored, target, expected, successor, warnings)
}

func (tf *terraform) recreate(stored string, target *concerto.Target, expected preview.Preview, successor Successor, warnings diag.List) diag.List {
	if warnings.Failed() {
		return warnings
	}
	tf.approve(expected.Plan, warnings)
	return append(warnings, tf.during(stored, func(p *process) (diagnostics diag.List) {
		if stored != "" {
			if diagnostics = tf.delete(p, &successor); diagnostics.Failed() || p.ctx.Err() != nil {
				return diagnostics
			}
		}
		return append(diagnostics, tf.create(p, target, expected.Plan)...)
	})...)
}

func (tf *terraform) destroy() diag.List {
	p, stored, warnings := tf.refresh()
	if stored == "" {
		return warnings
	}
	if warnings = append(warnings, p.PlanDestroy(Removal{Record: stored})...); warnings.Failed() {
		return warnings
	}
	tf.approve(nil, warnings)
	return append(warnings, tf.during(stored, func(p *process) diag.List { return tf.delete(p, nil) })...)
}

// rename gives the resource another address without a `moved` block, at a parallelism of 1.
// It returns the state of the old address, which is empty once that is destroyed.
func (tf *terraform) rename(target *concerto.Target, createFirst bool) (old *terraform, diagnostics diag.List) {
	p, stored, warnings := tf.refresh()
	old = tf.terraform(tf.dir)
	old.stored = stored
	warnings = append(warnings, p.PlanDestroy(Removal{Record: stored})...)
	expected, _, diagnostics := p.PlanCreate(p.ctx, target, "")
	if warnings = append(warnings, diagnostics...); warnings.Failed() {
		old.stored = ""
		return old, warnings
	}
	tf.approve(expected.Plan, warnings)
	tf.tainted, tf.fuse = false, -1
	return old, append(warnings, tf.during("", func(p *process) diag.List {
		if createFirst {
			return slices.Concat(tf.create(p, target, nil), old.delete(p, nil))
		}
		return slices.Concat(old.delete(p, nil), tf.create(p, target, nil))
	})...)
}
