// Package concertotest is a second, naive reading of the token rules, for tests
// to hold the engine and the planner against. It works on names, straight from a definition.
package concertotest

import (
	"cmp"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// Token is on Place, or before, on or after Transition. After it, Place is its destination.
type Token struct {
	Phase             concerto.Phase
	Transition, Place string
}

// Tokens is a sorted set.
type Tokens []Token

// At puts a token on each place.
func At(places ...string) Tokens {
	var tokens Tokens
	for _, place := range places {
		tokens = tokens.Move(nil, Tokens{{Place: place}})
	}
	return tokens
}

// Named translates the engine's spots.
func Named(t *concerto.Type, spots []concerto.Spot) Tokens {
	tokens := make(Tokens, len(spots))
	for i, spot := range spots {
		token := t.Token(spot)
		tokens[i].Phase = token.Phase
		if token.Phase != concerto.OnPlace {
			tokens[i].Transition = t.Transitions[token.Transition].Name
		}
		if token.Phase == concerto.OnPlace || token.Phase == concerto.After {
			tokens[i].Place = t.Places[token.Place]
		}
	}
	return Tokens{}.Move(nil, tokens)
}

// Move returns the set without some tokens and with others.
func (ts Tokens) Move(from, to Tokens) Tokens {
	moved := append(slices.DeleteFunc(slices.Clone(ts), func(t Token) bool { return slices.Contains(from, t) }), to...)
	slices.SortFunc(moved, func(a, b Token) int {
		return cmp.Or(
			cmp.Compare(a.Phase, b.Phase), cmp.Compare(a.Transition, b.Transition), cmp.Compare(a.Place, b.Place),
		)
	})
	return slices.Compact(moved)
}

// Within reports whether some token is in the part of the net that during lists.
func (ts Tokens) Within(def concerto.Definition, during []string) bool {
	listed := func(name string) bool { return slices.Contains(during, name) }
	return slices.ContainsFunc(ts, func(t Token) bool {
		if t.Phase == concerto.OnPlace {
			return listed(t.Place)
		}
		tr := def.Transitions[t.Transition]
		inside := listed(tr.From) && !slices.ContainsFunc(tr.To, func(p string) bool { return !listed(p) })
		if !inside && !listed(t.Transition) {
			return false
		}
		return t.Phase == concerto.On ||
			t.Phase == concerto.Before && listed(tr.From) ||
			t.Phase == concerto.After && listed(t.Place)
	})
}

// Net is a definition with its transitions in name order.
type Net struct {
	concerto.Definition
	names []string
}

// NewNet prepares a definition.
func NewNet(def concerto.Definition) Net { return Net{def, slices.Sorted(maps.Keys(def.Transitions))} }

// Leaving lists the transitions of a behavior that start at a place.
func (n Net) Leaving(behavior, place string) []string {
	var names []string
	for _, name := range n.names {
		if tr := n.Transitions[name]; tr.Behavior == behavior && tr.From == place {
			names = append(names, name)
		}
	}
	return names
}

func (n Net) leads(behavior, from, to string) bool {
	return slices.ContainsFunc(n.Leaving(behavior, from), func(name string) bool {
		return slices.ContainsFunc(n.Transitions[name].To, func(p string) bool {
			return p == to || p != from && n.leads(behavior, p, to)
		})
	})
}

// Run is a behavior under way.
type Run struct {
	Behavior string
	Tokens   Tokens
	// Looped lists the places whose self-loops have been taken.
	Looped []string
}

// Move is one step of a run.
type Move struct {
	From, To Tokens
	Next     Run
}

// Moves lists the steps that the net allows, ports aside. None means that the
// behavior is over. Switches take their first destination.
func (n Net) Moves(r Run) []Move {
	var moves []Move
	add := func(from, to Tokens, looped ...string) {
		next := Run{r.Behavior, r.Tokens.Move(from, to), slices.Sorted(slices.Values(append(looped, r.Looped...)))}
		moves = append(moves, Move{from, to, next})
	}
	for _, t := range r.Tokens {
		switch t.Phase {
		case concerto.Before:
			add(Tokens{t}, Tokens{{Phase: concerto.On, Transition: t.Transition}})
		case concerto.On:
			add(Tokens{t}, Tokens{{concerto.After, t.Transition, n.Transitions[t.Transition].To[0]}})
		case concerto.After:
			arrived := slices.DeleteFunc(slices.Clone(r.Tokens), func(o Token) bool {
				return o.Phase != concerto.After || o.Place != t.Place
			})
			if arrived[0] == t && !n.expected(r, t.Place) {
				add(arrived, At(t.Place))
			}
		case concerto.OnPlace:
			leaving := n.Leaving(r.Behavior, t.Place)
			arriving := slices.ContainsFunc(r.Tokens, func(o Token) bool {
				return o.Phase == concerto.After && o.Place == t.Place
			})
			if len(leaving) == 0 || slices.Contains(r.Looped, t.Place) || arriving || n.expected(r, t.Place) {
				continue
			}
			var before Tokens
			for _, name := range leaving {
				before = append(before, Token{Phase: concerto.Before, Transition: name})
			}
			if n.Transitions[leaving[0]].To[0] == t.Place {
				add(Tokens{t}, before, t.Place)
			} else {
				add(Tokens{t}, before)
			}
		}
	}
	return moves
}

// expected reports whether a token that is not there yet can still reach a place.
func (n Net) expected(r Run, place string) bool {
	return slices.ContainsFunc(r.Tokens, func(t Token) bool {
		if t.Phase == concerto.OnPlace || t.Phase == concerto.After {
			return t.Place != place && n.leads(r.Behavior, t.Place, place)
		}
		return slices.ContainsFunc(n.Transitions[t.Transition].To, func(p string) bool {
			return p == place || n.leads(r.Behavior, p, place)
		})
	})
}

// After is where behaviors lead.
func (n Net) After(tokens Tokens, behaviors ...string) Tokens {
	for _, behavior := range behaviors {
		r := Run{Behavior: behavior, Tokens: tokens}
		for moves := n.Moves(r); moves != nil; moves = n.Moves(r) {
			r = moves[0].Next
		}
		tokens = r.Tokens
	}
	return tokens
}
