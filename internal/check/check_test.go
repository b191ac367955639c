package check

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"terraform-provider-concerto/internal/host"
)

type script func(ctx context.Context) (host.Result, error)

func (s script) Check(ctx context.Context, _ host.Action) (host.Result, error) { return s(ctx) }

func (s script) driver() *Driver {
	return NewDriver(func(context.Context, string) (Machine, error) { return s, nil })
}

func exit(code int) host.Result {
	if code == 0 {
		return host.Result{Outcome: host.Succeeded}
	}
	return host.Result{Outcome: host.Failed, ExitCode: code}
}

func TestVerdicts(t *testing.T) {
	for _, row := range []struct {
		result host.Result
		err    error
		want   Verdict
	}{
		{result: exit(0), want: Healthy},
		{result: host.Result{Outcome: host.BadOutput}, want: Healthy},
		{result: exit(1), want: Sick},
		{result: host.Result{Outcome: host.TimedOut}, want: Sick},
		{result: exit(75), want: Degraded},
		{result: exit(126), want: Broken},
		{result: exit(127), want: Broken},
		{result: host.Result{Outcome: host.Refused}, want: Broken},
		{err: errors.New("no answer"), want: Silent},
	} {
		var c Check
		if c.Note(row.result, row.err); c.Verdict != row.want || (c.Why == "") != (row.want == Healthy) {
			t.Errorf("%+v gives %d, %q", row, c.Verdict, c.Why)
		}
	}
}

func TestACheckIsRepeatedUntilItPassesOrItsTimeIsUp(t *testing.T) {
	for within, want := range map[time.Duration]Verdict{0: Sick, 4 * time.Second: Sick, 5 * time.Second: Healthy} {
		synctest.Test(t, func(t *testing.T) {
			up, c := time.Now().Add(5*time.Second), &Check{Within: within, While: []Verdict{Sick}}
			script(func(context.Context) (host.Result, error) {
				if time.Now().Before(up) {
					return exit(1), nil
				}
				return exit(0), nil
			}).driver().Run(t.Context(), []*Check{c})
			if c.Verdict != want {
				t.Errorf("within %s: %d", within, c.Verdict)
			}
		})
	}
}

func TestACheckThatUsesUpItsTimeIsStillAskedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results, c := []host.Result{{Outcome: host.TimedOut}, exit(0)}, &Check{Within: time.Second, While: []Verdict{Sick}}
		script(func(context.Context) (next host.Result, _ error) {
			time.Sleep(time.Minute)
			next, results = results[0], results[1:]
			return next, nil
		}).driver().Run(t.Context(), []*Check{c})
		if c.Verdict != Healthy {
			t.Errorf("found %+v", c)
		}
	})
}

func TestAHostThatHangsIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Check{Within: time.Hour, While: []Verdict{Sick}, Action: host.Action{Timeout: time.Second}}
		script(func(ctx context.Context) (host.Result, error) {
			<-ctx.Done()
			return host.Result{}, ctx.Err()
		}).driver().Run(t.Context(), []*Check{c})
		if c.Verdict != Silent || !errors.Is(c.Err, context.DeadlineExceeded) {
			t.Errorf("found %+v", c)
		}
	})
}

func TestAllCallersShareOneCapForEachHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		d := script(func(context.Context) (host.Result, error) {
			running.Add(1)
			time.Sleep(time.Second)
			return exit(0), nil
		}).driver()
		var all sync.WaitGroup
		for range 3 * atOnce {
			all.Go(func() { d.Run(t.Context(), []*Check{{Machine: "a"}, {Machine: "b"}}) })
		}
		if synctest.Wait(); running.Load() != 2*atOnce {
			t.Errorf("%d run at once on two hosts", running.Load())
		}
		all.Wait()
	})
}
