package fleet

import (
	"cmp"
	"context"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

// sight is what a machine shows of an assembly. One request brings all that is usually needed, and the rest is asked for singly.
type sight struct {
	machine Machine
	asked   host.Survey
	seen    host.Sighting
}

// foresee comes before the log-in, which then carries the request. An owner also locks the machine.
func foresee(machine Machine, name, generation, owner string, entry record.Machine) *sight {
	asked := host.Survey{Assembly: name, Owner: owner, Markers: []string{name, signpost(generation)}, Space: cmp.Or(entry.Space, generation)}
	machine.Foresee(asked)
	return &sight{machine: machine, asked: asked}
}

func (s *sight) take(ctx context.Context) (err error) {
	s.seen, err = s.machine.Survey(ctx, s.asked)
	return err
}

func (s *sight) marker(ctx context.Context, name string) (string, error) {
	if text, read := s.seen.Markers[name]; read {
		return text, nil
	}
	seen, err := s.machine.Survey(ctx, host.Survey{Markers: []string{name}})
	return seen.Markers[name], err
}

func (s *sight) runs(ctx context.Context, space string) ([]string, error) {
	if space == s.asked.Space {
		return s.seen.Runs, nil
	}
	seen, err := s.machine.Survey(ctx, host.Survey{Space: space})
	return seen.Runs, err
}
