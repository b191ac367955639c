package assembly

import (
	"errors"
	"fmt"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/exchange"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

func (m *meeting) explain(r *record.Record, err error) string {
	if errors.Is(err, exchange.ErrTaken) {
		return fmt.Sprintf("Another assembly publishes as %q in the exchange %s. Give this one another `name`. "+
			"If the other is gone for good, remove its file exports+%[1]s there.", r.Exchange.Name, m.place)
	}
	return fmt.Sprintf("Exchange %s: %v.", m.place, err)
}

func warnOfImports(r *record.Record) diag.List {
	var lines []string
	for name, in := range r.StandIns() {
		if standing := in.Imported().Standing; in.IsAt(concerto.Leased) && (standing == record.Down || standing == record.Unpublished) {
			lines = append(lines, fmt.Sprintf("%s is %s", name, standing))
		}
	}
	if lines == nil {
		return nil
	}
	return diag.Warn("A port of another assembly does not serve", phrase.Names(lines, 8)+". Its users here stay as they are.")
}

func (a *apply) explainCrossing(c runner.Crossing) diag.List {
	export := record.ExportName(c.StandIn)
	switch {
	case c.Skipped != nil && c.Transition == concerto.Close:
		return diag.Warn("An export was closed without the exchange", a.meeting.explain(a.record, c.Skipped)+fmt.Sprintf(
			" With `when_used = \"proceed\"` the change went ahead, and the users of %s were not told.", export))
	case c.Skipped != nil:
		return diag.Warn("A lease was left behind", a.meeting.explain(a.record, c.Skipped)+fmt.Sprintf(
			" It holds %s until somebody removes the file %s there.", c.StandIn, exchange.LeaseFile(c.StandIn, a.record.Generation)))
	case c.Err == nil:
		return diag.Warn("A leased port went down under its users", fmt.Sprintf("The export %s was leased by %s. Tell their owners, since those instances may need a restart.", export, record.NameHolders(c.Passed)))
	}
	summary := map[string]string{
		concerto.Lease: "No lease on %s could be taken", concerto.GiveBack: "The lease on %s could not be given back",
		concerto.Publish: "The export %s could not be published", concerto.Close: "The export %s could not be closed",
	}[c.Transition]
	advice := "The next apply tries again."
	switch {
	case errors.Is(c.Err, exchange.ErrCrossed):
		advice = "The request was taken back, and the port stays up. Agree on who goes first. " +
			"The other side then applies without a change of its own, which makes it step aside."
	case errors.Is(c.Err, exchange.ErrLeased):
		advice = "That lease was taken after the plan. The port stays up."
	case c.Transition == concerto.Close && errors.Is(c.Err, exchange.ErrLate):
		advice = "The request was taken back, and the port stays up. Each user has to apply while this side waits. " +
			"To go past them, set `when_used = \"proceed\"`." + preview.HowToEndLeases(a.record, a.record.Holders[export])
	case c.Transition == concerto.Close:
		advice = "The port stays up. To go ahead without the exchange, set `when_used = \"proceed\"`."
	case c.Transition == concerto.GiveBack:
		advice += " If the exchange is gone for good, set `forget_unreachable` in the provider block."
	}
	detail := a.meeting.explain(a.record, c.Err)
	if errors.Is(c.Err, exchange.ErrLate) {
		detail = strings.Replace(detail, "`wait`", fmt.Sprintf("the `wait` of %s", a.record.Exchange.Wait), 1)
	}
	return diag.Fail(fmt.Sprintf(summary, export), detail+"\n\n"+advice)
}
