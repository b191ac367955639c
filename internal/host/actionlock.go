package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
	"unicode"

	"terraform-provider-concerto/internal/phrase"
)

// errDeclined says that the supervisor found a lock taken, and gave the run id back.
var errDeclined = errors.New("a lock was taken just before the action could start")

const (
	minLockPoll, maxLockPoll = 50 * time.Millisecond, 400 * time.Millisecond
	maxHolderBytes           = 400
)

// lockWait is a run's wait for its locks, which outlives links.
type lockWait struct {
	deadline  time.Time
	cancelled <-chan struct{}
	// active is set from the start of a wait until the locks are seen to be free.
	active bool
	// obstacle describes the lock that was last seen taken, and its holder.
	obstacle string
	spent    time.Duration
}

type runName struct{ space, id string }

// lockScript defines the functions of locks.sh for one entry of this action.
func (r *run) lockScript(l *link, entry string) string {
	var locks []string
	for _, name := range r.action.Locks {
		locks = append(locks, encodeName(name))
	}
	return fmt.Sprintf("c_root=%s c_boot=%s c_apply=%s c_locks=%s c_title=%s c_entry=concerto-lock.%s\n%s",
		phrase.ShellWord(l.root), phrase.ShellWord(l.boot), r.machine.pool.token, phrase.ShellWord(strings.Join(locks, " ")),
		phrase.ShellWord(oneLine(r.action.Title)), entry, locking())
}

// awaitLocks returns once the action's locks look free; the supervisor then takes them.
// The wait is here and not on the host, so that nothing starts after an apply has ended.
func (r *run) awaitLocks(ctx context.Context, l *link) error {
	began, before := time.Now(), r.wait.spent
	defer func() { r.wait.spent = before + time.Since(began) }()
	if r.wait.deadline.IsZero() {
		r.wait.deadline = began.Add(r.machine.pool.settings.LockWait)
	}
	script := r.lockScript(l, randomName())
	inShell := func(command string) string { return "(" + script + command + ")" }
	r.wait.active = true
	for delay, announced := minLockPoll, false; ; delay = min(2*delay, maxLockPoll) {
		answer, err := l.call(ctx, inShell("c_rivals"))
		if errors.Is(err, errLinkLost) && announced {
			return errLostWaiting
		} else if err != nil {
			return err
		}
		obstacle, awaited := r.readRivals(answer.text())
		switch {
		case obstacle != "":
			r.tell(obstacle)
		case awaited && r.wait.obstacle == "" && !announced:
			// Those who were waiting get to look first, or a row of actions could keep them out for good.
			delay = 3 * maxLockPoll
		default:
			r.wait.active = false
			r.tell("")
			return nil
		}
		if !announced {
			announced = true
			_, _ = l.send(ctx, inShell("c_announce waits"))
			defer func() { _, _ = l.send(l.life, inShell("c_retract")) }()
		}
		if err := r.pauseForLocks(ctx, l, delay); err != nil {
			return err
		}
	}
}

// pauseForLocks takes a random part of delay, so that two actions that raced do not meet again.
func (r *run) pauseForLocks(ctx context.Context, l *link, delay time.Duration) error {
	began, obstacle := time.Now(), cmp.Or(r.wait.obstacle, "its locks")
	defer func() { r.wait.spent += time.Since(began) }()
	if began.After(r.wait.deadline) {
		return refuse("it waited %s for %s", r.machine.pool.settings.LockWait, obstacle)
	}
	select {
	case <-time.After(delay/2 + rand.N(delay/2)):
		return nil
	case <-r.wait.cancelled:
		return refuse("it was cancelled while it waited for %s", obstacle)
	case <-l.life.Done():
		return errLostWaiting
	case <-ctx.Done():
		return ctx.Err()
	}
}

// readRivals describes a lock that is held, if there is one, and says whether another action waits.
func (r *run) readRivals(listing string) (obstacle string, awaited bool) {
	for line := range strings.Lines(listing) {
		state, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		lock, holder, _ := strings.Cut(rest, " ")
		i := slices.IndexFunc(r.action.Locks, func(name string) bool { return encodeName(name) == lock })
		if i >= 0 && state == "holds" {
			return fmt.Sprintf("the lock %q, which is held by %s", r.action.Locks[i], oneLine(holder)), awaited
		}
		awaited = awaited || i >= 0
	}
	return "", awaited
}

func (r *run) tell(obstacle string) {
	if obstacle != "" {
		r.wait.obstacle = obstacle
	}
	if r.action.OnWait != nil {
		r.action.OnWait(obstacle)
	}
}

// declined reports whether a supervisor of this call gave the run id back. The run may then start again.
func (r *run) declined(ctx context.Context, l *link) (bool, error) {
	for _, work := range r.works {
		dir := l.space(r.action.Space) + "/" + work
		answer, err := l.call(ctx, words("test -e", dir+"/declined"))
		if err != nil {
			return false, err
		}
		if answer.status == 0 {
			l.retire(dir)
			r.mayStart, r.claimed, r.works, r.sentOn, r.wait.active = true, false, nil, "", true
			return true, nil
		}
	}
	return false, nil
}

// cancellable lets Cancel end the run's wait for locks, until the returned function is called.
func (r *run) cancellable() (done func()) {
	m, name := r.machine, runName{r.action.Space, r.action.ID}
	wait, cancel := context.WithCancel(context.Background())
	r.wait.cancelled = wait.Done()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waits[name] = cancel
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.waits, name)
	}
}

func (m *Machine) cancelWait(name runName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if cancel := m.waits[name]; cancel != nil {
		cancel()
	}
}

// oneLine makes a holder's description fit for an entry and for a message. Any account can write one.
func oneLine(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, text[:min(len(text), maxHolderBytes)])
}
