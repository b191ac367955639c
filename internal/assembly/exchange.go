package assembly

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/exchange"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// interruptPatience bounds the taking back of a request after Ctrl-C.
const interruptPatience = time.Second

// meeting is an assembly's visit to its exchange, for one refresh or apply.
type meeting struct {
	*exchange.Desk
	host *fleet.ExchangeHost
	// place names the exchange in a sentence.
	place string
	// opening is the first look, or nil if that has failed.
	opening *exchange.Board

	mu sync.Mutex
	// answers is set once the exchange has answered. untouched holds the exports that `proceed` could not close there.
	answers   bool
	untouched map[string]bool
}

func (s *Service) meet(r *record.Record, me exchange.Party) *meeting {
	h := fleet.NewExchangeHost(s.access(), r)
	return &meeting{
		Desk: exchange.NewDesk(h, r.Exchange.Exchange, me), host: h, untouched: map[string]bool{},
		place: fmt.Sprintf("%s on host %s", r.Exchange.Directory, record.HostName(r.Exchange.Host)),
	}
}

// lookAtExchange reads the exchange for a refresh. The function that it returns writes what was seen into the record.
func (s *Service) lookAtExchange(ctx context.Context, r *record.Record) (inform func() diag.List) {
	m := s.meet(r, exchange.PartyOf(r))
	var board *exchange.Board
	var err error
	var look sync.WaitGroup
	look.Go(func() {
		defer m.host.Close()
		board, err = m.Look(ctx)
	})
	return func() (warnings diag.List) {
		if look.Wait(); err != nil {
			exchange.Unseen(r)
			return diag.Warn("The exchange cannot be read", fmt.Sprintf(
				"Exchange %s: %v.\n\nThe plan goes by what was last seen there. Only a change that takes or gives back a lease, or opens or closes an export, needs it.",
				m.place, err))
		}
		for _, problem := range board.Inform(r) {
			warnings = append(warnings, diag.Warn("A file of the exchange cannot be used", m.explain(r, problem))...)
		}
		return append(warnings, warnOfImports(r)...)
	}
}

// openExchange looks at the exchange, and reports whether the record has learned anything that a plan depends on.
func (a *apply) openExchange(ctx context.Context, plan *planner.Plan) (learned bool, diagnostics diag.List) {
	added := map[string]*record.Instance{}
	for _, c := range plan.Changes {
		if c.Added && c.Entry.StandsIn() {
			added[c.Instance] = c.Entry
		}
	}
	if len(added) == 0 && !a.record.UsesExchange() {
		return false, nil
	}
	me := exchange.PartyOf(plan.Start)
	me.Add(maps.All(added))
	me.Apply = a.record.Applies
	if a.operation == creating {
		me.Creating = exchange.FirstApply(a.fingerprint.Digest, a.target)
	}
	moves := a.record.UsesExchange() && !sameExchange(a.record, plan.Start)
	me.Exports, me.Published = me.Exports || a.record.Exchange != nil && a.record.Exchange.Stale, me.Published && !moves
	m := a.meet(plan.Start, me)
	a.meeting = m
	board, err := m.Look(ctx)
	switch {
	case err != nil && moves:
		return false, diag.Fail("The exchange cannot be used", m.explain(plan.Start, err)+" Nothing was run.")
	case err != nil:
		exchange.Unseen(a.record)
		return true, nil
	}
	m.opening, m.answers = board, true
	if err := board.CheckName(); err != nil && (moves || slices.ContainsFunc(plan.Changes, func(c *planner.Change) bool { return c.Runs(concerto.Publish) })) && len(a.target.Exports) > 0 {
		return false, diag.Of(diag.NameTaken, "The assembly cannot publish under its name", m.explain(plan.Start, err)+" Nothing was run.")
	}
	if moves && (!board.HasOwnFiles() || a.record.Exchange.Name != plan.Start.Exchange.Name) {
		if diagnostics = a.leaveFormerExchange(ctx, plan.Start, board); diagnostics.Failed() {
			return false, diagnostics
		}
		a.record.Holders = nil
	}
	board.Confirm(a.record)
	return true, diagnostics
}

// mendExchange writes the files that the exchange has lost, and marks the exports that have crashed, before anything runs.
// The closing sync tries again, and tells of a failure.
func (a *apply) mendExchange(ctx context.Context, plan *planner.Plan) {
	m := a.meeting
	if m == nil || m.opening == nil || a.operation == creating {
		return
	}
	_ = m.opening.Sync(plan.Start, exchange.Doubted)
	for _, c := range plan.Changes {
		if c.Entry.Imported().Request != nil && c.Runs(concerto.GiveBack) {
			m.opening.NoteLeaving(c.Instance, plan.Start.Applies)
		}
	}
	_ = m.Write(ctx, m.opening)
}

// cross makes a move. Where the exchange cannot be used, it lets the moves pass that are allowed to go without it.
func (a *apply) cross(ctx context.Context, move exchange.Move, tell func(string)) exchange.Outcome {
	m := a.meeting
	m.mu.Lock()
	untouched := m.untouched[move.StandIn]
	m.mu.Unlock()
	if untouched && move.Transition == concerto.Publish {
		return exchange.Outcome{}
	}
	outcome := m.Do(ctx, move, tell)
	proceeds := move.Transition == concerto.Close && move.WhenUsed == concerto.Proceed
	forgets := move.Transition == concerto.GiveBack && a.settings.ForgetUnreachable
	m.mu.Lock()
	defer m.mu.Unlock()
	m.answers = m.answers || !errors.Is(outcome.Err, host.ErrUnreachable)
	if outcome.Err != nil && ctx.Err() == nil && (proceeds || forgets) {
		m.untouched[move.StandIn] = true
		return exchange.Outcome{Skipped: outcome.Err}
	}
	return outcome
}

// barredStandIns holds the stand-ins that settling must not count on.
func (a *apply) barredStandIns(ctx context.Context) map[string]bool {
	barred := map[string]bool{}
	if a.meeting == nil {
		return barred
	}
	board, err := a.meeting.Look(ctx)
	for name, in := range a.record.StandIns() {
		barred[name] = in.IsAt(concerto.Free) && (err != nil || !board.CanLease(name)) || in.IsAt(concerto.Closed) && (err != nil || board.CheckName() != nil)
	}
	return barred
}

// closeExchange makes the assembly's files say what the record does. That also takes back a request that is still posted.
func (a *apply) closeExchange(ctx context.Context, result runner.Result) diag.List {
	m, trust := a.meeting, exchange.Current
	if m == nil {
		return nil
	}
	if result.Finished {
		trust = exchange.Final
	}
	ctx, cancel := outlive(ctx)
	defer cancel()
	m.mu.Lock()
	answers := m.answers
	m.mu.Unlock()
	var board *exchange.Board
	err := fmt.Errorf("%w when the apply began", host.ErrUnreachable)
	if answers {
		board, err = m.Look(ctx)
	}
	if err == nil {
		err = errors.Join(board.Sync(a.record, trust), m.Write(ctx, board))
		board.NoteHolders(a.record)
		m.host.Pin(a.record)
	}
	state := *a.record.Exchange
	state.Stale, state.Unreachable = err != nil, board == nil
	a.record.Exchange = &state
	switch {
	case err == nil:
		return nil
	case board != nil && result.Finished && !errors.Is(err, host.ErrUnreachable) && len(m.untouched) == 0:
		return diag.Fail("The exchange is not up to date", m.explain(a.record, err)+" All actions have run.")
	case len(result.Crossings) > 0:
		return nil
	}
	return diag.Warn("The exchange is not up to date", m.explain(a.record, err)+" A later apply writes this assembly's exports and leases again.")
}

// endCreating tells the exchange that a state is about to hold a first apply, so that no other create takes its files over.
func (a *apply) endCreating(ctx context.Context) {
	if a.meeting == nil || ctx.Err() != nil && !a.stopping.Load() || a.record.Exchange == nil || a.record.Exchange.Unreachable {
		return
	}
	ctx, cancel := outlive(ctx)
	defer cancel()
	// If this fails, the next refresh finds the files out of date.
	if board, err := a.meeting.Look(ctx); err == nil {
		board.EndCreating()
		_ = board.Sync(a.record, exchange.Doubted)
		_ = a.meeting.Write(ctx, board)
	}
}

// outlive gives an apply that is interrupted a moment more.
func outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() == nil {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(context.WithoutCancel(ctx), interruptPatience)
}
