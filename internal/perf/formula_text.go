package perf

import (
	"fmt"
	"slices"
	"strings"
)

func maxOf(operands []string) string {
	if len(operands) == 1 {
		return operands[0]
	}
	slices.Sort(operands)
	return "max(" + strings.Join(operands, ", ") + ")"
}

// definitions names each term that is used twice, so every action is written once.
func (t *terms) definitions(total int) string {
	uses, labels := t.below([]int{total}), make([]string, len(t.list))
	var text strings.Builder
	var write func(i int)
	write = func(i int) {
		switch one := t.list[i]; {
		case labels[i] != "":
			text.WriteString(labels[i])
		case one.name == "":
			separator := "max("
			for _, operand := range one.operands {
				text.WriteString(separator)
				write(operand)
				separator = ", "
			}
			text.WriteString(")")
		case one.operands[0] == 0:
			text.WriteString(one.name)
		default:
			write(one.operands[0])
			text.WriteString(" + " + one.name)
		}
	}
	named := 0
	for i := 1; i < total; i++ {
		if uses[i] > 1 && t.list[i].operands[0] != 0 {
			named++
			fmt.Fprintf(&text, "t%d = ", named)
			write(i)
			text.WriteByte('\n')
			labels[i] = fmt.Sprint("t", named)
		}
	}
	write(total)
	return text.String()
}

// factoring writes max(a + b, a + c) as a + max(b, c).
type factoring struct {
	*terms
	// dominator is the latest term through which every way to a term leads.
	dominator []int
	// room is how many more names may be written.
	room int
}

// expression writes a term as one expression, unless that takes more than room names.
func (t *terms) expression(total, room int) (string, bool) {
	f := &factoring{terms: t, dominator: make([]int, len(t.list)), room: room}
	for i := 1; i <= total; i++ {
		common := t.list[i].operands[0]
		for _, operand := range t.list[i].operands[1:] {
			for operand != common {
				operand, common = min(operand, common), f.dominator[max(operand, common)]
			}
		}
		f.dominator[i] = common
	}
	text := f.between(0, []int{total})
	return text, f.room >= 0
}

// between writes the time from base to the latest of some terms that it dominates.
func (f *factoring) between(base int, ends []int) string {
	branches, reached := map[int][]int{}, map[int]bool{base: true}
	for _, i := range ends {
		for ; !reached[i] && len(reached) <= f.room+1; i = f.dominator[i] {
			reached[i], branches[f.dominator[i]] = true, append(branches[f.dominator[i]], i)
		}
	}
	if len(reached) > f.room+1 {
		f.room = -1
		return ""
	}
	return f.onwards(base, branches)
}

func (f *factoring) onwards(from int, branches map[int][]int) string {
	var ways []string
	for _, i := range branches[from] {
		sum := []string{f.segment(i)}
		for len(branches[i]) == 1 {
			i = branches[i][0]
			sum = append(sum, f.segment(i))
		}
		if len(branches[i]) > 1 {
			sum = append(sum, f.onwards(i, branches))
		}
		ways = append(ways, strings.Join(sum, " + "))
	}
	return maxOf(ways)
}

// segment writes the time from a term's dominator to the term.
func (f *factoring) segment(i int) string {
	if f.room--; f.list[i].name != "" {
		return f.list[i].name
	}
	return f.between(f.dominator[i], f.list[i].operands)
}
