package runner

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

// trial is the validation of an instance's new files while it is still in service. The old ones are back afterwards.
type trial struct {
	over, passed bool
	waiting      []func()
}

// vetted reports whether a job may start. Nothing leaves service, not even to step aside, for files that would not be accepted.
// If the answer is still open, the job is started again later.
func (r *run) vetted(j *job) bool {
	if j.Undo || j.attempts > 0 || !r.validates {
		return true
	}
	var instances []string
	if j.Transition.Source != j.Transition.Dests[0] && !j.Entry.FirstDeployment {
		instances = r.Ledger.Upstream(j.Instance)
	}
	if j.Leaves {
		instances = append(instances, j.Instance)
	}
	for _, instance := range instances {
		switch t := r.trialOf(instance, instance == j.Instance); {
		case t == nil || t.passed:
		case !t.over:
			t.waiting = append(t.waiting, func() { r.start(j) })
			return false
		case instance == j.Instance || !r.Ledger.HasBegun(j.Task):
			r.withdraw(j)
			return false
		}
	}
	return true
}

// trialOf begins an instance's trial unless it has had one. It returns nil if none is due.
func (r *run) trialOf(instance string, own bool) *trial {
	if t := r.trials[instance]; t != nil {
		return t
	}
	entry, changes := r.Ledger.Trial(instance, own)
	if entry == nil {
		if own {
			r.trials[instance] = &trial{over: true, passed: true}
		}
		return nil
	}
	for i := range changes {
		changes[i].Change = "trial of " + entry.Holder
	}
	f, t := r.files(instance, entry), &trial{}
	base := f.variables(changes)
	for name, param := range entry.Params {
		if v := param.Wanted(); v.Kind == concerto.Upload && param.Next != nil && v.Site.Path == "" {
			base.Uploads[paramPrefix+concerto.VariableName(name)] = upload(r.record, param, v)
		}
	}
	chores, err := f.Chores(base, changes, host.UntilValidated)
	r.trials[instance] = t
	r.doChores(f, Validating, slices.DeleteFunc(chores, func(c *Chore) bool { return c.Action.Validations == nil }), err, func(failure *Failure) {
		t.over, t.passed = true, r.went(failure)
		for _, again := range t.waiting {
			again()
		}
	})
	return t
}

func hasValidations(r *record.Record) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.Types)), func(t record.StoredType) bool { return t.Definition.Validates() })
}
