package record

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// An undo that several failed transitions share is queued once for each.

// attemptKey is the key in Instance.Attempted of an undo that has n of its name ahead of it.
func attemptKey(undo string, n int) string { return undo + strings.Repeat("~", n) }

func (in *Instance) queued(undo string) (count int) {
	for _, name := range in.Undo {
		if name == undo {
			count++
		}
	}
	return count
}

// attemptOf finds the run of an undo that cleans up after a transition. If there is none, it gives the first.
func (in *Instance) attemptOf(undo, transition string) (n int, found bool) {
	for n := range in.queued(undo) {
		if transition != "" && in.Attempted[attemptKey(undo, n)].Transition == transition {
			return n, true
		}
	}
	return 0, false
}

// Attempt returns the failed attempt of a transition that an undo cleans up after, or without one the next in line.
func (in *Instance) Attempt(undo, transition string) Token {
	n, _ := in.attemptOf(undo, transition)
	return in.Attempted[attemptKey(undo, n)]
}

// EndUndo takes the run of an undo that Attempt describes off the queue.
func (in *Instance) EndUndo(undo, transition string) {
	n, _ := in.attemptOf(undo, transition)
	for count := in.queued(undo); n < count; n++ {
		delete(in.Attempted, attemptKey(undo, n))
		if next, known := in.Attempted[attemptKey(undo, n+1)]; known {
			in.Attempted[attemptKey(undo, n)] = next
		}
	}
	if at := slices.Index(in.Undo, undo); at >= 0 {
		in.Undo = slices.Delete(slices.Clone(in.Undo), at, at+1)
	}
}

// NoteRescue notes that a host has run the undo of an action by itself. It is owed no more if it has succeeded, unless
// a claim may depend on it: only a run with a receipt of its own frees that.
func (r *Record) NoteRescue(in *Instance, token *Token, succeeded bool) {
	def := r.TypeOf(in).Def
	token.Undone = succeeded && len(def.Claims) == 0
	for path, p := range in.ChangedFiles() {
		// If the rescue has failed, nobody knows which version is there.
		p.Version = ""
		in.Files[path] = p
		if succeeded {
			in.TookBack(path)
		}
	}
	if in.Touched {
		r.NoteBegun(in, def.Transitions[token.Transition].Undo, true)
	}
}

// IsUndone reports whether a transition has failed, and its host has run the undo.
func (in *Instance) IsUndone(transition string) bool {
	return in.Progress != nil && slices.ContainsFunc(in.Progress.Tokens, func(t Token) bool { return t.Transition == transition && t.Undone })
}

// DropUndo takes off the queue the undos that never will run.
func (in *Instance) DropUndo(over func(transition string) bool) {
	in.Undo = slices.DeleteFunc(slices.Clone(in.Undo), over)
	maps.DeleteFunc(in.Attempted, func(key string, _ Token) bool { return !slices.Contains(in.Undo, strings.TrimRight(key, "~")) })
}

// Attempts yields each failed attempt that is still to be cleaned up, with its undo.
func (in *Instance) Attempts() iter.Seq2[string, Token] {
	return func(yield func(string, Token) bool) {
		for key, attempt := range in.Attempted {
			if !yield(strings.TrimRight(key, "~"), attempt) {
				return
			}
		}
	}
}
