package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

// holding is a run of epochs in which an instance holds a claim under one name.
type holding struct {
	instance *instance
	port     int
	// first and last are epochs of the claim. first is 0 exactly if the claim is held at the start.
	first, last int
	// final is set when the instance still holds the claim at the end.
	final bool
}

func (h holding) point(kind concerto.PointKind, epoch int) concerto.Point {
	return concerto.Point{Kind: kind, Instance: h.instance.node, Name: h.instance.typ.Ports[h.port].Name, Count: epoch}
}

// temporary reports whether the claim is both taken and given up within the program.
func (h holding) temporary() bool { return h.first > 0 && !h.final }

// The phases of holdings, in the order in which they get a claim.
const (
	heldAtStart = iota
	// Instances go down users first, and come up providers first.
	heldGoingDown
	heldComingUp
	heldAtEnd
)

func (b *orderBuilder) phase(h holding) int {
	in := h.instance
	switch {
	case h.first == 0:
		return heldAtStart
	case h.final:
		return heldAtEnd
	case in.added:
		return heldComingUp
	}
	step := b.of(in).trace(h.port).epochs[h.first-1].step
	for port, def := range in.typ.Ports {
		if def.Kind != concerto.Claim && in.start.Active[port] && b.of(in).trace(port).released >= step {
			return heldGoingDown
		}
	}
	return heldComingUp
}

func (b *orderBuilder) compareHoldings(h, other holding) int {
	phase, byRank := b.phase(h), h.instance.Compare(other.instance)
	if phase == heldGoingDown {
		byRank = -byRank
	}
	return cmp.Or(cmp.Compare(phase, b.phase(other)), byRank)
}

// lineUp sorts the holdings of one claim into the order in which they get it. A repair may have let some overtake.
func (b *orderBuilder) lineUp(holdings []holding) {
	slices.SortStableFunc(holdings, b.compareHoldings)
	for i := range holdings {
		for j := i; j > 0 && b.decided.overtakes[[2]holding{holdings[j], holdings[j-1]}]; j-- {
			holdings[j], holdings[j-1] = holdings[j-1], holdings[j]
		}
	}
	// Those that the exact search has ordered share out their places in the line.
	turn := func(h holding) int { return b.decided.takings[taking{h.instance, h.port, h.first}] }
	searched := slices.DeleteFunc(slices.Clone(holdings), func(h holding) bool { return turn(h) == 0 })
	slices.SortStableFunc(searched, func(h, other holding) int { return cmp.Compare(turn(h), turn(other)) })
	for i, h := range holdings {
		if turn(h) > 0 {
			holdings[i], searched = searched[0], searched[1:]
		}
	}
}

// holdings calls add for each holding of one of an instance's claims.
func (b *orderBuilder) holdings(in *instance, port int, add func(name string, h holding)) {
	names := in.claims[in.typ.Ports[port].Name]
	offset := in.epochOffset(port)
	h, name := holding{instance: in, port: port, first: offset, last: offset}, names.Held
	held := in.start.Active[port]
	for i, t := range b.of(in).trace(port).epochs {
		number := offset + i + 1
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
		h.final = !in.removed() && in.goal.Active[port]
		add(name, h)
	}
}

// orderHandOvers fixes the order in which instances hold each claim.
func (b *orderBuilder) orderHandOvers() {
	all := map[claimKey][]holding{}
	unknown := map[string][]*instance{}
	for _, in := range b.assembly.instances {
		for i, port := range in.typ.Ports {
			if port.Kind == concerto.Claim {
				b.holdings(in, i, func(name string, h holding) {
					key := in.claimKey(port.Name, name)
					all[key] = append(all[key], h)
					if strings.Contains(name, unknownMark) {
						unknown[key.host] = append(unknown[key.host], in)
					}
				})
			}
		}
	}
	b.awaitEvidence(all)
	for _, key := range slices.SortedFunc(maps.Keys(all), claimKey.compare) {
		holdings := all[key]
		b.lineUp(holdings)
		b.orderFallbacks(key, holdings)
		for i, h := range holdings {
			// A claim whose name is unknown may turn out to be one that is handed over.
			for _, in := range unknown[key.host] {
				if !h.final && in != h.instance {
					b.result.uncertain[in] = true
				}
			}
			for j := i - 1; j >= 0 && h.first > 0; j-- {
				earlier := holdings[j]
				if earlier.instance != h.instance {
					b.order(earlier.point(concerto.Released, earlier.last), h.point(concerto.Acquire, h.first),
						orderOrigin{preference: preference{rule: handOver}, giver: earlier, taker: h})
				}
				if earlier.first > 0 {
					break
				}
			}
		}
	}
}

// orderFallbacks lets those that have a claim at the start go first, where others have only fallen back onto it.
func (b *orderBuilder) orderFallbacks(key claimKey, holdings []holding) {
	var ahead []holding
	for _, presumed := range []bool{false, true} {
		for _, h := range holdings {
			in := h.instance
			if h.first > 0 || slices.Contains(in.presumed, key.name) != presumed {
				continue
			}
			for _, other := range ahead {
				if presumed && other.instance != in {
					free := other.point(concerto.Released, other.last)
					origin := fallbackWait.of(in)
					b.order(free, in.point(concerto.CleanUp), origin)
					b.order(free, in.stepPoint(concerto.Begin, 0), origin)
				}
			}
			if presumed {
				// It waits for all before it, so the next need only wait for it.
				ahead = nil
			}
			if !h.final {
				ahead = append(ahead, h)
			}
		}
	}
}
