package concerto

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Type is a compiled Definition. Places, transitions and ports are numbered in
// name order. A Type caches its executions, so it serves one goroutine at a time.
type Type struct {
	Name        string
	Def         Definition
	Places      []string
	Initial     int
	Transitions []Transition
	Behaviors   []string
	// Ports holds use ports, then provide ports, then claims.
	Ports []Port

	placeIndex, transitionIndex map[string]int
	portIndex                   [3]map[string]int
	outputs                     map[string]bool
	// outgoing lists transitions by behavior and source place.
	outgoing map[string]map[int][]int
	// behaviorsAt lists, by place, the behaviors that leave it.
	behaviorsAt [][]string
	// spots and portsAt are indexed by Spot.
	spots      []Token
	portsAt    [][]int
	states     map[string]*State
	executions map[executionKey]*Execution
	// asides remembers the results of State.Aside.
	asides  map[[2]*State]*State
	reboots bool
}

// Transition is a TransitionDef with its places resolved.
type Transition struct {
	TransitionDef
	Name   string
	Source int
	Dests  []int
	// Applies lists the parameters that it puts into effect.
	Applies []string
	// Takes lists the ports and claims that it renews: it begins a new epoch without leaving them.
	Takes []int
	// Implied is set for a step that no type declares: the closing check, or a checkpoint.
	Implied bool
	before  Spot
}

// ClosingCheck stands for the wait until an instance has passed its checks, where a transition is expected.
var ClosingCheck = &Transition{Name: "check", Implied: true}

// PortKind tells use ports, provide ports and claims apart.
type PortKind int

// The kinds of port. A claim is a port on something of the host.
const (
	Use PortKind = iota
	Provide
	Claim
)

// Port is a set of spots. It is active while a token is on one of them.
type Port struct {
	Name string
	Kind PortKind
	// Renewable is set when some transition lists the port in Takes.
	Renewable bool
	// Reads is set when the port includes a transition. Only a transition's script can see the port's data.
	Reads bool
}

// Spot numbers a position that a token can have in one type. Places come first.
type Spot int32

// Phase says where a token is.
type Phase uint8

// A token is on a place, or before, on or after a transition.
const (
	OnPlace Phase = iota
	Before
	On
	After
)

// Token describes a Spot. Place is the destination when Phase is After.
type Token struct {
	Phase      Phase
	Place      int
	Transition int
}

// Compile numbers a definition. It reports only what would break the engine.
// Package config finds those mistakes first, and says where they are.
func Compile(name string, def Definition) (*Type, error) {
	t := &Type{
		Name: name, Def: def,
		outputs:    map[string]bool{},
		outgoing:   map[string]map[int][]int{},
		states:     map[string]*State{},
		executions: map[executionKey]*Execution{},
		asides:     map[[2]*State]*State{},
	}
	if err := t.numberNet(); err != nil {
		return nil, fmt.Errorf("type %s: %w", name, err)
	}
	if err := t.numberPorts(); err != nil {
		return nil, fmt.Errorf("type %s: %w", name, err)
	}
	return t, nil
}

func (t *Type) numberNet() error {
	places := map[string]bool{t.Def.Initial: true}
	for _, d := range t.Def.Transitions {
		places[d.From] = true
		for _, to := range d.To {
			places[to] = true
		}
	}
	t.Places = slices.Sorted(maps.Keys(places))
	t.placeIndex = indexOf(t.Places)
	t.Initial = t.placeIndex[t.Def.Initial]
	t.behaviorsAt = make([][]string, len(t.Places))
	for p := range t.Places {
		t.spots = append(t.spots, Token{Place: p})
	}
	names := slices.Sorted(maps.Keys(t.Def.Transitions))
	t.transitionIndex = indexOf(names)
	for i, name := range names {
		d := t.Def.Transitions[name]
		if len(d.To) == 0 {
			return fmt.Errorf("transition %s leads nowhere", name)
		}
		tr := Transition{TransitionDef: d, Name: name, Source: t.placeIndex[d.From], before: Spot(len(t.spots))}
		t.spots = append(t.spots, Token{Phase: Before, Transition: i}, Token{Phase: On, Transition: i})
		for _, to := range d.To {
			tr.Dests = append(tr.Dests, t.placeIndex[to])
			t.spots = append(t.spots, Token{Phase: After, Transition: i, Place: t.placeIndex[to]})
		}
		t.Transitions, t.reboots = append(t.Transitions, tr), t.reboots || d.Reboots
		for _, output := range d.Outputs {
			t.outputs[output] = true
		}
		t.behaviorsAt[tr.Source] = append(t.behaviorsAt[tr.Source], d.Behavior)
		if t.outgoing[d.Behavior] == nil {
			t.outgoing[d.Behavior] = map[int][]int{}
		}
		t.outgoing[d.Behavior][tr.Source] = append(t.outgoing[d.Behavior][tr.Source], i)
	}
	t.Behaviors = slices.Sorted(maps.Keys(t.outgoing))
	for _, param := range slices.Sorted(maps.Keys(t.Def.Params)) {
		for _, by := range t.Def.Params[param].AppliedBy {
			i, ok := t.transitionIndex[by]
			if !ok {
				return fmt.Errorf("parameter %s names no transition %s", param, by)
			}
			t.Transitions[i].Applies = append(t.Transitions[i].Applies, param)
		}
	}
	return nil
}

func (t *Type) numberPorts() error {
	t.portsAt = make([][]int, len(t.spots))
	for kind := range t.portIndex {
		t.portIndex[kind] = map[string]int{}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Def.Uses)) {
		if err := t.addPort(Use, name, t.Def.Uses[name].During, t.Def.Uses[name].AppliedBy); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Def.Provides)) {
		if err := t.addPort(Provide, name, t.Def.Provides[name].During, nil); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Def.Claims)) {
		var renewedBy []string
		for param, d := range t.Def.Params {
			if strings.Contains(name, "{"+param+"}") {
				renewedBy = append(renewedBy, d.AppliedBy...)
			}
		}
		if err := t.addPort(Claim, name, t.Def.Claims[name], renewedBy); err != nil {
			return err
		}
	}
	return nil
}

func (t *Type) addPort(kind PortKind, name string, during, renewedBy []string) error {
	index := len(t.Ports)
	port := Port{Name: name, Kind: kind}
	listed := make([]bool, len(t.Places))
	named := make([]bool, len(t.Transitions))
	for _, element := range during {
		if p, ok := t.placeIndex[element]; ok {
			listed[p] = true
		} else if i, ok := t.transitionIndex[element]; ok && kind != Provide {
			named[i] = true
		} else {
			return fmt.Errorf("port %s names no place %s", name, element)
		}
	}
	for i, tr := range t.Transitions {
		// The undo between attempts runs while the token is on the transition, so that is in the undo's use ports.
		if undo, ok := t.transitionIndex[tr.Undo]; ok && tr.Retries > 0 && kind == Use &&
			slices.Contains(during, t.Transitions[undo].Name) {
			named[i] = true
		}
	}
	join := func(s Spot, member bool) {
		if member {
			t.portsAt[s] = append(t.portsAt[s], index)
		}
	}
	for p := range t.Places {
		join(Spot(p), listed[p])
	}
	for i := range t.Transitions {
		tr := &t.Transitions[i]
		inside := listed[tr.Source] && !slices.ContainsFunc(tr.Dests, func(p int) bool { return !listed[p] })
		// A claim also covers the actions that lead in and out, since those take and free the thing claimed.
		touches := listed[tr.Source] || slices.ContainsFunc(tr.Dests, func(p int) bool { return listed[p] })
		if !named[i] && !inside && (kind != Claim || !touches) {
			continue
		}
		port.Reads = true
		join(tr.before, listed[tr.Source])
		join(t.OnSpot(i), true)
		for arm, p := range tr.Dests {
			join(t.AfterSpot(i, arm), listed[p])
		}
		if slices.Contains(renewedBy, tr.Name) {
			tr.Takes = append(tr.Takes, index)
			port.Renewable = true
		}
	}
	t.portIndex[kind][name] = index
	t.Ports = append(t.Ports, port)
	return nil
}

func indexOf(names []string) map[string]int {
	index := make(map[string]int, len(names))
	for i, name := range names {
		index[name] = i
	}
	return index
}

// TransitionIndex finds a transition by name.
func (t *Type) TransitionIndex(name string) (int, bool) {
	i, ok := t.transitionIndex[name]
	return i, ok
}

// PortIndex finds a port by kind and name.
func (t *Type) PortIndex(kind PortKind, name string) (int, bool) {
	i, ok := t.portIndex[kind][name]
	return i, ok
}

// Renamed is the same type under another name.
func (t *Type) Renamed(name string) *Type {
	renamed, _ := Compile(name, t.Def) // It has compiled before.
	return renamed
}

// Reboots reports whether some transition reboots its machine.
func (t *Type) Reboots() bool { return t.reboots }

// IsRole reports whether a port is a claim that one instance holds for the whole assembly.
func (p Port) IsRole() bool { return p.Kind == Claim && IsRole(p.Name) }

// EndsWithItsMachine reports whether a port is in doubt once its machine was off. A claim on the machine itself is not.
func (p Port) EndsWithItsMachine() bool { return p.Kind != Claim || p.IsRole() }

// IsRole reports whether a claim of this name reaches across hosts.
func IsRole(claim string) bool { return strings.HasPrefix(claim, AssemblyLock) }

// HasBehavior reports whether some transition belongs to the behavior.
func (t *Type) HasBehavior(name string) bool { return t.outgoing[name] != nil }

// HasOutput reports whether some transition sets the output.
func (t *Type) HasOutput(name string) bool { return t.outputs[name] }

// Outgoing lists the transitions of a behavior that leave a place.
func (t *Type) Outgoing(behavior string, place int) []int { return t.outgoing[behavior][place] }

// BeforeSpot is where a token waits for a transition to start.
func (t *Type) BeforeSpot(transition int) Spot { return t.Transitions[transition].before }

// OnSpot is where a token is while the action runs.
func (t *Type) OnSpot(transition int) Spot { return t.Transitions[transition].before + 1 }

// AfterSpot is where a token waits to enter the transition's arm-th destination.
func (t *Type) AfterSpot(transition, arm int) Spot {
	return t.Transitions[transition].before + 2 + Spot(arm)
}

// Token describes a spot.
func (t *Type) Token(s Spot) Token { return t.spots[s] }

// PortsAt lists, in order, the ports that include a spot.
func (t *Type) PortsAt(s Spot) []int { return t.portsAt[s] }

// InGroup reports whether a port includes a spot.
func (t *Type) InGroup(port int, s Spot) bool {
	_, found := slices.BinarySearch(t.portsAt[s], port)
	return found
}
