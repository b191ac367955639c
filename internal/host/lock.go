package host

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/phrase"
)

// lockGrace lets the shell of a killed holder notice that its input has ended.
const lockGrace = 2 * time.Second

// renewals is how often a holder renews its lock within one lease.
const renewals = 5

// LapsingLockError is ErrBusy from a holder that has missed a renewal, as after a cut link. Its lock ends by itself.
type LapsingLockError struct{ Left time.Duration }

func (*LapsingLockError) Error() string { return ErrBusy.Error() }
func (*LapsingLockError) Unwrap() error { return ErrBusy }

type lockName struct{ assembly, owner string }

// lockCommand takes or renews a lock. It needs nothing that the shell has told of itself.
func (m *Machine) lockCommand(name lockName) string {
	return fmt.Sprintf(`c_lock "$c_root"/lock.%s %s %d`, name.assembly, name.owner, m.pool.settings.Lease/time.Second+1)
}

func (m *Machine) takeLock(ctx context.Context, l *link, name lockName) error {
	for deadline := time.Now().Add(lockGrace); time.Now().Before(deadline); {
		r, err := l.call(ctx, m.lockCommand(name))
		if err != nil {
			return err
		}
		if r.status != statusNo {
			return l.failure(ctx, r)
		}
		lease := m.pool.settings.Lease
		if left, err := time.ParseDuration(r.text() + "s"); err == nil && left < lease-lease/renewals-lockGrace {
			return &LapsingLockError{left}
		}
		if err := pause(ctx, 20*time.Millisecond+rand.N(150*time.Millisecond)); err != nil {
			return err
		}
	}
	return ErrBusy
}

func (m *Machine) renewLocks(ctx context.Context, l *link) error {
	m.mu.Lock()
	names := slices.Collect(maps.Keys(m.locks))
	m.mu.Unlock()
	for _, name := range names {
		if err := m.takeLock(ctx, l, name); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) keepLocks(l *link) {
	for pause(l.life, m.pool.settings.Lease/renewals) == nil {
		if err := m.renewLocks(l.life, l); errors.Is(err, ErrBusy) {
			l.fail(err)
		}
	}
}

// SetMarker replaces the marker atomically by one line of text. "" removes it.
func (m *Machine) SetMarker(ctx context.Context, assembly, content string) error {
	return m.withLink(ctx, func(l *link) error { return l.setMarker(ctx, assembly, content, "") })
}

// Part is SetMarker as the last request. It also frees the locks, so that closing need not wait another round trip for that.
func (m *Machine) Part(ctx context.Context, assembly, content string) error {
	return m.withLink(ctx, func(l *link) error {
		l.clearWorkDirs()
		err := l.setMarker(ctx, assembly, content, " && c_free")
		l.parted.Store(err == nil)
		return err
	})
}

func (l *link) setMarker(ctx context.Context, assembly, content, then string) error {
	if strings.ContainsAny(content, "\n\x00") {
		return errors.New("a marker is one line of text")
	}
	path := l.root + "/marker." + encodeName(assembly)
	command := words("rm -f", path)
	if draft := path + "." + l.token; content != "" {
		command = "(umask 077; " + words("test -d", l.root) + " || " + words("mkdir -p", l.root) + " && " +
			words("c_say", content) + " >" + phrase.ShellWord(draft) + " && " + words("exec mv -f", draft, path) + ")"
	}
	return l.do(ctx, command+then)
}

// encodeName turns free text into part of a file name, also where case does not count.
func encodeName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
