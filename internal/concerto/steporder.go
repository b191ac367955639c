package concerto

// stepOrder is the partial order of an execution's steps. Step 0 is the
// beginning, and every step has a higher number than those that precede it.
type stepOrder struct {
	// stays lists each time that a token is on a spot, in order of arrival.
	stays []stay
	// latest finds the last stay on a spot.
	latest map[Spot]int
	// creates lists, by step, the spots that it puts tokens on.
	creates [][]Spot
	// direct lists, by step, the steps that immediately follow it.
	direct [][]int
	// later holds, by step, all the steps that follow it. It is nil until findLater has run.
	later []bitset
}

// stay is a token's time on one spot, between two steps.
type stay struct {
	spot        Spot
	from, until int
}

// never is the end of a stay that outlasts the behavior.
const never = -1

func (o *stepOrder) begin(spots []Spot) {
	o.latest = map[Spot]int{}
	o.step(nil, spots)
}

func (o *stepOrder) step(consumed, created []Spot) {
	id := len(o.creates)
	o.creates = append(o.creates, created)
	o.direct = append(o.direct, nil)
	for _, spot := range consumed {
		s := &o.stays[o.latest[spot]]
		s.until = id
		o.direct[s.from] = append(o.direct[s.from], id)
	}
	for _, spot := range created {
		// A token that joins one resting on the place extends that stay, and comes before its end.
		if i, known := o.latest[spot]; known && o.stays[i].until == never {
			o.stays[i].until = id
			o.direct[o.stays[i].from] = append(o.direct[o.stays[i].from], id)
		}
		o.latest[spot] = len(o.stays)
		o.stays = append(o.stays, stay{spot: spot, from: id, until: never})
	}
}

func (o *stepOrder) findLater() {
	o.later = make([]bitset, len(o.creates))
	for id := len(o.creates) - 1; id >= 0; id-- {
		o.later[id] = newBitset(len(o.creates))
		for _, next := range o.direct[id] {
			o.later[id].set(next)
			o.later[id].union(o.later[next])
		}
	}
}

// leaves is the step that takes a token off a spot for the last time.
func (o *stepOrder) leaves(spot Spot) int { return o.stays[o.latest[spot]].until }

type bitset []uint64

func newBitset(size int) bitset { return make(bitset, (size+63)/64) }

func (b bitset) set(i int)      { b[i/64] |= 1 << (i % 64) }
func (b bitset) unset(i int)    { b[i/64] &^= 1 << (i % 64) }
func (b bitset) has(i int) bool { return b[i/64]&(1<<(i%64)) != 0 }

func (b bitset) union(o bitset) {
	for i := range b {
		b[i] |= o[i]
	}
}

func (b bitset) intersect(o bitset) {
	for i := range b {
		b[i] &= o[i]
	}
}

func (b bitset) within(o bitset) bool {
	for i := range b {
		if b[i]&^o[i] != 0 {
			return false
		}
	}
	return true
}
