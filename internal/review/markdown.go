package review

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/report"
)

const (
	// MaxCharacters is the size of a comment on a pull request.
	MaxCharacters = 65_536
	// Beyond plainSteps, steps of a kind share a row. Beyond plainBars, the chart has a bar for each instance.
	plainSteps, plainBars = 16, 8
	maxRows               = 40
)

// Markdown describes some changes within MaxCharacters. It gives fewer details until they fit.
func Markdown(changes []*Change, withPrograms bool) string {
	for rows := maxRows; ; rows /= 2 {
		var b strings.Builder
		for _, c := range changes {
			if c.write(&b, rows); withPrograms && c.Program != "" {
				// A claim's name could hold a fence, but no line of a program begins with one.
				fmt.Fprintf(&b, "```text\n%s```\n\n", c.Program)
			}
		}
		text := strings.TrimSuffix(b.String(), "\n")
		if len(text) <= MaxCharacters || withPrograms {
			return text
		}
		if rows == 0 {
			const more = "\n**More assemblies change than fit here.** Use `review --json` to see them all.\n"
			return text[:strings.LastIndex(text[:MaxCharacters-len(more)], "\n")+1] + more
		}
	}
}

var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~#@$]")

// escape keeps a text from becoming markup, or a mention.
func escape(text string) string {
	if runes := []rune(text); len(runes) > 400 {
		text = string(runes[:400]) + "…"
	}
	return markup.ReplaceAllStringFunc(report.Plain(text), func(c string) string {
		if c == "@" {
			return "@\u200b"
		}
		return `\` + c
	})
}

// code sets names, whose characters are harmless, as code.
func code(names []string, most int) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = "`" + strings.NewReplacer("`", "'", "|", "/").Replace(report.Plain(name)) + "`"
	}
	return phrase.Names(quoted, most)
}

func brief(seconds float64) string {
	return report.Brief(time.Duration(seconds * float64(time.Second)))
}

func (c *Change) write(b *strings.Builder, rows int) {
	name := code([]string{c.Assembly}, 1)
	if c.verb == "" {
		fmt.Fprintf(b, "### %s: no change\n\n", name)
		return
	}
	if c.stepless {
		fmt.Fprintf(b, "### %s: %s\n\n", name, c.verb)
	} else {
		fmt.Fprintf(b, "### %s: %s, with %s in about %s\n\n", name, c.verb, phrase.Count(len(c.Steps), "step"), report.Brief(c.total))
	}
	item := func(label, text string) {
		if text != "" {
			fmt.Fprintf(b, "- **%s:** %s\n", label, text)
		}
	}
	ports := phrase.LargestFirst(c.downtime)
	for i, port := range ports {
		ports[i] = code([]string{port}, 1) + " for " + brief(c.downtime[port])
	}
	nothing := "nothing"
	if c.stepless {
		nothing = ""
	}
	item("Torn down", cmp.Or(code(c.tornDown, 3+rows), nothing))
	item("Destructive actions", code(c.destructive, 3+rows))
	item("Goes down", cmp.Or(phrase.Names(ports, 3+rows/8), nothing))
	for _, f := range c.facts {
		item(f.label, code(phrase.Distinct(f.names), 3+rows/2))
	}
	item("Requested", code(c.requested, 3+rows/4))
	for _, line := range phrase.Lines(c.rolls, 1+rows/4) {
		item("Rolls", escape(line))
	}
	item("Going back", escape(c.goingBack))
	for _, line := range phrase.Lines(c.waits, 1+rows/4) {
		item("Waits", escape(line))
	}
	for _, line := range phrase.Lines(c.caveats, 1+rows/4) {
		item("Note", escape(line))
	}
	if b.WriteString("\n"); len(c.Steps) > 0 && rows > 0 {
		c.writeFailures(b, rows)
		c.writeSteps(b, rows)
	}
}

// row is some steps that are shown as one.
type row struct {
	first            Step
	count            int
	instances, hosts []string
	end, longest     float64
	sameReason       bool
}

func fold(steps []Step, key func(i int, s Step) string) []*row {
	var rows []*row
	byKey := map[string]*row{}
	for i, s := range steps {
		r := byKey[key(i, s)]
		if r == nil {
			r = &row{first: s, sameReason: true}
			rows, byKey[key(i, s)] = append(rows, r), r
		}
		r.count, r.instances, r.hosts = r.count+1, append(r.instances, s.Instance), append(r.hosts, s.Host)
		r.end, r.longest, r.sameReason = max(r.end, s.StartSeconds+s.Seconds), max(r.longest, s.Seconds), r.sameReason && s.Reason == r.first.Reason
	}
	for _, r := range rows {
		r.instances, r.hosts = phrase.Distinct(r.instances), phrase.Distinct(r.hosts)
	}
	return rows
}

var numbers = regexp.MustCompile(`\d+`)

func (c *Change) writeSteps(b *strings.Builder, most int) {
	rows := fold(c.Steps, func(i int, _ Step) string { return fmt.Sprint(i) })
	bars := rows
	if len(rows) > min(most, plainSteps) {
		rows = fold(c.Steps, func(_ int, s Step) string { return s.Transition + " " + numbers.ReplaceAllString(s.Reason, "") })
		if len(rows) > most {
			rows = fold(c.Steps, func(_ int, s Step) string { return s.Transition })
		}
		bars = rows
	} else if len(rows) > plainBars {
		bars = fold(c.Steps, func(_ int, s Step) string { return s.Instance })
	}
	b.WriteString("| # | Start | Takes | Step | Host | Why |\n|--:|--:|--:|---|---|---|\n")
	for i, r := range rows[:min(len(rows), most)] {
		start, takes, step, why := brief(r.first.StartSeconds), brief(r.longest), code([]string{r.first.Instance + "." + r.first.Transition}, 1), escape(r.first.Reason)
		if r.count > 1 {
			start, takes = start+" to "+brief(r.end), "up to "+takes
			step = fmt.Sprintf("%d × %s of %s", r.count, code([]string{r.first.Transition}, 1), code(r.instances, 3))
		}
		if !r.sameReason {
			why += ", and others"
		}
		fmt.Fprintf(b, "| %d | %s | %s | %s | %s | %s |\n", i+1, start, takes, step, code(r.hosts, 2), why)
	}
	if len(rows) > most {
		fmt.Fprintf(b, "\nAnd %s. Use `review --json` to see them all.\n", phrase.Count(len(rows)-most, "more kind")+" of step")
	}
	c.writeChart(b, bars[:min(len(bars), most)], len(bars) != len(rows))
}

var unfitForChart = regexp.MustCompile(`[^\w. -]`)

func (c *Change) writeChart(b *strings.Builder, bars []*row, byInstance bool) {
	b.WriteString("\n```mermaid\ngantt\n  dateFormat YYYY-MM-DD HH:mm:ss.SSS\n  axisFormat %H:%M:%S\n  todayMarker off\n")
	for _, r := range bars {
		label := r.first.Instance + "." + r.first.Transition
		if byInstance {
			label = r.first.Instance
		} else if r.count > 1 {
			label = fmt.Sprint(r.count, " x ", r.first.Transition)
		}
		start := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(r.first.StartSeconds * float64(time.Second)))
		// The dot in front keeps a name such as "title" from being a keyword.
		fmt.Fprintf(b, "  · %s :%s, %.0fms\n", unfitForChart.ReplaceAllString(label, "_"), start.Format("2006-01-02 15:04:05.000"),
			max(1, 1000*(r.end-r.first.StartSeconds)))
	}
	b.WriteString("```\n\n")
}
