package assembly

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

// repair is the refresh by which `operate` repairs. It returns the scripts that ran, as "instance.script value".
func (tf *terraform) repair(applied *concerto.Target, unsaved bool) (ran []string, diagnostics diag.List) {
	script := tf.script
	defer func() { tf.script = script }()
	tf.script = func(a host.Action, ended bool) host.Result {
		if !ended && !strings.HasPrefix(a.Script, "check") {
			ran = append(ran, strings.TrimSpace(a.Env["CONCERTO_INSTANCE"]+"."+a.Script+" "+a.Env["PARAM_V"]))
		}
		return script(a, ended)
	}
	p, refreshed, _ := tf.refresh()
	state, diagnostics := p.Repair(p.ctx, refreshed, applied, unsaved)
	if state != nil && !unsaved {
		tf.stored = state.Record
	}
	return ran, diagnostics
}

func (o *outage) expectRepair(applied *concerto.Target, unsaved bool, want ...string) {
	o.t.Helper()
	if ran, diagnostics := o.repair(applied, unsaved); !slices.Equal(ran, want) || diagnostics.Failed() {
		o.t.Fatalf("the repair ran %q, want %q: %v", ran, want, diagnostics)
	}
}

func (o *outage) failWhere(fails func(a host.Action) bool) {
	o.script = func(a host.Action, ended bool) host.Result {
		if fails(a) {
			return host.Result{Outcome: host.Failed}
		}
		return o.act(a, ended)
	}
}

func TestARepairIsAnApplyOfItsOwn(t *testing.T) {
	t.Parallel()
	onVirtualClock(t, 1, func(t *testing.T, w *world) {
		o := newOutage(t, w, cluster{}, map[string]int{})
		o.step(true)
		applied := o.target(t)
		o.expectRepair(applied, false)
		o.at["app1"] = ""
		o.expectRepair(applied, false, "lb.reload", "app1.stop 0", "app1.start 0", "lb.reload")
		p, refreshed, _ := o.refresh()
		if expected, _ := p.Plan(refreshed, applied); !expected.Idle {
			t.Errorf("after the repair, the plan is %+v", expected.Plan)
		}

		// One that has failed is tried again, and the member then goes back into its pool.
		o.at["app2"] = ""
		o.failWhere(func(a host.Action) bool { return a.Script == "start" })
		if _, diagnostics := o.repair(applied, false); !diagnostics.Failed() || len(o.serves["lb"]) != 2 {
			t.Fatalf("the pool is %v after %v", o.serves["lb"], diagnostics)
		}
		o.script = o.act
		o.expectRepair(applied, false, "app2.stop 0", "app2.start 0", "lb.reload")
	})
}

func TestARepairDoesNotDriveAChangeOn(t *testing.T) {
	t.Parallel()
	onVirtualClock(t, 1, func(t *testing.T, w *world) {
		o := newOutage(t, w, cluster{}, map[string]int{})
		o.step(true)
		o.release++
		o.failWhere(func(a host.Action) bool { return a.Script == "start" && a.Env["PARAM_V"] == "1" })
		if !o.step(true).Failed() || o.at["app0"] != "" {
			t.Fatalf("the release has not failed at app0: %v", o.at)
		}
		o.script, o.at["app2"], o.at["db1"] = o.act, "", ""
		ran, diagnostics := o.repair(o.target(t), false)
		ran = slices.DeleteFunc(ran, func(script string) bool { return script == "lb.reload" })
		if slices.Sort(ran); !slices.Equal(ran, []string{"app2.start 0", "app2.stop 0", "db1.start 0", "db1.stop 0"}) || diagnostics.Failed() {
			t.Errorf("the repair ran %q: %v", ran, diagnostics)
		}
		p, refreshed, _ := o.refresh()
		expected, _ := p.Plan(refreshed, o.target(t))
		if planned := slices.Sorted(maps.Keys(expected.Plan.Behaviors)); !slices.Equal(planned, []string{"app0", "app1", "app2", "lb"}) {
			t.Errorf("after the repair, the change is for %q", planned)
		}
	})
}

func TestRepairsThatNoStateHoldsStayOneUnfinishedApply(t *testing.T) {
	t.Parallel()
	onVirtualClock(t, 1, func(t *testing.T, w *world) {
		o := newOutage(t, w, cluster{}, map[string]int{})
		o.step(true)
		saved, _ := record.Decode(o.stored)
		for range 3 {
			o.at["db1"] = ""
			o.expectRepair(o.target(t), true, "db1.stop 0", "db1.start 0")
		}
		_, refreshed, _ := o.refresh()
		if r, _ := record.Decode(refreshed); !r.Open || r.Serial != saved.Serial+1 {
			t.Errorf("serial %d has become %d, open: %t", saved.Serial, r.Serial, r.Open)
		}
		o.release++
		if diagnostics := o.step(true); diagnostics.Failed() {
			t.Error(diagnostics)
		}
	})
}

func TestARepairThatIsKilledIsEndedByTheNext(t *testing.T) {
	t.Parallel()
	for _, lost := range []fate{journalKept, journalLost} {
		for fuse, killed := 0, true; killed; fuse += 3 {
			onVirtualClock(t, 1, func(t *testing.T, w *world) {
				o := newOutage(t, w, cluster{}, map[string]int{})
				o.step(true)
				o.at["app1"], o.fuse, o.fate = "", fuse, lost
				_, refreshed, _ := o.refresh()
				killed = o.during(o.stored, func(p *process) diag.List {
					state, diagnostics := p.Repair(p.ctx, refreshed, o.target(t), false)
					o.save(p, state, false)
					return diagnostics
				}).Failed()
				for range 2 {
					if _, diagnostics := o.repair(o.target(t), false); diagnostics.Failed() {
						o.fault("%v", diagnostics)
					}
				}
				p, refreshed, _ := o.refresh()
				expected, _ := p.Plan(refreshed, o.target(t))
				if t.Failed() || o.at["app1"] != "running" || len(o.serves["lb"]) != 3 || !expected.Quiet {
					t.Errorf("fuse %d, fate %v: %v, %v, and then %+v\n%s", fuse, lost, o.at, o.serves, expected.Plan, strings.Join(o.story, "\n"))
				}
			})
		}
	}
}

// The outage's own judge watches the roles and the ports.
func TestRepairsBetweenFailedAppliesApplyNoValueAndBarNoWay(t *testing.T) {
	t.Parallel()
	tally := map[string]int{}
	for seed := *firstOutage; seed < *firstOutage+*outages/2; seed++ {
		onVirtualClock(t, seed, func(t *testing.T, w *world) {
			o := newOutage(t, w, cluster{}, tally)
			o.step(true)
			for i := 0; i < 5 && !t.Failed(); i++ {
				o.mu.Lock()
				o.edit()
				o.mu.Unlock()
				o.step(false)
				o.repairAtRandom()
			}
			clear(o.states)
			if !t.Failed() && o.step(true).Failed() && o.step(true).Failed() && o.step(true).Failed() {
				o.fault("there is no way on")
			}
			if t.Failed() {
				t.Fatal(strings.Join(o.story, "\n"))
			}
		})
	}
	if t.Log(tally); tally["repaired"] == 0 || tally["repaired beside a change"] == 0 {
		t.Errorf("too little has happened: %v", tally)
	}
}

func (o *outage) repairAtRandom() {
	dead := fmt.Sprint([]string{"db", "app"}[o.dice.IntN(2)], o.dice.IntN(3))
	o.mu.Lock()
	o.at[dead], o.story = "", append(o.story, "repair after the death of "+dead)
	o.mu.Unlock()
	_, refreshed, _ := o.refresh()
	before, _ := record.Decode(refreshed)
	ran, diagnostics := o.repair(o.target(o.t), o.dice.IntN(4) == 0)
	if diagnostics.Has(diag.Bug) {
		o.fault("%v", diagnostics)
	}
	for _, script := range ran {
		action, value, _ := strings.Cut(script, " ")
		name, transition, _ := strings.Cut(action, ".")
		in := before.Instances[name]
		if transition == "backup" || transition == "start" && !in.Progress.Has(record.Running) && value != before.Text(in.Params["v"].Value) {
			o.fault("the repair has run %s", script)
		}
	}
	if len(ran) > 0 {
		o.tally[map[bool]string{false: "repaired", true: "repaired beside a change"}[before.Open]]++
	}
}
