package simulation

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/perf"
	"terraform-provider-concerto/internal/phrase"
)

// explainDeadlock says who waits for what, and then where the instances rest that are waited for in vain.
func explainDeadlock(s *perf.Schedule, program *concerto.Program) []string {
	e := s.Engine
	blocks, moving := e.Blocks(), map[concerto.NodeID]bool{}
	var waits, instructions, resting []string
	for _, b := range blocks {
		if b.Line == 0 {
			moving[b.Node] = true
			waits = append(waits, fmt.Sprintf("%s needs %s, and waits for %s%s.", e.Name(b.Node), b.At, b.For, ruleLine(b.Rule, program)))
		} else {
			instructions = append(instructions, fmt.Sprintf("The program is stuck on line %d, %s, waiting for %s%s.", b.Line, b.At, object(b), ruleLine(b.Rule, program)))
		}
	}
	for _, b := range blocks {
		if moving[b.On] || b.Obstacle == concerto.StillConnected {
			continue
		}
		moving[b.On] = true
		if !e.Present(b.On) {
			resting = append(resting, fmt.Sprintf("%s is not in the assembly.", e.Name(b.On)))
		} else if b.Obstacle != concerto.Busy {
			places := e.Type(b.On).StateOf(e.Spots(b.On)...).Places()
			resting = append(resting, fmt.Sprintf("%s rests at %s, with no behavior queued.", e.Name(b.On), strings.Join(places, ", ")))
		}
	}
	return slices.Concat([]string{fmt.Sprintf("After %v nothing can move.", s.Total)}, cut(instructions), cut(waits), cut(resting))
}

// object mends "its", which would refer to the program.
func object(b concerto.Block) string {
	if b.Obstacle == concerto.Busy {
		return "queued behaviors to finish"
	}
	return b.For
}

func ruleLine(rule concerto.Rule, program *concerto.Program) string {
	switch rule.Kind {
	case concerto.TieEntry, concerto.TieHold:
		return fmt.Sprintf(" (the tie on line %d)", program.Ties[rule.Index].Line)
	case concerto.Ordered:
		return fmt.Sprintf(" (the order on line %d)", program.Orders[rule.Index].Line)
	default:
		return ""
	}
}

func cut(lines []string) []string { return phrase.Lines(lines, 12) }
