package record

import (
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/concerto"
)

// Occasion tells apart the changes of an instance in which one step takes different times. A start is slow when it finds no data,
// and a check is quick after a reload. Formats 1 and 2 have the empty one.
type Occasion string

const (
	// WithAssembly is a first deployment in the assembly's first apply, and Addition one in a later apply.
	WithAssembly Occasion = "first"
	Addition     Occasion = "added"
)

// LaterOccasion is that of a deployed instance. traits names, in any order, its behaviors and what else decides its times.
func LaterOccasion(traits []string) Occasion {
	return Occasion(shortDigest(traits))
}

func shortDigest(set []string) string {
	const length = 6
	return Digest(strings.Join(slices.Compact(slices.Sorted(slices.Values(set))), "\n"))[:length]
}

func (on Occasion) first() bool { return on == WithAssembly || on == Addition }

// Durations holds the latest measurements, oldest first, by "step occasion". There is one for each apply.
type Durations = map[string][]time.Duration

// kept bounds the measurements under one key.
const kept = 5

// StepName is a transition's name in Durations. The steps that no type declares have one that no transition can have.
func StepName(tr *concerto.Transition) string {
	if tr.Implied {
		return "(" + tr.Name + ")"
	}
	return tr.Name
}

// Key is that of a step in Durations.
func (on Occasion) Key(tr *concerto.Transition) string { return StepName(tr) + " " + string(on) }

func splitKey(key string) (step string, on Occasion) {
	step, rest, _ := strings.Cut(key, " ")
	return step, Occasion(rest)
}

// Measure adds a duration under a key.
func (in *Instance) Measure(key string, took time.Duration) {
	if in.Durations == nil {
		in.Durations = Durations{}
	}
	in.Durations[key] = latest(in.Durations[key], took.Round(time.Millisecond))
}

// Remeasure replaces the latest duration under a key.
func (in *Instance) Remeasure(key string, took time.Duration) {
	in.Durations[key] = in.Durations[key][:len(in.Durations[key])-1]
	in.Measure(key, took)
}

func latest(earlier []time.Duration, more ...time.Duration) []time.Duration {
	all := slices.Concat(earlier, more)
	return all[max(0, len(all)-kept):]
}

// HasMeasured reports whether a transition has been measured on any occasion.
func (in *Instance) HasMeasured(transition string) bool {
	for key := range in.Durations {
		if step, _ := splitKey(key); step == transition {
			return true
		}
	}
	return false
}

// DropMeasurements forgets the steps that an edited type no longer has.
func (in *Instance) DropMeasurements(def concerto.Definition) {
	maps.DeleteFunc(in.Durations, func(key string, _ []time.Duration) bool {
		step, _ := splitKey(key)
		if step == StepName(concerto.ClosingCheck) {
			return len(def.Checks) == 0
		}
		return !strings.HasPrefix(step, "(") && def.Transitions[step].Run == ""
	})
}

// Departed holds the latest measurements of the removed instances of a type and a group. Nobody else has measured a teardown.
type Departed struct {
	Type      string    `json:"type"`
	Group     string    `json:"group,omitempty"`
	Durations Durations `json:"durations"`
}

// Bequeath keeps the measurements of an instance that is removed, for its siblings.
func (r *Record) Bequeath(in *Instance) {
	if len(in.Durations) == 0 {
		return
	}
	heir := Departed{Type: r.TypeOf(in).Name, Group: in.Group, Durations: Durations{}}
	r.Departed = slices.Clone(r.Departed)
	if i := slices.IndexFunc(r.Departed, func(d Departed) bool { return d.Type == heir.Type && d.Group == heir.Group }); i >= 0 {
		maps.Copy(heir.Durations, r.Departed[i].Durations)
		r.Departed = slices.Delete(r.Departed, i, i+1)
	}
	for key, measured := range in.Durations {
		heir.Durations[key] = latest(heir.Durations[key], measured...)
	}
	const families = 16
	r.Departed = append(r.Departed[max(0, len(r.Departed)-families+1):], heir)
}
