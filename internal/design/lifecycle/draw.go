package lifecycle

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

// A panel is cut at these sizes, which keeps it readable and within Mermaid's
// default limits of 500 edges and 50,000 characters.
const (
	maxDrawnEdges = 150
	maxDrawnBytes = 15_000
	maxLabelLines = 12
)

type shape uint8

const (
	placeShape shape = iota
	switchShape
	stateShape
	noteShape
)

type node struct {
	id      string
	shape   shape
	initial bool
	label   []string
}

type edge struct {
	from, to string
	label    []string
	behavior string
}

// panel is one of the two pictures in a drawing.
type panel struct {
	title string
	nodes []node
	edges []edge
	drawn map[string]bool
	bytes int
}

func (p *panel) fit(label []string) []string {
	if len(label) > maxLabelLines {
		label = append(label[:maxLabelLines-1:maxLabelLines-1], fmt.Sprintf("and %d more", len(label)-maxLabelLines+1))
	}
	// An underscore may take four bytes in Mermaid, and a line break five.
	text := strings.Join(label, "     ")
	p.bytes += len(text) + 3*strings.Count(text, "_")
	return label
}

func (p *panel) node(n node) string {
	if !p.drawn[n.id] {
		n.label = p.fit(n.label)
		p.drawn[n.id], p.nodes = true, append(p.nodes, n)
	}
	return n.id
}

func (p *panel) edge(from, to, behavior string, label ...string) {
	p.edges = append(p.edges, edge{from, to, p.fit(label), behavior})
}

// full reports whether the panel has no more room. If so, it adds a note of what is left out.
func (p *panel) full(left int, what string) bool {
	full := len(p.edges) >= maxDrawnEdges || p.bytes >= maxDrawnBytes
	if full {
		note := fmt.Sprintf("%d more %s are not drawn", left, what)
		p.node(node{id: "more_" + what, shape: noteShape, label: []string{note}})
	}
	return full
}

func portLine(port concerto.Port) string {
	verbs := [...]string{concerto.Use: "uses ", concerto.Provide: "provides ", concerto.Claim: "claims "}
	return verbs[port.Kind] + port.Name
}

func portLines(t *concerto.Type, active func(port int) bool) []string {
	var lines []string
	for i, port := range t.Ports {
		if port.Kind != concerto.Claim && active(i) {
			lines = append(lines, portLine(port))
		}
	}
	return lines
}

func (f *Interface) netPanel() *panel {
	t, p := f.Type, &panel{title: "Places and transitions", drawn: map[string]bool{}}
	portsAt := func(spot concerto.Spot) []string {
		return portLines(t, func(port int) bool { return t.InGroup(port, spot) })
	}
	place := func(i int) string {
		label := append([]string{t.Places[i]}, portsAt(concerto.Spot(i))...)
		return p.node(node{id: fmt.Sprint("p", i), initial: i == t.Initial, label: label})
	}
	place(t.Initial)
	for i, tr := range t.Transitions {
		if p.full(len(t.Transitions)-i, "transitions") {
			break
		}
		label := append([]string{tr.Name}, portsAt(t.OnSpot(i))...)
		if tr.Behavior != tr.Name {
			label[0] += " (" + tr.Behavior + ")"
		}
		if len(tr.Dests) == 1 {
			p.edge(place(tr.Source), place(tr.Dests[0]), tr.Behavior, label...)
			continue
		}
		fork := p.node(node{id: fmt.Sprint("w", i), shape: switchShape, label: []string{"?"}})
		p.edge(place(tr.Source), fork, tr.Behavior, label...)
		for arm, to := range tr.Dests {
			if p.full(len(t.Transitions)-i, "transitions") {
				return p
			}
			p.edge(fork, place(to), tr.Behavior, fmt.Sprint(arm+1))
		}
	}
	return p
}

func (f *Interface) statePanel() *panel {
	p := &panel{title: "Stable states", drawn: map[string]bool{}}
	state := func(i int) string {
		s := f.States[i]
		label := slices.Clone(s.Places)
		label[0] = fmt.Sprintf("%d: %s", i, label[0])
		if len(s.ActivePorts) > 0 {
			label = slices.Concat(label, []string{"active:"}, s.ActivePorts)
		}
		return p.node(node{id: fmt.Sprint("s", i), shape: stateShape, initial: i == 0, label: label})
	}
	state(0)
	for i, x := range f.Executions {
		if p.full(len(f.Executions)-i, "executions") {
			break
		}
		p.edge(state(x.From), state(x.To), x.Behavior, append([]string{x.Behavior}, eventLines(x.Events)...)...)
	}
	return p
}

// eventLines numbers each event by the longest chain that leads to it.
func eventLines(events []Event) []string {
	depths, order := make([]int, len(events)), make([]int, len(events))
	for i, event := range events {
		depths[i], order[i] = 1, i
		for _, j := range event.After {
			depths[i] = max(depths[i], depths[j]+1)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return depths[a] - depths[b] })
	lines := make([]string, len(events))
	for line, i := range order {
		change := "off"
		if events[i].Activates {
			change = "on"
		}
		lines[line] = fmt.Sprintf("(%d) %s %s", depths[i], events[i].Port, change)
	}
	return lines
}

// palette is dark enough for text on white.
var palette = []string{"#1b6e3c", "#b3261e", "#1f5fbf", "#8a5a00", "#7b3fb0", "#00707a", "#a3266f", "#555555"}

func (f *Interface) color(behavior string) string {
	i, _ := slices.BinarySearch(f.Type.Behaviors, behavior)
	return palette[i%len(palette)]
}

func joinLines(lines []string, escape func(string) string, separator string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = escape(line)
	}
	return `"` + strings.Join(escaped, separator) + `"`
}

// Names reach a drawing only in quoted labels, never as identifiers.
var (
	dotEscapes     = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	mermaidEscapes = strings.NewReplacer(
		`"`, "#34;", "#", "#35;", "&", "#38;", "*", "#42;", "<", "#60;", ">", "#62;", `\`, "#92;", "`", "#96;",
	)
	// Markdown's emphasis cannot begin within a word.
	emphasis = regexp.MustCompile(`\b_+`)
)

func escapeMermaid(text string) string {
	return emphasis.ReplaceAllStringFunc(mermaidEscapes.Replace(text), func(run string) string {
		return strings.Repeat("#95;", len(run))
	})
}

// DOT draws the net and the stable states for Graphviz.
func (f *Interface) DOT() string {
	shapes := [...]string{
		placeShape: "shape=box, style=rounded", switchShape: "shape=diamond",
		stateShape: "shape=octagon", noteShape: "shape=note",
	}
	var b strings.Builder
	b.WriteString("digraph {\n  fontname=Helvetica\n")
	b.WriteString("  node [fontname=Helvetica, fontsize=11]\n  edge [fontname=Helvetica, fontsize=10]\n")
	for i, p := range []*panel{f.netPanel(), f.statePanel()} {
		fmt.Fprintf(&b, "  subgraph cluster_%d {\n    label=%q\n    color=gray\n", i, p.title)
		for _, n := range p.nodes {
			attributes := shapes[n.shape]
			if n.initial {
				attributes += ", penwidth=3"
			}
			fmt.Fprintf(&b, "    %s [label=%s, %s]\n", n.id, joinLines(n.label, dotEscapes.Replace, `\n`), attributes)
		}
		for _, e := range p.edges {
			fmt.Fprintf(&b, "    %s -> %s [label=%s, color=%q, fontcolor=%[4]q]\n",
				e.from, e.to, joinLines(e.label, dotEscapes.Replace, `\n`), f.color(e.behavior))
		}
		b.WriteString("  }\n")
	}
	return b.String() + "}\n"
}

// Mermaid draws the same as a flowchart.
func (f *Interface) Mermaid() string {
	shapes := [...][2]string{
		placeShape: {"(", ")"}, switchShape: {"{", "}"}, stateShape: {"{{", "}}"}, noteShape: {"[", "]"},
	}
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	edges, byColor := 0, map[string][]string{}
	for i, p := range []*panel{f.netPanel(), f.statePanel()} {
		fmt.Fprintf(&b, "  subgraph panel%d[%q]\n    direction TB\n", i, p.title)
		for _, n := range p.nodes {
			fmt.Fprintf(&b, "    %s%s%s%s\n",
				n.id, shapes[n.shape][0], joinLines(n.label, escapeMermaid, "<br/>"), shapes[n.shape][1])
			if n.initial {
				fmt.Fprintf(&b, "    style %s stroke-width:4px\n", n.id)
			}
		}
		for _, e := range p.edges {
			fmt.Fprintf(&b, "    %s -->|%s| %s\n", e.from, joinLines(e.label, escapeMermaid, "<br/>"), e.to)
			byColor[f.color(e.behavior)] = append(byColor[f.color(e.behavior)], fmt.Sprint(edges))
			edges++
		}
		b.WriteString("  end\n")
	}
	b.WriteString("  panel0 ~~~ panel1\n")
	for _, color := range palette {
		if numbers := byColor[color]; numbers != nil {
			fmt.Fprintf(&b, "  linkStyle %s stroke:%s\n", strings.Join(numbers, ","), color)
		}
	}
	return b.String()
}
