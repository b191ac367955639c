package config

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"terraform-provider-concerto/internal/concerto"
)

const (
	defaultTimeout        = time.Hour
	defaultRetryDelay     = 5 * time.Second
	defaultCheckTimeout   = 30 * time.Second
	defaultConnectTimeout = 5 * time.Minute

	// unknownScript stands for a script that is not known until apply.
	unknownScript = "exit 1 # known after apply"
)

type nameSet = map[string]bool

// typeInfo is what could be read of a type, even of one with mistakes.
type typeInfo struct {
	def                        concerto.Definition
	places, behaviors, outputs nameSet
	defaults                   map[string]concerto.Value
	// addresses names the parameters that hold the host's address.
	addresses nameSet
	// partial is set when names may be missing, so that a reference to one is no mistake.
	partial bool
	// shapeless is set when an unknown value could change a program.
	shapeless     bool
	timingUnknown bool
	// nestedUses lists the use ports whose variables could meet another port's.
	nestedUses []string
	// compiled is nil for a type that is shapeless or has mistakes.
	compiled *concerto.Type
}

// ReadType reads one type. It is nil if it has mistakes or its net is unknown.
func ReadType(n Node, name string) *concerto.Type { return readType(n, name).compiled }

func readType(n Node, name string) *typeInfo {
	t := &typeInfo{places: nameSet{}, behaviors: nameSet{}, outputs: nameSet{}}
	mistakes := n.reader.mistakes
	t.shapeless = n.reader.tolerate(func() {
		if !n.Object(typeKeys...) || !withinLimits(n) {
			t.partial = true
			return
		}
		t.readNet(n)
		t.readParams(n.Get("params"))
		t.checkConfirmations(n.Get("transitions"))
		t.readProvides(n.Get("provides"))
		t.readUses(n.Get("uses"))
		t.readChecks(n.Get("checks"))
		t.readClaims(n.Get("claims"))
		t.def.ManualBehaviors = n.Get("manual_behaviors").Set(t.isBehavior)
		t.def.SensitiveOutputs = n.Get("sensitive_outputs").Set(t.isOutput)
		readDescription(n)
	})
	t.partial = t.partial || t.shapeless
	if !t.partial && n.reader.mistakes == mistakes {
		var err error
		if t.compiled, err = concerto.Compile(name, t.def); err != nil {
			n.Errorf("%v.", err)
		}
	}
	return t
}

func withinLimits(n Node) bool {
	return n.Get("transitions").AtMost(MaxTransitions, "transitions") &&
		n.Get("provides").AtMost(MaxPorts, "provide ports") && n.Get("uses").AtMost(MaxPorts, "use ports") &&
		n.Get("claims").AtMost(MaxPorts, "claims") && n.Get("params").AtMost(MaxParams, "parameters")
}

func readDescription(n Node) { n.reader.tolerate(func() { n.Get("description").Text() }) }

// put keeps empty maps nil, so that equal definitions are deeply equal, also after JSON.
func put[T any](m *map[string]T, key string, value T) {
	if *m == nil {
		*m = map[string]T{}
	}
	(*m)[key] = value
}

func (t *typeInfo) readNet(n Node) {
	transitions := n.Get("transitions")
	outputs := variables{}
	unknown := n.reader.tolerate(func() {
		t.def.Initial = t.readPlace(n.Require("initial"))
		for name, entry := range transitions.Entries() {
			entry.CheckName(name, false)
			put(&t.def.Transitions, name, t.readTransition(entry, name, outputs))
		}
	})
	if unknown {
		n.reader.unknowns++
	}
	t.partial = t.partial || unknown || !transitions.Absent() && transitions.value.Kind != Map
	for _, name := range transitions.value.Keys {
		d, ok := t.def.Transitions[name]
		if !ok {
			continue
		}
		if t.places[name] {
			transitions.Get(name).Errorf("A place and a transition may not share the name %s.", quote(name))
		}
		if d.Undo != "" {
			t.isTransition(transitions.Get(name).Get("undo"), d.Undo)
		}
		if !transitions.Get(name).Get("confirm_within").Known() && t.def.Transitions[d.Undo].Destructive {
			t.timingUnknown = true
		}
		if !transitions.Get(name).Get("retries").Known() && t.def.Transitions[d.Undo].Destructive {
			// At worst there is a retry, and so a destructive undo.
			d.Retries, t.timingUnknown = 1, true
			t.def.Transitions[name] = d
		}
	}
	t.checkCycles(transitions)
	if !t.partial {
		t.checkReachable(transitions)
	}
}

func (t *typeInfo) readPlace(n Node) string {
	place := n.Name()
	if place == "" {
		t.partial = true
	} else {
		t.places[place] = true
	}
	return place
}

func (t *typeInfo) readTransition(n Node, name string, outputs variables) concerto.TransitionDef {
	d := concerto.TransitionDef{Behavior: name}
	if !n.Object(transitionKeys...) {
		t.partial = true
		return d
	}
	d.From = t.readPlace(n.Require("from"))
	d.To = t.readDestinations(n.Require("to"))
	if behavior := n.Get("behavior"); !behavior.Absent() {
		d.Behavior = behavior.Name()
	}
	t.behaviors[d.Behavior] = true
	d.Undo = n.Get("undo").Name()
	d.Destructive = n.Get("destructive").Bool(d.From != t.def.Initial && slices.Contains(d.To, t.def.Initial))
	d.Outputs = n.Get("outputs").Set(func(item Node, output string) bool {
		item.CheckName(output, false)
		if output == "next" {
			item.Errorf(`An output may not be called "next", with which a switch picks its destination.`)
		}
		outputs.claim(item, "OUTPUT_"+output, "the output "+quote(output))
		t.outputs[output] = true
		return true
	})
	t.readAction(n, func() {
		d.Run = readScript(n.Get("run"))
		d.Timeout = n.Get("timeout").timeout(defaultTimeout)
		d.Retries = n.Get("retries").Int(0, 0, MaxRetries)
		d.RetryDelay = n.Get("retry_delay").Duration(defaultRetryDelay)
		d.Sudo = n.Get("sudo").optionalBool()
		d.User = readAccount(n.Get("user"))
		d.Reboots = n.Get("reboots").Bool(false)
		d.ConfirmWithin = n.Get("confirm_within").window()
	})
	if d.Reboots && d.Run == "" {
		n.Get("reboots").Errorf(`Without "run" nothing would reboot the host.`)
	}
	if n.reader.tolerate(func() {
		if estimate := n.Get("estimate"); estimate.present() {
			d.Estimate = new(estimate.Duration(0))
		}
		d.Locks = n.Get("locks").Set(isLock)
		d.Final = !n.Get("revert").Bool(true)
	}) {
		t.timingUnknown = true
	}
	readDescription(n)
	return d
}

// readAction reads settings that matter only when a script runs.
func (t *typeInfo) readAction(n Node, read func()) {
	if n.reader.tolerate(read) {
		t.def.ActionsUnknown = true
	}
}

func (t *typeInfo) readDestinations(n Node) []string {
	if n.value.Kind != List {
		return []string{t.readPlace(n)}
	}
	var places []string
	seen := nameSet{}
	for item := range n.notEmpty("place").Items() {
		place := t.readPlace(item)
		if seen[place] && place != "" {
			item.Errorf("The place %s is listed twice.", quote(place))
		}
		seen[place] = true
		places = append(places, place)
	}
	return places
}

func readScript(n Node) string {
	script, _ := n.Text()
	if len(script) > MaxFileBytes {
		n.Errorf("The script has %d bytes; the limit is %d.", len(script), MaxFileBytes)
	}
	if !n.Known() {
		return unknownScript
	}
	return script
}

// readAccount admits the names of directory services too, such as "ann@example.org".
func readAccount(n Node) string {
	name, given := n.Text()
	switch {
	case !given:
	case name == "" || len(name) > MaxNameLength:
		n.Errorf("An account's name must have from 1 to %d characters. Leave the key out for the login user.", MaxNameLength)
	case !isAccount(name):
		n.Errorf(`%s is not an account's name. Give the name alone, such as "postgres".`, quote(name))
	}
	return name
}

func isAccount(name string) bool {
	foreign := func(c rune) bool { return unicode.IsControl(c) || c == ':' || c == '/' }
	return !strings.ContainsFunc(name, foreign) && !strings.ContainsAny(name[:1], "-#") && name == strings.TrimSpace(name)
}

func isLock(n Node, name string) bool {
	if strings.TrimPrefix(name, "assembly:") == "" || len(name) > MaxNameLength {
		n.Errorf("A lock's name must have from 1 to %d characters.", MaxNameLength)
	}
	return true
}

func (t *typeInfo) readChecks(checks Node) {
	for place, n := range checks.Entries() {
		t.isPlace(n, place)
		if !n.Object(checkKeys...) {
			continue
		}
		var d concerto.CheckDef
		d.Fallback = reference(n.Require("fallback"), t.isPlace)
		d.Undo = reference(n.Get("undo"), t.isTransition)
		t.readAction(n, func() {
			run := n.Require("run")
			if d.Run = readScript(run); run.value.Kind == String && strings.TrimSpace(d.Run) == "" {
				run.Errorf("An empty check could never fail.")
			}
			d.Timeout = n.Get("timeout").timeout(defaultCheckTimeout)
			if within := n.Get("healthy_within"); !within.Absent() {
				d.HealthyWithin = within.Duration(defaultCheckTimeout)
				d.NeedsUsers = d.HealthyWithin == 0
			}
			d.Sudo = n.Get("sudo").optionalBool()
			d.User = readAccount(n.Get("user"))
		})
		put(&t.def.Checks, place, d)
	}
}

// reference reads a name that must refer to something.
func reference(n Node, exists func(Node, string) bool) string {
	name, ok := n.Text()
	if ok {
		exists(n, name)
	}
	return name
}

func (t *typeInfo) isPlace(n Node, name string) bool {
	return t.partial || Among(n, "place", name, t.places)
}

func (t *typeInfo) isTransition(n Node, name string) bool {
	return t.partial || Among(n, "transition", name, t.def.Transitions)
}

func (t *typeInfo) isBehavior(n Node, name string) bool { return t.isBehaviorOr(n, name) }

// isBehaviorOr has more names to suggest.
func (t *typeInfo) isBehaviorOr(n Node, name string, more ...string) bool {
	if t.partial || t.behaviors[name] {
		return true
	}
	harmless := t.harmlessBehaviors(more)
	switch d, isTransition := t.def.Transitions[name]; {
	case isTransition && harmless[d.Behavior]:
		n.Errorf("%s is a transition, not a behavior. Did you mean %s?", quote(name), quote(d.Behavior))
	case isTransition:
		n.Errorf("%s is a transition, not a behavior.", quote(name))
	case len(harmless) == 0:
		n.Errorf("Unknown behavior %s.", quote(name))
	default:
		n.NoSuch("behavior", name, maps.Keys(harmless))
	}
	return false
}

// harmlessBehaviors holds those that may be suggested. A hint that is taken without thought must lose no data.
func (t *typeInfo) harmlessBehaviors(more []string) nameSet {
	harmless := maps.Clone(t.behaviors)
	for _, name := range more {
		harmless[name] = true
	}
	for _, d := range t.def.Transitions {
		if d.Destructive {
			delete(harmless, d.Behavior)
		}
	}
	return harmless
}

func (t *typeInfo) isOutput(n Node, name string) bool {
	return t.partial || Among(n, "output", name, t.outputs)
}

func (t *typeInfo) checkUse(n Node, name string) {
	if !t.partial {
		Among(n, "use port", name, t.def.Uses)
	}
}

func (t *typeInfo) isPlaceOrTransition(n Node, name string) bool {
	if _, ok := t.def.Transitions[name]; ok || t.places[name] || t.partial {
		return true
	}
	n.NoSuch("place or transition", name, keysOfBoth(t.places, t.def.Transitions))
	return false
}

func keysOfBoth[A, B any](a map[string]A, b map[string]B) func(func(string) bool) {
	return func(yield func(string) bool) {
		slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))(yield)
	}
}

// variables maps each environment variable to what sets it.
type variables map[string]string

func (v variables) claim(n Node, name, owner string) {
	variable := concerto.VariableName(name)
	if other, taken := v[variable]; taken && other != owner {
		n.Errorf("Both %s and %s would set the variable %s.", other, owner, variable)
		return
	}
	v[variable] = owner
}
