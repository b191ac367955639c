package host

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	byteOrderMark  = "\uFEFF"
	maxOutputBytes = 1 << 20
)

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

var outputLine = regexp.MustCompile(`^([A-Za-z0-9_-]+)(=|<<)(.*)$`)

// parseOutputs reads CONCERTO_OUTPUT. It returns all it could read even with an
// error, so that sensitive values still get masked, and its errors quote no value.
// Values that a later line replaced are in history.
func parseOutputs(content string) (outputs map[string]string, history map[string][]string, err error) {
	outputs, history = map[string]string{}, map[string][]string{}
	if len(content) > maxOutputBytes {
		err = errors.New("CONCERTO_OUTPUT is larger than 1 MB")
	}
	lines := strings.Split(content, "\n")
	for i := 0; i < len(lines); i++ {
		if strings.TrimSpace(lines[i]) == "" {
			continue
		}
		parts := outputLine.FindStringSubmatch(strings.TrimSuffix(lines[i], "\r"))
		if parts == nil {
			if err == nil {
				err = fmt.Errorf("line %d of CONCERTO_OUTPUT is neither name=value nor name<<END", i+1)
			}
			// It may be the rest of a value that should have been written with <<.
			history[""] = append(history[""], lines[i])
			continue
		}
		name, value := parts[1], parts[3]
		if parts[2] == "<<" {
			opened, end := i, strings.TrimSpace(value)
			for i++; i < len(lines) && strings.TrimSuffix(lines[i], "\r") != end; {
				i++
			}
			if i == len(lines) && err == nil {
				err = fmt.Errorf("the value that line %d of CONCERTO_OUTPUT opens with << is never closed", opened+1)
			}
			value = strings.Join(lines[opened+1:i], "\n")
		}
		outputs[name], history[name] = value, append(history[name], value)
	}
	return outputs, history, err
}
