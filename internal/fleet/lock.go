package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

const lockPoll = time.Second

// surveyWhenFree waits out the lock of an apply that the host no longer hears from.
func (f *Fleet) surveyWhenFree(ctx context.Context, st *site) error {
	err := f.surveyInTime(ctx, st)
	if lapsing, waits := errors.AsType[*host.LapsingLockError](err); waits {
		st.awaitsLock.Store(true)
		f.config.Note(fmt.Sprintf("host %s is locked by an apply that has fallen silent; waiting up to %s for that lock to end", record.HostName(st.key), lapsing.Left))
		for errors.As(err, &lapsing) && ctx.Err() == nil {
			wait(ctx, nil, time.After(lockPoll))
			err = f.surveyInTime(ctx, st)
		}
	}
	if errors.Is(err, host.ErrBusy) {
		return diag.Diagnostic{Summary: "Another apply of this assembly is running", Detail: fmt.Sprintf(
			"Host %s is locked by another apply of assembly %q. Wait for it to end. If its runner was lost just now, apply again in half a minute.",
			record.HostName(st.key), f.name)}
	}
	return err
}

// AwaitedLock reports whether any machine has kept this apply waiting for its lock.
func (f *Fleet) AwaitedLock() bool {
	return slices.ContainsFunc(f.sorted(), func(st *site) bool { return st.awaitsLock.Load() })
}

// surveyInTime gives up on a host that answers keepalives while its shell hangs, as on a dead NFS home.
func (f *Fleet) surveyInTime(ctx context.Context, st *site) error {
	limit := max(cmp.Or(f.machines[st.key].ConnectTimeout, time.Minute), check.Patience)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := f.survey(limited, st)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it accepted the log-in, but did not read the assembly's marker within %s", limit)
	}
	return err
}
