package host

import "errors"

// awaitComeback goes on trying a machine that has been given up on, and forgets the failure once it answers.
// Callers fail at once meanwhile, so a dead host costs them its ConnectTimeout only once.
func (m *Machine) awaitComeback(failure error) {
	for err := failure; errors.Is(err, ErrUnreachable) && pause(m.pool.life, m.pool.settings.KeepAlive) == nil; {
		if err = m.attempt(m.pool.life); err == nil {
			m.mu.Lock()
			m.failure = nil
			m.mu.Unlock()
		}
	}
}
