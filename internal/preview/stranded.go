package preview

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner"
)

// Stranded lists the instances that would be left down if some machines never answered.
// It finds them by running the plan in the engine, again and again until holding them back strands no more.
func Stranded(plan *planner.Plan, silent []string) []string {
	isSilent, held := map[string]bool{}, map[string]bool{}
	for _, key := range silent {
		isSilent[key] = true
	}
	for count := -1; len(held) > count && len(plan.World.Nodes) > 0; {
		count = len(held)
		for _, name := range newTrial(plan, isSilent, held).leftDown() {
			held[name] = true
		}
	}
	return slices.Sorted(maps.Keys(held))
}

// trial is a run of a plan in which the scripts of some machines, and all actions of some instances, never start.
type trial struct {
	plan   *planner.Plan
	engine *concerto.Engine
	nodes  map[string]concerto.NodeID
	// acted holds the nodes that have run an action. ended counts the behaviors that each has finished.
	acted map[concerto.NodeID]bool
	ended map[concerto.NodeID]int
}

func newTrial(plan *planner.Plan, silent, held map[string]bool) *trial {
	// The planner has loaded this very program, so it loads again.
	engine, _ := concerto.NewEngine(plan.World, plan.Program)
	t := &trial{plan, engine, map[string]concerto.NodeID{}, map[concerto.NodeID]bool{}, map[concerto.NodeID]int{}}
	for id := range concerto.NodeID(engine.Nodes()) {
		t.nodes[engine.Name(id)] = id
	}
	for events := slices.Clone(engine.Advance()); len(events) > 0; events = slices.Clone(engine.Advance()) {
		for _, event := range events {
			if event.Kind == concerto.BehaviorEnded {
				t.ended[event.Node]++
			}
			if event.Kind == concerto.Reached {
				engine.Finish(event.Action, 0)
			}
			if event.Kind != concerto.Started {
				continue
			}
			scripted := engine.Type(event.Node).Transitions[event.Transition].Run != ""
			if held[concerto.BaseName(engine.Name(event.Node))] || scripted && silent[engine.Host(event.Node)] {
				engine.Fail(event.Action)
			} else {
				t.acted[event.Node] = true
				engine.Finish(event.Action, 0)
			}
		}
	}
	return t
}

// leftDown lists the instances that have left service, and whose service has not come back.
func (t *trial) leftDown() []string {
	changes := make(map[string]*planner.Change, len(t.plan.Changes))
	for _, c := range t.plan.Changes {
		changes[c.Name] = c
	}
	finished := func(name string) bool {
		return t.engine.Present(t.nodes[name]) && t.ended[t.nodes[name]] == len(changes[name].Steps)
	}
	var down []string
	for _, n := range t.plan.World.Nodes {
		c, id := changes[n.Name], t.nodes[n.Name]
		switch {
		case !t.acted[id]:
		case c.Removed:
			if c.Successor != "" && !finished(n.Name+concerto.Successor) {
				down = append(down, n.Name)
			}
		default:
			goal, _ := n.State.Type.Resting(c.Goal)
			for port, active := range n.State.Active {
				if active && goal.Active[port] && !t.engine.Active(id, port) {
					down = append(down, n.Name)
				}
			}
		}
	}
	// A claim that is given up for a newcomer who never gets there is a service that is down.
	for _, order := range t.plan.Program.Orders {
		giver, taker := order.After, order.Before
		if giver.Kind == concerto.Released && giver.Count == 0 && t.acted[t.nodes[giver.Instance]] &&
			!changes[taker.Instance].Removed && !finished(taker.Instance) {
			down = append(down, giver.Instance)
		}
	}
	return down
}
