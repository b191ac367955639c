package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"terraform-provider-concerto/internal/report"
	"time"
)

const pollInterval = 200 * time.Millisecond

func (c workspace) watch(wait bool) error {
	runs, err := c.runs()
	if wait {
		runs, err = c.awaitRun(runs), nil
	}
	if err != nil {
		return err
	}
	live := running(runs)
	if len(live) > 0 {
		runs = live
	}
	r, err := newest(runs)
	if err != nil {
		return err
	}
	if len(live) == 0 && !wait {
		fmt.Fprintln(c.out, "No apply is running. This was the last one:")
	}
	return c.follow(r)
}

// awaitRun returns the runs that are under way, or else the next ones. Those may have ended by the time that they are seen.
func (c workspace) awaitRun(earlier []run) []run {
	for found := running(earlier); ; time.Sleep(pollInterval) {
		if len(found) > 0 {
			return found
		}
		found, _ = c.runs() // Until the first apply there is nothing to read.
		found = slices.DeleteFunc(found, func(r run) bool { return slices.Contains(earlier, r) })
	}
}

func (c workspace) follow(r run) error {
	narrator := report.Narrator{Assembly: r.assembly}
	for offset := int64(0); ; time.Sleep(pollInterval) {
		// Ask before reading: if the run is dead by then, the events that follow are all that it wrote.
		alive := r.Running()
		events, next, err := r.Events(offset)
		if err != nil {
			return err
		}
		offset = next
		fmt.Fprint(c.out, narrator.TellAll(events))
		if n := len(events); n > 0 && events[n-1].Kind == report.KindEnd {
			fmt.Fprintln(c.out, "Report:", report.Plain(r.ReportPath()))
			if !events[n-1].OK {
				return errors.New(strings.TrimSuffix("the apply did not finish: "+events[n-1].Text, ": "))
			}
			return nil
		}
		if !alive {
			return errors.New("the apply's process died; " +
				"its actions may still be running, and the next apply collects them")
		}
	}
}

func (c workspace) cancel() error {
	runs, err := c.runs()
	if err != nil {
		return err
	}
	if runs = running(runs); len(runs) == 0 {
		return errors.New("no apply is running; to end actions that a killed one has left, start the next apply and cancel that")
	}
	r, err := newest(runs)
	if err != nil {
		return err
	}
	if len(runs) > 1 {
		return fmt.Errorf("%d workspaces are applying %s in %s; interrupt the one you mean in its terminal",
			len(runs), r.assembly, c.workDir)
	}
	if err := r.RequestCancel(); err != nil {
		return err
	}
	fmt.Fprintf(c.out, "Asked the apply of %s to start nothing new and to end its running actions.\n",
		report.Plain(r.assembly))
	return nil
}
