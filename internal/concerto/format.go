package concerto

import (
	"fmt"
	"strconv"
	"strings"
)

var opNames = [...]string{
	Add: "add", Del: "del", Con: "con", Dcon: "dcon", PushB: "pushB", Wait: "wait", WaitAll: "waitall", Undo: "undo",
	Check: "check",
}

var pointNames = [...]string{
	Up: "up", Released: "released", Done: "done", Cleared: "cleared", Gone: "gone",
	Enter: "enter", Acquire: "acquire", Leave: "leave", Begin: "begin", Arrive: "arrive", epochEnded: "over",
	Due: "due", Ready: "ready", Ended: "ended", Undone: "undone", Healthy: "healthy", Start: "start",
	CleanUp: "cleanup", Near: "near", Passed: "passed", Reach: "reach", Examine: "examine",
}

// String writes the program one instruction a line, threads first.
func (p *Program) String() string {
	var b strings.Builder
	line := func(parts ...string) {
		for _, part := range parts {
			b.WriteString(part)
		}
		b.WriteByte('\n')
	}
	for _, thread := range p.Threads {
		indent := ""
		if len(p.Threads) > 1 {
			line("thread")
			indent = "  "
		}
		for _, in := range thread {
			line(indent, in.String())
		}
	}
	for _, c := range p.Checkpoints {
		line(c.String())
	}
	for _, tie := range p.Ties {
		line(tie.String())
	}
	for _, o := range p.Orders {
		line(call("order", o.After.String(), o.Before.String()))
	}
	for _, e := range p.Estimates {
		line(call("estimate", e.Instance, e.Transition, e.Duration.String()))
	}
	return b.String()
}

func call(name string, arguments ...string) string {
	return name + "(" + strings.Join(arguments, ", ") + ")"
}

func (in Instruction) String() string {
	name := opNames[in.Op]
	switch {
	case in.Op == WaitAll:
		return call(name)
	case in.Op == Del || in.Op == Wait || in.Op == Check:
		return call(name, in.Instance)
	case in.Op == Add && in.Host != "" && in.Host != Local:
		return call(name, in.Instance, in.Name, in.Host)
	case in.Provider != PortRef{}:
		return call(name, in.Instance, in.Name, in.Provider.Instance, in.Provider.Port)
	default:
		return call(name, in.Instance, in.Name)
	}
}

func (t Tie) String() string {
	epochs := strconv.Itoa(t.First)
	switch {
	case t.Last == Forever:
		epochs += ".."
	case t.Last != t.First:
		epochs += fmt.Sprintf("..%d", t.Last)
	}
	name := "tie"
	if t.Loose {
		name = "loose"
	}
	return call(name, t.User.Instance, t.User.Port, epochs, t.Provider.Instance, t.Provider.Port, strconv.Itoa(t.Epoch))
}

func (p Point) String() string {
	name, count := pointNames[p.Kind], strconv.Itoa(p.Count)
	switch p.Kind {
	case Gone, Arrive, Undone, Healthy, CleanUp, Examine:
		return call(name, p.Instance)
	case Cleared, Begin, Ended, Passed, Reach:
		return call(name, p.Instance, count)
	case Released, Acquire:
		return call(name, p.Instance, strconv.Quote(p.Name), count)
	default:
		return call(name, p.Instance, p.Name, count)
	}
}
