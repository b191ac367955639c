// Package placement assigns instances to hosts at least cost. It counts in
// integers and bounds its searches by steps, so every machine gives the same answer.
package placement

import (
	"errors"
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/phrase"
)

// Limits that keep memory small and sums within an int64.
const (
	MaxHosts     = 2_000
	MaxInstances = 10_000
	MaxQuantity  = 100_000_000_000_000
	// MaxMachineTypes and MaxPairs bound renting. A pair is an instance and a host, or a machine that may be rented.
	MaxMachineTypes = 100
	MaxPairs        = 40_000_000
)

// The ways to have no placement.
var (
	ErrInfeasible = errors.New("the placement is infeasible")
	ErrGaveUp     = errors.New("the search gave up, though a placement may exist")
	ErrOverBudget = errors.New("the budget is too low")
)

// Host is a machine. It has none of a dimension that Capacity leaves out.
type Host struct {
	Name     string
	Capacity map[string]int64
	Cost     int64
	Labels   map[string]string
}

// Instance is something to place.
type Instance struct {
	Name            string
	Demand          map[string]int64
	Labels          map[string]string
	Apart, Together []string
	// SpreadBy shares each of the instance's Apart groups out over the values of a label.
	SpreadBy    string
	CurrentHost string
	// With a nil MoveCost the instance moves only if it has to.
	MoveCost *int64
}

// Problem is what to place where. Quantities and costs are from 0 to MaxQuantity.
type Problem struct {
	Hosts        []Host
	Instances    []Instance
	MachineTypes []MachineType
	// Budget is nil for none.
	Budget *int64
	// States holds the hosts and machines that are not Up.
	States map[string]State
	// Frozen keeps every instance on its current host, unless that is emptied or gone.
	Frozen bool
	// Units gives, for messages, how many of a dimension's units make 1.
	Units map[string]int64
}

// CostScale is how many units of cost make 1 in a message.
const CostScale = 1_000_000

// State says what a host may hold.
type State uint8

// A Silent host keeps its instances and gets no others. A Drained or Lost one is emptied.
const (
	Up State = iota
	Silent
	Drained
	Lost
)

func (s State) emptied() bool { return s == Drained || s == Lost }

// Solution is a placement that keeps every rule.
type Solution struct {
	Assignment map[string]string
	// UsedHosts and Moves, the instances that change host, are sorted.
	UsedHosts, Moves []string
	// Machines gives the type of each rented machine.
	Machines map[string]string
	// No placement costs less than LowerBound, unless it moves more instances that have no MoveCost.
	Cost, LowerBound int64
}

// Solve finds a cheap placement, and for a small problem the cheapest.
func Solve(p Problem) (Solution, error) {
	s, err := p.solve()
	switch {
	case errors.Is(err, ErrInfeasible) || errors.Is(err, ErrGaveUp):
		return s, fmt.Errorf("%w%s%s", err, p.blameStates(), p.blameMax())
	case err == nil && p.Budget != nil && s.Cost > *p.Budget:
		return Solution{}, p.overBudget(s)
	}
	return s, err
}

func (p Problem) solve() (Solution, error) {
	m, err := newModel(p)
	if err == nil {
		err = m.proveInfeasible()
	}
	if err != nil {
		return Solution{}, err
	}
	bound, best := m.lowerBound(true), m.construct()
	// Small problems end here, and are spared the long search.
	proven := m.searchExactly(&best, bound, exactSteps/100)
	if !proven {
		m.improveAmongFew(&best, bound)
		proven = m.searchExactly(&best, bound, exactSteps)
	}
	if left := best.unplaced(); len(left) > 0 {
		if proven {
			return Solution{}, fmt.Errorf(
				"%w: every arrangement breaks a rule; the closest one found has no room for %s",
				ErrInfeasible, m.names(left))
		}
		return Solution{}, fmt.Errorf("%w: it found no room for %s", ErrGaveUp, m.names(left))
	}
	if proven {
		bound = best.cost
	}
	return m.solution(best, bound), nil
}

func (m *model) solution(best layout, bound int64) Solution {
	s := Solution{Assignment: map[string]string{}, Machines: map[string]string{}}
	var penalty int64
	names := m.finalNames(best)
	for i, it := range m.items {
		host := names[best.host[i]]
		if machine, rented := m.rentals[m.hosts[best.host[i]].Name]; rented {
			s.Machines[host] = machine.typeName
		}
		s.UsedHosts = append(s.UsedHosts, host)
		for _, member := range it.members {
			s.Assignment[member.Name] = host
			if member.CurrentHost != "" && member.CurrentHost != host {
				s.Moves = append(s.Moves, member.Name)
				if member.MoveCost == nil && m.hasHost(member.CurrentHost) {
					penalty += m.penalty
				}
			}
		}
	}
	slices.Sort(s.Moves)
	slices.Sort(s.UsedHosts)
	s.UsedHosts = slices.Compact(s.UsedHosts)
	s.Cost, s.LowerBound = (best.cost-penalty)*m.unit, max(bound-penalty, m.boundWithoutMoves())*m.unit
	return s
}

func (m *model) names(items []int) string {
	var names []string
	for _, i := range items {
		for _, member := range m.items[i].members {
			names = append(names, member.Name)
		}
	}
	slices.Sort(names)
	return phrase.List(names, 10)
}
