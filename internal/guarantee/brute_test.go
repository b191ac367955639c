package guarantee_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/aftermath"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/guarantee"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

var seeds = flag.Uint64("seeds", 40, "how many random changes the brute force judges")

// choice answers the open question at a position: with an arm, or with a failure.
type choice struct {
	at, arm int
	fails   bool
}

// play is one timing of a plan: a sequence of answers. It shares only the ledger and the aftermath with what it judges.
type play struct {
	*ledger.Ledger
	open  []concerto.Event
	tasks map[concerto.Action]*ledger.Task
	// unproven holds the nodes that have come up and have yet to pass their checks.
	unproven map[concerto.NodeID]bool
	answered []string
	failed   bool
}

func start(plan *planner.Plan) *play {
	l, _ := ledger.Open(plan)
	p := &play{Ledger: l, tasks: map[concerto.Action]*ledger.Task{}, unproven: map[concerto.NodeID]bool{}}
	p.advance()
	return p
}

func (p *play) advance() {
	for _, e := range p.Advance() {
		switch e.Kind {
		case concerto.PortUp:
			p.unproven[e.Node] = p.ChangeOf(p.Engine.Name(e.Node)).Verifies
		case concerto.Started:
			if p.tasks[e.Action] = p.Task(e); !e.Undo {
				p.Begin(p.tasks[e.Action], "", 1)
			}
			fallthrough
		case concerto.Checking, concerto.Reached:
			p.open = append(p.open, e)
		default:
		}
	}
}

func (p *play) answer(c choice) {
	e := p.open[c.at]
	p.open, p.failed = slices.Delete(p.open, c.at, c.at+1), p.failed || c.fails
	shut := e.Kind == concerto.Reached && p.HasFailedTurn(e)
	p.answered = append(p.answered, fmt.Sprint(e.Node, e.Kind, e.Transition, e.Count, c.arm, c.fails, shut))
	switch {
	case c.fails:
		p.Fail(p.tasks[e.Action])
	case e.Kind == concerto.Started:
		p.Succeed(p.tasks[e.Action], c.arm, nil)
	case e.Kind == concerto.Checking:
		p.unproven[e.Node] = false
		p.Pass(p.Verification(e))
	case shut:
		p.Engine.Fail(e.Action)
	default:
		p.Admit(e)
	}
	p.advance()
}

func (p *play) choices() (all []choice) {
	for at, e := range p.open {
		task := p.tasks[e.Action]
		for arm := 0; arm == 0 || task != nil && arm < len(task.Transition.To); arm++ {
			all = append(all, choice{at: at, arm: arm})
		}
		if task != nil && task.Transition.Run != "" && !p.failed {
			all = append(all, choice{at: at, fails: true})
		}
	}
	return all
}

func (p *play) upNow(covered func(string) bool) (up int) {
	for id := range concerto.NodeID(p.Engine.Nodes()) {
		port, _ := p.Engine.Type(id).PortIndex(concerto.Provide, "up")
		if covered(p.Engine.Name(id)) && p.Engine.Active(id, port) && !p.unproven[id] {
			up++
		}
	}
	return up
}

// mender is an apply in which nothing more fails.
type mender struct{ record *record.Record }

func (m *mender) Record() *record.Record                            { return m.record }
func (m *mender) GoesOn() bool                                      { return true }
func (m *mender) Silent() map[string]bool                           { return nil }
func (m *mender) Sick() map[string]bool                             { return nil }
func (m *mender) Barred() map[string]bool                           { return nil }
func (m *mender) BeginRevert()                                      {}
func (m *mender) FindObstacles(*planner.Plan, planner.Setback) bool { return false }

func (m *mender) Execute(plan *planner.Plan) aftermath.Run {
	p := start(plan)
	for len(p.open) > 0 {
		p.answer(choice{})
	}
	p.Flush()
	m.record = p.Record
	return aftermath.Run{}
}

func upAtEnd(c guarantee.Change, first *planner.Plan, r *record.Record, stillUp bool, covered func(string) bool) (up int) {
	m := &mender{r.Clone()}
	for _, in := range m.record.Instances {
		if places := m.record.CheckedPlaces(in); in.Progress != nil && len(places) > 0 {
			in.Observe(m.record.TypeOf(in), places[0], stillUp)
		}
	}
	aftermath.Mend(m, first, planner.Setback{Before: c.Prior, Target: c.Target}, true)
	for name, in := range m.record.Instances {
		port, _ := m.record.TypeOf(in).PortIndex(concerto.Provide, "up")
		if state := m.record.Serving(in); covered(name) && state != nil && state.Active[port] {
			up++
		}
	}
	return up
}

// bruteForce tries every order of answers, every arm and every single failure. It gives up on too many states.
func bruteForce(c guarantee.Change, covered func(string) bool) (atStart, always, afterFailure int, done bool) {
	for _, n := range c.Plan.World.Nodes {
		if port, _ := n.State.Type.PortIndex(concerto.Provide, "up"); covered(n.Name) && n.State.Active[port] {
			atStart++
		}
	}
	always, afterFailure = atStart, atStart
	seen := map[string]bool{}
	for todo := [][]choice{nil}; len(todo) > 0; {
		path, plan := todo[len(todo)-1], c.Plan.Copy()
		todo = todo[:len(todo)-1]
		p := start(plan)
		for _, choice := range path {
			p.answer(choice)
		}
		state := fmt.Sprint(slices.Sorted(slices.Values(p.answered)))
		for id := range concerto.NodeID(p.Engine.Nodes()) {
			state += fmt.Sprint(p.Engine.Spots(id))
		}
		if seen[state] {
			continue
		}
		if seen[state] = true; len(seen) > 800 {
			return 0, 0, 0, false
		}
		if !p.failed {
			always = min(always, p.upNow(covered))
		} else if len(p.open) == 0 {
			p.Flush()
			afterFailure = min(afterFailure, upAtEnd(c, plan, p.Record, true, covered), upAtEnd(c, plan, p.Record, false, covered))
		}
		for _, next := range p.choices() {
			todo = append(todo, append(slices.Clone(path), next))
		}
	}
	return atStart, always, afterFailure, true
}

func randomChange(t *testing.T, seed uint64) (c guarantee.Change, story string) {
	t.Helper()
	dice := rand.New(rand.NewPCG(seed, 32))
	pick := func(from ...string) string { return from[dice.IntN(len(from))] }
	before := []service{{name: "db", kind: pick("restarts", "restarts", "migrates", "races", "switches"), checked: dice.IntN(2) == 0}}
	kind, checked, uses := pick("restarts", "restarts", "restarts", "reloads", "switches", "detours", "races"), dice.IntN(2) == 0, pick("", "", `"db.up"`)
	for i := range 2 + dice.IntN(2) {
		before = append(before, service{name: fmt.Sprint("web", i), kind: kind, checked: checked, uses: uses})
	}
	after := slices.Clone(before)
	for i := range after {
		after[i].version = min(dice.IntN(3+i)/2+min(i, 1)*dice.IntN(2), 1)
	}
	switch dice.IntN(5) {
	case 0:
		after[1].name = "web9"
	case 1:
		after = append(after, service{name: "web9", kind: kind, checked: checked, uses: uses})
	}
	balanced, group, reverts := dice.IntN(3) == 0, pick("", `"max_unavailable": 1`, `"max_unavailable": 2`, `"on_failure": "revert"`), pick("stop", "revert")
	side := func(services []service) *concerto.Target {
		var members, ports []string
		for _, s := range services[1:] {
			members, ports = append(members, `"`+s.name+`"`), append(ports, `"`+s.name+`.up"`)
		}
		more := `, "on_failure": "` + reverts + `"`
		if group != "" {
			more += fmt.Sprintf(`, "groups": {"g": {"members": [%s], %s}}`, strings.Join(members, ","), group)
		}
		if balanced {
			services = append(slices.Clone(services), service{name: "lb", kind: "reloads", uses: "[" + strings.Join(ports, ",") + "]"})
		}
		story += fmt.Sprintf("%+v%s\n", services, more)
		return targetOf(t, services, more)
	}
	c = changeOf(deployed(t, side(before)), side(after), planner.Options{})
	return c, story
}

func TestABruteForceOverAllTimingsAndFailuresAgreesWithEveryVerdict(t *testing.T) {
	tally := map[string]int{}
	for seed := range *seeds {
		c, story := randomChange(t, seed)
		prefix := []string{"web", ""}[seed%2]
		if c.Plan == nil {
			continue
		}
		atStart, always, afterFailure, done := bruteForce(c, func(name string) bool { return strings.HasPrefix(name, prefix) })
		for wanted := 1; done && wanted <= atStart+1; wanted++ {
			for key, g := range map[string]concerto.Guarantee{"at_least": {AtLeast: wanted}, "after_failure": {AfterFailure: wanted}} {
				g.Name, g.Patterns = "g", []string{prefix + "*.up"}
				c.Target.Guarantees = []concerto.Guarantee{g}
				refusal, holds := guarantee.Judge(c), always >= min(g.AtLeast, atStart) && afterFailure >= min(g.AfterFailure, atStart)
				if refusal.Has(diag.GaveUp) && strings.Contains(story, "races") {
					tally["undecided"]++
				} else if tally[fmt.Sprint(key, " ", holds)]++; refusal.Failed() == holds || refusal.Has(diag.GaveUp) {
					t.Errorf("seed %d: %+v gives %v, but %d, %d and %d are up in\n%s%s", seed, g, refusal, atStart, always, afterFailure, story, c.Plan.Program)
				}
			}
		}
	}
	if t.Log(tally); min(tally["at_least true"], tally["at_least false"], tally["after_failure true"], tally["after_failure false"]) < int(*seeds)/4 {
		t.Errorf("too little was judged: %v", tally)
	}
}
