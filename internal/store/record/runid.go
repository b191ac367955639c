package record

import (
	"fmt"
	"strconv"
	"strings"
)

// RunID names one run of a script on a host. It comes from the serial, the
// instance, the transition and how often that has run, and never from a value,
// so an apply that resumes another derives the same ids, whatever it remembers.
type RunID struct {
	Serial int
	Name   string
	Count  int
}

const undoPrefix, settlePrefix = "undo~", "settle~"

// NextRun is the id of the next run of a transition's script.
func (r *Record) NextRun(instance, transition string, undo bool) RunID {
	full := instance + "." + transition
	// The digest keeps long names, and names that differ only in case, apart.
	name := full[:min(len(full), 120)] + "~" + Digest(full)[:8]
	if undo {
		name = undoPrefix + name
	}
	return RunID{r.Serial, name, r.Runs[name] + 1}
}

// Settling is the id that a run has in settling. It has a count of its own, since an apply
// that resumes without the journal may not fail as this one did, and must not take its receipt.
func (r *Record) Settling(id RunID) RunID {
	name := settlePrefix + id.Name
	return RunID{r.Serial, name, r.Runs[name] + 1}
}

// Spend notes that a run has ended, so that its id is not used again.
func (r *Record) Spend(id RunID) { r.Runs[id.Name] = max(r.Runs[id.Name], id.Count) }

func (id RunID) String() string { return fmt.Sprintf("%d+%s+%d", id.Serial, id.Name, id.Count) }

// hasPrefix tells a prefix from the name of an owed instance, which has a ~ too.
func hasPrefix(name, prefix string) bool {
	return strings.HasPrefix(name, prefix) && !strings.HasPrefix(name[len(prefix)-1:], owedMark)
}

// Settles reports whether the run was part of settling.
func (id RunID) Settles() bool { return hasPrefix(id.Name, settlePrefix) }

func (id RunID) unsettled() string {
	if id.Settles() {
		return id.Name[len(settlePrefix):]
	}
	return id.Name
}

// Undo reports whether the run only cleans up.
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
	serial, errSerial := strconv.Atoi(parts[0])
	count, errCount := strconv.Atoi(parts[2])
	return RunID{serial, parts[1], count}, errSerial == nil && errCount == nil
}
