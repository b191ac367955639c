package config

import (
	"maps"
	"math"
	"math/big"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/design/placement"
	"terraform-provider-concerto/internal/diag"
)

const (
	maxCost       = 1e8
	maxDimensions = 100
)

var (
	placementHostKeys     = []string{"capacity", "cost", "labels", "state"}
	machineTypeKeys       = []string{"capacity", "cost", "labels", "max"}
	placementStates       = map[concerto.HostState]placement.State{concerto.HostDrained: placement.Drained, concerto.HostLost: placement.Lost}
	placementInstanceKeys = []string{"demand", "labels", "apart", "together", "spread_by", "current_host", "move_cost"}
)

// placementReader knows what the hosts offer, so that it can catch misspelt names in instances.
type placementReader struct {
	// largest is the highest capacity of each dimension.
	largest map[string]float64
	labels  map[string]bool
	// open means that the hosts are none or not all known, and so prove no name wrong.
	open bool
}

// Placement reads the arguments of a concerto_placement. Costs come out in millionths.
func Placement(arguments Value) (placement.Problem, diag.List) {
	var r Reader
	problem := placement.Problem{States: map[string]placement.State{}, Units: map[string]int64{}}
	hosts, instances := r.Root("hosts", arguments.Get("hosts")), r.Root("instances", arguments.Get("instances"))
	types := r.Root("machine_types", arguments.Get("machine_types"))
	if !hosts.AtMost(placement.MaxHosts, "hosts") || !instances.AtMost(placement.MaxInstances, "instances") ||
		!types.AtMost(placement.MaxMachineTypes, "machine types") {
		return problem, r.Problems()
	}
	p := placementReader{largest: largestCapacities(slices.Concat(hosts.value.Items, types.value.Items)), labels: map[string]bool{}}
	if len(p.largest) > maxDimensions {
		hosts.Errorf("There are %d dimensions of capacity; the limit is %d.", len(p.largest), maxDimensions)
	}
	for dimension := range p.largest {
		problem.Units[dimension] = p.unit(dimension)
	}
	for name, n := range hosts.Entries() {
		if n.CheckName(name, true); n.Object(placementHostKeys...) {
			problem.Hosts = append(problem.Hosts, p.host(name, n))
			if state, notUp := placementStates[readHostState(n.Get("state"))]; notUp {
				problem.States[name] = state
			}
		}
	}
	for name, n := range types.Entries() {
		if n.CheckName(name, true); n.Object(machineTypeKeys...) {
			most := n.Get("max").Int(placement.Unlimited, 0, math.MaxInt32)
			problem.MachineTypes = append(problem.MachineTypes, placement.MachineType{Host: p.host(name, n), Max: most})
		}
	}
	p.open = !hosts.Known() || !types.Known() || len(problem.Hosts)+len(problem.MachineTypes) == 0 || r.mistakes > 0
	if budget := r.Root("budget", arguments.Get("budget")); !budget.Absent() {
		problem.Budget = new(budget.fixedPoint(maxCost, placement.CostScale, false))
	}
	for name, n := range instances.Entries() {
		if n.CheckName(name, true); n.Object(placementInstanceKeys...) {
			problem.Instances = append(problem.Instances, p.instance(name, n))
		}
	}
	return problem, r.Problems()
}

func largestCapacities(hosts []Value) map[string]float64 {
	largest := map[string]float64{}
	for _, host := range hosts {
		capacity := host.Get("capacity")
		for i, name := range capacity.Keys {
			if amount, ok := finite(capacity.Items[i].Text); ok {
				largest[name] = max(largest[name], amount)
			}
		}
	}
	return largest
}

func (p *placementReader) host(name string, n Node) placement.Host {
	h := placement.Host{Name: name, Capacity: map[string]int64{}, Labels: map[string]string{}, Cost: placement.CostScale}
	for dimension, amount := range n.Get("capacity").Entries() {
		h.Capacity[dimension] = p.quantity(dimension, amount, false)
	}
	for key, value := range n.Get("labels").Entries() {
		h.Labels[key], p.labels[key] = value.TextOr(""), true
	}
	if cost := n.Get("cost"); !cost.Absent() {
		h.Cost = cost.fixedPoint(maxCost, placement.CostScale, true)
	}
	return h
}

func (p *placementReader) instance(name string, n Node) placement.Instance {
	i := placement.Instance{
		Name: name, Demand: map[string]int64{}, Labels: map[string]string{},
		Apart: n.Get("apart").groupNames(), Together: n.Get("together").groupNames(),
		SpreadBy: n.Get("spread_by").TextOr(""), CurrentHost: n.Get("current_host").TextOr(""),
	}
	for dimension, amount := range n.Get("demand").Entries() {
		if i.Demand[dimension] = p.quantity(dimension, amount, true); i.Demand[dimension] > 0 && !p.open {
			if _, offered := p.largest[dimension]; !offered {
				amount.Errorf("The placement is infeasible: no host has a capacity %s.%s", quote(dimension), suggestion(dimension, p.largest))
			}
		}
	}
	checkLabel := func(at Node, key string) {
		if !p.open && !p.labels[key] {
			at.Errorf("The placement is infeasible: no host has a label %s.%s", quote(key), suggestion(key, p.labels))
		}
	}
	for key, value := range n.Get("labels").Entries() {
		i.Labels[key] = value.TextOr("")
		checkLabel(value, key)
	}
	if i.SpreadBy != "" {
		checkLabel(n.Get("spread_by"), i.SpreadBy)
	}
	if cost := n.Get("move_cost"); !cost.Absent() {
		i.MoveCost = new(cost.fixedPoint(maxCost, placement.CostScale, true))
	}
	return i
}

func suggestion[T any](name string, valid map[string]T) string {
	if len(valid) == 0 {
		return ""
	}
	return " Did you mean " + quote(nearest(name, maps.Keys(valid))) + "?"
}

// groupNames reads one name or a list of them. An empty name is no group.
func (n Node) groupNames() []string {
	names := []string{n.value.Text}
	if !n.value.scalar() {
		names = n.Set(func(Node, string) bool { return true })
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (p *placementReader) quantity(dimension string, n Node, roundUp bool) int64 {
	return n.fixedPoint(placement.MaxQuantity-1, p.unit(dimension), roundUp)
}

// unit keeps as many decimals as the dimension's largest capacity leaves room for.
func (p *placementReader) unit(dimension string) int64 {
	factor := int64(1e6)
	for factor > 1 && p.largest[dimension] >= float64(placement.MaxQuantity/factor) {
		factor /= 10
	}
	return factor
}

// fixedPoint reads a number from 0 to limit in decimal, so that 0.1 + 0.2 fits in 0.3.
func (n Node) fixedPoint(limit float64, factor int64, roundUp bool) int64 {
	f := n.Number(0)
	if f < 0 || f > limit {
		n.Errorf("Must be from 0 to %.0f.", limit)
		return 0
	}
	exact, _ := new(big.Rat).SetString(NumberValue(f).Text)
	whole, rest := new(big.Int).QuoRem(new(big.Int).Mul(exact.Num(), big.NewInt(factor)), exact.Denom(), new(big.Int))
	if whole.Cmp(big.NewInt(placement.MaxQuantity)) >= 0 {
		return placement.MaxQuantity // More than any host has.
	}
	if roundUp && rest.Sign() > 0 {
		return whole.Int64() + 1
	}
	return whole.Int64()
}
