package synthesis

import "slices"

// part is a set of needs whose choices bear on no others. Each is searched on
// its own budget, so that an unrelated instance changes nothing in it.
type part struct {
	// roots are the needs of given instances.
	roots     []*need
	conflicts []*conflict
}

// partKey identifies a part from one draft to the next: parts only ever gain roots and conflicts.
type partKey struct {
	first            *need
	roots, conflicts int
}

func (p *part) key() partKey { return partKey{p.roots[0], len(p.roots), len(p.conflicts)} }

// settled reports whether a need takes no search. It is unused, or a given instance serves it without any conflict.
func (n *need) settled() bool {
	return n.unused || n.conflicts == nil && n.best(func(p *node) bool { return p.given }) != nil
}

// parts joins needs through the candidates that could serve them, and through conflicts.
func (u *universe) parts() []*part {
	var leader []int
	for id := range len(u.given) + len(u.candidates) {
		leader = append(leader, id)
	}
	find := func(i int) int {
		for leader[i] != i {
			leader[i], i = leader[leader[i]], leader[leader[i]]
		}
		return i
	}
	// A given instance does not join its needs to each other, so each has an element of its own.
	elements := map[*need]int{}
	element := func(n *need) int {
		if !n.user.given {
			return n.user.id
		}
		if _, known := elements[n]; !known {
			elements[n], leader = len(leader), append(leader, len(leader))
		}
		return elements[n]
	}
	join := func(a, b int) { leader[find(a)] = find(b) }

	var roots []*need
	reached, firstCandidate := map[*node]bool{}, map[*supply]*node{}
	for todo := slices.Clone(u.given); len(todo) > 0; todo = todo[1:] {
		for _, n := range todo[0].needs {
			if n.settled() {
				continue
			}
			own := element(n)
			if n.user.given {
				roots = append(roots, n)
			}
			if known := firstCandidate[n.supply]; known != nil {
				join(own, known.id)
				continue
			}
			for _, p := range n.supply.providers {
				if p.given {
					continue
				}
				firstCandidate[n.supply] = p
				if join(own, p.id); !reached[p] {
					reached[p], todo = true, append(todo, p)
				}
			}
		}
	}
	anchors := make([]int, len(u.conflicts))
	for i, c := range u.conflicts {
		for j, choice := range c.choices {
			member := choice.node.id
			if choice.need != nil {
				member = element(choice.need)
			}
			if j == 0 {
				anchors[i] = member
			}
			join(member, anchors[i])
		}
	}

	var parts []*part
	byLeader := map[int]*part{}
	for _, n := range roots {
		at := find(element(n))
		if byLeader[at] == nil {
			byLeader[at] = &part{}
			parts = append(parts, byLeader[at])
		}
		byLeader[at].roots = append(byLeader[at].roots, n)
	}
	for i, c := range u.conflicts {
		if p := byLeader[find(anchors[i])]; p != nil {
			p.conflicts = append(p.conflicts, c)
		}
	}
	return parts
}
