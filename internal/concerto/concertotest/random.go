package concertotest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// Features says what a random type may have besides forks, joins, self-loops and ports.
type Features struct{ Params, Renewals, Switches, Claims, Outputs, Roles, Undos, Reboots bool }

// RandomType makes a life cycle on the places p0 to at most p4, and perhaps q. `deploy` leads up
// from p0, `stop` and `down` lead back, and `reload` loops; only the first is always there.
func RandomType(r *rand.Rand, f Features) concerto.Definition {
	def := concerto.Definition{
		Initial: "p0", Transitions: map[string]concerto.TransitionDef{},
		Uses: map[string]concerto.UseDef{}, Provides: map[string]concerto.ProvideDef{},
		Params: map[string]concerto.ParamDef{},
	}
	top := 2 + r.IntN(3)
	place := func(i int) string { return fmt.Sprint("p", i) }
	add := func(behavior string, from, to int) {
		tr := concerto.TransitionDef{
			From: place(from), To: []string{place(to)}, Behavior: behavior, Run: "true",
			Destructive: to == 0 && from > 0,
		}
		if f.Switches && to > from && to < top && r.IntN(3) == 0 {
			tr.To = append(tr.To, place(to+1))
		}
		def.Transitions[fmt.Sprintf("%s%d%d", behavior, from, to)] = tr
	}
	for i := 1; i <= top; i++ {
		if i > 1 && r.IntN(4) == 0 {
			add("deploy", i-2, i)
			if r.IntN(4) == 0 {
				continue
			}
		}
		add("deploy", i-1, i)
	}
	// A side branch has a place of its own, q, which ports may list whatever else they do.
	side := r.IntN(3) == 0
	if side {
		from := r.IntN(top - 1)
		deploy := func(from, to string) concerto.TransitionDef {
			return concerto.TransitionDef{From: from, To: []string{to}, Behavior: "deploy", Run: "true"}
		}
		def.Transitions["deployTo"] = deploy(place(from), "q")
		def.Transitions["deployOn"] = deploy("q", place(from+2+r.IntN(top-from-1)))
	}
	if r.IntN(8) > 0 {
		low := 1 + r.IntN(top-1)
		for i := top; i > low; i-- {
			add("stop", i, i-1)
		}
		if top-low > 1 && r.IntN(3) == 0 {
			add("stop", top, low)
		}
	}
	if r.IntN(6) > 0 {
		for i := top; i > 0; {
			to := max(0, i-1-r.IntN(2))
			add("down", i, to)
			i = to
		}
	}
	for i := 1; i <= top; i++ {
		if r.IntN(3) == 0 || i == top && r.IntN(2) == 0 {
			add("reload", i, i)
		}
	}
	names := slices.Sorted(maps.Keys(def.Transitions))
	places := func() []string {
		low, high := 1+r.IntN(top), top
		if r.IntN(4) == 0 {
			high = low + r.IntN(top-low+1)
		}
		var during []string
		for i := low; i <= high; i++ {
			if i == low || i == high || r.IntN(6) > 0 {
				during = append(during, place(i))
			}
		}
		if side && r.IntN(2) == 0 {
			during = append(during, "q")
		}
		return during
	}
	var data []string
	if f.Params {
		def.Params["v"] = concerto.ParamDef{AppliedBy: slices.Compact([]string{Pick(r, names), Pick(r, names)})}
		data = []string{"v"}
	}
	if f.Outputs {
		name := Pick(r, names)
		tr := def.Transitions[name]
		tr.Outputs, data = []string{"o"}, append([]string{"o"}, data...)
		def.Transitions[name] = tr
	}
	def.Checks = map[string]concerto.CheckDef{place(top): {Run: "true", Fallback: place(r.IntN(top)), NeedsUsers: len(def.Transitions)%4 == 0}}
	if f.Claims && r.IntN(2) == 0 {
		def.Claims = map[string][]string{"slot": {place(1 + r.IntN(top))}}
	}
	for i := range 1 + r.IntN(2) {
		def.Provides[fmt.Sprint("out", i)] = concerto.ProvideDef{During: places(), Data: data[:r.IntN(len(data)+1)]}
	}
	for i := range r.IntN(3) {
		use := concerto.UseDef{During: places()}
		switch r.IntN(4) {
		case 0:
			use.During = []string{Pick(r, names)}
		case 1, 2:
			for _, name := range names {
				tr := def.Transitions[name]
				if slices.Contains(use.During, tr.From) != slices.Contains(use.During, tr.To[0]) {
					use.During = append(use.During, name)
				}
			}
		}
		for _, name := range names {
			tr := def.Transitions[name]
			if f.Renewals && tr.From == tr.To[0] && slices.Contains(use.During, tr.From) && r.IntN(2) == 0 {
				use.AppliedBy = append(use.AppliedBy, name)
			}
		}
		use.Passive = f.Renewals && use.AppliedBy == nil && r.IntN(5) == 0
		def.Uses[fmt.Sprint("in", i)] = use
	}
	addOperations(r, &def, f, place(top))
	return def
}

// addOperations comes last, so that a seed gives the same life cycle with and without these features.
func addOperations(r *rand.Rand, def *concerto.Definition, f Features, top string) {
	names := slices.Sorted(maps.Keys(def.Transitions))
	if f.Roles && r.IntN(2) == 0 {
		during := []string{top}
		if r.IntN(3) == 0 {
			during[0] = def.Transitions[Pick(r, names)].To[0]
		}
		if during[0] != def.Initial {
			def.Claims = map[string][]string{"assembly:role": during}
		}
	}
	for _, name := range names {
		tr := def.Transitions[name]
		for _, back := range names {
			other := def.Transitions[back]
			if f.Undos && tr.Behavior == "deploy" && other.From == tr.To[0] && other.To[0] == tr.From &&
				r.IntN(2) == 0 {
				tr.Undo = back
			}
		}
		if check := def.Checks[top]; f.Undos && tr.From == top && tr.To[0] == check.Fallback {
			check.Undo = name
			def.Checks[top] = check
		}
		tr.Reboots = f.Reboots && tr.Behavior == "reload" && r.IntN(3) == 0
		def.Transitions[name] = tr
	}
}

// Pick chooses an item.
func Pick[T comparable](r *rand.Rand, items []T) T { return items[r.IntN(len(items))] }
