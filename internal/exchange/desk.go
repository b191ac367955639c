package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
)

const (
	// lookPatience is how long a silent exchange can delay what does not need it.
	lookPatience = 5 * time.Second
	// leavePatience is how long a silent exchange is tried in order to give a lease back.
	leavePatience = 15 * time.Second
	// grace lets a move whose time is up have a last look, and take its edit back.
	grace        = 2 * time.Second
	pollInterval = 200 * time.Millisecond
)

// Machine is what a desk needs of the exchange's host.
type Machine interface {
	Probe(ctx context.Context, patience time.Duration) error
	Share(ctx context.Context, request host.ShareRequest) (host.Listing, error)
}

// Desk is one party's access to an exchange. All its moves share each round trip.
type Desk struct {
	machine  Machine
	exchange concerto.Exchange
	me       Party

	// busy is full while somebody makes round trips.
	busy    chan struct{}
	mu      sync.Mutex
	pending []*pending
	arrived chan struct{}
}

type pending struct {
	attempt
	deadline time.Time
	tell     func(waitsFor string)
	told     string
	done     chan Outcome
}

// NewDesk connects to nothing yet.
func NewDesk(machine Machine, exchange concerto.Exchange, me Party) *Desk {
	return &Desk{machine: machine, exchange: exchange, me: me, busy: make(chan struct{}, 1), arrived: make(chan struct{}, 1)}
}

func (d *Desk) occupy() (leave func()) {
	d.busy <- struct{}{}
	return func() { <-d.busy }
}

func (d *Desk) visit(ctx context.Context, edits []host.Edit) (*Board, error) {
	listing, err := d.machine.Share(ctx, host.ShareRequest{Directory: d.exchange.Directory, Edits: edits, Reads: d.me.reads()})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w: no answer in time", host.ErrUnreachable)
	}
	return newBoard(d.me, listing), err
}

// Look reads the exchange in one round trip. It tries the host once.
func (d *Desk) Look(ctx context.Context) (*Board, error) {
	defer d.occupy()()
	if err := d.machine.Probe(ctx, lookPatience); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	return d.visit(ctx, nil)
}

// Write makes the edits of a board.
func (d *Desk) Write(ctx context.Context, b *Board) error {
	edits := b.Edits()
	if len(edits) == 0 {
		return nil
	}
	defer d.occupy()()
	ctx, cancel := context.WithTimeout(ctx, leavePatience)
	defer cancel()
	after, err := d.visit(ctx, edits)
	if len(after.Refused) > 0 {
		return cmp.Or(after.CheckName(), after.refusal(slices.Min(slices.Collect(maps.Keys(after.Refused)))))
	}
	return err
}

// Do makes a move, and waits for its end. It calls tell each time that the move begins to wait for something else.
func (d *Desk) Do(ctx context.Context, m Move, tell func(waitsFor string)) Outcome {
	patience := d.exchange.Wait
	switch {
	case m.Hurried:
		patience = 0
	case m.Transition == concerto.GiveBack:
		patience = min(patience, leavePatience)
	case m.Transition == concerto.Close && m.WhenUsed == concerto.Proceed:
		patience = min(patience, lookPatience)
	}
	p := &pending{attempt: attempt{Move: m}, deadline: time.Now().Add(patience), tell: tell, done: make(chan Outcome, 1)}
	d.mu.Lock()
	if d.pending = append(d.pending, p); len(d.pending) == 1 {
		go d.serve(ctx)
	}
	d.mu.Unlock()
	select {
	case d.arrived <- struct{}{}:
	default:
	}
	return <-p.done
}

// serve makes round trips for as long as there are moves. All moves at one time belong to one run, and so have one context.
func (d *Desk) serve(ctx context.Context) {
	defer d.occupy()()
	var edits []host.Edit
	for moves := d.sweep(nil); len(moves) > 0; {
		board, err := d.round(ctx, moves, edits)
		ended := map[*pending]bool{}
		for _, p := range moves {
			p.left = time.Until(p.deadline)
			if ended[p] = err == nil && p.step(board) || err != nil && p.givesUp(err); p.waitsFor != "" && p.waitsFor != p.told {
				p.told = p.waitsFor
				p.tell(p.told)
			}
		}
		if edits = board.Edits(); len(edits) == 0 && !slices.Contains(slices.Collect(maps.Values(ended)), true) {
			select {
			case <-time.After(pollInterval):
			case <-d.arrived:
			case <-ctx.Done():
			}
		}
		moves = d.sweep(ended)
	}
}

// round makes one round trip, which ends soon after the first move's time is up.
func (d *Desk) round(ctx context.Context, moves []*pending, edits []host.Edit) (*Board, error) {
	first := slices.MinFunc(moves, func(a, b *pending) int { return a.deadline.Compare(b.deadline) })
	ctx, cancel := context.WithTimeout(ctx, max(0, time.Until(first.deadline))+grace)
	defer cancel()
	return d.visit(ctx, edits)
}

// givesUp ends a move after a round trip that has failed, unless the host may still answer in time.
func (p *pending) givesUp(err error) bool {
	if errors.Is(err, host.ErrUnreachable) && p.left > 0 {
		p.waitsFor = "the exchange, which does not answer"
		return false
	}
	return p.fail(cmp.Or(p.Err, err))
}

// sweep answers the moves that have ended, and returns the others.
func (d *Desk) sweep(ended map[*pending]bool) []*pending {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pending = slices.DeleteFunc(d.pending, func(p *pending) bool {
		if ended[p] {
			p.done <- p.Outcome
		}
		return ended[p]
	})
	return slices.Clone(d.pending)
}
