package concerto

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Parse reads a program, as Program.String writes it or as people do.
// The error joins one ProgramError for each mistake. The program then holds the lines that had none.
func Parse(text string) (*Program, error) {
	p := &parser{program: &Program{}, threadEnded: true}
	for line := range strings.Lines(lineEnds.Replace(strings.TrimPrefix(text, "\ufeff"))) {
		p.line++
		p.readLine(line)
	}
	return p.program, errors.Join(p.errs...)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

type parser struct {
	program *Program
	line    int
	// threadEnded makes the next instruction begin a thread.
	threadEnded bool
	// failed is set once the statement being read has a mistake.
	failed bool
	errs   []error
}

func (p *parser) fail(format string, args ...any) {
	p.failed = true
	p.errs = append(p.errs, &ProgramError{Line: p.line, Message: fmt.Sprintf(format, args...)})
}

func (p *parser) unknown(what, name string, known []string) {
	p.failed = true
	message := fmt.Sprintf("there is no %s %.100q", what, name)
	p.errs = append(p.errs, &ProgramError{Line: p.line, Message: message, Name: name, Known: known})
}

func (p *parser) readLine(line string) {
	for s := (scanner{line}); !s.atEnd(); {
		if s.take(";") {
			continue
		}
		statement, err := s.phrase(0)
		if err != nil {
			p.fail("%v", err)
			return
		}
		if p.statement(statement); !s.atEnd() && !s.take(";") && !s.take(":") {
			if !p.failed {
				p.fail("%v", s.expected("one instruction a line"))
			}
			return
		}
	}
}

// forms gives the ways to write the arguments of each statement.
var forms = map[string][]string{
	"add":      {"instance, type", "instance, type, host"},
	"del":      {"instance"},
	"con":      {"user, use_port, provider, provide_port", "user, use_port"},
	"dcon":     {"user, use_port, provider, provide_port"},
	"pushB":    {"instance, behavior"},
	"wait":     {"instance"},
	"waitall":  {""},
	"undo":     {"instance, transition"},
	"check":    {"instance"},
	"inspect":  {"instance, number"},
	"soak":     {"instance, number, duration"},
	"evict":    {"instance, number"},
	"meet":     {"instance, number"},
	"thread":   {""},
	"tie":      {"user, use_port, epochs, provider, provide_port, epoch"},
	"loose":    {"user, use_port, epochs, provider, provide_port, epoch"},
	"order":    {"signal, gate"},
	"estimate": {"instance, transition, duration"},
}

var pointForms = map[string][]string{
	"up": {"instance, provide_port, epoch"}, "leave": {"instance, provide_port, epoch"},
	"enter":    {"instance, use_port, epoch"},
	"released": {"instance, claim, epoch"}, "acquire": {"instance, claim, epoch"},
	"done": {"instance, transition, position"}, "cleared": {"instance, position"}, "begin": {"instance, position"},
	"gone": {"instance"}, "arrive": {"instance"},
	"due": {"instance, provide_port, epoch"}, "ended": {"instance, position"},
	"ready": {"instance, transition, position"}, "start": {"instance, transition, position"},
	"undone": {"instance"}, "cleanup": {"instance"}, "healthy": {"instance"}, "examine": {"instance"},
	"near": {"instance, provide_port, epoch"}, "reach": {"instance, number"}, "passed": {"instance, number"},
}

// match finds a phrase's keyword, whatever its case and underscores, and checks the number of arguments.
func (p *parser) match(what string, given phrase, table map[string][]string) (string, bool) {
	keyword := given.word
	if table[keyword] == nil {
		known := slices.Sorted(maps.Keys(table))
		bare := strings.ReplaceAll(given.word, "_", "")
		at := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, bare) })
		if at < 0 {
			p.unknown(what, given.word, known)
			return "", false
		}
		keyword = known[at]
	}
	var usage []string
	for _, form := range table[keyword] {
		if len(strings.Fields(form)) == len(given.arguments) {
			return keyword, true
		}
		usage = append(usage, call(keyword, form))
	}
	p.fail("write %s", strings.Join(usage, " or "))
	return "", false
}

func (p *parser) statement(s phrase) {
	p.failed, s = false, withPortsSplit(s)
	keyword, ok := p.match("instruction", s, forms)
	if !ok {
		return
	}
	program, a := p.program, s.arguments
	switch keyword {
	case "thread":
		p.threadEnded = true
	case "tie", "loose":
		tie := Tie{
			User: p.port(a[0], a[1]), Provider: p.port(a[3], a[4]), Epoch: p.count(p.text(a[5])),
			Loose: keyword == "loose", Line: p.line,
		}
		if tie.First, tie.Last = p.epochs(a[2]); !p.failed {
			program.Ties = append(program.Ties, tie)
		}
	case "order":
		if order := (Order{After: p.point(a[0]), Before: p.point(a[1]), Line: p.line}); !p.failed {
			program.Orders = append(program.Orders, order)
		}
	case "inspect", "soak", "evict", "meet":
		p.checkpoint(CheckpointKind(slices.IndexFunc(checkpointSteps[:], func(step Transition) bool { return step.Name == keyword })), a)
	case "estimate":
		estimate := Estimate{Instance: p.name(a[0]), Transition: p.name(a[1]), Duration: p.duration(a[2]), Line: p.line}
		if !p.failed {
			program.Estimates = append(program.Estimates, estimate)
		}
	default:
		p.instruction(Op(slices.Index(opNames[:], keyword)), a)
	}
}

func (p *parser) checkpoint(kind CheckpointKind, arguments []phrase) {
	c := Checkpoint{Kind: kind, Instance: p.name(arguments[0]), Count: p.count(p.text(arguments[1])), Line: p.line}
	if kind == Soak {
		c.Duration = p.duration(arguments[2])
	}
	if !p.failed {
		p.program.Checkpoints = append(p.program.Checkpoints, c)
	}
}

// withPortsSplit reads con(web.db, db.sql) as con(web, db, db, sql). No port's name has a dot.
func withPortsSplit(s phrase) phrase {
	if len(s.arguments) != 2 || !strings.EqualFold(s.word, "con") && !strings.EqualFold(s.word, "dcon") {
		return s
	}
	split := phrase{word: s.word}
	for _, a := range s.arguments {
		dot := strings.LastIndexByte(a.word, '.')
		if dot < 0 || a.called {
			return s
		}
		split.arguments = append(split.arguments, phrase{word: a.word[:dot]}, phrase{word: a.word[dot+1:]})
	}
	return split
}

func (p *parser) instruction(op Op, arguments []phrase) {
	var names [4]string
	for i, a := range arguments {
		names[i] = p.name(a)
	}
	if p.failed {
		return
	}
	in := Instruction{Op: op, Instance: names[0], Name: names[1], Line: p.line}
	switch {
	case op != Add:
		in.Provider = PortRef{names[2], names[3]}
	case names[2] == "":
		in.Host = Local
	default:
		in.Host = names[2]
	}
	if p.threadEnded {
		p.program.Threads, p.threadEnded = append(p.program.Threads, nil), false
	}
	thread := &p.program.Threads[len(p.program.Threads)-1]
	*thread = append(*thread, in)
}

func (p *parser) point(s phrase) Point {
	keyword, ok := p.match("signal or gate", s, pointForms)
	if !ok {
		return Point{}
	}
	a := s.arguments
	point := Point{Kind: PointKind(slices.Index(pointNames[:], keyword)), Instance: p.name(a[0])}
	if point.Kind == Released || point.Kind == Acquire {
		point.Name = p.text(a[1])
	} else if len(a) == 3 {
		point.Name = p.name(a[1])
	}
	if len(a) > 1 {
		point.Count = p.count(p.text(a[len(a)-1]))
	}
	return point
}

func (p *parser) text(s phrase) string {
	if s.called {
		p.fail("unexpected parentheses after %.100q", s.word)
	}
	return s.word
}

var programName = regexp.MustCompile(`^[A-Za-z0-9_.-]+(` + Successor + `)?$`)

func (p *parser) name(s phrase) string {
	if !programName.MatchString(p.text(s)) {
		p.fail(`%.100q is not a valid name: use letters, digits, "_", "-" and "."`, s.word)
	}
	return s.word
}

func (p *parser) port(instance, port phrase) PortRef { return PortRef{p.name(instance), p.name(port)} }

func (p *parser) count(text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		p.fail("expected a whole number from 0, found %.100q", text)
	}
	return int(n)
}

// epochs reads 1, 1..3 or 1.. for no end.
func (p *parser) epochs(s phrase) (first, last int) {
	from, to, isRange := strings.Cut(p.text(s), "..")
	switch first = p.count(from); {
	case !isRange:
		return first, first
	case to == "":
		return first, Forever
	}
	if last = p.count(to); last < first && !p.failed {
		p.fail("the epochs %s run backwards", s.word)
	}
	return first, last
}

// longestEstimate is the limit that a configuration has, and keeps sums far from overflow.
const longestEstimate = 365 * 24 * time.Hour

func (p *parser) duration(s phrase) time.Duration {
	seconds, err := strconv.ParseFloat(p.text(s), 64)
	if err == nil && seconds >= 0 && seconds <= longestEstimate.Seconds() {
		return time.Duration(math.Round(seconds * float64(time.Second)))
	}
	d, err := time.ParseDuration(s.word)
	if err != nil || d < 0 || d > longestEstimate {
		p.fail("expected a duration such as 90s or 1h30m, or a number of seconds, from zero to a year; found %.100q",
			s.word)
	}
	return d
}
