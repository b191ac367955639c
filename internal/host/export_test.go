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
