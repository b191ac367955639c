package record

import "slices"

// SideRun is a script under way that no token shows: an undo or an eviction. Whoever comes to it again takes its id, and
// so collects it.
type SideRun struct {
	Run string `json:"run"`
	// Undo is the transition whose script runs, and After the one whose attempt it cleans up after, if that is known.
	Undo  string `json:"undo,omitempty"`
	After string `json:"after,omitempty"`
	// Evicts is the former member that the instance evicts.
	Evicts string `json:"evicts,omitempty"`
}

// EvictTransition stands for an eviction in run ids.
const EvictTransition = Retired + "evict"

// SideRunOf finds the id under which an undo or an eviction has been started.
func (in *Instance) SideRunOf(wanted SideRun) (id RunID, started bool) {
	for _, s := range in.SideRuns {
		if s.Undo == wanted.Undo && s.Evicts == wanted.Evicts {
			return ParseRunID(s.Run)
		}
	}
	return RunID{}, false
}

// EndSideRuns takes those off the list that are over.
func (in *Instance) EndSideRuns(over func(SideRun) bool) {
	if slices.ContainsFunc(in.SideRuns, over) {
		in.SideRuns = slices.DeleteFunc(slices.Clone(in.SideRuns), over)
	}
}

// InFlight lists the ids of an instance's runs that have not been seen to end.
func (in *Instance) InFlight() (ids []string) {
	for _, s := range in.SideRuns {
		ids = append(ids, s.Run)
	}
	if in.Progress != nil {
		for _, token := range in.Progress.Tokens {
			if token.State == Running {
				ids = append(ids, token.Run)
			}
		}
	}
	return ids
}

// UndoSucceeded notes that an undo's script has ended well. The last one is evidence that the instance's claims are free.
func (r *Record) UndoSucceeded(in *Instance) {
	in.Unreachable = false
	if !slices.ContainsFunc(in.Undo, func(name string) bool { return r.TypeOf(in).Def.Transitions[name].Run != "" }) {
		in.Unfreed, in.FailedUndos = nil, nil
	}
}
