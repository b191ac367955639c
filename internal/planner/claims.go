package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// claimName fills a claim's parameters in. An unknown value gives a name that nobody else has.
func (p *planning) claimName(s *subject, claim string, value func(name string, param record.Param) record.Value) string {
	var pairs []string
	for name, param := range s.entry.Params {
		if !strings.Contains(claim, "{"+name+"}") {
			continue
		}
		v := value(name, param)
		if v.Unknown {
			return claim + "\x00" + s.name
		}
		pairs = append(pairs, "{"+name+"}", p.start.Text(v))
	}
	return strings.NewReplacer(pairs...).Replace(claim)
}

func (p *planning) claimNames(s *subject) map[string]concerto.ClaimNames {
	if len(s.typ.Def.Claims) == 0 || s.claims != nil {
		return s.claims
	}
	s.claims = map[string]concerto.ClaimNames{}
	for claim := range s.typ.Def.Claims {
		s.claims[claim] = concerto.ClaimNames{
			Held: p.claimName(s, claim, func(_ string, param record.Param) record.Value { return param.Value }),
			Next: p.claimName(s, claim, func(name string, param record.Param) record.Value {
				if s.removed() || slices.Contains(s.waiting, name) {
					return param.Value
				}
				return param.Wanted()
			}),
		}
	}
	return s.claims
}

type claimKey struct{ host, name string }

func (k claimKey) compare(o claimKey) int {
	return cmp.Or(strings.Compare(k.host, o.host), strings.Compare(k.name, o.name))
}

// checkClaims refuses two holders of one claim in the target.
func (p *planning) checkClaims() {
	holders := map[claimKey]*subject{}
	for _, s := range p.subjects {
		for i, port := range s.typ.Ports {
			if port.Kind != concerto.Claim || s.removed() || !s.goal.Active[i] {
				continue
			}
			key := claimKey{s.entry.Host, p.claimNames(s)[port.Name].Next}
			if first := holders[key]; first != nil && first != s {
				p.refuse("Two instances claim the same thing", fmt.Sprintf(
					"%s and %s both end up holding the claim %q on host %s. Move one to another host, or change what it claims.",
					first.instance, s.instance, port.Name, key.host), "instances", s.instance)
			}
			holders[key] = s
		}
	}
}

// holding is a run of turns in which a subject holds a claim under one name.
type holding struct {
	subject     *subject
	port        int
	first, last int
	final       bool
}

func (h holding) point(kind concerto.PointKind, turn int) concerto.Point {
	return concerto.Point{Kind: kind, Instance: h.subject.name, Name: h.subject.typ.Ports[h.port].Name, Count: turn}
}

// The stages of holdings, in the order in which they get a claim.
const (
	heldAtStart = iota
	// Instances go down users first, and come up providers first.
	heldGoingDown
	heldComingUp
	heldAtEnd
)

func (h holding) stage() int {
	s := h.subject
	switch {
	case h.first == 0:
		return heldAtStart
	case h.final:
		return heldAtEnd
	case s.added:
		return heldComingUp
	}
	step := s.way.trace(h.port).turns[h.first-1].step
	for port, def := range s.typ.Ports {
		if def.Kind != concerto.Claim && s.start.Active[port] && s.way.trace(port).released >= step {
			return heldGoingDown
		}
	}
	return heldComingUp
}

func (h holding) compare(o holding) int {
	stage, byRank := h.stage(), h.subject.Compare(o.subject)
	if stage == heldGoingDown {
		byRank = -byRank
	}
	return cmp.Or(cmp.Compare(stage, o.stage()), byRank)
}

func (h holding) passing() bool { return h.first > 0 && !h.final }

// lineUp sorts holdings, and lets those go first that a repair has allowed to.
func (p *planning) lineUp(holdings []holding) {
	slices.SortStableFunc(holdings, holding.compare)
	for i := range holdings {
		for j := i; j > 0 && p.overtakes[[2]holding{holdings[j], holdings[j-1]}]; j-- {
			holdings[j], holdings[j-1] = holdings[j-1], holdings[j]
		}
	}
}

func (s *subject) holdings(port int, add func(name string, h holding)) {
	names := s.claims[s.typ.Ports[port].Name]
	shift := s.shift(port)
	h, name := holding{subject: s, port: port, first: shift, last: shift}, names.Held
	held := s.start.Active[port]
	for i, t := range s.way.trace(port).turns {
		number := shift + i + 1
		if held && !t.entry && name == names.Next {
			h.last = number
			continue
		}
		if held {
			add(name, h)
		}
		h.first, h.last, name, held = number, number, names.Next, true
	}
	if held {
		h.final = !s.removed() && s.goal.Active[port]
		add(name, h)
	}
}

// writeHandOvers fixes the order in which instances hold each claim.
func (p *planning) writeHandOvers(d *draft) {
	all := map[claimKey][]holding{}
	unknown := map[string][]*subject{}
	for _, s := range p.subjects {
		for i, port := range s.typ.Ports {
			if port.Kind == concerto.Claim {
				s.holdings(i, func(name string, h holding) {
					all[claimKey{s.entry.Host, name}] = append(all[claimKey{s.entry.Host, name}], h)
					if strings.Contains(name, "\x00") {
						unknown[s.entry.Host] = append(unknown[s.entry.Host], s)
					}
				})
			}
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(all), claimKey.compare) {
		holdings := all[key]
		p.lineUp(holdings)
		for i, h := range holdings {
			// A claim whose name is unknown may turn out to be one that is handed over.
			for _, s := range unknown[key.host] {
				s.uncertain = s.uncertain || !h.final && s != h.subject
			}
			for j := i - 1; j >= 0 && h.first > 0; j-- {
				earlier := holdings[j]
				if earlier.subject != h.subject {
					d.order(concerto.Order{After: earlier.point(concerto.Released, earlier.last), Before: h.point(concerto.Acquire, h.first)},
						orderOrigin{kind: handOver, giver: earlier, taker: h})
				}
				if earlier.first > 0 {
					break
				}
			}
		}
	}
}
