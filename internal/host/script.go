package host

import "strings"

const byteOrderMark = "\uFEFF"

// normalise undoes what editors and heredocs do to a script.
func normalise(script string) string {
	script = strings.ReplaceAll(strings.TrimPrefix(script, byteOrderMark), "\r\n", "\n")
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
	if bare := strings.TrimLeft(script, " \t\n"+byteOrderMark); strings.HasPrefix(bare, "#!") {
		script = bare
	}
	return strings.TrimSuffix(script, "\n") + "\n"
}

// interpreter reads the #! line as Linux does. Calling the interpreter, rather
// than the script, works on a noexec mount.
func interpreter(script string) []string {
	line, _, _ := strings.Cut(script, "\n")
	line, named := strings.CutPrefix(line, "#!")
	if line = strings.TrimSpace(line); !named || line == "" {
		return []string{"/bin/sh", "-eu"}
	}
	if i := strings.IndexAny(line, " \t"); i >= 0 {
		return []string{line[:i], strings.TrimSpace(line[i:])}
	}
	return []string{line}
}
