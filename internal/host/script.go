package host

import "strings"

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
