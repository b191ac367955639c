package guarantee

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/diag"
)

// judgeEveryMoment holds `at_least` against every timing and every course.
func (j *judge) judgeEveryMoment(c claim) diag.List {
	floor := c.floor(c.AtLeast)
	if floor == 0 {
		return nil
	}
	tooMany, sure := len(c.ports)-floor+1, true
	for along, t := range j.courses(j.bearsOnPorts) {
		outages, runs := j.outagesOf(c, t), 1
		if portsOf(outages) >= tooMany {
			runs += len(outages)
		}
		if len(along) == 0 {
			runs *= countCourses(t, j.bearsOnPorts)
		}
		if j.runs+runs*j.Size() > MostEffort {
			return undecided(c, "at_least", tooLarge(t))
		}
		if portsOf(outages) < tooMany {
			continue
		}
		together := j.mostAtOnce(along, outages)
		if len(together) < tooMany {
			continue
		}
		// The shortest story has what is down anyway, and no more of the rest than it takes.
		slices.SortStableFunc(together, func(a, b *outage) int { return cmp.Compare(min(a.from.count, 1), min(b.from.count, 1)) })
		together = together[:tooMany]
		witness := j.try(along, false, together...)
		if !slices.ContainsFunc(together, func(o *outage) bool { return !witness.hasBegun(o) }) {
			return j.tellMoment(c, along, t, together)
		}
		sure = false
	}
	if !sure {
		return undecided(c, "at_least", "It depends on which of an instance's parallel branches is the last to leave a provide port. "+
			"Join those branches before they leave the port.")
	}
	return nil
}

func portsOf(outages []*outage) int {
	ports := map[*port]bool{}
	for _, o := range outages {
		ports[o.port] = true
	}
	return len(ports)
}

// mostAtOnce returns a largest set of outages of which none has to end before another begins.
func (j *judge) mostAtOnce(along course, outages []*outage) (together []*outage) {
	precedes := make([][]int32, len(outages))
	for i, o := range outages {
		if !o.ends() {
			continue
		}
		t := j.try(along, true, o)
		for k, later := range outages {
			if k != i && !t.hasBegun(later) {
				precedes[i] = append(precedes[i], int32(k))
			}
		}
	}
	for _, i := range largestAntichain(precedes) {
		together = append(together, outages[i])
	}
	return together
}

// largestAntichain takes a transitive order. It matches each element to a later one, which covers them by the fewest chains,
// and picks one element of each chain by Kőnig's theorem.
func largestAntichain(precedes [][]int32) (antichain []int) {
	const unmatched = -1
	before, tried := slices.Repeat([]int{unmatched}, len(precedes)), make([]bool, len(precedes))
	// left holds the elements that the searches have come through, and tried those that they have come to.
	left := make([]bool, len(precedes))
	var match func(i int) bool
	match = func(i int) bool {
		left[i] = true
		if at := slices.IndexFunc(precedes[i], func(k int32) bool { return before[k] == unmatched }); at >= 0 {
			before[precedes[i][at]] = i
			return true
		}
		for _, k := range precedes[i] {
			if tried[k] {
				continue
			}
			if tried[k] = true; match(before[k]) {
				before[k] = i
				return true
			}
		}
		return false
	}
	var ends []int
	for i := range precedes {
		if clear(tried); !match(i) {
			ends = append(ends, i)
		}
	}
	clear(tried)
	clear(left)
	for _, i := range ends {
		match(i)
	}
	for i := range precedes {
		if left[i] && !tried[i] {
			antichain = append(antichain, i)
		}
	}
	return antichain
}
