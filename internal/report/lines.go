package report

import (
	"fmt"
	"strings"
	"time"
)

// A Narrator spells out at most lineBudget events in each window, and sums up the rest.
const (
	window     = 5 * time.Second
	lineBudget = 25
)

// Narrator turns events into short lines for a terminal.
type Narrator struct {
	Assembly string

	opened, summed                        time.Time
	spent, failuresShown, milestonesShown int
	running, done, failed                 int
	// hidden counts the events left out since the last summary.
	hidden int
	left   time.Duration
}

// Tell returns the lines for one event. Most events of a large run have none.
func (n *Narrator) Tell(e Event) string {
	if e.Time.Sub(n.opened) >= window {
		n.opened, n.spent, n.failuresShown, n.milestonesShown = e.Time, 0, 0, 0
	}
	switch e.Kind {
	case KindBegin:
		n.left = e.Left
		return n.line(e.Text + n.timeLeft())
	case KindStarted:
		if e.Scripted {
			n.running++
			return n.rationed(&n.spent, "started "+e.Label()+" on "+e.Host)
		}
	case KindFinished:
		if e.Scripted {
			n.running--
		}
		if !e.OK {
			n.failed += 1 + e.Skipped
			return n.rationed(&n.failuresShown, fmt.Sprintf("FAILED %s after %s: %s", e.Label(), Brief(e.Took), e.Text))
		}
		if e.Scripted {
			n.done += 1 + e.Skipped
			return n.rationed(&n.spent, fmt.Sprintf("finished %s in %s", e.Label(), Brief(e.Took)))
		}
	case KindWaiting, KindNote:
		return n.rationed(&n.spent, e.Text)
	case KindMilestone:
		return n.rationed(&n.milestonesShown, e.Text)
	case KindStatus:
		n.left = e.Left
		if since := e.Time.Sub(n.summed); since >= 2*window || n.hidden > 0 && since >= window/2 {
			n.summed, n.hidden = e.Time, 0
			return n.line(fmt.Sprintf("%s, %d running%s", n.tally(), n.running, n.timeLeft()))
		}
	case KindCancel:
		return n.line("cancelling: nothing new starts, and running actions are being ended")
	case KindEnd:
		verdict := "done in"
		if !e.OK {
			verdict = "stopped after"
		}
		return n.line(fmt.Sprintf("%s %s: %s", verdict, Brief(e.Took), n.tally()))
	}
	return ""
}

func (n *Narrator) tally() string {
	text := count(n.done, "action") + " finished"
	if n.failed > 0 {
		text += fmt.Sprintf(", %d failed", n.failed)
	}
	return text
}

func (n *Narrator) timeLeft() string {
	if n.left < time.Second {
		return ""
	}
	return ", about " + n.left.Round(time.Second).String() + " left"
}

func (n *Narrator) rationed(spent *int, text string) string {
	if *spent++; *spent > lineBudget {
		n.hidden++
		return ""
	}
	return n.line(text)
}

func (n *Narrator) line(text string) string {
	return Plain("concerto "+n.Assembly+": "+shorten(text, 300)) + "\n"
}

// describeWaits groups instances by what they wait for.
func describeWaits(waits []Wait) []string {
	const shown = 4
	var reasons, lines, rest []string
	waiting := map[string][]string{}
	for _, w := range waits {
		if waiting[w.For] == nil {
			reasons = append(reasons, w.For)
		}
		waiting[w.For] = append(waiting[w.For], w.Instance)
	}
	for i, reason := range reasons {
		if i < shown {
			lines = append(lines, "waiting for "+reason+": "+some(waiting[reason]))
		} else {
			rest = append(rest, waiting[reason]...)
		}
	}
	if len(rest) > 0 {
		lines = append(lines, "also waiting: "+some(rest))
	}
	return lines
}

// TellAll returns the lines for several events.
func (n *Narrator) TellAll(events []Event) string {
	var text strings.Builder
	for _, e := range events {
		text.WriteString(n.Tell(e))
	}
	return text.String()
}
