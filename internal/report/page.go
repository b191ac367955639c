package report

import (
	"bufio"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// detailRows is how many rows a labelled chart has at most.
	detailRows = 30
	// Logs share logBudget bytes of a report. Each gets from minLog to maxLog, and the first failures the most.
	logBudget, minLog, maxLog = 8 << 20, 1 << 10, 64 << 10
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(
	template.New("page").Funcs(template.FuncMap{"brief": Brief, "count": count}).Parse(pageSource))

// page is what the HTML report shows.
type page struct {
	Options
	Result                    Result
	Began                     string
	Took                      time.Duration
	Ran, NotStarted, Dropped  int
	Overview, Chart, Downtime template.HTML
	Charted                   int
	Trouble, Critical         []*entry
	Ports                     []portRow
	Groups                    []*group
	Milestones                []milestone

	attempts []attempt
	outages  []Outage
	down     map[string]time.Duration
}

// entry is an attempt, or a planned action that never started.
type entry struct {
	ID, Label, Host, State, Summary string
	Start, Took, Planned            string
	Log, LogFile                    string
	Cut                             bool
}

type group struct {
	Name    string
	Entries []*entry
	Trouble bool
}

type milestone struct {
	At   time.Duration
	Text string
}

type portRow struct {
	Port            string
	Planned, Actual time.Duration
	StillDown       bool
}

// page copies what the report needs. The caller holds mu.
func (r *Run) page(result Result) *page {
	return &page{
		Options: r.options, Result: result,
		Began: r.began.UTC().Format("2006-01-02 15:04:05 MST"), Took: time.Since(r.began),
		attempts: slices.Clone(r.attempts), outages: slices.Clone(r.outages), down: maps.Clone(r.down),
		Milestones: slices.Clone(r.milestones),
	}
}

func (p *page) write(dir Dir) error {
	p.drawActions(p.listActions(dir))
	p.listPorts()
	file, err := os.OpenFile(dir.ReportPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(file)
	return errors.Join(pageTemplate.Execute(buffer, p), buffer.Flush(), file.Close())
}

func (p *page) listActions(dir Dir) []*row {
	var chart rows
	spans, planned := slices.DeleteFunc(byStart(p.Planned.Spans), func(s Span) bool { return s.Gate }), map[string][]Span{}
	for _, s := range spans {
		name, r := s.Instance+"."+s.Transition, chart.get(s.Instance)
		planned[name] = append(planned[name], s)
		r.planned = append(r.planned, newBar("", name+" as planned", fillPlanned, s.Start, s.End))
	}
	groups, named, tried := map[string]*group{}, map[string][]*entry{}, map[string]bool{}
	add := func(instance string, e *entry) *group {
		if groups[instance] == nil {
			groups[instance] = &group{Name: instance}
		}
		groups[instance].Entries = append(groups[instance].Entries, e)
		return groups[instance]
	}
	all := len(p.attempts)
	p.attempts = slices.DeleteFunc(p.attempts, func(t attempt) bool { return t.dropped })
	p.Dropped = all - len(p.attempts)
	p.Ran = p.Dropped
	critical := setOf(p.Result.CriticalPath)
	for i, t := range p.attempts {
		name, fill, limit := t.name(), fillDone, min(max(logBudget/len(p.attempts), minLog), maxLog)
		e := &entry{
			ID: fmt.Sprint("a", i+1), Label: Plain(t.Label()), Host: t.Host, State: "done", Summary: t.summary,
			LogFile: t.log,
		}
		switch {
		case !t.finished:
			t.end, e.State, fill = p.Took, "unfinished", fillUnfinished
		case !t.ok:
			e.State, fill = "failed", fillFailed
		case critical[name] && !t.Undo:
			fill, named[name] = fillCritical, append(named[name], e)
		}
		e.Start, e.Took = Brief(t.start), Brief(t.end-t.start)
		if queue := planned[name]; len(queue) > 0 && !t.Undo {
			e.Planned, tried[name] = Brief(queue[0].End-queue[0].Start), !t.ok
			if t.ok {
				planned[name] = queue[1:]
			}
		}
		if g := add(t.Instance, e); !t.ok {
			if g.Trouble = true; len(p.Trouble) < detailRows {
				p.Trouble, limit = append(p.Trouble, e), maxLog
			}
		}
		if t.Scripted {
			p.Ran++
		}
		if t.log != "" {
			e.Log, e.Cut = logTail(dir.file(t.log), int64(limit))
		}
		b, r := newBar(t.Transition, t.Label()+" "+e.State, fill, t.start, t.end), chart.get(t.Instance)
		b.anchor = e.ID
		r.bars = append(r.bars, b)
	}
	for _, s := range spans {
		name := s.Instance + "." + s.Transition
		if queue := planned[name]; len(queue) > 0 && queue[0] == s {
			if !tried[name] {
				p.NotStarted++
				add(s.Instance, &entry{
					Label: Plain(name), Host: s.Host, State: "not started", Planned: Brief(s.End - s.Start),
				})
			}
			planned[name], tried[name] = queue[1:], false
		}
	}
	for _, name := range p.Result.CriticalPath {
		if queue := named[name]; len(queue) > 0 {
			p.Critical, named[name] = append(p.Critical, queue[0]), queue[1:]
		}
	}
	p.Groups = slices.SortedFunc(maps.Values(groups), func(a, b *group) int { return cmp.Compare(a.Name, b.Name) })
	return chart.list
}

// drawActions charts every instance or, of many, the troubled, critical and slowest ones.
func (p *page) drawActions(all []*row) {
	total := max(p.Took, p.Planned.Total)
	if len(all) > detailRows {
		p.Overview = template.HTML(overview(all, total))
		const flagged = 1 << 50
		byUrgency := []string{fillDone, fillUnfinished, fillCritical, fillFailed}
		weight := make(map[*row]time.Duration, len(all))
		for _, r := range all {
			var rank time.Duration
			for _, b := range r.bars {
				weight[r] += b.end - b.start
				rank = max(rank, time.Duration(slices.Index(byUrgency, b.fill)))
			}
			weight[r] += rank * flagged
		}
		heaviestFirst := func(a, b *row) int { return cmp.Compare(weight[b], weight[a]) }
		kept := slices.SortedStableFunc(slices.Values(all), heaviestFirst)[:detailRows]
		all = slices.DeleteFunc(all, func(r *row) bool { return !slices.Contains(kept, r) })
	}
	if p.Charted = len(all); p.Charted > 0 {
		p.Chart = template.HTML(gantt(all, total))
	}
}

func (p *page) listPorts() {
	var chart rows
	for _, o := range p.Planned.Outages {
		r := chart.get(o.Port)
		r.planned = append(r.planned, newBar("", o.Port+" down as planned", fillPlanned, o.Start, o.End))
	}
	for port, since := range p.down {
		p.outages = append(p.outages, Outage{port, since, p.Took})
	}
	for _, o := range p.outages {
		r := chart.get(o.Port)
		r.bars = append(r.bars, newBar("down", o.Port+" down", fillFailed, o.Start, o.End))
	}
	sum := func(bars []bar) (total time.Duration) {
		for _, b := range bars {
			total += b.end - b.start
		}
		return total
	}
	for _, r := range chart.list {
		_, down := p.down[r.name]
		p.Ports = append(p.Ports, portRow{r.name, sum(r.planned), sum(r.bars), down})
	}
	slices.SortFunc(p.Ports, func(a, b portRow) int {
		return cmp.Or(cmp.Compare(b.Actual, a.Actual), cmp.Compare(a.Port, b.Port))
	})
	var longest []*row
	for _, port := range p.Ports[:min(len(p.Ports), detailRows/2)] {
		longest = append(longest, chart.get(port.Port))
	}
	p.Downtime = template.HTML(gantt(longest, max(p.Took, p.Planned.Total)))
}

func logTail(path string, limit int64) (tail string, cut bool) {
	file, err := os.Open(path)
	if err != nil {
		return err.Error(), false
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	content := make([]byte, min(size, limit))
	if err == nil {
		_, err = file.ReadAt(content, size-int64(len(content)))
	}
	if err != nil {
		return err.Error(), false
	}
	return PlainLog(content), size > limit
}

var styling = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// PlainLog keeps a log's lines and tabs, drops its colours, and replaces other control characters.
func PlainLog(log []byte) string {
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(styling.ReplaceAll(log, nil)))
	return strings.Map(func(c rune) rune {
		if c == '\n' || c == '\t' {
			return c
		}
		return harmless(c)
	}, lines)
}
