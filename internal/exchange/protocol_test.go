package exchange

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

// This test explores every interleaving of an exporter and two users. They run the real moves, on a directory in which each
// edit and each look is a step of its own. Any party may be killed after any step, and any wait may run out.

// scripts are what the parties do. "stop", "start", "enter" and "leave" stand for actions on hosts.
var (
	restarts   = []string{concerto.Close, "stop", "start", concerto.Publish}
	stepsAside = []string{"leave", concerto.GiveBack, concerto.Lease, "enter"}
	arrives    = []string{concerto.Lease, "enter", "leave", concerto.GiveBack}
)

type actor struct {
	name   string
	script []string
	// next is the position in the script that its journal holds. All that follows is lost in a kill.
	next   int
	failed bool

	attempt *attempt
	edits   []host.Edit
	// lateSteps counts the looks since its time ran out.
	lateSteps int
}

type universe struct {
	files   map[string]string
	actors  [3]actor
	serving bool
	inside  [3]bool
	// now jumps once, past the end of every request.
	now   int64
	story *event
}

type event struct {
	text   string
	before *event
}

func (u universe) key() string {
	var key strings.Builder
	fmt.Fprint(&key, u.files, u.serving, u.inside, u.now)
	for _, a := range u.actors {
		if fmt.Fprint(&key, "|", a.next, a.failed, a.edits, a.lateSteps); a.attempt != nil {
			fmt.Fprint(&key, a.attempt.Err != nil, a.attempt.Doubtful, a.attempt.left, a.attempt.until, a.attempt.wrote)
		}
	}
	return key.String()
}

func (u universe) then(format string, args ...any) universe {
	u.story = &event{fmt.Sprintf(format, args...), u.story}
	return u
}

func (u universe) String() string {
	var lines []string
	for e := u.story; e != nil; e = e.before {
		lines = append(lines, e.text)
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n")
}

// rules is a variant of the protocol.
type rules struct {
	whenUsed concerto.WhenUsed
	// hasty has the exporter trust a look that it made before it wrote "closing". The test must find that fault.
	hasty bool
}

func (r rules) successors(u universe) (next []universe) {
	if u.now == 0 {
		later := u.then("requests expire")
		later.now = 1000
		next = append(next, later)
	}
	for i, a := range u.actors {
		if a.failed || a.next == len(a.script) {
			continue
		}
		next = append(next, r.step(u, i))
		if a.attempt == nil {
			continue
		}
		killed := u.then("%s is killed, and applies again", a.name)
		killed.actors[i] = actor{name: a.name, script: a.script, next: a.next}
		if next = append(next, killed); a.attempt.left > 0 {
			late, copied := u.then("the time of %s runs out", a.name), *a.attempt
			copied.left, late.actors[i].attempt = 0, &copied
			next = append(next, late)
		}
	}
	return next
}

func (r rules) step(u universe, i int) universe {
	a := &u.actors[i]
	what := a.script[a.next]
	switch {
	case len(a.edits) > 0:
		edit := a.edits[0]
		if u.files, a.edits = maps.Clone(u.files), a.edits[1:]; edit.Content == "" {
			delete(u.files, edit.Name)
		} else {
			u.files[edit.Name] = edit.Content
		}
		return u.then("%s writes %s %s", a.name, edit.Name, edit.Content)
	case what == "stop" || what == "start":
		u.serving, a.next = what == "start", a.next+1
		return u.then("%s: %s", a.name, what)
	case what == "enter" || what == "leave":
		u.inside[i], a.next = what == "enter", a.next+1
		return u.then("%s: %s", a.name, what)
	}
	current := attempt{Move: Move{StandIn: "data/sql", Transition: what, WhenUsed: r.whenUsed}, left: time.Minute}
	if a.attempt != nil {
		current = *a.attempt
	} else if i == 0 {
		current.StandIn = record.ExportKey("sql")
	}
	if current.left == 0 {
		a.lateSteps++
	}
	board := newBoard(Party{Name: a.name, Generation: a.name, Published: true}, host.Listing{Now: time.Unix(u.now, 0), Files: u.files})
	ended := current.step(board)
	if r.hasty && board.draft != nil && board.draft.Ports["sql"].State == closing {
		board.setState("sql", closed, nil)
	}
	if a.attempt, a.edits = &current, board.Edits(); ended {
		*a = actor{name: a.name, script: a.script, next: a.next + 1, failed: current.Err != nil}
	}
	return u.then("%s looks, in %s: ended %t, %v", a.name, what, ended, current.Err)
}

// fault says what is wrong with a state, if anything is.
func (r rules) fault(u universe) string {
	board := newBoard(Party{}, host.Listing{Now: time.Unix(u.now, 0), Files: u.files})
	sql, err := board.portOf("data/sql")
	exporter := u.actors[0]
	switch {
	case err != nil:
		return err.Error()
	case sql.State == up && !u.serving:
		return "a port that does not serve is published as up"
	case exporter.failed && (sql.State != up || sql.Request != nil):
		return "a close that has failed leaves the port shut, or its request posted"
	}
	for i, a := range u.actors {
		switch held := board.has(fileOf(leasePrefix, "data/sql", a.name)); {
		case u.inside[i] && !u.serving && r.whenUsed != concerto.Proceed:
			return "the port is closed under " + a.name
		case u.inside[i] && !held:
			return "the lease of " + a.name + " is lost"
		case held && a.next == len(a.script) && !u.inside[i] && !a.failed:
			return "the lease of " + a.name + " stays behind"
		case a.lateSteps > 3:
			return a.name + " waits past its time"
		}
	}
	return ""
}

// explore returns the first fault, the number of states, and whether all parties can finish.
func (r rules) explore(second []string) (fault string, states int, finishes bool) {
	start := universe{serving: true, files: map[string]string{
		exportsPrefix + "data": encode(exportsFile{head: head{Format: Format}, Generation: "data", Ports: map[string]port{"sql": {State: up, Published: record.Published{}}}}),
	}}
	for i, script := range [][]string{restarts, stepsAside, second} {
		name := []string{"data", "shop", "blog"}[i]
		if start.actors[i] = (actor{name: name, script: script}); script[0] == "leave" {
			start.inside[i], start.files[fileOf(leasePrefix, "data/sql", name)] = true, encode(leaseFile{head: head{Format: Format}, Assembly: name})
		}
	}
	seen := map[string]bool{start.key(): true}
	for todo := []universe{start}; len(todo) > 0; todo = todo[1:] {
		u := todo[0]
		if fault := r.fault(u); fault != "" {
			return fault + ", after:\n" + u.String(), len(seen), finishes
		}
		finishes = finishes || !slices.ContainsFunc(u.actors[:], func(a actor) bool { return a.failed || a.next < len(a.script) })
		for _, next := range r.successors(u) {
			if key := next.key(); !seen[key] {
				seen[key], todo = true, append(todo, next)
			}
		}
	}
	return "", len(seen), finishes
}

func TestEveryInterleavingKeepsTheGuards(t *testing.T) {
	for _, whenUsed := range []concerto.WhenUsed{concerto.Refuse, concerto.Ask, concerto.Proceed} {
		for name, second := range map[string][]string{"both step aside": stepsAside, "one arrives and leaves": arrives} {
			t.Run(string(whenUsed)+", "+name, func(t *testing.T) {
				t.Parallel()
				fault, states, finishes := rules{whenUsed: whenUsed}.explore(second)
				if t.Logf("%d states", states); fault != "" || !finishes {
					t.Errorf("all can finish: %t. %s", finishes, fault)
				}
			})
		}
	}
}

func TestTheExplorationFindsAProtocolThatLooksBeforeItWrites(t *testing.T) {
	if fault, _, _ := (rules{whenUsed: concerto.Refuse, hasty: true}).explore(arrives); !strings.HasPrefix(fault, "the port is closed under") {
		t.Errorf("it found %q", fault)
	}
}
