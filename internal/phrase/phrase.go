// Package phrase keeps messages short when they are about many things.
package phrase

import (
	"fmt"
	"strings"
)

// List joins up to most names for a sentence, and counts the rest.
func List(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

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
