package ledger

import (
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// tally adds up the runs of one step of one instance.
type tally struct {
	total time.Duration
	runs  int
}

// Measure records how long a step of a node has taken. One that runs several times, as a balancer's reload does in a roll,
// leaves its mean, so that its runs add up to the right time and do not push out those of earlier applies.
func (l *Ledger) Measure(node concerto.NodeID, step *concerto.Transition, took time.Duration) {
	a := l.accounts[node]
	var on record.Occasion
	if a.change != nil {
		on = a.change.Occasion
	}
	if a.tallies == nil {
		a.tallies = map[*concerto.Transition]tally{}
	}
	t, key := a.tallies[step], on.Key(step)
	t.total, t.runs = t.total+took, t.runs+1
	a.tallies[step], l.dirty[a] = t, true
	if t.runs == 1 {
		a.entry.Measure(key, took)
	} else {
		a.entry.Remeasure(key, t.total/time.Duration(t.runs))
	}
}

// Node is the task's instance in the engine.
func (task *Task) Node() concerto.NodeID { return task.account.id }

// Node is the instance in the engine.
func (v Verification) Node() concerto.NodeID { return v.account.id }
