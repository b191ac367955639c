// Package phrase tidies text. It keeps messages short when they are about many things, and reads scripts as they were meant.
package phrase

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// List joins up to most names for a sentence, and counts the rest.
func List(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Some is List with room for as many names as a sentence can bear.
func Some(names []string) string { return List(names, 8) }

// Lines keeps up to most lines, and counts the rest in one more.
func Lines(lines []string, most int) []string {
	if len(lines) > most {
		return append(lines[:most:most], fmt.Sprintf("And %d more like these.", len(lines)-most))
	}
	return lines
}

// Names is List, but never ends in "and 1 more", which is no shorter than the name.
func Names(names []string, most int) string {
	if len(names) == most+1 {
		most++
	}
	return List(names, most)
}

// Count puts a number before a noun whose plural ends in s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Repeats says once, with a count, what stands several times in a row.
func Repeats(words []string) []string {
	var parts []string
	for i := 0; i < len(words); {
		same := 1
		for i+same < len(words) && words[i+same] == words[i] {
			same++
		}
		part := words[i]
		if same > 1 {
			part += fmt.Sprintf(" (%d times)", same)
		}
		parts, i = append(parts, part), i+same
	}
	return parts
}

// LargestFirst orders names so that a list that is cut short keeps those that matter most.
func LargestFirst[Size cmp.Ordered](sizes map[string]Size) []string {
	return slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
}

// Path shows a path on one line. It is quoted only if it has to be.
func Path(path string) string {
	if strings.ContainsFunc(path, func(c rune) bool { return !strconv.IsPrint(c) }) {
		return strconv.Quote(path)
	}
	return path
}

// Distinct gives the names of some lists in order, each once.
func Distinct(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// ShellWord quotes any text as one word of a POSIX shell.
func ShellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
