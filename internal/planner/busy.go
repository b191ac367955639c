package planner

import "slices"

// RunsScripts reports whether a change needs its host.
func (p *Plan) RunsScripts(c *Change) bool {
	t := p.Start.TypeOf(c.Entry)
	scripted := func(i int) bool { return t.Transitions[i].Run != "" }
	return !c.Forgotten && (len(c.InFlight) > 0 || c.Verifies ||
		slices.ContainsFunc(c.Entry.Undo, func(name string) bool { return t.Def.Transitions[name].Run != "" }) ||
		slices.ContainsFunc(c.Steps, func(step Step) bool { return slices.ContainsFunc(step.Possible, scripted) }))
}

// BusyMachines lists, by machine, the changes that run scripts there.
func (p *Plan) BusyMachines() map[string][]*Change {
	busy := map[string][]*Change{}
	for _, c := range p.Changes {
		if p.RunsScripts(c) {
			busy[c.Entry.Host] = append(busy[c.Entry.Host], c)
		}
	}
	return busy
}
