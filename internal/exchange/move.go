package exchange

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// Move is one transition of a stand-in.
type Move struct {
	StandIn, Transition string
	// Instances names the users of a lease. Hurried takes it from a port that is up, although a request is pending.
	Instances []string
	Hurried   bool
	// Inside is set while the runs of a lost apply are still to be collected, and so a user may be in the port.
	Inside bool
	// Offer is what an export publishes. The rest is for one that closes.
	Offer    record.Published
	WhenUsed concerto.WhenUsed
	Request  record.Request
	// StaysIn lists the imports that this apply does not give back.
	StaysIn []string
}

// Outcome is how a move has ended.
type Outcome struct {
	// Err is nil after a success.
	Err error
	// Doubtful is set if a move that has failed may have taken effect.
	Doubtful bool
	// Published is what a lease has found.
	Published record.Published
	// Passed lists the holders that `proceed` went past.
	Passed []record.Holder
	// Skipped says why a move that counts as done was not made.
	Skipped error
}

// Causes of a failed move, for errors.Is.
var (
	ErrLeased  = errors.New("it is leased")
	ErrCrossed = errors.New("two assemblies wait for each other")
	ErrLate    = errors.New("`wait` has passed")
)

// attempt is a move under way.
type attempt struct {
	Move
	Outcome
	// left is the time until it gives up.
	left time.Duration
	// until is the end of its request, once it has posted one. wrote is set once it has written its lease.
	until int64
	wrote bool
	// waitsFor completes the words "waits for". It is empty while the move only waits for its own edit.
	waitsFor string
}

// step looks at a board, and reports whether the move has ended. If not, it has made an edit, or waits.
func (a *attempt) step(b *Board) (ended bool) {
	a.waitsFor = ""
	switch export := record.ExportName(a.StandIn); a.Transition {
	case concerto.Lease:
		return a.lease(b)
	case concerto.GiveBack:
		return a.giveBack(b)
	case concerto.Publish:
		return a.publish(b, export)
	default:
		return a.close(b, export)
	}
}

func (a *attempt) fail(err error) bool {
	a.Err = err
	return true
}

func (a *attempt) lease(b *Board) bool {
	name, held := LeaseFile(a.StandIn, b.me.Generation), b.holds(a.StandIn)
	p, err := b.portOf(a.StandIn)
	switch {
	case b.refusal(name) != nil:
		return a.fail(b.refusal(name))
	case held && p.Request != nil && !a.wrote && !a.Hurried && !a.Inside:
		// An apply was killed as it gave this lease back.
		b.put(name, "")
		return false
	case held && p.State == up && a.Err == nil:
		a.Published = p.Published
		return true
	case !held && p.State == up && (p.Request == nil || a.Hurried) && !a.wrote:
		a.wrote = true
		b.putLease(a.StandIn, a.Instances)
		return false
	case errors.Is(err, errLater):
		a.Err = fmt.Errorf("%w. Upgrade the provider", err)
	case a.left <= 0 && a.Err == nil:
		a.Err = fmt.Errorf("%w, and %s", ErrLate, describe(a.StandIn, p, err))
	case a.Err == nil:
		a.wrote, a.waitsFor = a.wrote && held, "the other side: "+describe(a.StandIn, p, err)
		return false
	}
	if held && a.wrote {
		b.put(name, "")
		return false
	}
	return true
}

// describe says why a lease cannot be taken.
func describe(imported string, p port, err error) string {
	exporter, export, _ := strings.Cut(imported, "/")
	switch {
	case err != nil:
		return err.Error()
	case p.State == "":
		return fmt.Sprintf("assembly %s has not published %s", exporter, export)
	case p.State == up:
		return fmt.Sprintf("assembly %s still asks the users of %s to leave", exporter, export)
	}
	return fmt.Sprintf("the port %s of assembly %s is down", export, exporter)
}

func (a *attempt) giveBack(b *Board) bool {
	name := LeaseFile(a.StandIn, b.me.Generation)
	switch {
	case !b.holds(a.StandIn), a.Inside:
		return true
	case b.refusal(name) != nil:
		a.Doubtful = false
		return a.fail(b.refusal(name))
	}
	a.Doubtful = true
	b.put(name, "")
	return false
}

func (a *attempt) publish(b *Board, export string) bool {
	ports, err := b.own()
	if p := ports[export]; p.State == up && p.Request == nil && (a.Doubtful || reflect.DeepEqual(p.Published, a.Offer)) && b.refusal(exportsPrefix+b.me.Name) == nil {
		return true
	}
	if err == nil {
		err = b.refusal(exportsPrefix + b.me.Name)
	}
	if err == nil {
		err = b.publish(export, a.Offer)
	}
	a.Doubtful = err == nil
	return err != nil && a.fail(err)
}

func (a *attempt) close(b *Board, export string) bool {
	ports, err := b.own()
	p, holders := ports[export], b.holders(export)
	if err == nil {
		err = b.refusal(exportsPrefix + b.me.Name)
	}
	switch {
	case errors.Is(err, ErrTaken):
		// Nothing of this assembly is published.
		return true
	case err != nil:
		return a.fail(err)
	case p.State == closed, a.Err != nil:
		return true
	case a.WhenUsed == concerto.Proceed:
		a.Passed = holders
		b.setState(export, down, nil)
		return p.State == down
	case len(holders) > 0:
		return a.meet(b, export, p, holders)
	case p.State == closing:
		b.setState(export, closed, nil)
	default:
		b.setState(export, closing, nil)
	}
	return false
}

// meet deals with the holders of a port that is to close. The port stays up for as long as they are there.
func (a *attempt) meet(b *Board, export string, p port, holders []record.Holder) bool {
	names := record.NameHolders(holders)
	rival, wanted := b.rival(holders)
	switch {
	case a.WhenUsed == concerto.Refuse:
		a.Err = fmt.Errorf("%w by %s", ErrLeased, names)
	case rival != "" && rival < b.me.Name && slices.Contains(a.StaysIn, wanted):
		// Both see the same, so the names decide who gives way.
		a.Err = fmt.Errorf("%w: %s holds it, and is itself asking this assembly to leave %s. This one gives way", ErrCrossed, rival, wanted)
	case a.left <= 0 && rival != "":
		a.Err = fmt.Errorf("%w: %s holds it, and is itself asking this assembly to leave %s", ErrCrossed, rival, wanted)
	case a.left <= 0:
		a.Err = fmt.Errorf("%w, and it is still leased by %s", ErrLate, names)
	}
	var asking *request
	if a.Err == nil {
		if a.until == 0 {
			// The host's time is rounded down, and the request must not expire while this apply still waits.
			a.until = b.Now.Unix() + 1 + int64((a.left+time.Second-1)/time.Second)
		}
		asking, a.waitsFor = &request{a.Request, a.until}, names+" to leave"
	}
	if p.State == up && reflect.DeepEqual(p.Request, asking) {
		return a.Err != nil
	}
	// The file may have been lost, or may be from before a repair, so the data are written too.
	if err := b.publish(export, a.Offer); err != nil {
		return a.fail(err)
	}
	b.setState(export, up, asking)
	return false
}

// rival finds a holder that is asking the party to leave a port of its own.
func (b *Board) rival(holders []record.Holder) (assembly, imported string) {
	for _, imported := range b.me.Imports {
		exporter, _, _ := strings.Cut(imported, "/")
		p, _ := b.portOf(imported)
		if p.Request != nil && b.holds(imported) && slices.ContainsFunc(holders, func(h record.Holder) bool { return h.Assembly == exporter }) {
			return exporter, imported
		}
	}
	return "", ""
}
