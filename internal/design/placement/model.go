package placement

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
)

// scale is the size of a dimension's largest host.
const scale = 1 << 20

// item is the instances that must share a host.
type item struct {
	members []Instance
	// demand is by dimension. size folds it into one number.
	demand []int64
	size   int64
	// allowed says, by host, whether the item fits there alone and finds its labels.
	allowed []bool
	// pinned is set if it may not leave its current host.
	pinned      bool
	memberships []membership
	// homes lists the allowed hosts that members are on now.
	homes []home
	// moveAll is the cost of moving every member. floor is the least move cost on any host.
	moveAll, floor int64
}

// home is a member's current host. An item that stays there saves that member's move cost.
type home struct {
	host   int
	saving int64
}

// membership says how many members of a group an item holds.
type membership struct{ group, count int }

// group allows at most limit members in each domain: a host, or a value of a label.
type group struct {
	rule string
	// domain gives, by host, the number of its domain.
	domain []int
	limit  int
	items  []int
}

// model is a Problem by index. Costs are in multiples of unit.
type model struct {
	problem Problem
	// hosts are those that may hold something. rentals lists the machines among them.
	hosts      []Host
	rentals    map[string]rental
	dimensions []string
	// capacity is by host, then by dimension. largest is the greatest capacity in each dimension.
	capacity [][]int64
	largest  []int64
	// cost and size are by host.
	cost, size []int64
	items      []item
	groups     []group
	unit       int64
	// penalty stands for a missing move cost, and exceeds any saving.
	penalty int64
	// knownBound keeps the result of boundWithoutMoves.
	knownBound *int64
}

// mulDiv is a*b/c, rounded down. The result must fit.
func mulDiv(a, b, c int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	quotient, _ := bits.Div64(high, low, uint64(c))
	return int64(quotient)
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// sortedBy lists 0 to n-1 by rising key.
func sortedBy(n int, key func(int) int64) []int {
	all := indexes(n)
	slices.SortFunc(all, func(a, b int) int { return cmp.Or(cmp.Compare(key(a), key(b)), a-b) })
	return all
}

func newModel(p Problem) (*model, error) {
	machines, rentals, err := p.candidates()
	if err != nil {
		return nil, err
	}
	hosts := slices.DeleteFunc(slices.Concat(p.Hosts, machines), func(h Host) bool { return p.States[h.Name].emptied() })
	return p.modelOn(hosts, rentals)
}

func (p Problem) modelOn(hosts []Host, rentals map[string]rental) (*model, error) {
	slices.SortFunc(hosts, func(a, b Host) int { return cmp.Compare(a.Name, b.Name) })
	m := &model{problem: p, hosts: hosts, rentals: rentals}
	instances := slices.SortedFunc(slices.Values(p.Instances), func(a, b Instance) int {
		return cmp.Compare(a.Name, b.Name)
	})
	if err := m.price(instances); err != nil {
		return nil, err
	}
	demanded := map[string]bool{}
	for _, instance := range instances {
		for name, amount := range instance.Demand {
			if amount > 0 {
				demanded[name] = true
			}
		}
	}
	m.dimensions = slices.Sorted(maps.Keys(demanded))
	m.largest = slices.Repeat([]int64{1}, len(m.dimensions))
	for _, h := range m.hosts {
		capacity := make([]int64, len(m.dimensions))
		for d, name := range m.dimensions {
			capacity[d] = h.Capacity[name]
			m.largest[d] = max(m.largest[d], capacity[d])
		}
		m.capacity, m.cost = append(m.capacity, capacity), append(m.cost, h.Cost/m.unit)
	}
	for _, capacity := range m.capacity {
		m.size = append(m.size, m.measure(capacity))
	}
	for _, members := range bundle(instances) {
		m.items = append(m.items, m.newItem(members))
	}
	m.addGroups()
	return m, nil
}

func (m *model) price(instances []Instance) error {
	var total, withoutMoveCost int64
	for _, h := range m.hosts {
		m.unit, total = gcd(m.unit, h.Cost), total+h.Cost
	}
	for _, instance := range instances {
		switch {
		case instance.CurrentHost == "":
		case instance.MoveCost == nil:
			withoutMoveCost++
		default:
			m.unit, total = gcd(m.unit, *instance.MoveCost), total+*instance.MoveCost
		}
	}
	m.unit = max(m.unit, 1)
	if m.penalty = total/m.unit + 1; m.penalty > math.MaxInt64/4/(withoutMoveCost+1) {
		return errors.New("the costs are too large for their precision; round them")
	}
	return nil
}

func (m *model) hostIndex(name string) (int, bool) {
	return slices.BinarySearchFunc(m.hosts, name, func(h Host, name string) int { return cmp.Compare(h.Name, name) })
}

func (m *model) hasHost(name string) bool {
	_, found := m.hostIndex(name)
	return found
}

// scaled expresses an amount so that the largest host has the size scale.
func (m *model) scaled(d int, amount int64) int64 {
	return mulDiv(min(amount, m.largest[d]), scale, m.largest[d])
}

func (m *model) measure(amounts []int64) int64 {
	size := int64(1)
	for d, amount := range amounts {
		size += m.scaled(d, amount)
	}
	return size
}

// bundle merges instances that are linked by Together groups.
func bundle(instances []Instance) [][]Instance {
	parent, first := indexes(len(instances)), map[string]int{}
	root := func(i int) int {
		for ; parent[i] != i; i = parent[i] {
			parent[i] = parent[parent[i]]
		}
		return i
	}
	for i, instance := range instances {
		for _, name := range instance.Together {
			if other, seen := first[name]; seen {
				parent[root(i)] = root(other)
			} else {
				first[name] = i
			}
		}
	}
	bundles := make([][]Instance, len(instances))
	for i, instance := range instances {
		bundles[root(i)] = append(bundles[root(i)], instance)
	}
	return slices.DeleteFunc(bundles, func(b []Instance) bool { return b == nil })
}

func labelled(h Host, members []Instance) bool {
	for _, member := range members {
		if _, has := h.Labels[member.SpreadBy]; member.SpreadBy != "" && !has {
			return false
		}
		for key, want := range member.Labels {
			if value, has := h.Labels[key]; !has || value != want {
				return false
			}
		}
	}
	return true
}

func within(demand, room []int64) bool {
	for d, amount := range demand {
		if amount > room[d] {
			return false
		}
	}
	return true
}

func (m *model) newItem(members []Instance) item {
	it := item{members: members, demand: make([]int64, len(m.dimensions)), allowed: make([]bool, len(m.hosts))}
	for _, member := range members {
		for d, name := range m.dimensions {
			it.demand[d] += member.Demand[name]
		}
	}
	it.size = m.measure(it.demand)
	for h, host := range m.hosts {
		it.allowed[h] = within(it.demand, m.capacity[h]) && labelled(host, members)
	}
	m.confine(&it)
	for _, member := range members {
		h, exists := m.hostIndex(member.CurrentHost)
		var cost int64
		if member.MoveCost != nil && member.CurrentHost != "" {
			cost = *member.MoveCost / m.unit
		} else if exists {
			cost = m.penalty
		}
		if it.moveAll += cost; exists && it.allowed[h] {
			it.homes = append(it.homes, home{h, cost})
		}
	}
	it.floor = it.moveAll
	for _, home := range it.homes {
		it.floor = min(it.floor, it.moveCost(home.host))
	}
	return it
}

// confine keeps an item off the silent hosts that it is not on, and on the host that it may not leave.
func (m *model) confine(it *item) {
	for _, member := range it.members {
		for name, state := range m.problem.States {
			if h, exists := m.hostIndex(name); exists && state == Silent && name != member.CurrentHost {
				it.allowed[h] = false
			}
		}
		if h, exists := m.hostIndex(member.CurrentHost); exists && (m.problem.Frozen || m.problem.States[member.CurrentHost] == Silent) {
			stays := it.allowed[h]
			clear(it.allowed)
			it.allowed[h], it.pinned = stays, true
		}
	}
}

func (it *item) moveCost(h int) int64 {
	cost := it.moveAll
	for _, home := range it.homes {
		if home.host == h {
			cost -= home.saving
		}
	}
	return cost
}

func (m *model) addGroups() {
	type key struct{ apart, label string }
	var keys []key
	members := map[key][]int{}
	join := func(k key, i int) {
		if members[k] == nil {
			keys = append(keys, k)
		}
		members[k] = append(members[k], i)
	}
	for i, it := range m.items {
		for _, member := range it.members {
			for _, name := range slices.Compact(slices.Sorted(slices.Values(member.Apart))) {
				if join(key{name, ""}, i); member.SpreadBy != "" {
					join(key{name, member.SpreadBy}, i)
				}
			}
			if len(member.Apart) == 0 && member.SpreadBy != "" {
				join(key{"", member.SpreadBy}, i)
			}
		}
	}
	eachHost := indexes(len(m.hosts))
	for _, k := range keys {
		if len(members[k]) < 2 {
			continue
		}
		g := group{rule: fmt.Sprintf("apart = %q", k.apart), domain: eachHost, limit: 1, items: members[k]}
		if k.label != "" {
			g.rule, g.domain = fmt.Sprintf("spread_by = %q", k.label), m.domains(k.label)
			g.limit = m.evenShare(g)
		}
		for _, i := range g.items {
			it := &m.items[i]
			if last := len(it.memberships) - 1; last >= 0 && it.memberships[last].group == len(m.groups) {
				it.memberships[last].count++
			} else {
				it.memberships = append(it.memberships, membership{len(m.groups), 1})
			}
		}
		m.groups = append(m.groups, g)
	}
}

func (m *model) domains(label string) []int {
	domain, byValue := make([]int, len(m.hosts)), map[string]int{}
	for h, host := range m.hosts {
		if _, seen := byValue[host.Labels[label]]; !seen {
			byValue[host.Labels[label]] = h
		}
		domain[h] = byValue[host.Labels[label]]
	}
	return domain
}

// evenShare is the fewest members for each domain that lets a group fit. Pinned members count where they are.
func (m *model) evenShare(g group) int {
	pinned, free := map[int]int{}, group{domain: g.domain}
	for _, i := range g.items {
		if it := m.items[i]; it.pinned && it.homes != nil {
			pinned[g.domain[it.homes[0].host]]++
		} else {
			free.items = append(free.items, i)
		}
	}
	open := m.reached(free)
	share, shared := 1, len(free.items)
	for domain, count := range pinned {
		if share = max(share, count); open[domain] {
			shared += count
		}
	}
	return max(share, int(ceilDiv(int64(shared), int64(max(1, len(open))))))
}

// reached holds the domains that some member of a group could use.
func (m *model) reached(g group) map[int]bool {
	reached := map[int]bool{}
	for h := range m.hosts {
		if slices.ContainsFunc(g.items, func(i int) bool { return m.items[i].allowed[h] }) {
			reached[g.domain[h]] = true
		}
	}
	return reached
}
