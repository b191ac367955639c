package config

import (
	"maps"
	"math/big"
	"slices"

	"terraform-provider-concerto/internal/design/placement"
	"terraform-provider-concerto/internal/diag"
)

// CostScale is how many of a placement.Problem's units of cost make 1.
const CostScale = 1_000_000

const (
	maxCost       = 1e8
	maxDimensions = 100
)

var (
	placementHostKeys     = []string{"capacity", "cost", "labels"}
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
	var problem placement.Problem
	hosts, instances := r.Root("hosts", arguments.Get("hosts")), r.Root("instances", arguments.Get("instances"))
	if !hosts.AtMost(placement.MaxHosts, "hosts") || !instances.AtMost(placement.MaxInstances, "instances") {
		return problem, r.Problems()
	}
	p := placementReader{largest: map[string]float64{}, labels: map[string]bool{}}
	for _, host := range hosts.value.Items {
		capacity := host.Get("capacity")
		for i, name := range capacity.Keys {
			if amount, ok := finite(capacity.Items[i].Text); ok {
				p.largest[name] = max(p.largest[name], amount)
			}
		}
	}
	if len(p.largest) > maxDimensions {
		hosts.Errorf("There are %d dimensions of capacity; the limit is %d.", len(p.largest), maxDimensions)
	}
	for name, n := range hosts.Entries() {
		if n.CheckName(name, true); n.Object(placementHostKeys...) {
			problem.Hosts = append(problem.Hosts, p.host(name, n))
		}
	}
	p.open = !hosts.Known() || len(problem.Hosts) == 0 || r.mistakes > 0
	for name, n := range instances.Entries() {
		if n.CheckName(name, true); n.Object(placementInstanceKeys...) {
			problem.Instances = append(problem.Instances, p.instance(name, n))
		}
	}
	return problem, r.Problems()
}

func (p *placementReader) host(name string, n Node) placement.Host {
	h := placement.Host{Name: name, Capacity: map[string]int64{}, Labels: map[string]string{}, Cost: CostScale}
	for dimension, amount := range n.Get("capacity").Entries() {
		h.Capacity[dimension] = p.quantity(dimension, amount, false)
	}
	for key, value := range n.Get("labels").Entries() {
		h.Labels[key], p.labels[key] = value.TextOr(""), true
	}
	if cost := n.Get("cost"); !cost.Absent() {
		h.Cost = cost.fixedPoint(maxCost, CostScale, true)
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
		i.MoveCost = new(cost.fixedPoint(maxCost, CostScale, true))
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

// quantity keeps as many decimals as the dimension's largest capacity leaves room for.
func (p *placementReader) quantity(dimension string, n Node, roundUp bool) int64 {
	factor := int64(1e6)
	for factor > 1 && p.largest[dimension] >= float64(placement.MaxQuantity/factor) {
		factor /= 10
	}
	return n.fixedPoint(placement.MaxQuantity-1, factor, roundUp)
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
