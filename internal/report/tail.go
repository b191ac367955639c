package report

import "strings"

const (
	shownLines   = 15
	shownColumns = 300
)

// LastLines is as much of the end of a log as fits into a message.
func LastLines(log []byte) []string {
	text := strings.TrimRight(PlainLog(log), "\n")
	if text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	lines = lines[max(0, len(lines)-shownLines):]
	for i, line := range lines {
		if runes := []rune(line); len(runes) > shownColumns {
			lines[i] = string(runes[:shownColumns]) + " ..."
		}
	}
	return lines
}
