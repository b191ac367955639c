package concerto_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/perf"
)

// define reads a type from lines: `behavior name from to|to [lock]`, `use port a,b`, `provide port a,b`
// and `claim name a,b`. The initial place is `off`, and a transition named `reboot` reboots.
func define(tb testing.TB, name, text string) *concerto.Type {
	tb.Helper()
	def := concerto.Definition{
		Initial: "off", Transitions: map[string]concerto.TransitionDef{},
		Uses: map[string]concerto.UseDef{}, Provides: map[string]concerto.ProvideDef{}, Claims: map[string][]string{},
	}
	for line := range strings.SplitSeq(text, ";") {
		switch w := strings.Fields(line); w[0] {
		case "use":
			def.Uses[w[1]] = concerto.UseDef{During: strings.Split(w[2], ",")}
		case "provide":
			def.Provides[w[1]] = concerto.ProvideDef{During: strings.Split(w[2], ",")}
		case "claim":
			def.Claims[w[1]] = strings.Split(w[2], ",")
		default:
			def.Transitions[w[1]] = concerto.TransitionDef{
				Behavior: w[0], From: w[2], To: strings.Split(w[3], "|"), Locks: w[4:],
				Run: "true", Reboots: w[1] == "reboot",
			}
		}
	}
	t, err := concerto.Compile(name, def)
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

const plainService = "up start off on; down stop on off; backup backup on on; provide out on; "

var testTypes = map[string]string{
	"db":     plainService + "provide also on",
	"web":    plainService + "use in start,on,stop",
	"lazy":   plainService + "use in on",
	"madeus": "up fetch off mid; up build mid on; use in fetch",
	"holder": plainService + "claim tcp on",
	"leader": plainService + "claim assembly:lead on",
	"os":     "up reboot off on",
	"apt":    "up start off on apt",
	"both":   "up start off on apt assembly:dns",
	"dns":    "up start off on assembly:dns",
	"fork":   "up a off left; up b off right; up c left on; up d right on; up e on top; provide out on,top",
	"switch": "up look off slow|fast|odd; up fill slow fast; up start fast on; mend fix odd on; down stop on off; " +
		"provide out on",
	"arms":  "up look off left|right; up other off join; up l left join; up r right join; up last join on",
	"relay": "up a off left; up b off mid; up c left end; up d mid right; provide out left,right",
	"loops": "up a off left; up b off right; tick x left left; tick y left left; tick z right right; provide out left",
}

// play runs a program in rounds in which every running action ends, and tells what started in each.
// results maps an action to `fail` or to the place that it chooses.
func play(t *testing.T, world concerto.World, text string, results map[string]string) string {
	t.Helper()
	world.Types = map[string]*concerto.Type{}
	for name, lines := range testTypes {
		world.Types[name] = define(t, name, lines)
	}
	program, err := concerto.Parse(strings.ReplaceAll(text, "; ", "\n"))
	if err != nil {
		t.Fatal(err)
	}
	e, err := concerto.NewEngine(&world, program)
	if err != nil {
		var mistake *concerto.ProgramError
		if !errors.As(err, &mistake) {
			t.Fatal(err)
		}
		return err.Error()
	}
	e.RunsChecks = true
	var rounds []string
	started := map[string]concerto.Event{}
	advance := func() {
		for _, event := range e.Advance() {
			switch event.Kind {
			case concerto.Started:
				started[e.Name(event.Node)+"."+e.Type(event.Node).Transitions[event.Transition].Name] = event
			case concerto.Checking:
				started[e.Name(event.Node)+".check"] = event
			case concerto.Diverged:
				rounds = append(rounds, e.Name(event.Node)+" diverges")
			default:
			}
		}
	}
	for advance(); len(started) > 0; {
		running, names := started, slices.Sorted(maps.Keys(started))
		started, rounds = map[string]concerto.Event{}, append(rounds, strings.Join(names, " "))
		for _, name := range names {
			if event := running[name]; results[name] == "fail" {
				e.Fail(event.Action)
			} else {
				arms := e.Type(event.Node).Transitions[event.Transition].To
				e.Finish(event.Action, max(0, slices.Index(arms, results[name])))
			}
			advance()
		}
	}
	if blocks := e.Blocks(); len(blocks) > 0 {
		rounds = append(rounds, fmt.Sprintf("%s, %s, waits for %s", e.Name(blocks[0].Node), blocks[0].At,
			blocks[0].For))
	} else if !e.Finished() {
		rounds = append(rounds, "unfinished")
	}
	return strings.Join(rounds, " | ")
}

func TestTokenRules(t *testing.T) {
	const (
		pair    = "add(d, db); add(w, web); con(w, in, d, out); "
		running = pair + "pushB(d, up); pushB(w, up); waitall(); "
		group   = "add(a, db); add(b, db); add(c, db); add(w, web); con(w, in, a, out); con(w, in, b, out); con(w, " +
			"in, c, out); " +
			"pushB(a, up); pushB(b, up); pushB(c, up); pushB(w, up); "
		tied    = "tie(w, in, 1.., a, out, 1); tie(w, in, 1.., b, out, 1); tie(w, in, 1.., c, out, 1)"
		restart = "pushB(w, down); pushB(w, up); pushB(d, backup); pushB(d, backup); pushB(d, down); pushB(d, up)"
	)
	type results = map[string]string
	for _, c := range []struct {
		name, program string
		world         concerto.World
		results       results
		want          string
	}{
		{name: "a fork runs side by side and joins", program: "add(f, fork); pushB(f, up)",
			want: "f.a f.b | f.c f.d | f.e"},
		{name: "a failed branch holds the join only", program: "add(f, fork); pushB(f, up)",
			results: results{"f.a": "fail"}, want: "f.a f.b | f.d | unfinished"},
		{name: "behaviors queue", program: "add(d, db); pushB(d, up); pushB(d, backup); pushB(d, down)",
			want: "d.start | d.backup | d.stop"},
		{name: "a behavior with nothing to fire is skipped", program: "add(d, db); pushB(d, down); pushB(d, up)",
			want: "d.start"},
		{name: "each self-loop fires once", program: "add(l, loops); pushB(l, up); pushB(l, tick); pushB(l, tick)",
			want: "l.a l.b | l.x l.y l.z | l.x l.y l.z"},
		{name: "a self-loop keeps its port up", program: running + "pushB(d, backup)",
			want: "d.start | w.start | d.backup"},
		{name: "a switch takes its first arm", program: "add(s, switch); pushB(s, up)",
			want: "s.look | s.fill | s.start"},
		{name: "another arm to the same state goes on", program: "add(s, switch); pushB(s, up); pushB(s, down)",
			results: results{"s.look": "fast"}, want: "s.look | s.start | s.stop"},
		{name: "an arm that moves a port's epoch to another behavior diverges",
			program: "add(s, switch); pushB(s, up); pushB(s, mend)", results: results{"s.look": "odd"},
			want: "s.look | s diverges | unfinished"},
		{name: "an arm to another state diverges", program: "add(s, switch); pushB(s, up); pushB(s, down)",
			results: results{"s.look": "odd"}, want: "s.look | s diverges | unfinished"},
		{name: "a join does not wait for the arm not taken", program: "add(s, arms); pushB(s, up)",
			results: results{"s.look": "right"}, want: "s.look s.other | s.r | s.last"},

		{name: "a use port on a place lets the action run first",
			program: "add(d, switch); add(w, lazy); con(w, in, d, out); pushB(d, up); pushB(w, up); pushB(w, backup)",
			want:    "d.look w.start | d.fill | d.start | w.backup"},
		{name: "a use port on a transition is freed by its end",
			program: "add(d, db); add(m, madeus); con(m, in, d, out); pushB(m, up); pushB(d, up); wait(d); pushB(d, " +
				"down)", want: "d.start | m.fetch | d.stop m.build"},
		{name: "an unconnected port is not entered", program: "add(w, web); pushB(w, up)",
			want: "w, to run start, waits for w.in to be connected"},
		{name: "a late con frees it",
			program: "add(d, db); add(w, web); pushB(w, up); pushB(d, up); wait(d); con(w, in, d, out)",
			want:    "d.start | w.start"},
		{name: "a provider waits for its user", program: running + "pushB(d, down); pushB(w, down)",
			want: "d.start | w.start | w.stop | d.stop"},
		{name: "and names it", program: running + "pushB(d, down)",
			want: "d.start | w.start | d, to leave on, waits for w.in to let go of d.out"},
		{name: "a provider about to go refuses",
			program: running + "add(v, web); con(v, in, d, out); pushB(d, down); pushB(d, up); pushB(v, up); " +
				"pushB(w, down)", want: "d.start | w.start | w.stop | d.stop | d.start | v.start"},
		{name: "dcon waits for the port, del for dcon",
			program: running + "pushB(w, down); dcon(w, in, d, out); del(w); pushB(d, backup)",
			want:    "d.start | w.start | w.stop | d.backup"},
		{name: "del does not cut a connection", program: running + "del(d)",
			want: "d.start | w.start | d, at del(d), waits for w.in to be disconnected from d.out"},
		{name: "a name can be used again", program: "add(d, db); pushB(d, up); del(d); add(d, fork); pushB(d, up)",
			want: "d.start | d.a d.b | d.c d.d | d.e"},
		{name: "wait holds the whole thread", program: "add(a, db); add(b, db); pushB(a, up); wait(a); pushB(b, up)",
			want: "a.start | b.start"},
		{name: "undo moves no token", program: "add(d, db); undo(d, stop); pushB(d, up)", want: "d.stop | d.start"},
		{name: "mistakes have lines", program: "add(d, db); pushB(d, upp); del(d); wait(d)",
			want: "line 2: d has no behavior \"upp\"\nline 4: d is not in the assembly at this point"},

		{name: "without ties a user comes back too early", program: running + restart,
			want: "d.start | w.start | d.backup w.stop | d.backup w.start | d, to leave on, waits for w.in to let " +
				"go of d.out"},
		{name: "ties keep it out", program: running + restart + "; tie(w, in, 1, d, out, 1); tie(w, in, 2.., d, " +
			"out, 2)", want: "d.start | w.start | d.backup w.stop | d.backup | d.stop | d.start | w.start"},
		{name: "a tie holds the provider for a use not yet begun",
			program: pair + "pushB(d, up); pushB(d, down); pushB(w, up); pushB(w, down); tie(w, in, 1, d, out, 1)",
			want:    "d.start | w.start | w.stop | d.stop"},

		{name: "a branch leaves a tied port once another holds it",
			program: "add(p, relay); add(w, web); con(w, in, p, out); pushB(p, up); pushB(w, up); tie(w, in, 1.., " +
				"p, out, 1)", want: "p.a p.b | p.d w.start | p.c"},

		{name: "an untied group rolls within its cap",
			program: group + "waitall(); pushB(a, down); pushB(a, up); pushB(b, down); pushB(b, up)",
			want:    "a.start b.start c.start | w.start | a.stop | a.start | b.stop | b.start"},
		{name: "a member that fails first is spared", program: group + tied, results: results{"a.start": "fail"},
			want: "a.start b.start c.start | w.start | unfinished"},
		{name: "and one that fails last", program: group + tied, results: results{"c.start": "fail"},
			want: "a.start b.start c.start | w.start | unfinished"},
		{name: "but not two", program: group + tied, results: results{"a.start": "fail", "b.start": "fail"},
			want: "a.start b.start c.start | w, to run start, waits for a.out to come up"},
		{name: "nor a single provider", program: pair + "pushB(d, up); pushB(w, up); tie(w, in, 1.., d, out, 1)",
			results: results{"d.start": "fail"}, want: "d.start | w, to run start, waits for d.out to come up"},

		{name: "a lock is per host", program: "add(a, apt); add(b, apt); add(c, apt, far); pushB(a, up); pushB(b, " +
			"up); pushB(c, up)", want: "a.start c.start | b.start"},
		{name: "a failure gives it back", program: "add(a, apt); add(b, apt); pushB(a, up); pushB(b, up)",
			results: results{"a.start": "fail"}, want: "a.start | b.start | unfinished"},
		{name: "an assembly lock spans hosts", program: "add(a, dns); add(b, dns, far); pushB(a, up); pushB(b, up)",
			want: "a.start | b.start"},
		{name: "locks are taken all at once",
			program: "add(a, dns); add(b, both); add(c, apt); pushB(a, up); pushB(b, up); pushB(c, up)",
			want:    "a.start c.start | b.start"},
		{name: "the assembly's cap", world: concerto.World{MaxParallel: 2},
			program: "add(f, fork); add(d, db, far); pushB(f, up); pushB(d, up)",
			want:    "f.a f.b | d.start f.c | f.d | f.e"},
		{name: "a host's cap", world: concerto.World{HostCaps: map[string]int{"far": 1}},
			program: "add(a, db, far); add(b, db, far); add(c, db); pushB(a, up); pushB(b, up); pushB(c, up)",
			want:    "a.start c.start | b.start"},
		{name: "a claim is held from the action in to the action out",
			program: "add(a, holder); add(b, holder); add(c, holder, far); pushB(a, up); pushB(a, down); pushB(b, " +
				"up); pushB(c, up)", want: "a.start c.start | a.stop | b.start"},
		{name: "and is named", program: "add(a, holder); add(b, holder); pushB(a, up); pushB(b, up)",
			want: `a.start | b, to run start, waits for a to give up the claim "tcp"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := play(t, c.world, c.program, c.results); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

// `u` needs p.out and p.done at once, which it gets only if the right branch is the last out of p.out.
func TestVerifyRefusesWhatOnlySomeTimingsFinish(t *testing.T) {
	world := &concerto.World{Types: map[string]*concerto.Type{
		"p": define(t, "p", "up a off left; up b off right; up c left ready; up d right on; provide out left,right; "+
			"provide done ready"),
		"u": define(t, "u", "up start off on; use in start; use later start"),
	}}
	program, err := concerto.Parse(strings.ReplaceAll(
		"add(p, p); add(u, u); con(u, in, p, out); con(u, later, p, done); pushB(p, up); pushB(u, up); tie(u, in, "+
			"1, p, out, 1); tie(u, later, 1, p, done, 1)", "; ", "\n"))
	if err != nil {
		t.Fatal(err)
	}
	for slow, finishes := range map[string]bool{"b": true, "a": false} {
		schedule, err := perf.Simulate(world, program,
			func(_ string, _ *concerto.Type, tr *concerto.Transition) time.Duration {
				return map[string]time.Duration{slow: time.Second}[tr.Name]
			})
		if err != nil || schedule.Engine.Finished() != finishes {
			t.Errorf("with %s slow, finishing should be %v: %v", slow, finishes, err)
		}
	}
	if e, err := concerto.Verify(world, program); err != nil || e.Finished() {
		t.Errorf("a deadlock was accepted: %v", err)
	}
}
