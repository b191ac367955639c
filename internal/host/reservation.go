package host

import (
	"context"
	"sync"
	"time"
)

// maxReservation ends a reservation whose actions do not come. They may be waiting for one who waits for these locks.
const maxReservation = time.Minute

// Reserve waits for an action's locks as Run would, and keeps them for the actions of this pool. It runs nothing. The locks are
// free again after release, after a minute, or when the connection ends.
func (m *Machine) Reserve(ctx context.Context, a Action) (release func(), err error) {
	r := &run{machine: m, action: a}
	err = m.withLink(ctx, func(l *link) error {
		script := "(" + r.lockScript(l, randomName())
		retract := sync.OnceFunc(func() { _, _ = l.send(l.life, script+"c_retract)") })
		// Mostly nobody holds or awaits them, so the first look and the taking share a round trip.
		for take := `[ -z "$(c_rivals)" ] && c_take)`; ; take = "c_take)" {
			answer, err := l.call(ctx, script+take)
			if err != nil {
				retract()
				return err
			}
			if answer.status == 0 {
				expiry := time.AfterFunc(maxReservation, retract)
				release = func() { expiry.Stop(); retract() }
				return nil
			}
			if lostRace := !r.wait.deadline.IsZero(); lostRace {
				if err := r.pauseForLocks(ctx, l, maxLockPoll); err != nil {
					return err
				}
			}
			if err := r.awaitLocks(ctx, l); err != nil {
				return err
			}
		}
	})
	return release, err
}
