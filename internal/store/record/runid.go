package record

import (
	"fmt"
	"strconv"
	"strings"
)

// RunID names one run of a script. A host starts each id only once.
type RunID struct {
	Serial int
	// Name is for people: the instance and the transition.
	Name string
	// Number counts all runs of a generation. A run of formats 1 and 2 has a Count instead, of those under its Name and
	// Serial, and its receipt does not say what it was.
	Number, Count int
}

const undoPrefix, settlePrefix = "undo~", "settle~"

func runName(instance, transition string, undo bool) string {
	full := instance + "." + transition
	// The digest keeps long names, and names that differ only in case, apart.
	name := full[:min(len(full), 120)] + "~" + Digest(full)[:8]
	if undo {
		return undoPrefix + name
	}
	return name
}

// NewRun numbers a run on a machine.
func (r *Record) NewRun(machine, instance, transition string, undo bool) RunID {
	r.NoteRun(machine, r.LastRun+1)
	return RunID{Serial: r.Serial, Name: runName(instance, transition, undo), Number: r.LastRun}
}

// NoteRun notes that the record knows a machine's runs up to a number.
func (r *Record) NoteRun(machine string, number int) {
	m := r.Machines[machine]
	m.LastRun, r.LastRun = max(m.LastRun, number), max(r.LastRun, number)
	r.Machines[machine] = m
}

// CountedRun is the id that formats 1 and 2 gave the next run of a transition's script.
func (r *Record) CountedRun(instance, transition string, undo bool) RunID {
	name := runName(instance, transition, undo)
	return RunID{Serial: r.Serial, Name: name, Count: r.Runs[name] + 1}
}

// Spend notes that a run of those formats has ended.
func (r *Record) Spend(id RunID) {
	if id.Count > r.Runs[id.Name] {
		r.Runs[id.Name] = id.Count
	}
}

func (id RunID) String() string {
	if id.Number == 0 {
		return fmt.Sprintf("%d+%s+%d", id.Serial, id.Name, id.Count)
	}
	return fmt.Sprintf("%d+%s+n%d", id.Serial, id.Name, id.Number)
}

// hasPrefix tells a prefix from the name of an owed instance, which has a ~ too.
func hasPrefix(name, prefix string) bool {
	return strings.HasPrefix(name, prefix) && !strings.HasPrefix(name[len(prefix)-1:], owedMark)
}

// Settles reports whether a run of format 2 was part of settling.
func (id RunID) Settles() bool { return hasPrefix(id.Name, settlePrefix) }

func (id RunID) unsettled() string {
	if id.Settles() {
		return id.Name[len(settlePrefix):]
	}
	return id.Name
}

// Undo reports whether the run moves no token.
func (id RunID) Undo() bool { return hasPrefix(id.unsettled(), undoPrefix) }

// Action is "instance.transition".
func (id RunID) Action() string {
	name := id.unsettled()
	if id.Undo() {
		name = name[len(undoPrefix):]
	}
	return name[:max(0, strings.LastIndex(name, "~"))]
}

// Instance names the instance that the run is of. Its name may hold dots, and a transition's may not.
func (id RunID) Instance() string {
	action := id.Action()
	return action[:max(0, strings.LastIndex(action, "."))]
}

// ParseRunID reads what String wrote.
func ParseRunID(text string) (RunID, bool) {
	parts := strings.Split(text, "+")
	if len(parts) != 3 {
		return RunID{}, false
	}
	digits, numbered := strings.CutPrefix(parts[2], "n")
	serial, errSerial := strconv.Atoi(parts[0])
	n, errLast := strconv.Atoi(digits)
	id := RunID{Serial: serial, Name: parts[1], Count: n}
	if numbered {
		id.Number, id.Count = n, 0
	}
	return id, errSerial == nil && errLast == nil && n > 0
}
