package runner

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// reservations keeps the locks that outages need, from just before they begin. So nothing goes down to wait for a lock.
type reservations struct {
	outages map[*planner.ReturnLocks]*lockHold
	// byAction finds a reservation by the instance and the transition that it is for.
	byAction map[[2]string]*reservation
	// closing holds, by instance, the ports that the engine has taken down ahead of an action that may still have to wait.
	closing map[string][]string
}

func newReservations() reservations {
	return reservations{map[*planner.ReturnLocks]*lockHold{}, map[[2]string]*reservation{}, map[string][]string{}}
}

// lockHold is how far the locks of one outage have been secured.
type lockHold struct {
	machines []*reservation
	// asking counts the machines that have not answered. waiting holds what goes on once all have.
	asking  int
	waiting []func()
	// begun is set once something has gone down. From then on, to wait before an action saves nothing.
	begun, failed bool
}

// reservation is the locks of one outage on one machine.
type reservation struct {
	// first names the action for those who wait. actions counts those that have not run.
	first   planner.LockNeed
	locks   []string
	actions int
	release func()
	// spent is set once they all have.
	spent bool
}

func (r *run) holdOf(locks *planner.ReturnLocks) *lockHold {
	rs := &r.reservations
	if rs.outages[locks] != nil {
		return rs.outages[locks]
	}
	o, byMachine := &lockHold{}, map[string]*reservation{}
	for _, need := range locks.Needs {
		if r.Ledger.IsOver(need) {
			continue
		}
		v, action := byMachine[need.Machine], [2]string{need.Instance, need.Transition}
		if v == nil {
			v = &reservation{first: need, release: func() {}}
			byMachine[need.Machine], o.machines = v, append(o.machines, v)
		}
		v.locks = slices.Compact(slices.Sorted(slices.Values(append(v.locks, need.Locks...))))
		if rs.byAction[action] == nil {
			rs.byAction[action] = v
			v.actions++
		}
	}
	rs.outages[locks] = o
	return o
}

// ran frees a reservation after the last action that it is for.
func (rs *reservations) ran(instance, transition string) {
	action := [2]string{instance, transition}
	if v := rs.byAction[action]; v != nil {
		delete(rs.byAction, action)
		if v.actions--; v.actions == 0 {
			v.spent = true
			v.release()
		}
	}
}

func (rs *reservations) releaseAll() {
	for _, o := range rs.outages {
		o.release()
	}
}

func (o *lockHold) release() {
	for _, v := range o.machines {
		v.release()
	}
}

// startReserved starts a job once the outages that it begins have their locks.
func (r *run) startReserved(j *job) {
	outages := j.ReturnLocks()
	r.reserve(outages, func() {
		for _, locks := range outages {
			r.holdOf(locks).begun = true
		}
		for _, port := range r.reservations.closing[j.Instance] {
			r.Report.PortDown(port)
		}
		delete(r.reservations.closing, j.Instance)
		r.start(j)
	}, func() { r.withdraw(j) })
}

// inspectReserved takes up a health gate once its members have their locks, or what it finds would be stale by then.
func (r *run) inspectReserved(event concerto.Event) {
	outages := r.Ledger.ReturnLocksOf(r.Ledger.CheckpointPlans[event.Count].Members)
	r.reserve(outages, func() { r.inspect(event) }, func() { r.Ledger.Engine.Fail(event.Action) })
}

// reserve secures the locks of one outage after the other, and then goes on or gives up.
func (r *run) reserve(outages []*planner.ReturnLocks, then, giveUp func()) {
	if len(outages) == 0 {
		then()
		return
	}
	o := r.holdOf(outages[0])
	due := slices.DeleteFunc(slices.Clone(o.machines), func(v *reservation) bool { return v.spent })
	next := func() {
		if o.failed {
			giveUp()
		} else {
			r.reserve(outages[1:], then, giveUp)
		}
	}
	if o.begun || o.failed || len(due) == 0 {
		next()
		return
	}
	if o.waiting = append(o.waiting, next); o.asking > 0 {
		return
	}
	o.asking = len(due)
	for _, v := range due {
		r.reserveOn(o, v)
	}
}

func (r *run) reserveOn(o *lockHold, v *reservation) {
	need := v.first
	if !r.admit(need.Machine, func() { r.reserveOn(o, v) }, func() { o.answered(false) }) {
		return
	}
	name, machine, told := need.Instance+"."+need.Transition, r.sites[need.Machine].Machine, ""
	action := host.Action{Locks: v.locks, Title: fmt.Sprintf("%s of assembly %q", name, r.record.Name), OnWait: func(obstacle string) {
		if obstacle != "" && obstacle != told {
			told = obstacle
			r.Report.Note(name + " waits for " + obstacle)
		}
	}}
	r.await(func() func() {
		release, err := machine.Reserve(r.waits, action)
		return func() {
			switch {
			case err == nil:
				// A health gate may have reserved them before.
				v.release()
				v.release = release
			case !r.stopping():
				r.Failures = append(r.Failures, Failure{
					Instance: need.Instance, Transition: need.Transition, Host: record.HostName(need.Machine), Outcome: host.Refused,
					Summary: "not started, and nothing was stopped for it: " + err.Error(),
				})
			}
			o.answered(err == nil)
		}
	})
}

func (o *lockHold) answered(reserved bool) {
	o.failed = o.failed || !reserved
	if o.asking--; o.asking > 0 {
		return
	}
	if o.failed {
		o.release()
	}
	waiting := o.waiting
	o.waiting = nil
	for _, next := range waiting {
		next()
	}
}
