//go:build unix

package tftest

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Round is a line of the log of `operate`.
type Round struct {
	Time                            time.Time
	Round                           int
	Result                          string
	Seconds                         float64
	Changes, Held, Errors, Warnings []string
	Behaviors, Repairs              map[string][]string
	Unwell                          map[string]string
}

// Loop is a running `operate`.
type Loop struct {
	*Process
	w *Workspace
}

// Operate starts `operate` with the workspace's CLI.
func (w *Workspace) Operate(args ...string) Loop {
	w.t.Helper()
	if !w.initialized {
		w.Init()
	}
	return Loop{w.start(w.Env, Binary(), append([]string{"operate", "--cli", w.program}, args...)...), w}
}

// OperateOnce runs one round, which must have this result and the exit code that goes with it.
func (w *Workspace) OperateOnce(result string, args ...string) Round {
	w.t.Helper()
	loop := w.Operate(append([]string{"--once"}, args...)...)
	ended, rounds := loop.Wait(), loop.Rounds()
	if len(rounds) == 0 || rounds[len(rounds)-1].Result != result || ended.Code != map[string]int{"held": 3, "failed": 1, "degraded": 4}[result] {
		w.t.Fatalf("operate --once %q: exit code %d, want the result %s\n%s%s", args, ended.Code, result, ended.Stdout, ended.Stderr)
	}
	return rounds[len(rounds)-1]
}

// Rounds reads the log so far.
func (l Loop) Rounds() (rounds []Round) {
	l.w.t.Helper()
	for line := range strings.Lines(l.Output()) {
		if strings.HasSuffix(line, "\n") {
			var round Round
			l.w.check(json.Unmarshal([]byte(line), &round))
			rounds = append(rounds, round)
		}
	}
	return rounds
}

// Await waits for a round that begins from now on and fits. It returns the rounds that end until then, with that one.
func (l Loop) Await(what string, fits func(Round) bool) (rounds []Round) {
	l.w.t.Helper()
	now, first := time.Now(), len(l.Rounds())
	l.Until(what, func() bool {
		rounds = l.Rounds()[first:]
		at := slices.IndexFunc(rounds, func(r Round) bool { return r.Time.After(now) && fits(r) })
		rounds = rounds[:at+1]
		return at >= 0
	})
	return rounds
}

// AwaitResult is Await for a round with this result.
func (l Loop) AwaitResult(result string) []Round {
	l.w.t.Helper()
	return l.Await("a round that is "+result, func(r Round) bool { return r.Result == result })
}
