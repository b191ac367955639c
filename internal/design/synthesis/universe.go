package synthesis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// universe holds every instance that a design may have.
type universe struct {
	types map[string]*concerto.Type
	// given and candidates are in name order. Ids count through both.
	given, candidates []*node
	supplies          map[supplyKey]*supply
	// offering lists, by port name, every node that has such a provide port.
	offering  map[string][]*node
	conflicts []*conflict
}

// node is an instance that is given or may be added.
type node struct {
	id       int
	name     string
	given    bool
	instance concerto.Instance
	goal     *concerto.State
	needs    []*need
	offers   map[string]availability
	// prerequisites is by provide port, and set for candidates only.
	prerequisites map[string][]*need
	// first is set for the second instance of a candidate, which is never added without it.
	first *node
	// lacks is the need that rules a candidate out.
	lacks *need
	// expectedSize guesses how many instances come with a candidate. It only orders the search.
	expectedSize float64
	conflicts    []*conflict
}

// availability says when an instance's behaviors have a provide port up. Less is better.
type availability int

const (
	atGoal availability = iota
	onTheWay
	never
)

// need is a use port that has no connection yet.
type need struct {
	user   *node
	supply *supply
	// unused is set for a port that the user's behaviors do not enter. Nothing is added for it.
	unused    bool
	conflicts []*conflict
}

func (n *need) port() string { return n.supply.port }

func (n *need) String() string { return n.user.name + "." + n.port() }

type supplyKey struct {
	port string
	// mustStayUp is set when the provider has to be up in the end.
	mustStayUp bool
}

// supply lists who could serve a need: given instances first, then by availability, then by name.
type supply struct {
	supplyKey
	providers []*node
}

func newUniverse(request Request) *universe {
	u := &universe{types: request.Types, supplies: map[supplyKey]*supply{}, offering: map[string][]*node{}}
	taken := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(request.Instances)) {
		n, _ := u.newNode(name, request.Instances[name])
		n.given, taken[name], taken[n.instance.MovedFrom] = true, true, true
		u.given = append(u.given, n)
	}
	for _, typ := range slices.Sorted(maps.Keys(request.Candidates)) {
		first, twice := u.newNode(freeName(typ, taken), request.Candidates[typ])
		u.candidates = append(u.candidates, first)
		if twice {
			second, _ := u.newNode(freeName(typ, taken), request.Candidates[typ])
			second.first = first
			u.candidates = append(u.candidates, second)
		}
	}
	for _, m := range u.supplies {
		m.providers = slices.DeleteFunc(slices.Clone(u.offering[m.port]), func(n *node) bool { return !n.suits(m) })
		slices.SortStableFunc(m.providers, func(a, b *node) int { return cmp.Compare(a.rank(m.port), b.rank(m.port)) })
	}
	for _, c := range u.candidates {
		c.findPrerequisites()
	}
	u.ruleOut()
	u.estimateSizes()
	return u
}

// freeName depends on the type alone, so that other instances come and go without renaming this one.
func freeName(typ string, taken map[string]bool) string {
	const longestStem = 90 // leaves room for the number in a name of 100 characters
	for i := 1; ; i++ {
		if name := fmt.Sprintf("%.*s-%d", longestStem, typ, i); !taken[name] {
			taken[name] = true
			return name
		}
	}
}

// suits reports whether a node that has the supply's port has it up when it is needed.
func (n *node) suits(m *supply) bool {
	return n.offers[m.port] == atGoal || n.offers[m.port] == onTheWay && !m.mustStayUp
}

// rank is equal for providers that are equally good.
func (n *node) rank(port string) availability {
	if n.given {
		return n.offers[port]
	}
	return never + n.offers[port]
}

// newNode also reports whether two such instances can do what one cannot: serve
// each other, or have a port up at two different times.
func (u *universe) newNode(name string, instance concerto.Instance) (n *node, twice bool) {
	t := u.types[instance.Type]
	n = &node{
		id: len(u.given) + len(u.candidates), name: name, instance: instance,
		goal: t.Start(), offers: map[string]availability{},
	}
	entered, left := slices.Clone(n.goal.Active), make([]bool, len(t.Ports))
	for _, behavior := range instance.Behaviors {
		x := n.goal.Run(behavior)
		for _, period := range x.Periods {
			entered[period.Port], left[period.Port] = true, left[period.Port] || !period.Open
		}
		n.goal = x.To
	}
	for i, port := range t.Ports {
		if port.Kind != concerto.Provide {
			continue
		}
		n.offers[port.Name], twice = never, twice || left[i]
		if n.goal.Active[i] {
			n.offers[port.Name] = atGoal
		} else if entered[i] {
			n.offers[port.Name] = onTheWay
		}
		u.offering[port.Name] = append(u.offering[port.Name], n)
	}
	for i, port := range t.Ports {
		if _, connected := instance.Connections[port.Name]; port.Kind != concerto.Use || connected {
			continue
		}
		later := triggered(t, instance, i)
		key := supplyKey{port.Name, n.goal.Active[i] || later || !entered[i]}
		if u.supplies[key] == nil {
			u.supplies[key] = &supply{supplyKey: key}
		}
		open := &need{user: n, supply: u.supplies[key], unused: !entered[i] && !later}
		n.needs = append(n.needs, open)
		_, offered := n.offers[port.Name]
		twice = twice || offered && !open.unused
	}
	return n, twice
}

// triggered reports whether a behavior that has a trigger uses the port.
func triggered(t *concerto.Type, instance concerto.Instance, port int) bool {
	for i, tr := range t.Transitions {
		if _, has := instance.Triggers[tr.Behavior]; has && t.InGroup(port, t.OnSpot(i)) {
			return true
		}
	}
	return false
}

// best returns the first provider that passes a test, or nil.
func (n *need) best(accept func(*node) bool) *node {
	for _, p := range n.supply.providers {
		if p != n.user && accept(p) {
			return p
		}
	}
	return nil
}

func (n *need) unservable() bool { return !n.unused && n.best(func(*node) bool { return true }) == nil }

// ruleOut removes from the supplies each candidate that cannot start even with all the others.
func (u *universe) ruleOut() {
	ruledOut := func(c *node) bool { return c.lacks != nil }
	for left := slices.Clone(u.candidates); ; left = slices.DeleteFunc(left, ruledOut) {
		stuck := startUp(left, nil).stuck
		if len(stuck) == 0 {
			return
		}
		for _, n := range slices.Backward(stuck) {
			n.user.lacks = n
		}
		for _, m := range u.supplies {
			m.providers = slices.DeleteFunc(m.providers, ruledOut)
		}
	}
}

// estimateSizes sets expectedSize. It looks a fixed number of levels down, since candidates may need each other.
func (u *universe) estimateSizes() {
	const levels = 16
	for range levels {
		cheapest := make(map[*supply]float64, len(u.supplies))
		for _, m := range u.supplies {
			if len(m.providers) > 0 {
				smallest := slices.MinFunc(m.providers, func(a, b *node) int {
					return cmp.Compare(a.expectedSize, b.expectedSize)
				})
				cheapest[m] = smallest.expectedSize
			}
		}
		for _, c := range u.candidates {
			c.expectedSize = 1
			for _, n := range c.needs {
				if !n.unused {
					c.expectedSize += cheapest[n.supply]
				}
			}
		}
	}
}
