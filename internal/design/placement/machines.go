package placement

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Unlimited is the Max of a machine type that has none.
const Unlimited = math.MaxInt32

// MachineType is a sort of host that may be rented. Its machines are called <Name>-1, <Name>-2 and so on.
type MachineType struct {
	Host
	Max int
}

// rental is a machine that the search may use. A fresh one is nobody's current host.
type rental struct {
	typeName string
	fresh    bool
}

func machineName(typeName string, number int) string { return typeName + "-" + strconv.Itoa(number) }

func machineNumber(name string) int {
	number, _ := strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
	return number
}

func byNumber(a, b string) int { return cmp.Compare(machineNumber(a), machineNumber(b)) }

// typeOf returns the type that would give a machine this name, or nil.
func (p Problem) typeOf(name string) *MachineType {
	for k, t := range p.MachineTypes {
		if number := machineNumber(name); number > 0 && name == machineName(t.Name, number) {
			return &p.MachineTypes[k]
		}
	}
	return nil
}

// candidates turns the machine types into hosts: the machines that instances are on, and enough fresh ones.
func (p Problem) candidates() (machines []Host, rentals map[string]rental, err error) {
	if len(p.MachineTypes) == 0 {
		return nil, nil, nil
	}
	taken, kept := map[string]bool{}, map[string][]string{}
	for _, h := range p.Hosts {
		taken[h.Name] = true
	}
	for _, instance := range p.Instances {
		name := instance.CurrentHost
		if t := p.typeOf(name); t != nil && !taken[name] && !p.States[name].emptied() {
			kept[t.Name] = append(kept[t.Name], name)
		}
		taken[name] = true
	}
	rentals = map[string]rental{}
	bundles := bundle(p.Instances)
	for _, t := range p.MachineTypes {
		names := slices.SortedFunc(slices.Values(kept[t.Name]), byNumber)
		for number, wanted := 1, min(t.Max, len(names)+enoughMachines(t.Host, bundles)); len(names) < wanted; number++ {
			if name := machineName(t.Name, number); !taken[name] && p.States[name] == Up {
				names = append(names, name)
			}
		}
		for _, name := range names[:min(len(names), t.Max)] {
			machines, rentals[name] = append(machines, Host{name, t.Capacity, t.Cost, t.Labels}), rental{t.Name, !taken[name]}
		}
		if hosts := len(p.Hosts) + len(machines); hosts*len(p.Instances) > MaxPairs {
			return nil, nil, fmt.Errorf("%d instances may be placed on at most %d hosts and machines, and these machine types "+
				"come to more. Give the small types a max, or leave them out", len(p.Instances), MaxPairs/len(p.Instances))
		}
	}
	return machines, rentals, nil
}

// enoughMachines packs all that a type can hold onto that type alone. No placement gains by renting more of it.
func enoughMachines(machine Host, bundles [][]Instance) int {
	dimensions := slices.Sorted(maps.Keys(machine.Capacity))
	var capacity []int64
	for _, name := range dimensions {
		capacity = append(capacity, machine.Capacity[name])
	}
	type load struct {
		demand []int64
		apart  []string
	}
	var loads []load
	for _, members := range bundles {
		l, suits := load{demand: make([]int64, len(dimensions))}, labelled(machine, members)
		for _, member := range members {
			l.apart = append(l.apart, member.Apart...)
			for name, amount := range member.Demand {
				if d, has := slices.BinarySearch(dimensions, name); has {
					l.demand[d] += amount
				} else if amount > 0 {
					suits = false
				}
			}
		}
		if suits && within(l.demand, capacity) {
			loads = append(loads, l)
		}
	}
	// The order must not depend on that of the input.
	slices.SortFunc(loads, func(a, b load) int {
		return cmp.Or(slices.Compare(b.demand, a.demand), slices.Compare(a.apart, b.apart))
	})
	type seat struct {
		machine int
		group   string
	}
	rooms, seated := [][]int64{slices.Clone(capacity)}, map[seat]bool{}
	for _, l := range loads {
		k := 0
		for k < len(rooms) && (!within(l.demand, rooms[k]) || slices.ContainsFunc(l.apart, func(g string) bool { return seated[seat{k, g}] })) {
			k++
		}
		if k == len(rooms) {
			rooms = append(rooms, slices.Clone(capacity))
		}
		for d, amount := range l.demand {
			rooms[k][d] -= amount
		}
		for _, g := range l.apart {
			seated[seat{k, g}] = true
		}
	}
	return len(rooms)
}

// fresh lists the fresh machines of each type, by rising number.
func (m *model) fresh() [][]int {
	byType := map[string][]int{}
	for _, h := range sortedBy(len(m.hosts), func(h int) int64 { return int64(machineNumber(m.hosts[h].Name)) }) {
		if machine := m.rentals[m.hosts[h].Name]; machine.fresh {
			byType[machine.typeName] = append(byType[machine.typeName], h)
		}
	}
	return slices.SortedFunc(maps.Values(byType), func(a, b []int) int { return a[0] - b[0] })
}

func (l layout) used() map[int]bool {
	used := map[int]bool{}
	for _, h := range l.host {
		used[h] = true
	}
	return used
}

// finalNames names the hosts of a layout. The fresh machines that it uses get the lowest free numbers.
func (m *model) finalNames(l layout) map[int]string {
	names, used := map[int]string{}, l.used()
	for h, host := range m.hosts {
		names[h] = host.Name
	}
	for _, machines := range m.fresh() {
		for k, h := range slices.DeleteFunc(slices.Clone(machines), func(h int) bool { return !used[h] }) {
			names[h] = m.hosts[machines[k]].Name
		}
	}
	return names
}

// improveAmongFew improves a layout without most of the fresh machines that it leaves empty, since they would use up the steps.
func (m *model) improveAmongFew(best *layout, bound int64) {
	used, spare := best.used(), map[int]bool{}
	for _, machines := range m.fresh() {
		empty := slices.DeleteFunc(machines, func(h int) bool { return used[h] })
		for _, h := range empty[min(len(empty), 4+len(used)/16+best.missing):] {
			spare[h] = true
		}
	}
	if len(spare) == 0 {
		m.improve(best, bound)
		return
	}
	var hosts []Host
	for h, host := range m.hosts {
		if !spare[h] {
			hosts = append(hosts, host)
		}
	}
	few, _ := m.problem.modelOn(hosts, m.rentals) // Fewer hosts cannot cost more than the model could count.
	var improved layout
	few.adopt(m, *best).offer(&improved)
	few.improve(&improved, few.lowerBound(true))
	m.adopt(few, improved).offer(best)
}

// adopt takes over a layout from a model of the same problem on other hosts.
func (m *model) adopt(other *model, l layout) *state {
	s := m.newState()
	for i, h := range l.host {
		if h != nowhere {
			own, _ := m.hostIndex(other.hosts[h].Name)
			s.put(i, own)
		}
	}
	return s
}
