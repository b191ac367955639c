package concerto_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
)

func TestPointsChecksAndReboots(t *testing.T) {
	const (
		two  = "add(a, db); add(b, db); "
		late = "add(d, db); add(w, web); con(w, in, d, out); pushB(d, up); pushB(w, up); " +
			"pushB(d, backup); pushB(d, backup); pushB(d, down); pushB(w, down); tie(w, in, 1, d, out, 1); " +
			"order(due(d, out, 1), begin(w, 2))"
		undos   = two + "undo(a, stop); undo(a, backup); pushB(a, up); pushB(b, up); order(undone(a), begin(b, 1))"
		checked = two + "pushB(a, up); check(a); pushB(b, up); order(healthy(a), begin(b, 1))"
		reboot  = "add(o, os); add(d, db); pushB(o, up); "
	)
	type results = map[string]string
	for _, c := range []struct {
		name, program string
		world         concerto.World
		results       results
		want          string
	}{
		{name: "due comes when only users hold a port", program: late,
			want: "d.start | d.backup w.start | d.backup | w.stop | d.stop"},
		{name: "and never after a failure", program: late, results: results{"d.backup": "fail"},
			want: "d.start | d.backup w.start | w, to begin down, waits for d.out to be about to go down"},
		{name: "due waits for the orders on the port",
			program: late + "; add(f, fork); pushB(f, up); pushB(f, up); add(s, switch); pushB(s, up); " +
				"pushB(s, down); order(ended(s, 2), leave(d, out, 1))",
			want: "d.start f.a f.b s.look | d.backup f.c f.d s.fill w.start | d.backup f.e s.start | s.stop | " +
				"w.stop | d.stop"},
		{name: "a del makes a port due",
			program: "add(d, db); add(w, web); con(w, in, d, out); pushB(d, up); pushB(w, up); pushB(d, backup); " +
				"pushB(d, backup); pushB(w, down); del(d); tie(w, in, 1, d, out, 1); " +
				"order(due(d, out, 1), begin(w, 2))",
			want: "d.start | d.backup w.start | d.backup | w.stop"},
		{name: "ready comes before start, which holds one action",
			program: "add(f, fork); add(d, db); pushB(f, up); pushB(d, up); order(ready(f, c, 1), begin(d, 1)); " +
				"order(ended(d, 1), start(f, c, 1))",
			want: "f.a f.b | d.start f.d | f.c | f.e"},
		{name: "ended waits for every branch",
			program: "add(l, loops); add(d, db); pushB(l, up); pushB(l, tick); pushB(d, up); " +
				"order(ended(l, 2), begin(d, 1))",
			want: "l.a l.b | l.x l.y l.z | d.start"},
		{name: "undone waits for the last undo", program: undos, want: "a.stop | a.backup | a.start b.start"},
		{name: "and not for one that fails", program: undos, results: results{"a.backup": "fail"},
			want: "a.stop | a.backup | b, to begin up, waits for the undo of a"},
		{name: "cleanup holds an undo",
			program: two + "undo(a, stop); pushB(b, up); order(up(b, out, 1), cleanup(a))", want: "b.start | a.stop"},
		{name: "healthy follows the check", program: checked, want: "a.start | a.check | b.start"},
		{name: "unless that fails", program: checked, results: results{"a.check": "fail"},
			want: "a.start | a.check | b, to begin up, waits for a to pass its check"},
		{name: "a gate is no signal", program: two + "order(cleanup(a), begin(b, 1))",
			want: "line 3: an order takes a signal (up, released, done, cleared, gone, due, near, ready, ended, undone, " +
				"healthy or passed) and then a gate (enter, acquire, leave, begin, arrive, start, cleanup, reach or examine)"},

		{name: "no script starts during a reboot", program: reboot + "pushB(d, up)", want: "o.reboot | d.start"},
		{name: "nor an undo", program: reboot + "undo(d, stop); order(ready(o, reboot, 1), cleanup(d))",
			want: "o.reboot | d.stop"},
		{name: "a reboot waits for a check", program: reboot + "check(d)", want: "d.check | o.reboot"},
		{name: "and for a script", program: "add(o, os); add(d, db); pushB(d, up); pushB(o, up)",
			want: "d.start | o.reboot"},
		{name: "and for another reboot", program: reboot + "add(p, os); pushB(p, up)", want: "o.reboot | p.reboot"},
		{name: "one that fails frees its machine", program: reboot + "pushB(d, up)",
			results: results{"o.reboot": "fail"}, want: "o.reboot | d.start | unfinished"},
		{name: "other machines go on", program: reboot + "add(f, db, far); pushB(f, up)", want: "f.start o.reboot"},
		{name: "but not another name for this one", program: reboot + "add(f, db, far); pushB(f, up)",
			world: concerto.World{Machines: map[string]string{"far": concerto.Local}}, want: "o.reboot | f.start"},
		{name: "a role spans hosts",
			program: "add(a, leader); add(b, leader, far); pushB(a, up); pushB(a, down); pushB(b, up)",
			want:    "a.start | a.stop | b.start"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := play(t, c.world, c.program, c.results); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

// A user of a random provider leaves when its port is due. What Verify accepts must finish in any order.
func TestVerifyVouchesForEveryTimingWithDue(t *testing.T) {
	accepted := 0
	for seed := range 5 * *seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 3))
		def := concertotest.RandomType(r, concertotest.Features{})
		clear(def.Uses)
		provider, err := concerto.Compile("p", def)
		if err != nil {
			t.Fatal(err)
		}
		world := &concerto.World{Types: map[string]*concerto.Type{"p": provider, "u": define(t, "u", testTypes["web"])}}
		text := "add(p, p); add(u, u); con(u, in, p, out0); pushB(p, deploy); pushB(u, up); pushB(u, down); "
		for range 2 {
			text += "pushB(p, " + concertotest.Pick(r, provider.Behaviors) + "); "
		}
		text += strings.ReplaceAll("tie(u, in, 1, p, out0, N); order(due(p, out0, N), begin(u, 2))", "N",
			concertotest.Pick(r, []string{"1", "1", "2"}))
		program, err := concerto.Parse(strings.ReplaceAll(text, "; ", "\n"))
		if err != nil {
			t.Fatal(err)
		}
		if e, err := concerto.Verify(world, program); err != nil || !e.Finished() {
			continue
		}
		accepted++
		for range 8 {
			if e := runInAnyOrder(t, r, world, program); !e.Finished() {
				t.Fatalf("seed %d was accepted, but ends with %v\n%s%v", seed, e.Blocks(), program, def)
			}
		}
	}
	if accepted < *seeds {
		t.Errorf("only %d programs were accepted", accepted)
	}
}

func runInAnyOrder(t *testing.T, r *rand.Rand, world *concerto.World, program *concerto.Program) *concerto.Engine {
	t.Helper()
	e, err := concerto.NewEngine(world, program)
	if err != nil {
		t.Fatal(err)
	}
	var running []concerto.Action
	for {
		for _, event := range e.Advance() {
			if event.Kind == concerto.Started {
				running = append(running, event.Action)
			}
		}
		if len(running) == 0 {
			return e
		}
		i := r.IntN(len(running))
		e.Finish(running[i], 0)
		running = slices.Delete(running, i, i+1)
	}
}
