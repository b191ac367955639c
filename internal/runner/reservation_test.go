package runner

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
)

// lockingTypes has a provider, a user and a balancer, which write their actions to a log. One action takes a lock.
func lockingTypes(locked, lock string) string {
	action := func(name, from, to string) string {
		locks := ""
		if name == locked {
			locks = fmt.Sprintf(`"locks": [%q],`, lock)
		}
		_, transition, _ := strings.Cut(name, ".")
		return fmt.Sprintf(`%q: {%s "from": %q, "to": %q, "run": "echo $CONCERTO_INSTANCE.$CONCERTO_TRANSITION >>log"}`, transition, locks, from, to)
	}
	kind := func(name, ports string) string {
		return fmt.Sprintf(`%q: {"initial": "new", %s "params": {"v": {"applied_by": ["start"], "default": "1"}}, "transitions": {
			"install": {"from": "new", "to": "off", "behavior": "start"}, %s, %s, %s}}`,
			name, ports, action(name+".start", "off", "on"), action(name+".stop", "on", "off"), action(name+".reload", "on", "on"))
	}
	const provides = `"provides": {"up": {"during": ["on"]}},`
	return strings.Join([]string{
		kind("db", provides), kind("worker", ""), kind("web", `"uses": {"db": {"during": ["start", "on", "stop"]}},`),
		kind("lb", `"uses": {"pool": {"during": ["start", "on", "stop"], "applied_by": ["reload"]}},`),
	}, ",")
}

func TestNothingGoesDownWhileAnotherApplyHoldsALockThatItNeeds(t *testing.T) {
	web := instance("web", "web", `"connections": {"db": "db.up"},`)
	pool := instance("peer", "db", "") + "," + instance("lb", "lb", `"connections": {"pool": ["db.up", "peer.up"]},`)
	for name, c := range map[string]struct{ locked, kind, others, want string }{
		"the instance itself":   {"db.start", "db", "", "db.stop db.start"},
		"one without ports":     {"worker.start", "worker", "", "db.stop db.start"},
		"its user":              {"db.start", "db", "," + web, "web.stop db.stop db.start web.start"},
		"for its user's lock":   {"web.start", "db", "," + web, "web.stop db.stop db.start web.start"},
		"a member of its group": {"db.start", "db", "," + pool, "lb.reload db.stop db.start lb.reload"},
	} {
		t.Run(name, func(t *testing.T) {
			s, lock := newStage(t), rand.Text()
			s.settings.LockWait = time.Millisecond
			apply := func(v string) Result {
				s.must(os.WriteFile("log", nil, 0o600))
				return s.apply(lockingTypes(c.locked, lock), instance("db", c.kind, `"params": {"v": "`+v+`"},`)+c.others)
			}
			expectLog := func(want string) {
				t.Helper()
				if log, _ := os.ReadFile("log"); strings.Join(strings.Fields(string(log)), " ") != want {
					t.Errorf("ran %q, want %q", log, want)
				}
			}
			s.expect(apply("1"), "")
			release := holdLocks(t, lock)
			s.expect(apply("2"), "which is held by the neighbour")
			expectLog("")
			release()
			s.expect(apply("2"), "")
			expectLog(c.want)
		})
	}
}

// contested is a machine on which another apply tries for a lock after each action.
type contested struct {
	Machine
	tryLock func()
}

func (m contested) Run(ctx context.Context, a host.Action) (host.Result, error) {
	if a.Env["CONCERTO_TRANSITION"] != "start" || a.Env["CONCERTO_INSTANCE"] != "db" {
		defer m.tryLock()
	}
	return m.Machine.Run(ctx, a)
}

func TestALockIsKeptFromTheStopUntilTheActionThatNeedsIt(t *testing.T) {
	s, lock := newStage(t), rand.Text()
	apply := func(v string) Result {
		return s.apply(lockingTypes("db.start", lock), instance("db", "db", `"params": {"v": "`+v+`"},`)+","+instance("web", "web", `"connections": {"db": "db.up"},`))
	}
	s.expect(apply("1"), "")
	mine, theirs := host.NewPool(s.settings), host.NewPool(host.Settings{LocalDir: t.TempDir(), LockWait: time.Millisecond})
	defer mine.Close()
	defer theirs.Close()
	var lockedOut []bool
	s.machine = contested{mine.Machine(host.Target{Local: true}), func() {
		result, _ := theirs.Machine(host.Target{Local: true}).Run(t.Context(), host.Action{Space: "s", ID: rand.Text(), Script: "true", Locks: []string{lock}})
		lockedOut = append(lockedOut, result.LockedOut)
	}}
	s.expect(apply("2"), "")
	if fmt.Sprint(lockedOut) != "[true true false]" {
		t.Errorf("the other apply was locked out after web.stop, db.stop and web.start: %v", lockedOut)
	}
}

// takenAfter is a machine on which another apply takes a lock after an action.
type takenAfter struct {
	Machine
	take func()
}

func (m takenAfter) Run(ctx context.Context, a host.Action) (host.Result, error) {
	defer m.take()
	return m.Machine.Run(ctx, a)
}

func TestAnOutageDoesNotWaitForTheLockOfAnActionThatIsOver(t *testing.T) {
	s, lock := newStage(t), rand.Text()
	s.settings.LockWait = time.Millisecond
	types := fmt.Sprintf(`"app": {"initial": "off", "provides": {"up": {"during": ["on", "staged"]}}, "params": {"v": {"applied_by": ["stage"]}}, "transitions": {
		"start": {"from": "off", "to": "on", "run": "true"},
		"stage": {"from": "on", "to": "staged", "behavior": "upgrade", "locks": [%q], "run": "true"},
		"leave": {"from": "staged", "to": "off", "behavior": "upgrade", "run": "true"}}}`, lock)
	s.expect(s.apply(types, instance("app", "app", `"params": {"v": "1"},`)), "")
	mine := host.NewPool(s.settings)
	defer mine.Close()
	release := func() {}
	defer func() { release() }()
	s.machine = takenAfter{mine.Machine(host.Target{Local: true}), sync.OnceFunc(func() { release = holdLocks(t, lock) })}
	result := s.apply(types, instance("app", "app", `"params": {"v": "2"},`))
	if s.expect(result, ""); result.Actions != 3 {
		t.Errorf("ran %d actions, want stage, leave and start", result.Actions)
	}
}
