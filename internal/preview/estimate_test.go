package preview_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// pool is a group of members that go one at a time, behind a balancer that reloads before and after each turn.
func pool(t *testing.T, size, release int) *concerto.Target {
	t.Helper()
	var instances, members, ports string
	for i := range size {
		instances += fmt.Sprintf(`, "m%d": {"type": "member", "host": "a", "behaviors": ["start"], "params": {"release": "%d"}}`, i, release)
		members, ports = members+fmt.Sprintf(`, "m%d"`, i), ports+fmt.Sprintf(`, "m%d.api"`, i)
	}
	return dryrun.Target(t, fmt.Sprintf(`{"name": "pool", "hosts": {"a": {"address": "a"}}, "types": {
		"member": {"initial": "off", "params": {"release": {"applied_by": ["start"]}}, "provides": {"api": {"during": ["on"]}},
			"checks": {"on": {"run": "check", "fallback": "off"}},
			"transitions": {"start": {"from": "off", "to": "on", "run": "start"}, "stop": {"from": "on", "to": "off", "run": "stop", "destructive": false}}},
		"balancer": {"initial": "off", "uses": {"members": {"during": ["start", "on", "reload"], "applied_by": ["start", "reload"]}},
			"transitions": {"start": {"from": "off", "to": "on", "run": "start"}, "reload": {"from": "on", "to": "on", "run": "reload"}}}},
		"instances": {"lb": {"type": "balancer", "host": "a", "behaviors": ["start"], "connections": {"members": [%s]}}%s},
		"groups": {"pool": {"members": [%s], "max_unavailable": 1}}}`, ports[1:], instances, members[1:]))
}

// site applies changes on a virtual clock, and measures them as the runner does.
type site struct {
	record *record.Record
	// vary disturbs a duration.
	vary func(seconds float64) float64
}

func (s *site) takes(seconds float64) time.Duration {
	return time.Duration(s.vary(seconds) * float64(time.Second))
}

// apply returns how long it has taken, in seconds.
func (s *site) apply(t *testing.T, target *concerto.Target) float64 {
	t.Helper()
	plan, problems := planner.Make(s.record, target, planner.Options{})
	if problems != nil {
		t.Fatal(problems)
	}
	overhead := record.Overhead{Scope: plan.Scope(), Opening: s.takes(2), Closing: s.takes(1)}
	l, err := ledger.Open(plan)
	if err != nil {
		t.Fatal(err)
	}
	type ending struct {
		at   time.Duration
		tell func()
	}
	var pending []ending
	now, reloads := overhead.Opening, 0
	run := func(event concerto.Event, step *concerto.Transition, seconds float64, tell func()) {
		took := s.takes(seconds)
		pending = append(pending, ending{now + took, func() { l.Measure(event.Node, step, took); tell() }})
	}
	for {
		for _, event := range l.Advance() {
			switch event.Kind {
			case concerto.Started:
				task := l.Task(event)
				l.Begin(task, "", 1)
				seconds := map[string]float64{"start": 3, "stop": 1, "reload": 0.5}[task.Transition.Name]
				if task.Entry.FirstDeployment {
					seconds = 30
				} else if task.Transition.Name == "reload" && len(plan.Changes) > 2 {
					// Every other reload of a roll drains a member.
					seconds, reloads = seconds+4*float64(1-reloads%2), reloads+1
				}
				run(event, task.Transition, seconds, func() { l.Succeed(task, 0, nil) })
			case concerto.Checking:
				run(event, concerto.ClosingCheck, 2, func() { l.Pass(l.Verification(event)) })
			case concerto.Reached:
				run(event, concerto.Inspect.Step(), 0.25, func() { l.Admit(event) })
			default:
			}
		}
		if len(pending) == 0 {
			break
		}
		slices.SortStableFunc(pending, func(a, b ending) int { return int(a.at - b.at) })
		now = pending[0].at
		pending[0].tell()
		pending = pending[1:]
	}
	l.Close()
	s.record = plan.Start
	s.record.Finish()
	s.record.MeasureOverhead(overhead)
	return (now + overhead.Closing).Seconds()
}

// round is a roll, a new member, and its leaving.
func round(t *testing.T, release int) []*concerto.Target {
	return []*concerto.Target{pool(t, 3, release), pool(t, 4, release), pool(t, 3, release)}
}

func TestTheSecondChangeOfAKindIsEstimatedExactlyIfTimesAreSteady(t *testing.T) {
	s := &site{record: record.New(), vary: func(seconds float64) float64 { return seconds }}
	s.apply(t, pool(t, 3, 0))
	for i, target := range slices.Concat(round(t, 1), round(t, 2)) {
		plan := change(t, s.record, target).Plan
		took := s.apply(t, target)
		if took > plan.MaxSeconds || i >= 3 && math.Abs(plan.EstimatedSeconds-took) > 0.01 {
			t.Errorf("change %d took %v s, against an estimate of %v s and at most %v s", i, took, plan.EstimatedSeconds, plan.MaxSeconds)
		}
		if slices.Contains(plan.CriticalPath, "m1.inspect") {
			t.Errorf("a gate is no action: %v", plan.CriticalPath)
		}
	}
	if idle := change(t, s.record, pool(t, 3, 2)); !idle.Idle || idle.Plan.MaxSeconds != 0 {
		t.Errorf("no change gives %+v", idle.Plan)
	}
}

func TestMaxSecondsHoldsWhenTimesVary(t *testing.T) {
	var misses, headrooms []float64
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := &site{record: record.New(), vary: func(seconds float64) float64 { return seconds * math.Exp(0.1*random.NormFloat64()) }}
		s.apply(t, pool(t, 3, 0))
		for release := 1; release <= 5; release++ {
			for _, target := range round(t, release) {
				plan := change(t, s.record, target).Plan
				if took := s.apply(t, target); release > 1 {
					misses, headrooms = append(misses, math.Abs(plan.EstimatedSeconds/took-1)), append(headrooms, plan.MaxSeconds/took)
				}
			}
		}
	}
	slices.Sort(misses)
	slices.Sort(headrooms)
	if n := len(misses); misses[n/2] > 0.07 || headrooms[n/20] < 1 || headrooms[n/2] > 1.5 {
		t.Errorf("the median error is %.3f; max_seconds is %.2f times the time at the 5th percentile, and %.2f times in the median", misses[n/2], headrooms[n/20], headrooms[n/2])
	}
}
