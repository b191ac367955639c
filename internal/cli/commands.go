package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/report"
)

const pollInterval = 200 * time.Millisecond

func (c *command) watch() error {
	runs, err := c.runs()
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
	if len(live) == 0 {
		fmt.Fprintln(c.out, "No apply is running. This was the last one:")
	}
	return c.follow(r)
}

func (c *command) follow(r run) error {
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

func (c *command) cancel() error {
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

func (c *command) logs(instance string) error {
	runs, err := c.runs()
	if err != nil {
		return err
	}
	var found []run
	var actions []report.Event
	others := map[string]bool{}
	for _, r := range runs {
		if len(found) > 0 && found[len(found)-1].assembly == r.assembly {
			continue
		}
		events, _, err := r.Events(0)
		if err != nil {
			return err
		}
		events = slices.DeleteFunc(events, func(e report.Event) bool {
			if e.Scripted {
				others[e.Instance] = true
			}
			return e.Instance != instance || !e.Scripted
		})
		if len(events) > 0 {
			found, actions = append(found, r), events
		}
	}
	if len(found) == 0 {
		names := slices.Sorted(maps.Keys(others))
		if len(names) > 20 {
			names = append(names[:20], "...")
		}
		return fmt.Errorf("no action of %q is on record; instances with logs: [%s]",
			instance, strings.Join(names, ", "))
	}
	r, err := newest(found)
	if err != nil {
		return err
	}
	return c.printLogs(r, actions)
}

func (c *command) printLogs(r run, events []report.Event) error {
	heading := func(e report.Event, state string) {
		line := fmt.Sprintf("== %s %s on %s: %s", e.Time.Format(time.DateTime), e.Label(), e.Host, state)
		fmt.Fprintln(c.out, report.Plain(line))
	}
	var open []report.Event
	for _, e := range events {
		if e.Kind == report.KindStarted {
			open = append(open, e)
			continue
		}
		open = slices.DeleteFunc(open, func(start report.Event) bool { return start.Action == e.Action })
		if e.OK {
			heading(e, "finished")
		} else {
			heading(e, "failed: "+e.Text)
		}
		log, err := r.ReadLog(e)
		if err != nil {
			return err
		}
		if len(log) > 0 {
			fmt.Fprintln(c.out, strings.TrimSuffix(report.PlainLog(log), "\n"))
		}
	}
	for _, e := range open {
		heading(e, "started; its output is fetched when it ends")
	}
	return nil
}
