package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
)

// solve finds ways, writes them down and checks the program. After a deadlock it
// changes the least that could undo it, and starts again.
func (p *planning) solve(world *concerto.World) *draft {
	for round := 0; ; round++ {
		if failed := p.findWays(); failed != nil {
			if !failed.cutShort && unpinRemovals(failed.involved()) {
				continue
			}
			if failed.certain || failed.cutShort {
				p.explainFailure(failed, failed.certain)
				return nil
			}
			if verdict := p.untangle(failed.involved()); verdict != untangled {
				p.explainFailure(failed, verdict == hopeless)
				return nil
			}
			continue
		}
		if p.checkCaps(); p.problems != nil {
			return nil
		}
		d := p.write()
		engine, err := concerto.Verify(world, &d.Program)
		if err != nil {
			p.problems = diag.List{{Kind: diag.Bug, Summary: "The planner wrote a faulty program", Detail: "This is a bug in the provider; nothing was changed. " + err.Error()}}
			return nil
		}
		if engine.Finished() {
			return d
		}
		p.effort += 10 * len(p.subjects)
		for _, k := range p.knots(engine.Blocks()) {
			p.undo(k, d, round)
		}
		if p.problems != nil {
			return nil
		}
	}
}

// exactRemovals is the largest knot of removals that is searched before a guard is waived.
const exactRemovals = 4

// undo changes something about a knot for the next round, or reports it.
func (p *planning) undo(k knot, d *draft, round int) {
	if p.effort < effortLimit && p.repair(k, d, round) {
		return
	}
	onlyRemovals := !slices.ContainsFunc(k.subjects, func(s *subject) bool { return !s.removed() })
	verdict := undecided
	if !onlyRemovals || len(k.subjects) <= exactRemovals {
		verdict = p.untangle(k.subjects)
	}
	if verdict != untangled && (!onlyRemovals || !p.waive(k, d)) {
		p.explainKnot(k, verdict == hopeless)
	}
}

// unpinRemovals frees instances that are removed from ways that the exact search
// chose in vain. They can always settle for less, so they never stand in the way.
func unpinRemovals(subjects []*subject) bool {
	if slices.ContainsFunc(subjects, func(s *subject) bool { return !s.removed() }) {
		return false
	}
	freed := false
	for _, s := range subjects {
		if s.pinned != nil {
			s.pinned, freed = nil, true
			for _, u := range s.uses {
				u.turnOf = nil
			}
		}
	}
	return freed
}

// involved lists the subjects whose ways led to a failure.
func (f *failure) involved() []*subject {
	var found []*subject
	seen := map[*failure]bool{f: true}
	for todo := []*failure{f}; len(todo) > 0; todo = todo[1:] {
		s := todo[0].subject
		found = append(found, s)
		for _, d := range todo[0].duties {
			switch {
			case d.cause != nil && !seen[d.cause]:
				seen[d.cause], todo = true, append(todo, d.cause)
			case d.kind == runTrigger || d.kind == applyParam:
			case d.port < len(s.uses):
				for _, o := range slices.Concat(s.uses[d.port].relied, s.uses[d.port].members) {
					found = append(found, o.provider)
				}
			case s.offers[d.port] != nil:
				for _, u := range s.offers[d.port].users {
					found = append(found, u.user)
				}
			}
		}
	}
	return found
}

// knot is a set of instances that wait only for each other.
type knot struct {
	subjects []*subject
	blocks   []concerto.Block
}

// knots finds the strongly connected sets that wait for nothing outside (Tarjan's algorithm).
func (p *planning) knots(blocks []concerto.Block) []knot {
	count := len(p.engineOrder)
	out := make([][]concerto.Block, count)
	for _, b := range blocks {
		out[b.Node] = append(out[b.Node], b)
	}
	index, low, component := make([]int, count), make([]int, count), make([]int, count)
	var stack []concerto.NodeID
	var knots []knot
	visited := 0
	var visit func(n concerto.NodeID)
	visit = func(n concerto.NodeID) {
		visited++
		index[n], low[n] = visited, visited
		base := len(stack)
		stack = append(stack, n)
		for _, b := range out[n] {
			if index[b.On] == 0 {
				visit(b.On)
			}
			if component[b.On] == 0 {
				low[n] = min(low[n], low[b.On])
			}
		}
		if low[n] != index[n] {
			return
		}
		members := stack[base:]
		stack = stack[:base]
		slices.Sort(members)
		var k knot
		for _, m := range members {
			component[m] = index[n]
			k.subjects, k.blocks = append(k.subjects, p.engineOrder[m]), append(k.blocks, out[m]...)
		}
		// An instance that waits for nothing has finished: whoever waits for it waits in vain.
		escapes := func(b concerto.Block) bool { return component[b.On] != index[n] && len(out[b.On]) > 0 }
		if len(k.blocks) == 0 || slices.ContainsFunc(k.blocks, escapes) {
			return
		}
		for _, b := range k.blocks {
			if component[b.On] != index[n] {
				k.subjects = append(k.subjects, p.engineOrder[b.On])
			}
		}
		knots = append(knots, k)
	}
	for _, b := range blocks {
		if index[b.Node] == 0 {
			visit(b.Node)
		}
	}
	return knots
}
