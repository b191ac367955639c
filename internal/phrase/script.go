package phrase

import "strings"

// ByteOrderMark is what some editors put at the start of a file.
const ByteOrderMark = "\uFEFF"

// NormaliseScript undoes what editors and heredocs do to a script.
func NormaliseScript(script string) string {
	script = strings.ReplaceAll(strings.TrimPrefix(script, ByteOrderMark), "\r\n", "\n")
	lines := strings.Split(script, "\n")
	indent, first := "", true
	for _, line := range lines {
		text := strings.TrimLeft(line, " \t")
		if text == "" {
			continue
		}
		if first {
			indent, first = line[:len(line)-len(text)], false
		}
		for !strings.HasPrefix(line, indent) {
			indent = indent[:len(indent)-1]
		}
	}
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, indent)
	}
	script = strings.Join(lines, "\n")
	if bare := strings.TrimLeft(script, " \t\n"+ByteOrderMark); strings.HasPrefix(bare, "#!") {
		script = bare
	}
	return strings.TrimSuffix(script, "\n") + "\n"
}
