package host

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"

	"terraform-provider-concerto/internal/host/secret"
)

const (
	defaultConnectTimeout = 5 * time.Minute
	// attemptPatience is how long one of many attempts waits for a sign of life.
	attemptPatience = 15 * time.Second
	// sshd allows 10 sessions a connection and frees them late.
	maxTransfers = 3
)

// Machine is one host. Its methods are safe for concurrent use, connect on
// demand and reconnect after a lost link. When their context ends they return
// its error at once and leave actions running.
type Machine struct {
	pool      *Pool
	target    Target
	transport Transport
	// logInTime is what the machine and its bastions may take together, once they have answered.
	logInTime time.Duration

	opening, elevating, transfers *semaphore.Weighted
	// foreseen is a survey for the next link to begin with.
	foreseen atomic.Pointer[Survey]
	// Between the two ends of its start, a run has files that no claim refers to.
	startsBegun, startsEnded atomic.Int64

	mu         sync.Mutex
	link       *link
	connecting chan struct{} // closed when the attempts under way are over
	failure    error
	locks      map[lockName]bool
	waits      map[runName]context.CancelFunc
	uploads    map[string]*semaphore.Weighted
	sudo       sudoRefusals
}

func newMachine(p *Pool, t Target, transport Transport, logInTime time.Duration) *Machine {
	return &Machine{
		pool: p, target: t, transport: transport, logInTime: logInTime,
		opening: semaphore.NewWeighted(1), elevating: semaphore.NewWeighted(soleElevation), transfers: semaphore.NewWeighted(maxTransfers),
		locks: map[lockName]bool{}, waits: map[runName]context.CancelFunc{}, uploads: map[string]*semaphore.Weighted{},
		sudo: sudoRefusals{byAccount: map[string]string{}},
	}
}

// Connect keeps trying until the target's RetryFor has passed. A failure is
// remembered until a Probe succeeds, or a silent machine answers again.
func (m *Machine) Connect(ctx context.Context) error {
	_, err := m.connect(ctx)
	return err
}

// Probe tries once, and does not remember a failure. A silent machine costs patience, or twice that if its port takes the
// connection. One that answers has its ConnectTimeout. If the context's deadline passes, the error is ErrUnreachable.
func (m *Machine) Probe(ctx context.Context, patience time.Duration) error {
	err := m.attempt(ctx, patience)
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	} else if err != nil && ctx.Err() != nil && !errors.Is(err, ErrUnreachable) {
		err = Unreachable(ctx.Err())
	}
	return m.named(err)
}

// HostKeys returns the key seen for this machine, then its bastion's, and so on.
func (m *Machine) HostKeys() []string { return m.transport.HostKeys() }

func (m *Machine) current() *link {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.link == nil || m.link.life.Err() != nil {
		return nil
	}
	return m.link
}

func (m *Machine) connect(ctx context.Context) (*link, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if m.pool.life.Err() != nil {
			return nil, errClosed
		}
		if l := m.current(); l != nil {
			return l, nil
		}
		m.mu.Lock()
		if m.failure == nil && m.connecting == nil {
			m.connecting = make(chan struct{})
			go m.keepTrying()
		}
		failure, over := m.failure, m.connecting
		m.mu.Unlock()
		if failure != nil {
			return nil, failure
		}
		select {
		case <-over:
		case <-ctx.Done():
		}
	}
}

// keepTrying uses no caller's context, so a caller that gives up does not fail the others.
func (m *Machine) keepTrying() {
	end := time.Now().Add(m.target.RetryFor)
	ctx, cancel := context.WithDeadline(m.pool.life, end)
	defer cancel()
	delays := backoff.ExponentialBackOff{
		InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.3, Multiplier: 1.6, MaxInterval: 5 * time.Second,
	}
	var last error
	for {
		err := m.attempt(m.pool.life, min(attemptPatience, time.Until(end)))
		// An attempt that the deadline cut short says less than the one before. Its own timer may fire before that of ctx.
		if err == nil || last == nil || ctx.Err() == nil && time.Now().Before(end) || errors.Is(err, ErrUnfinishedLogIn) {
			last = err
		}
		delay := delays.NextBackOff()
		if retry, passing := errors.AsType[*RetryError](err); passing {
			delay = retry.After
		} else if !errors.Is(err, ErrUnreachable) {
			break
		}
		m.pool.settings.Logger.Debug("connecting failed", "error", m.named(err).Error())
		if pause(ctx, delay) != nil {
			last = fmt.Errorf("%w (kept trying for %s)", last, m.target.RetryFor)
			break
		}
	}
	last = m.named(last)
	m.mu.Lock()
	defer m.mu.Unlock()
	// A Probe may have succeeded meanwhile.
	if m.link == nil || m.link.life.Err() != nil {
		m.failure = last
		go m.awaitComeback(last)
	}
	close(m.connecting)
	m.connecting = nil
}

// awaitComeback goes on trying a machine that has been given up on, and forgets the failure once it answers.
// Callers fail at once meanwhile, so a dead host costs them its RetryFor only once.
func (m *Machine) awaitComeback(failure error) {
	for err := failure; errors.Is(err, ErrUnreachable) && pause(m.pool.life, m.pool.settings.KeepAlive) == nil; {
		err = m.attempt(m.pool.life, attemptPatience)
	}
}

// attempt tries once to get a shell that holds this machine's locks.
func (m *Machine) attempt(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, max(m.logInTime, patience))
	defer cancel()
	defer context.AfterFunc(m.pool.life, cancel)()
	if err := m.opening.Acquire(ctx, 1); err != nil {
		return Unreachable(err)
	}
	defer m.opening.Release(1)
	if m.current() != nil {
		return nil
	}
	l, err := m.openLink(ctx, patience)
	if err != nil {
		return err
	}
	if err := m.renewLocks(ctx, l); err != nil {
		l.fail(err)
		if errors.Is(err, errLinkLost) || ctx.Err() != nil {
			return Unreachable(err)
		}
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pool.life.Err() != nil {
		l.fail(errClosed)
		return errClosed
	}
	m.link, m.failure = l, nil
	go m.keepLocks(l)
	return nil
}

// withLink repeats work, which must be safe to repeat, when the link is lost under it.
func (m *Machine) withLink(ctx context.Context, work func(*link) error) error {
	var firstLoss time.Time
	for {
		l, err := m.connect(ctx)
		if err != nil {
			return err
		}
		began := time.Now()
		err = work(l)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !errors.Is(err, errLinkLost):
			return m.named(err)
		// A link that lasted is progress, as when it waited for a long action.
		case firstLoss.IsZero() || errors.Is(err, errLostWaiting) && time.Since(began) > 100*time.Millisecond:
			firstLoss = time.Now()
		case time.Since(firstLoss) > m.target.RetryFor:
			return m.named(Unreachable(err))
		default:
			_ = pause(ctx, 100*time.Millisecond)
		}
	}
}

// namedError is a masked message that keeps its causes for errors.Is.
type namedError struct {
	message string
	cause   error
}

func (e *namedError) Error() string { return e.message }
func (e *namedError) Unwrap() error { return e.cause }

func (m *Machine) named(err error) error {
	if err == nil {
		return nil
	}
	return &namedError{m.pool.mask(m.transport.String()+": "+err.Error(), secret.Cut{}), err}
}

func pause(ctx context.Context, delay time.Duration) error {
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
