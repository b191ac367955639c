package host

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-concerto/internal/phrase"
)

const (
	// MaxVariableBytes bounds a variable's name and value together. Linux starts no program with a longer one.
	MaxVariableBytes = 128<<10 - 2
	// VariableOverhead is what a variable takes of the environment besides its name and value.
	VariableOverhead = 10
	// An environment up to this size fits on every host, so the host is not asked.
	smallEnvironment = 128 << 10
	// argumentRoom is left for the command lines of the programs that a script starts.
	argumentRoom = 64 << 10
)

// roomQuery prints the size that the host allows, and the size of what an action inherits.
// Linux allows a quarter of the stack, which the getconf of musl does not know.
const roomQuery = `(if [ -d /proc/self ] && c_stack=$(ulimit -s) && [ "$c_stack" != unlimited ]; then
echo $((c_stack * 256))
else getconf ARG_MAX || echo 2097152
fi; env | wc -c) 2>/dev/null`

// environment is an action's variables, sorted by the way in which they reach its script.
type environment struct {
	exported map[string]string
	// inShell holds those that the kernel would not pass on. A shell can still hold them for the script itself.
	inShell map[string]string
	// notices tell the log's reader of each variable that did not arrive in the usual way.
	notices []string
}

// room is how large an action's variables may be together.
func (l *link) room(ctx context.Context, a Action) (int, error) {
	if environmentSize(a.Env) <= smallEnvironment {
		return smallEnvironment, nil
	}
	answer, err := l.call(ctx, roomQuery)
	limit, inherited, _ := strings.Cut(answer.text(), "\n")
	allowed, _ := strconv.Atoi(limit)
	taken, _ := strconv.Atoi(strings.TrimSpace(inherited))
	// Linux allows no more for any stack, and sudo may bring back the usual one.
	if allowed = min(allowed, 6<<20); a.Sudo || a.User != "" {
		allowed = min(allowed, 2<<20)
	}
	return max(allowed-taken-argumentRoom, smallEnvironment), err
}

func environmentSize(variables map[string]string) (size int) {
	for name, value := range variables {
		size += len(name) + len(value) + VariableOverhead
	}
	return size
}

// fit makes an action's variables fit into room. A value that the configuration can mend
// is refused, but no stored value keeps an action from starting unless the script needs it.
func fit(a Action, room int, isShell bool) (environment, error) {
	e := environment{exported: map[string]string{}, inShell: map[string]string{}}
	maps.Copy(e.exported, a.Env)
	size := environmentSize(a.Env)
	unfit := func(name string) bool {
		return len(name)+len(a.Env[name]) > MaxVariableBytes || strings.Contains(a.Env[name], "\x00")
	}
	names := slices.Sorted(maps.Keys(a.Env))
	if size <= room && !slices.ContainsFunc(names, unfit) {
		return e, nil
	}
	stored, mentioned := setOf(a.Stored), setOf(variableWord.FindAllString(a.Script, -1))
	yields := func(name string) bool { return a.Teardown || stored[name] }
	for _, name := range names {
		if !strings.Contains(a.Env[name], "\x00") {
			continue
		}
		if !yields(name) || mentioned[name] && !a.Teardown {
			return e, refuse("%s holds a NUL byte, which no variable can%s", name, fileAdvice(stored[name]))
		}
		delete(e.exported, name)
		if mentioned[name] {
			e.exported[name] = strings.ReplaceAll(a.Env[name], "\x00", "")
			e.notices = append(e.notices, name+" lacks the NUL bytes of its value")
		} else {
			e.notices = append(e.notices, name+" is not set, because its value holds a NUL byte")
		}
	}
	// A shell keeps the largest for itself. Any other interpreter first loses those that its script does not name.
	weight := func(name string) int {
		switch length := len(name) + len(e.exported[name]); {
		case length > MaxVariableBytes:
			return 1 << 30
		case !isShell && mentioned[name]:
			return length - MaxVariableBytes
		default:
			return length
		}
	}
	slices.SortStableFunc(names, func(x, y string) int { return cmp.Compare(weight(y), weight(x)) })
	size = environmentSize(e.exported)
	var left []string
	for _, name := range names {
		value, set := e.exported[name]
		tooLong := len(name)+len(value) > MaxVariableBytes
		needed := !yields(name) || !isShell && mentioned[name] && !a.Teardown
		switch {
		case tooLong && needed:
			return e, refuse("%s is longer than the 128 KB that a variable can hold%s", name, fileAdvice(stored[name]))
		case set && !needed && (tooLong || size > room):
			delete(e.exported, name)
			size, left = size-len(name)-len(value)-VariableOverhead, append(left, name)
			if isShell {
				e.inShell[name] = value
			}
		}
	}
	if size > room {
		return e, refuse("its variables take %d KB together, and the host has room for %d KB; the largest are %s%s",
			size>>10, room>>10, phrase.List(slices.DeleteFunc(names, yields), 3), fileAdvice(false))
	}
	if len(left) > 0 {
		fate := "are not set"
		if isShell {
			fate = "reach the script, but not the programs that it starts"
		}
		e.notices = append(e.notices, "these variables do not fit into the environment, so they "+fate+": "+
			phrase.List(left, 8))
	}
	return e, nil
}

func fileAdvice(stored bool) string {
	if stored {
		return ""
	}
	return "; use a parameter of kind file"
}

var (
	variableWord = regexp.MustCompile(`\w+`)
	shells       = []string{"sh", "ash", "dash", "bash", "ksh", "mksh"}
)

// isShell reports whether an interpreter can read variables from a file before it reads the script.
func isShell(interpreter []string) bool {
	program := path.Base(interpreter[0])
	if program == "env" && len(interpreter) > 1 {
		program = interpreter[1]
	}
	return slices.Contains(shells, program)
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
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
