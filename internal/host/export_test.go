package host

import "context"

// Tail returns the log so far of an action that has not been collected.
func (m *Machine) Tail(ctx context.Context, a Action) (log []byte, err error) {
	err = m.withLink(ctx, func(l *link) error {
		found, err := l.fetch(ctx, a)
		log = found.log
		return err
	})
	return log, err
}

// Lock, Marker and Runs are the parts of a survey.
func (m *Machine) Lock(ctx context.Context, assembly, owner string) error {
	_, err := m.Survey(ctx, Survey{Assembly: assembly, Owner: owner})
	return err
}

func (m *Machine) Marker(ctx context.Context, assembly string) (string, error) {
	seen, err := m.Survey(ctx, Survey{Markers: []string{assembly}})
	return seen.Markers[assembly], err
}

func (m *Machine) Runs(ctx context.Context, space string) ([]string, error) {
	seen, err := m.Survey(ctx, Survey{Space: space})
	return seen.Runs, err
}

// Do sends the long-lived shell a bare command.
func (m *Machine) Do(ctx context.Context, command string) error {
	return m.withLink(ctx, func(l *link) error { return l.do(ctx, command) })
}
