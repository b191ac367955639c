package report

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
	"time"
)

// The fills of bars.
const (
	fillPlanned    = "#b6bfcc"
	fillDone       = "#3b74c4"
	fillCritical   = "#b45f06"
	fillFailed     = "#c62839"
	fillUnfinished = "#7d5bb5"
)

const (
	chartWidth, labelWidth, rightMargin = 1100.0, 190.0, 30.0
	axisHeight, laneHeight, planHeight  = 26.0, 19.0, 6.0
	// charWidth is a generous width of one character of a label.
	charWidth = 6.8
)

type bar struct {
	label, title, fill string
	start, end         time.Duration
	// anchor is the id of the element that the bar links to.
	anchor string
}

// row is an instance or a port. Its planned bars are drawn thin, above the others.
type row struct {
	name          string
	planned, bars []bar
}

// rows keeps rows in the order of their first use.
type rows struct {
	list   []*row
	byName map[string]*row
}

func (r *rows) get(name string) *row {
	if r.byName == nil {
		r.byName = map[string]*row{}
	}
	if r.byName[name] == nil {
		r.byName[name] = &row{name: name}
		r.list = append(r.list, r.byName[name])
	}
	return r.byName[name]
}

func newBar(label, what, fill string, start, end time.Duration) bar {
	title := fmt.Sprintf("%s: %s, from %s to %s", what, Brief(end-start), Brief(start), Brief(end))
	return bar{label: label, title: title, fill: fill, start: start, end: end}
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func byStart(spans []Span) []Span {
	return slices.SortedStableFunc(slices.Values(spans), func(a, b Span) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Instance, b.Instance))
	})
}

// GanttSVG draws a planned schedule as a stand-alone image.
func GanttSVG(s Schedule) string {
	var all rows
	critical := setOf(s.CriticalPath)
	for _, span := range byStart(s.Spans) {
		name, fill, r := span.Instance+"."+span.Transition, fillDone, all.get(span.Instance)
		if critical[name] {
			fill = fillCritical
		}
		r.bars = append(r.bars, newBar(span.Transition, name, fill, span.Start, span.End))
	}
	for _, o := range s.Outages {
		r := all.get(o.Port + " ")
		r.bars = append(r.bars, newBar("down", o.Port+" down", fillFailed, o.Start, o.End))
	}
	return gantt(all.list, s.Total)
}

// text escapes for XML, which forbids control characters even as entities.
func text(s string) string { return html.EscapeString(Plain(s)) }

type canvas struct {
	body  strings.Builder
	total time.Duration
}

func newCanvas(all []*row, total time.Duration) *canvas {
	for _, r := range all {
		for _, b := range slices.Concat(r.planned, r.bars) {
			total = max(total, b.end)
		}
	}
	return &canvas{total: max(total, time.Millisecond)}
}

func (c *canvas) x(t time.Duration) float64 {
	return labelWidth + float64((chartWidth-labelWidth-rightMargin)*(float64(t)/float64(c.total)))
}

func (c *canvas) rect(b bar, y, height float64) (width float64) {
	width = max(1.5, c.x(b.end)-c.x(b.start)-1)
	fmt.Fprintf(&c.body, `<rect x="%.1f" y="%.2f" width="%.1f" height="%.2f" fill="%s"`,
		c.x(b.start), y, width, height, b.fill)
	if b.title == "" {
		c.body.WriteString("/>")
	} else {
		fmt.Fprintf(&c.body, ` rx="2"><title>%s</title></rect>`, text(b.title))
	}
	return width
}

// lanes gives overlapping bars different lanes, and returns each bar's lane and their number.
func lanes(bars []bar) (of []int, n int) {
	var ends []time.Duration
	for _, b := range bars {
		lane := slices.IndexFunc(ends, func(end time.Duration) bool { return end <= b.start })
		if lane < 0 {
			lane, ends = len(ends), append(ends, 0)
		}
		ends[lane], of = b.end, append(of, lane)
	}
	return of, len(ends)
}

func gantt(all []*row, total time.Duration) string {
	c, y := newCanvas(all, total), axisHeight
	for _, r := range all {
		top := y
		y += 4
		of, n := lanes(r.planned)
		for i, b := range r.planned {
			c.rect(b, y+float64(of[i]*planHeight), planHeight-2)
		}
		y += float64(n * planHeight)
		of, n = lanes(r.bars)
		for i, b := range r.bars {
			c.labelled(b, y+float64(of[i]*laneHeight))
		}
		y += float64(max(n, 1)*laneHeight) + 2
		fmt.Fprintf(&c.body, `<text x="%g" y="%g" text-anchor="end" fill="#1c2430">%s<title>%s</title></text>`,
			labelWidth-8, (top+y)/2+4, text(shorten(r.name, 26)), text(r.name))
		fmt.Fprintf(&c.body, `<path d="M0 %gH%g" stroke="#eceff3"/>`+"\n", y, chartWidth)
	}
	return c.finish(y)
}

func (c *canvas) labelled(b bar, y float64) {
	if b.anchor != "" {
		fmt.Fprintf(&c.body, `<a href="#%s">`, b.anchor)
		defer c.body.WriteString("</a>")
	}
	if room := int((c.rect(b, y, laneHeight-2) - 6) / charWidth); room >= min(4, len(b.label)) && room > 0 {
		fmt.Fprintf(&c.body, `<text x="%.1f" y="%g" fill="#fff" pointer-events="none">%s</text>`,
			c.x(b.start)+4, y+12.5, text(shorten(b.label, room)))
	}
}

// overview fits any number of rows into one screen, without labels.
func overview(all []*row, total time.Duration) string {
	const height = 320.0
	c, pitch := newCanvas(all, total), height/float64(len(all))
	// What matters is drawn last, and thick enough to be seen.
	for _, fill := range []string{fillDone, fillUnfinished, fillCritical, fillFailed} {
		thickness := max(pitch, 2.5)
		if fill == fillDone {
			thickness = pitch
		}
		for i, r := range all {
			for _, b := range r.bars {
				if b.title = ""; b.fill == fill {
					c.rect(b, axisHeight+float64(i)*pitch, thickness)
				}
			}
		}
	}
	fmt.Fprintf(&c.body, `<text x="%g" y="%g" text-anchor="end" fill="#1c2430">%s</text>`,
		labelWidth-8, axisHeight+height/2, count(len(all), "instance"))
	return c.finish(axisHeight + height + 3)
}

func (c *canvas) finish(height float64) string {
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%g" viewBox="0 0 %[1]g %[2]g" `+
		`font-family="system-ui,sans-serif" font-size="12">`, chartWidth, height+2)
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>`)
	for t, step := time.Duration(0), axisStep(c.total); t >= 0 && t <= c.total; t += step {
		fmt.Fprintf(&svg, `<path d="M%.1f 20V%g" stroke="#dfe3ea"/>`+
			`<text x="%.1[1]f" y="14" text-anchor="middle" fill="#5b6675">%[3]s</text>`,
			c.x(t), height, t)
	}
	return svg.String() + "\n" + c.body.String() + "</svg>\n"
}

func axisStep(total time.Duration) time.Duration {
	for _, milliseconds := range []int64{
		1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5,
	} {
		if step := time.Duration(milliseconds) * time.Millisecond; total/step < 10 {
			return step
		}
	}
	return (total / 8).Truncate(time.Hour) + time.Hour
}
