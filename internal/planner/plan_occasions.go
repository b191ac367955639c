package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

func (p *Plan) nameOccasions() {
	byName := make(map[string]*Change, len(p.Changes))
	for _, c := range p.Changes {
		byName[c.Name] = c
	}
	for _, c := range p.Changes {
		c.Occasion = p.occasionOf(c, byName)
	}
}

// occasionOf must not depend on an unknown value that leaves the plan known. One that a script applies does not.
func (p *Plan) occasionOf(c *Change, changes map[string]*Change) record.Occasion {
	switch first := c.Added || c.Entry.FirstDeployment && !c.Removed; {
	case first && p.Start.Creating:
		return record.WithAssembly
	case first:
		return record.Addition
	}
	var traits []string
	for _, step := range c.Steps {
		traits = append(traits, step.Behavior)
	}
	if c.Rebooted {
		traits = append(traits, "(reboot)")
	}
	// A balancer that lets go of a member waits for its requests, and one that takes a member on does not.
	for _, use := range c.Entry.Uses {
		for _, member := range use.Members {
			switch provider := changes[member.Instance]; {
			case provider == nil || len(provider.Steps) == 0:
			case provider.Removed:
				traits = append(traits, "(a provider goes)")
			default:
				traits = append(traits, "(a provider changes)")
			}
		}
	}
	for _, name := range p.Applied(c) {
		switch param := c.Entry.Params[name]; {
		case !param.Pending():
		case param.Wanted().Kind == concerto.Upload:
			traits = append(traits, "(upload)")
		case param.Wanted().Site.Path != "":
			traits = append(traits, "(file)")
		}
	}
	return record.LaterOccasion(traits)
}

// Scope says which earlier applies tell the overhead of this one.
func (p *Plan) Scope() record.Scope {
	var changes []string
	for _, c := range p.Changes {
		changes = append(changes, p.Start.TypeOf(c.Entry).Name+" "+string(c.Occasion))
	}
	remote := p.BusyMachines()
	delete(remote, concerto.Local)
	return record.NewScope(slices.Compact(changes), len(remote))
}
