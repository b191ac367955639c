package assembly

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/report"
)

// describeOutcome ends an apply with what has happened. Terraform prints the plan's summary again just before it.
func (a *apply) describeOutcome(run *LastRun, failed bool) diag.List {
	if run.Actions == 0 {
		return nil
	}
	verb := "finished in"
	if failed {
		verb = "stopped after"
	}
	var down []string
	for _, name := range slices.Sorted(maps.Keys(a.target.Instances)) {
		in, want := a.record.Instances[name], a.target.Instances[name]
		if state := a.target.Hosts[want.Host].State; state != concerto.HostUp {
			down = append(down, fmt.Sprintf("%s (%s)", name, state))
		} else if in == nil || a.record.IsDown(in, want.Behaviors) {
			down = append(down, name)
		}
	}
	lines := []string{"ran: " + phrase.Count(run.Actions, "action")}
	if outages := a.log.Downtime(); len(outages) > 0 {
		ports := phrase.LargestFirst(outages)
		for i, port := range ports {
			ports[i] = port + " " + report.Brief(outages[port])
		}
		lines = append(lines, "was down: "+phrase.Names(ports, 4))
	}
	lines = append(lines, "down now: "+cmp.Or(phrase.Names(down, 12), "nothing"), "report: "+run.Report)
	took := time.Duration(run.Seconds * float64(time.Second))
	return diag.Warn(
		fmt.Sprintf("The %s of %s %s %s, against an estimate of %s", a.operation, a.target.Name, verb, report.Brief(took), report.Brief(a.estimate)),
		"What happened:\n  "+strings.Join(lines, "\n  "))
}
