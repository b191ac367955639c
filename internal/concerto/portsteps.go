package concerto

import "slices"

// PortStep is a step of an execution that changes how many tokens some port holds.
type PortStep struct {
	// After lists the earlier PortSteps that precede it under every timing.
	After   []int
	Changes []PortChange
}

// PortChange is a step's effect on one port.
type PortChange struct {
	Port, Tokens int
	// Period indexes Execution.Periods.
	Period int
}

// PortSteps lists the execution's PortSteps, in an order in which they can happen.
func (x *Execution) PortSteps() []PortStep {
	t := x.From.Type
	changes := make([][]PortChange, len(x.order.creates))
	note := func(step int, spot Spot, tokens int) {
		for i, port := range t.portsAt[spot] {
			at := slices.IndexFunc(changes[step], func(c PortChange) bool { return c.Port == port })
			if at < 0 {
				at = len(changes[step])
				changes[step] = append(changes[step], PortChange{Port: port, Period: int(x.periodAt[spot][i])})
			}
			changes[step][at].Tokens += tokens
		}
	}
	for _, s := range x.order.stays {
		if s.from > 0 {
			note(s.from, s.spot, 1)
		}
		if s.until != never {
			note(s.until, s.spot, -1)
		}
	}
	var steps []PortStep
	var ids []int
	for id, all := range changes {
		step := PortStep{Changes: slices.DeleteFunc(all, func(c PortChange) bool { return c.Tokens == 0 })}
		if len(step.Changes) == 0 {
			continue
		}
		for i, earlier := range ids {
			if x.order.later[earlier].has(id) {
				step.After = append(step.After, i)
			}
		}
		steps, ids = append(steps, step), append(ids, id)
	}
	return steps
}
