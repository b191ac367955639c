package placement

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
)

// watched is three instances on six hosts that take one each, round after round.
type watched struct {
	t       *testing.T
	problem Problem
	memory  Memory
	now     time.Time
}

func newWatched(t *testing.T) *watched {
	w := &watched{t: t, problem: packing(6, 1, 1, 1, 1, 1), now: time.Unix(1e9, 0)}
	w.round(0, true)
	return w
}

// round lets time pass, decides, and stamps the new timers as an apply does.
func (w *watched) round(passed time.Duration, edited bool, unreachable ...string) Silence {
	w.t.Helper()
	w.now = w.now.Add(passed)
	watch := Watch{Unreachable: unreachable, LostAfter: time.Minute, MaxLost: func(hosts int) int { return hosts / 3 }}
	next, silence, err := watch.Decide(w.problem, w.memory, edited, w.now)
	if err != nil {
		w.t.Fatal(err)
	}
	for host, since := range next.SilentSince {
		if since.IsZero() {
			next.SilentSince[host] = w.now
		}
	}
	w.memory = next
	return silence
}

func (w *watched) expect(lost []string, assignment map[string]string) {
	w.t.Helper()
	if !slices.Equal(w.memory.Lost, lost) || !maps.Equal(w.memory.Assignment, assignment) {
		w.t.Fatalf("lost %v with %v, want %v with %v", w.memory.Lost, w.memory.Assignment, lost, assignment)
	}
}

func TestOnlyAnUnbrokenSilenceLosesAHost(t *testing.T) {
	w := newWatched(t)
	first, victim := w.memory.Assignment, w.memory.UsedHosts[0]
	w.round(time.Hour, false, victim)
	w.round(59*time.Second, false)
	w.round(time.Second, false, victim)
	w.round(59*time.Second, false, victim, victim, "unheard-of")
	w.expect(nil, first)

	w.round(time.Second, false, victim)
	moved := w.memory.Assignment
	if w.expect([]string{victim}, moved); len(w.memory.Moves) != 1 || first[w.memory.Moves[0]] != victim {
		t.Fatalf("from %v to %v", first, moved)
	}
	w.round(time.Hour, false)
	w.expect(nil, moved)
}

func TestTimeBehindABrokenNetworkDoesNotCount(t *testing.T) {
	w := newWatched(t)
	first, used := w.memory.Assignment, w.memory.UsedHosts
	w.round(0, false, used[0])
	if silence := w.round(time.Hour, false, used...); !silence.Suspect() {
		t.Errorf("%+v is not suspect", silence)
	}
	w.round(time.Hour, false, used[0])
	w.round(59*time.Second, false, used[0])
	w.expect(nil, first)
}

func TestASilentHostGetsNoNewInstance(t *testing.T) {
	for spare := range 6 {
		w, silent := newWatched(t), fmt.Sprint("h", spare)
		before := slices.Contains(w.memory.UsedHosts, silent)
		w.problem = packing(6, 1, 1, 1, 1, 1, 1, 1)
		if w.round(0, true, silent); slices.Contains(w.memory.UsedHosts, silent) != before || len(w.memory.Moves) > 0 {
			t.Errorf("with %s silent: %+v", silent, w.memory)
		}
	}
}
