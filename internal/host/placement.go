package host

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/tree"
)

// Placement is one thing to do to a file at its own path, before an action's script and as its account.
type Placement struct {
	Op FileOp
	// Path may be relative to the directory in which actions start.
	Path string
	// Holder names who wants the file. Change names a change of it, whose previous version the host keeps.
	Holder, Change string
	// Owner and Group are names or numbers, or empty for those of the account.
	Owner, Group string
	Mode         uint32
	// The source is Upload if that has a hash, and otherwise Content.
	Content string
	Upload  Upload
	Origin  Origin
	// Rewritten is set for a file that its service edits. Such edits are no difference, and are not kept.
	Rewritten bool
	// Until says when the change is taken back although nothing has failed.
	Until Until
}

// FileOp is what a Placement does.
type FileOp uint8

const (
	// Put writes the file, and Supply does if it is missing.
	Put FileOp = iota
	Supply
	// Vacate takes it away unless others hold it, and brings back what was there before. Release does so for good.
	Vacate
	Release
	// Restore takes a change back, and Confirm drops the version from before it.
	Restore
	Confirm
	// Expect and Compare change nothing. Compare sends only the source's hash, so it is for a file that was written.
	Expect
	Compare
)

// Origin says whose a file is that is found at the path.
type Origin string

const (
	// Unknown leaves it to what the host remembers.
	Unknown Origin = ""
	// Ours is for a file that was written before, in case the host has forgotten.
	Ours Origin = "ours"
	// Adopted makes it one that was there before.
	Adopted Origin = "adopt"
)

// Until is how long a change lasts.
type Until uint8

const (
	ForGood Until = iota
	UntilValidated
	// UntilEnded lasts as long as the script. If it cannot be made, the script runs without it.
	UntilEnded
)

// Validation is a script that must pass once the files are in place.
type Validation struct {
	// Path names a file that it is for.
	Path, Script string
	// Env overrides the action's variables, and Files does with the paths of private files.
	Env, Files map[string]string
}

// FileNote is what a host says of a placement.
type FileNote struct {
	// Index is that of the placement, or of the validation.
	Index   int
	Path    string
	Finding Finding
	// Copy is where an edited file is kept.
	Copy string
}

// Finding is the kind of a note.
type Finding string

// The findings. The first four are differences.
const (
	Missing      Finding = "missing"
	OtherContent Finding = "content"
	OtherMode    Finding = "mode"
	OtherOwner   Finding = "owner"
	// Unedited is other content that a placement has written.
	Unedited Finding = "unedited"
	Kept     Finding = "kept"
	NotDone  Finding = "failed"
	Invalid  Finding = "invalid"
	// held says that the script was not started.
	held Finding = "held"
)

func (p Placement) needsSource() bool { return p.Op == Put || p.Op == Supply || p.Op == Expect }

func (p Placement) uploads() bool { return p.needsSource() && p.Upload.SHA256 != "" }

func (p Placement) changes() bool { return p.Op == Put || p.Op == Supply || p.Op == Vacate }

func (p Placement) hash() string {
	return cmp.Or(p.Upload.SHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(p.Content))))
}

func shortHash(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// modes are those of a file, a program and a directory. Whoever may read one of the last two may also execute it.
func (p Placement) modes() []string {
	program := p.Mode | p.Mode&0o444>>2
	directory := program&0o777 | 0o700
	if p.Upload.SHA256 == "" {
		program = p.Mode
	}
	return []string{fmt.Sprintf("%o", p.Mode), fmt.Sprintf("%o", program), fmt.Sprintf("%o", directory)}
}

// call is the command of placing.sh for an operation.
func (p Placement) call(index int, op FileOp, source string) string {
	edits, when := "keep", "always"
	if p.Rewritten {
		edits = "drop"
	}
	if op == Supply {
		when = "missing"
	}
	var command []string
	switch op {
	case Put, Supply:
		// The hash of a content is never stored, since that may hold a secret.
		command = append([]string{"f_put", cmp.Or(string(p.Origin), "new"), edits, when, p.Upload.SHA256, p.Owner, p.Group, source}, p.modes()...)
	case Vacate:
		command = []string{"f_vacate", edits}
	case Release:
		command = []string{"f_release", edits}
	case Restore:
		command = []string{"f_restore"}
	case Confirm:
		command = []string{"f_confirm"}
	case Expect:
		if command = append([]string{"f_expect", p.Owner, p.Group, source}, p.modes()...); p.Rewritten {
			command = []string{"f_expect_any"}
		}
	case Compare:
		command = append([]string{"f_compare", p.Owner, p.Group, p.hash()}, p.modes()...)
	}
	change := shortHash(p.Change)
	if p.Until == UntilValidated {
		change = "trial." + change
	}
	return words("f_at", append([]string{strconv.Itoa(index), shortHash(p.Path), p.Path, shortHash(p.Holder), change}, command...)...)
}

// lockSteps takes the locks in one order for all actions.
func lockSteps(placements []Placement) []string {
	steps := []string{":"}
	for _, p := range placements {
		if p.Op != Expect && p.Op != Compare {
			steps = append(steps, words("f_lock", shortHash(p.Path), p.Path))
		}
	}
	slices.Sort(steps)
	return slices.Compact(steps)
}

// restoreSteps takes some changes back, the last first. It goes on after one that fails, and fails at its end.
func restoreSteps(placements []Placement, chosen func(Placement) bool) string {
	steps := "f_failed=0\n"
	for i, p := range slices.Backward(placements) {
		if p.changes() && chosen(p) {
			steps += p.call(i, Restore, "") + " || f_failed=1\n"
		}
	}
	return "{\n" + steps + "[ $f_failed = 0 ]\n}"
}

func anyPlacement(Placement) bool { return true }

// around returns the end of a launch file that places files, validates them, runs a command, and takes them back if that fails.
// sources has the path of each placement's source. It adds the files that it needs to the action's.
func around(a Action, dir, command string, sources []string, files map[string]string) string {
	before := lockSteps(a.Placements)
	for i, p := range a.Placements {
		step := p.call(i, p.Op, sources[i])
		if p.Until == UntilEnded || p.Op == Compare {
			step = "{ " + step + " || :; }"
		}
		before = append(before, step)
	}
	for i, v := range a.Validations {
		name, script := fmt.Sprintf("file.validate.%d", i), phrase.NormaliseScript(v.Script)
		files[name] = script
		variables := map[string]string{"CONCERTO_OUTPUT": "/dev/null"}
		maps.Copy(variables, v.Env)
		for variable, content := range v.Files {
			files[name+"."+variable], variables[variable] = content, dir+"/"+name+"."+variable
		}
		var exports strings.Builder
		for variable, value := range variables {
			fmt.Fprintf(&exports, "export %s=%s\n", variable, phrase.ShellWord(value))
		}
		before = append(before, fmt.Sprintf("{ (%s%s) || { f_index=%d && f_note %s; false; }; }",
			&exports, words("exec", append(interpreter(script), dir+"/"+name)...), i, Invalid))
	}
	until := func(u Until) func(Placement) bool { return func(p Placement) bool { return p.Until == u } }
	before = append(before, restoreSteps(a.Placements, until(UntilValidated)))
	library := placing
	if !slices.ContainsFunc(a.Placements, func(p Placement) bool { return p.Op != Expect && p.Op != Compare }) {
		library = comparing
	}
	failed, lent := "[ $f_exit != 0 ]", ":"
	if a.Reboots {
		// A signal is then most likely the shutdown.
		failed += fmt.Sprintf(" && [ $f_exit -le %d ]", signalBase)
	}
	if slices.ContainsFunc(a.Placements, until(UntilEnded)) {
		lent = "f_locked && " + restoreSteps(a.Placements, until(UntilEnded))
	}
	return fmt.Sprintf(`%sf_work=%s f_new_salt=%s
f_begin
f_locked() { [ -n "$f_locks" ] || { %s; }; }
trap : INT TERM
if %s; then
f_unlock
(%s)
f_exit=$?
else
f_exit=1 f_index=0
f_note %s
fi
if %s; then f_locked && %s; else %s; fi
f_unlock
[ ! -s "$f_work/notes" ] || { echo %s && cat "$f_work/notes"; } >>"$CONCERTO_OUTPUT"
exit $((f_exit > 255 ? 128 + f_exit %% 128 : f_exit))
`, library(), phrase.ShellWord(dir), randomName(), strings.Join(lockSteps(a.Placements), " && "), strings.Join(before, " &&\n"), command, held,
		failed, restoreSteps(a.Placements, anyPlacement), lent, phrase.ShellWord(notesMark))
}

// notesMark parts the notes from what the script has written to CONCERTO_OUTPUT.
const notesMark = "<notes on files>"

// readNotes adds a host's notes to a result. An action whose files have held its script back counts as not started.
func (r *Result) readNotes(a Action, notes string) {
	var problem string
	for line := range strings.Lines(notes) {
		fields := strings.SplitN(strings.TrimSuffix(line, tree.Newline+"\n"), " ", 3)
		index, err := strconv.Atoi(fields[0])
		if err != nil || index < 0 || len(fields) < 3 {
			continue
		}
		note := FileNote{Index: index, Finding: Finding(fields[1]), Copy: strings.ReplaceAll(fields[2], tree.Newline, "\n")}
		switch {
		case note.Finding == held:
			if r.Outcome == Failed {
				r.Outcome, r.Problem = Refused, cmp.Or(problem, "its files could not be put in place, or did not pass `validate`")
			}
			continue
		case note.Finding == Invalid && index < len(a.Validations):
			note.Path = a.Validations[index].Path
			problem = fmt.Sprintf("`validate` of %s has failed", phrase.Path(note.Path))
		case index < len(a.Placements):
			note.Path = a.Placements[index].Path
			if note.Finding == NotDone && problem == "" {
				problem = fmt.Sprintf("the file %s could not be changed", phrase.Path(note.Path))
			}
		default:
			continue
		}
		r.FileNotes = append(r.FileNotes, note)
	}
}
