package order

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/store/record"
)

// Holding is a run of epochs in which an instance holds a claim under one name.
type Holding struct {
	Instance *reconcile.Instance
	Port     int
	// first and last are epochs of the claim. first is 0 exactly if the claim is held at the start.
	first, last int
	// final is set when the instance still holds the claim at the end.
	final bool
}

func (h Holding) point(kind concerto.PointKind, epoch int) concerto.Point {
	return concerto.Point{Kind: kind, Instance: h.Instance.Node, Name: h.Instance.Type.Ports[h.Port].Name, Count: epoch}
}

// Temporary reports whether the claim is both taken and given up within the program.
func (h Holding) Temporary() bool { return h.first > 0 && !h.final }

// The phases of holdings, in the order in which they get a claim.
const (
	heldAtStart = iota
	// Instances go down users first, and come up providers first.
	heldGoingDown
	heldComingUp
	heldAtEnd
)

func (b *builder) phase(h Holding) int {
	in := h.Instance
	switch {
	case h.first == 0:
		return heldAtStart
	case h.final:
		return heldAtEnd
	case in.Added:
		return heldComingUp
	}
	step := b.Of(in).Trace(h.Port).Epochs[h.first-1].Step
	for port, def := range in.Type.Ports {
		if def.Kind != concerto.Claim && in.Start.Active[port] && b.Of(in).Trace(port).Released >= step {
			return heldGoingDown
		}
	}
	return heldComingUp
}

func (b *builder) compareHoldings(h, other Holding) int {
	phase, byRank := b.phase(h), h.Instance.Compare(other.Instance)
	if phase == heldGoingDown {
		byRank = -byRank
	}
	return cmp.Or(cmp.Compare(phase, b.phase(other)), byRank)
}

// lineUp sorts the holdings of one claim into the order in which they get it. A repair may have let some overtake.
func (b *builder) lineUp(holdings []Holding) {
	slices.SortStableFunc(holdings, b.compareHoldings)
	for i := range holdings {
		for j := i; j > 0 && b.decided.Overtakes[[2]Holding{holdings[j], holdings[j-1]}]; j-- {
			holdings[j], holdings[j-1] = holdings[j-1], holdings[j]
		}
	}
	// Those that the exact search has ordered share out their places in the line.
	turn := func(h Holding) int {
		return b.decided.Takings[choose.Taking{Instance: h.Instance, Port: h.Port, Epoch: h.first}]
	}
	searched := slices.DeleteFunc(slices.Clone(holdings), func(h Holding) bool { return turn(h) == 0 })
	slices.SortStableFunc(searched, func(h, other Holding) int { return cmp.Compare(turn(h), turn(other)) })
	for i, h := range holdings {
		if turn(h) > 0 {
			holdings[i], searched = searched[0], searched[1:]
		}
	}
}

// holdings calls add for each holding of one of an instance's claims.
func (b *builder) holdings(in *reconcile.Instance, port int, add func(name string, h Holding)) {
	names := in.Claims[in.Type.Ports[port].Name]
	offset := in.EpochOffset(port)
	h, name := Holding{Instance: in, Port: port, first: offset, last: offset}, names.Held
	held := in.Start.Active[port]
	for i, t := range b.Of(in).Trace(port).Epochs {
		number := offset + i + 1
		if held && !t.Entry && name == names.Next {
			h.last = number
			continue
		}
		if held {
			add(name, h)
		}
		h.first, h.last, name, held = number, number, names.Next, true
	}
	if held {
		h.final = !in.Removed() && in.Goal.Active[port]
		add(name, h)
	}
}

// orderHandOvers fixes the order in which instances hold each claim.
func (b *builder) orderHandOvers() {
	all := map[reconcile.ClaimKey][]Holding{}
	unknown := map[string][]*reconcile.Instance{}
	for _, in := range b.assembly.Instances {
		for i, port := range in.Type.Ports {
			if port.Kind == concerto.Claim {
				b.holdings(in, i, func(name string, h Holding) {
					key := in.ClaimKey(port.Name, name)
					all[key] = append(all[key], h)
					if strings.Contains(name, reconcile.UnknownMark) {
						unknown[key.Host] = append(unknown[key.Host], in)
					}
				})
			}
		}
	}
	b.awaitEvidence(all)
	for _, key := range slices.SortedFunc(maps.Keys(all), reconcile.ClaimKey.Compare) {
		holdings := all[key]
		b.lineUp(holdings)
		b.orderFallbacks(key, holdings)
		for i, h := range holdings {
			// A claim whose name is unknown may turn out to be one that is handed over.
			for _, in := range unknown[key.Host] {
				if !h.final && in != h.Instance {
					b.result.Uncertain[in] = true
				}
			}
			for j := i - 1; j >= 0 && h.first > 0; j-- {
				earlier := holdings[j]
				if earlier.Instance != h.Instance {
					b.order(earlier.point(concerto.Released, earlier.last), h.point(concerto.Acquire, h.first),
						Origin{Preference: Preference{Rule: HandOver}, Giver: earlier, Taker: h})
				}
				if earlier.first > 0 {
					break
				}
			}
		}
	}
}

// orderFallbacks lets those that have a claim at the start go first, where others have only fallen back onto it.
func (b *builder) orderFallbacks(key reconcile.ClaimKey, holdings []Holding) {
	var ahead []Holding
	for _, presumed := range []bool{false, true} {
		for _, h := range holdings {
			in := h.Instance
			if h.first > 0 || slices.Contains(in.Presumed, key.Name) != presumed {
				continue
			}
			for _, other := range ahead {
				if presumed && other.Instance != in {
					free := other.point(concerto.Released, other.last)
					origin := FallbackWait.of(in)
					b.order(free, in.Point(concerto.CleanUp), origin)
					b.order(free, in.StepPoint(concerto.Begin, 0), origin)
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

// awaitEvidence keeps each claim that is in doubt from its next holders, until an action shows that it is free.
// Where no action will, it refuses the plan.
func (b *builder) awaitEvidence(all map[reconcile.ClaimKey][]Holding) {
	for _, in := range b.assembly.Instances {
		if in.Fixed || b.assembly.Start.IsLost(in.Entry) {
			continue
		}
		for _, name := range in.Entry.Unfreed {
			b.awaitUnfreed(in, in.ClaimKey(name, name), all)
		}
		if in.Removed() {
			for key := range in.ClaimsAt(b.Of(in).End, reconcile.HeldName) {
				b.orphan(in, key)
			}
		}
	}
	for i, orphan := range slices.Concat(b.assembly.Start.Orphans, b.result.Orphans) {
		for _, h := range all[reconcile.ClaimKey{Name: orphan.Claim}] {
			in := h.Instance
			itself := i >= len(b.assembly.Start.Orphans) && in.Removed() && in.Name == orphan.Instance
			if h.first > 0 && !itself {
				b.refuseTaker(h, orphan.Instance+" was dropped without giving it up", fmt.Sprintf(
					"If host %s is off, list it with `state = \"lost\"`. Otherwise stop %s there by hand, "+
						"and give an instance of that name an `assume` that says so.",
					orphan.HostName, orphan.Instance))
			}
		}
	}
}

func (b *builder) awaitUnfreed(in *reconcile.Instance, key reconcile.ClaimKey, all map[reconcile.ClaimKey][]Holding) {
	// Holding the claim properly again, and then leaving it, is evidence too.
	retakes := slices.IndexFunc(all[key], func(h Holding) bool { return h.Instance == in && h.first > 0 })
	switch role := key.Host == ""; {
	case in.Undoes():
		// An undo that is dropped after a failure would leave the role in doubt for good.
		b.result.UndoFrees[in] = b.result.UndoFrees[in] || role && (retakes < 0 || in.Removed() || in.Entry.Returning)
	case retakes < 0 && in.Removed():
		b.orphan(in, key)
		return
	}
	origin := Evidence.of(in)
	for _, h := range all[key] {
		switch {
		case h.Instance == in || h.first == 0:
		case in.Undoes():
			b.result.UndoFrees[in] = true
			b.order(in.Point(concerto.Undone), h.point(concerto.Acquire, h.first), origin)
		case retakes >= 0:
			again := all[key][retakes]
			b.order(again.point(concerto.Released, again.last), h.point(concerto.Acquire, h.first), origin)
		default:
			why := " may still hold it: its action or its check has failed, and it has no `undo` with a script"
			b.refuseTaker(h, in.Name+why, fmt.Sprintf(
				"Repair %s first, by applying a configuration in which it has the claim. "+
					"Or stop it by hand and say so with `assume`. If host %s is off, set `state = \"lost\"`.",
				in.Name, record.HostName(in.Entry.Host)))
		}
	}
}

func (b *builder) orphan(in *reconcile.Instance, key reconcile.ClaimKey) {
	if key.Host == "" {
		b.result.Orphans = append(b.result.Orphans, record.Orphan{
			Claim: key.Name, Instance: record.InstanceName(in.Name),
			HostName: record.HostName(in.Entry.Host), Host: b.assembly.Start.Machines[in.Entry.Host].Host,
		})
	}
}

func (b *builder) refuseTaker(h Holding, why, advice string) {
	in := h.Instance
	if in.Removed() {
		b.result.Barred = append(b.result.Barred, h)
	}
	detail := fmt.Sprintf("%s is to take the claim %q, but %s. %s", in.Name, in.Type.Ports[h.Port].Name, why, advice)
	b.result.Problems = append(b.result.Problems,
		diag.Of(diag.Impossible, "A claim is not known to be free", detail, "instances", in.Name)...)
}
