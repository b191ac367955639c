package placement

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

const (
	wholeHost = 1 << 16
	// dearestCharge is the cost of the dearest host, in the unit of an item's worth.
	dearestCharge = scale * scale >> 8
	// fewItems is the most that a host may hold for a blend to pay. Smaller items fill hosts well as they come.
	fewItems = 16
)

// pattern is what one host of a kind could hold.
type pattern struct {
	kind  int
	items []int
	// share is how much of such a host the blend rents, in parts of wholeHost.
	share int64
}

// blender first pretends that parts of patterns can be rented, and seeks the cheapest blend that covers each item once.
// Then it rents the patterns with the largest shares, and blends again for the other items. Unlike filling
// host by host, it sees which small items must be saved for the large ones that come later.
// This is column generation with diving. An augmented Lagrangian solves its linear program, roughly and in integers.
type blender struct {
	*filler
	dice
	patterns []pattern
	// charge and supply are by kind, and cover is by item.
	charge        []int64
	supply, cover []quota
}

// quota is a sum of shares that has a target. Its price changes by stiffness for each whole host that the sum is off.
// An item's price rises while it is not covered, and a kind's while more of it is used than there is.
type quota struct{ price, stiffness, sum int64 }

func (q *quota) adjust(gap int64) {
	q.price = min(2*dearestCharge, max(0, q.price)) + q.stiffness*gap/wholeHost
}

// blend places most of the waiting items, starting from the patterns of earlier packings.
func (f *filler) blend(patterns []pattern) {
	b := &blender{filler: f, dice: dice{rand.NewPCG(3, 4)}}
	dearest := max(1, slices.Max(f.market))
	for _, hosts := range f.kinds {
		b.charge = append(b.charge, mulDiv(f.cost[hosts[0]], dearestCharge, dearest))
		b.supply = append(b.supply, quota{stiffness: mulDiv(f.market[hosts[0]], dearestCharge, dearest)/int64(5*len(hosts)) + 1})
	}
	for _, worth := range f.worth {
		b.cover = append(b.cover, quota{price: worth, stiffness: worth/5 + 1})
	}
	b.patterns = slices.DeleteFunc(patterns, func(p pattern) bool { return p.kind >= len(f.kinds) })
	b.dropPlaced()
	for rounds := 20; len(b.patterns) > 0; rounds = 3 {
		for range rounds {
			b.vary()
			b.balance()
		}
		if !b.rentLargestShares() {
			return
		}
		b.dropPlaced()
	}
}

// rent is what a host of a kind costs, with the price of its scarcity.
func (b *blender) rent(kind int) int64 { return b.charge[kind] + max(0, b.supply[kind].price) }

// gain is what the prices of some items exceed the rent of their host by.
func (b *blender) gain(kind int, items []int) int64 {
	gain := -b.rent(kind)
	for _, i := range items {
		gain += max(0, b.cover[i].price)
	}
	return gain
}

// balance moves shares to the patterns that gain, and forgets those that are far from it.
func (b *blender) balance() {
	for range 10 {
		for _, i := range b.waiting {
			b.cover[i].adjust(wholeHost - b.cover[i].sum)
		}
		for kind, hosts := range b.kinds {
			b.supply[kind].adjust(b.supply[kind].sum - wholeHost*int64(len(hosts)))
		}
		b.settleShares()
		b.settleShares()
	}
	b.patterns = slices.DeleteFunc(b.patterns, func(p pattern) bool {
		return p.share == 0 && b.gain(p.kind, p.items) < -b.rent(p.kind)/50
	})
}

// settleShares gives each pattern in turn the share at which it neither gains nor loses.
func (b *blender) settleShares() {
	for k := range b.patterns {
		p := &b.patterns[k]
		if gain := b.gain(p.kind, p.items); gain > 0 || p.share > 0 {
			stiffness := b.supply[p.kind].stiffness
			for _, i := range p.items {
				stiffness += b.cover[i].stiffness
			}
			b.changeShare(p, min(wholeHost-p.share, max(-p.share, gain*wholeHost/stiffness)))
		}
	}
}

func (b *blender) changeShare(p *pattern, by int64) {
	p.share += by
	supply := &b.supply[p.kind]
	supply.sum, supply.price = supply.sum+by, supply.price+supply.stiffness*by/wholeHost
	for _, i := range p.items {
		cover := &b.cover[i]
		cover.sum, cover.price = cover.sum+by, cover.price-cover.stiffness*by/wholeHost
	}
}

// vary tries random variants of the patterns, and adds those that gain at today's prices.
func (b *blender) vary() {
	slices.SortFunc(b.waiting, func(i, j int) int { return cmp.Or(cmp.Compare(b.cover[j].price, b.cover[i].price), i-j) })
	known := len(b.patterns)
	for tries := 2 * min(len(b.waiting), fillWindow); tries > 0 && known > 0; tries-- {
		p := b.patterns[b.pick(known)]
		if b.pick(4) == 0 {
			p.kind = b.pick(len(b.kinds))
		}
		if len(b.kinds[p.kind]) == 0 {
			continue
		}
		h := b.kinds[p.kind][0]
		if b.loadVariant(h, p.items); len(b.on[h]) > 0 && b.gain(p.kind, b.on[h]) > 0 {
			b.patterns = append(b.patterns, pattern{kind: p.kind, items: slices.Clone(b.on[h])})
		}
		b.empty(h)
	}
}

// loadVariant gives a host all but two of some items, perhaps random others, and then the dearest that fit.
func (b *blender) loadVariant(h int, items []int) {
	if b.pick(4) == 0 {
		b.admit(b.waiting[b.pick(len(b.waiting))], h)
	}
	out, alsoOut := b.pick(len(items)+1), b.pick(len(items)+1)
	for k, i := range items {
		if k != out && k != alsoOut {
			b.admit(i, h)
		}
	}
	stride := b.stride()
	if b.pick(2) == 0 {
		for k := b.pick(len(b.waiting)); k < len(b.waiting) && !b.admit(b.waiting[k], h); {
			k += stride
		}
	}
	for k := b.pick(stride); k < len(b.waiting) && len(b.on[h]) < 2*fewItems; k += stride {
		if i := b.waiting[k]; within(b.items[i].demand, b.room[h]) {
			b.admit(i, h)
		}
	}
}

// admit puts an item on a host if it waits and fits.
func (b *blender) admit(i, h int) bool {
	fits := b.now.host[i] == nowhere && b.fits(i, h)
	if fits {
		b.put(i, h)
	}
	return fits
}

// rentLargestShares places a sixteenth of the waiting items, and reports whether it placed any.
func (b *blender) rentLargestShares() bool {
	slices.SortStableFunc(b.patterns, func(p, q pattern) int { return cmp.Compare(q.share, p.share) })
	placed := 0
	for _, p := range b.patterns {
		if placed > len(b.waiting)/16 || p.share == 0 {
			break
		}
		if len(b.kinds[p.kind]) == 0 || slices.ContainsFunc(p.items, func(i int) bool { return b.now.host[i] != nowhere }) {
			continue
		}
		h := b.kinds[p.kind][0]
		for _, i := range p.items {
			b.admit(i, h)
		}
		if len(b.on[h]) > 0 {
			b.kinds[p.kind], placed = b.kinds[p.kind][1:], placed+len(b.on[h])
		}
	}
	return placed > 0
}

// dropPlaced takes the placed items out of the patterns, and drops the patterns of kinds that are used up.
func (b *blender) dropPlaced() {
	b.prune()
	for k := range b.patterns {
		p := &b.patterns[k]
		p.items = slices.DeleteFunc(p.items, func(i int) bool { return b.now.host[i] != nowhere })
		if len(p.items) == 0 || len(b.kinds[p.kind]) == 0 {
			b.changeShare(p, -p.share)
			p.items = nil
		}
	}
	b.patterns = slices.DeleteFunc(b.patterns, func(p pattern) bool { return len(p.items) == 0 })
}
