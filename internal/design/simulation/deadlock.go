package simulation

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/perf"
	"terraform-provider-concerto/internal/phrase"
)

// explainDeadlock says who waits for what. It then says where the instances rest that others wait for.
func explainDeadlock(s *perf.Schedule, program *concerto.Program) []string {
	e := s.Engine
	blocks, moving := e.Blocks(), map[concerto.NodeID]bool{}
	var waits, instructions, resting []string
	for _, b := range blocks {
		if b.Line == 0 {
			moving[b.Node] = true
			waits = append(waits, fmt.Sprintf("%s needs %s, and waits for %s%s.",
				e.Name(b.Node), b.At, b.For, ruleLine(b.Rule, program)))
		} else {
			instructions = append(instructions, fmt.Sprintf("The program is stuck on line %d, %s, waiting for %s%s.",
				b.Line, b.At, waitedFor(b), ruleLine(b.Rule, program)))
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
			resting = append(resting, fmt.Sprintf("%s rests at %s, with no behavior queued.",
				e.Name(b.On), strings.Join(places, ", ")))
		}
	}
	heading := fmt.Sprintf("After %v nothing can move.", s.Total)
	return slices.Concat([]string{heading}, shortened(instructions), shortened(waits), shortened(resting))
}

// waitedFor is what an instruction waits for. It drops the word "its", which would seem to mean the program.
func waitedFor(b concerto.Block) string {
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

func shortened(lines []string) []string { return phrase.Lines(lines, 12) }
