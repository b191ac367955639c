package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// holdersOf lists the leases that were last seen on an export's stand-in.
func holdersOf(r *record.Record, standIn string) []record.Holder {
	return r.Holders[record.ExportName(standIn)]
}

// closesLeased reports whether a change closes an export that has users.
func closesLeased(plan *planner.Plan, c *planner.Change) bool {
	return c.Entry.Kind == record.KindExport && c.Runs(concerto.Close) && len(holdersOf(plan.Start, c.Instance)) > 0
}

// checkLeases applies `when_used` to the leases that were last seen. The apply looks again as it closes the port.
func checkLeases(prior *record.Record, plan *planner.Plan) (diagnostics diag.List) {
	for _, c := range plan.Changes {
		if !closesLeased(plan, c) {
			continue
		}
		export := record.ExportName(c.Instance)
		detail := fmt.Sprintf("The export %s would close, because %s. It is leased by %s.",
			export, reasonOf(c), record.NameHolders(holdersOf(plan.Start, c.Instance)))
		if len(plan.Uncertain) > 0 {
			detail += " That is the worst case of a value that is not known yet."
		}
		if plan.Start.Exchange.Unreachable {
			detail += " The exchange does not answer, so those are the leases that were last seen."
		}
		ending := HowToEndLeases(plan.Start, holdersOf(plan.Start, c.Instance))
		switch c.Entry.WhenUsed {
		case concerto.Refuse:
			advice := " Set `when_used = \"ask\"` to have its users step aside, or `\"proceed\"` to go past them."
			if c.Removed {
				advice += " A removal obeys the value that was last applied, so apply that first."
			}
			diagnostics = append(diagnostics, diag.Fail("A leased port would go down", detail+advice+ending, "exports", export)...)
		case concerto.Proceed:
			diagnostics = append(diagnostics, diag.Warn("A leased port goes down under its users", detail+" With `when_used = \"proceed\"`, they are not asked."+ending)...)
		case concerto.Ask:
		}
	}
	if prior.Exchange != nil && plan.Start.Exchange != nil && prior.Exchange.Name != plan.Start.Exchange.Name && plan.Start.Exchange.Name != "" {
		diagnostics = append(diagnostics, CheckAbandoned(prior, plan.Start, "The assembly's new name")...)
	}
	return diagnostics
}

// HowToEndLeases is a paragraph of advice. Only a person can know that a lease's owner is gone, so no apply removes another's lease.
func HowToEndLeases(r *record.Record, holders []record.Holder) string {
	var files []string
	for _, h := range holders {
		files = append(files, "  "+h.File)
	}
	if files == nil {
		return ""
	}
	return fmt.Sprintf("\n\nIf a user is gone for good, remove its lease from %s on host %s. The file's name ends with the `id` of that user's assembly:\n%s",
		r.Exchange.Directory, record.HostName(r.Exchange.Host), strings.Join(phrase.Lines(files, 10), "\n"))
}

func reasonOf(c *planner.Change) string {
	if len(c.Reasons) == 0 {
		return "its port goes down"
	}
	return c.Reasons[0]
}

// CheckAbandoned refuses to take leased exports from where their users look for them. Asking would be in vain.
func CheckAbandoned(prior, next *record.Record, cause string) (diagnostics diag.List) {
	for _, export := range slices.Sorted(maps.Keys(prior.Holders)) {
		in := next.Instances[record.ExportKey(export)]
		if in == nil {
			continue
		}
		detail := fmt.Sprintf("%s ends the export %s/%s, which is leased by %s.", cause, prior.Exchange.Name, export, record.NameHolders(prior.Holders[export]))
		if in.WhenUsed == concerto.Proceed {
			diagnostics = append(diagnostics, diag.Warn("A leased port is taken from its users", detail+" Nothing guards them until they follow.")...)
		} else {
			diagnostics = append(diagnostics, diag.Fail("A leased port would be taken from its users",
				detail+" Set `when_used = \"proceed\"` for this change, and have them follow at once."+HowToEndLeases(prior, prior.Holders[export]), "exports", export)...)
		}
	}
	return diagnostics
}

// wait is a move that depends on another assembly.
type wait struct {
	transition, text string
	likely           time.Duration
}

// waitOf says what a stand-in is expected to wait for. Its transition is empty if nothing is known that would hold it up.
func waitOf(plan *planner.Plan, c *planner.Change) wait {
	switch known := c.Entry.Imported(); {
	case closesLeased(plan, c) && c.Entry.WhenUsed == concerto.Ask:
		return wait{transition: concerto.Close, text: "asks " + record.NameHolders(holdersOf(plan.Start, c.Instance)) + " to leave, and waits for that"}
	case c.Entry.Kind != record.KindImport || !c.Runs(concerto.Lease):
	case known.Request != nil && known.Request.DownFor > 0:
		return wait{concerto.Lease, "waits for it to come back, which its owner puts at " + duration(Seconds(known.Request.DownFor)), known.Request.DownFor}
	case known.Request != nil, known.LeftUnseen, known.Standing == record.Down:
		return wait{transition: concerto.Lease, text: "waits for it to come back"}
	case known.Standing != record.Up:
		return wait{transition: concerto.Lease, text: "waits until it is published, if it is not yet"}
	}
	return wait{}
}

// WaitLines says what a plan does in the exchange that its instances do not show.
func WaitLines(plan *planner.Plan) (lines []string) {
	for _, c := range plan.Changes {
		if w := waitOf(plan, c); w.text != "" {
			lines = append(lines, fmt.Sprintf("%s: %s, for at most %s", c.Instance, w.text, plan.Start.Exchange.Wait))
		}
	}
	return phrase.Lines(lines, summaryLines)
}

// warnOfRequests names the requests that a plan leaves unanswered.
func warnOfRequests(plan *planner.Plan) (warnings diag.List) {
	for name, in := range plan.Start.StandIns() {
		answers := func(c *planner.Change) bool { return c.Instance == name && c.Runs(concerto.GiveBack) }
		if in.Imported().Request != nil && !slices.ContainsFunc(plan.Changes, answers) {
			warnings = append(warnings, diag.Warn("A request cannot be granted", fmt.Sprintf(
				"The owner of %s asks its users to leave, but those here have no way out of that port and back. They keep the lease. "+
					"Give their type a transition out of the port, such as a stop, or remove them.", name))...)
		}
	}
	return warnings
}

func warnOfStaleFiles(prior *record.Record) diag.List {
	if prior.Exchange == nil || !prior.Exchange.Stale || prior.Exchange.Unreachable || prior.Open {
		return nil
	}
	return diag.Warn("The exchange is out of date", "It does not have this assembly's exports and leases as they are. The apply writes them again.")
}
