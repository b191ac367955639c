package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"terraform-provider-concerto/internal/report"
	"time"
)

func (c workspace) logs(instance string) error {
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
	printer := logPrinter{out: c.out, run: r, shown: map[report.Action][]byte{}}
	if err := printer.take(actions); err != nil {
		return err
	}
	for _, e := range printer.open {
		printer.heading(e, "started; --follow shows its output so far")
	}
	return nil
}

// followLogs prints the output of the running apply's actions as it comes. An empty instance stands for all.
func (c workspace) followLogs(instance string) error {
	runs, err := c.runs()
	if live := running(runs); len(live) > 0 {
		runs = live
	} else if err != nil || instance != "" {
		return cmp.Or(err, c.logs(instance))
	}
	r, err := newest(runs)
	if err != nil {
		return err
	}
	printer := logPrinter{out: c.out, run: r, shown: map[report.Action][]byte{}}
	for offset, alive := int64(0), true; alive; time.Sleep(pollInterval) {
		var events []report.Event
		alive = r.Running()
		if events, offset, err = r.Events(offset); err != nil {
			return err
		}
		events = slices.DeleteFunc(events, func(e report.Event) bool { return !e.Scripted || instance != "" && e.Instance != instance })
		if err := errors.Join(r.Follow(instance), printer.take(events), printer.showLive()); err != nil {
			return err
		}
	}
	return nil
}

// logPrinter prints each piece of output once, under the heading of its action.
type logPrinter struct {
	out io.Writer
	run run
	// open holds the starts of the actions that are running, and shown what has been printed of each.
	open  []report.Event
	shown map[report.Action][]byte
	// current is the action whose heading came last.
	current report.Action
}

func (p *logPrinter) heading(e report.Event, state string) {
	p.current = e.Action
	fmt.Fprintln(p.out, report.Plain(fmt.Sprintf("== %s %s on %s: %s", e.Time.Format(time.DateTime), e.Label(), e.Host, state)))
}

func (p *logPrinter) take(events []report.Event) error {
	for _, e := range events {
		if e.Kind == report.KindStarted {
			p.open = append(p.open, e)
			continue
		}
		p.open = slices.DeleteFunc(p.open, func(start report.Event) bool { return start.Action == e.Action })
		if e.OK {
			p.heading(e, "finished")
		} else {
			p.heading(e, "failed: "+e.Text)
		}
		log, err := p.run.ReadLog(e)
		if err != nil {
			return err
		}
		p.print(unseen(log, p.shown[e.Action]))
		delete(p.shown, e.Action)
		p.current = report.Action{}
	}
	return nil
}

func (p *logPrinter) showLive() error {
	for _, e := range p.open {
		log, err := p.run.ReadLive(e.Action)
		if err != nil {
			return err
		}
		if news := unseen(log, p.shown[e.Action]); len(news) > 0 {
			if p.shown[e.Action] = log; p.current != e.Action {
				p.heading(e, "running")
			}
			p.print(news)
		}
	}
	return nil
}

func (p *logPrinter) print(log []byte) {
	if len(log) > 0 {
		fmt.Fprintln(p.out, strings.TrimSuffix(report.PlainLog(log), "\n"))
	}
}

// unseen returns what a log has beyond an earlier copy. A long log loses its beginning, so the copy's end is looked for.
func unseen(log, shown []byte) []byte {
	if rest, grown := bytes.CutPrefix(log, shown); grown {
		return rest
	}
	end := shown[max(0, len(shown)-4096):]
	if at := bytes.LastIndex(log, end); at >= 0 {
		return log[at+len(end):]
	}
	return log
}
