package assembly

import (
	"context"
	"fmt"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/exchange"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/store/record"
)

func sameExchange(before, after *record.Record) bool {
	return before.Exchange.Name == after.Exchange.Name && samePlace(before, after)
}

func samePlace(before, after *record.Record) bool {
	old, now := before.Exchange, after.Exchange
	if old.Host == concerto.Local || now.Host == concerto.Local {
		return old.Directory == now.Directory && old.Host == now.Host
	}
	return old.Directory == now.Directory && before.Machines[old.Host].SameMachine(after.Machines[now.Host].Host, old.Host == now.Host) == concerto.Same
}

// leaveFormerExchange withdraws the exports and leases from where the assembly had them, under its former name or in another
// directory. The opening sync then writes them anew.
func (a *apply) leaveFormerExchange(ctx context.Context, next *record.Record, there *exchange.Board) diag.List {
	moved, cause := !samePlace(a.record, next), "The assembly's new name"
	if moved {
		cause = "The move to another exchange"
	}
	for name, in := range next.StandIns() {
		if moved && in.IsAt(concerto.Leased) && !there.CanLease(name) {
			return diag.Fail("A lease cannot move to the new exchange", fmt.Sprintf(
				"%s is not up in the exchange %s, so nothing would guard its users there. Its owner has to move first. Nothing was run.", name, a.meeting.place))
		}
	}
	former := a.meet(a.record, exchange.PartyOf(a.record))
	defer former.host.Close()
	board, err := former.Look(ctx)
	if err == nil {
		board.Confirm(a.record)
	}
	diagnostics := preview.CheckAbandoned(a.record, next, cause)
	if diagnostics.Failed() {
		return diagnostics
	}
	if err == nil {
		board.Withdraw(moved)
		err = former.Write(ctx, board)
	}
	if err != nil {
		diagnostics = append(diagnostics, diag.Warn("Files are left in the former exchange", former.explain(a.record, err))...)
	}
	return diagnostics
}
