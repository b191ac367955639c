package health

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// prepareFiles gives each machine one comparison for each account that has files there.
func (round *Round) prepareFiles(name string, in *record.Instance) {
	if len(in.Files) == 0 || in.Progress != nil {
		return
	}
	f, chores := runner.Files{Record: round.record, Instance: name, Entry: in, Secrets: round.sealer.Secrets}, round.files[in.Host]
	for _, path := range in.Paths() {
		p := in.Files[path]
		if v, belongs := in.ValueAt(path); belongs && !p.Rewritten && p.Version == v.Version() && (p.Owed == "" || p.Owed.IsDrift()) {
			_ = f.Look(&chores, host.Compare, path) // An unknown secret is no change.
		}
	}
	if chores != nil {
		round.files[in.Host] = chores
	}
}

func (round *Round) compareFiles(ctx context.Context, key string, machine runner.Machine, all *sync.WaitGroup) {
	for _, c := range round.files[key] {
		all.Go(func() { c.Do(ctx, machine) })
	}
}

// noteFiles writes the differences into the record. The seals have been compared, so a new secret is not taken for an edit.
func (round *Round) noteFiles() (changed bool, warnings diag.List) {
	var drifted, undecided []string
	for _, key := range slices.Sorted(maps.Keys(round.files)) {
		for _, c := range round.files[key] {
			// A silent host with checks has a warning already.
			if c.Result.Outcome == 0 && (c.Err == nil || len(round.byMachine[key]) > 0) {
				continue
			} else if c.Failed() {
				undecided = append(undecided, fmt.Sprintf("Host %s: %s.", record.HostName(key), lastWords(c.Why(), c.Result.Log)))
				continue
			}
			findings := map[int]host.Finding{}
			for _, note := range c.Result.FileNotes {
				findings[note.Index] = note.Finding
			}
			for i, placement := range c.Action.Placements {
				in, finding := round.record.Instances[c.Instances[i]], findings[i]
				p, where := in.Files[placement.Path], fmt.Sprintf("%s of %s", phrase.Path(placement.Path), c.Instances[i])
				if finding == host.NotDone {
					undecided = append(undecided, where+" "+lastWords("it cannot be read", c.Result.Log))
					continue
				}
				// Only the seals say whether a secret has changed, and whether its new value may be applied.
				switch param := in.Params[p.Param]; {
				case finding == host.Unedited && param.Value.HoldsSecret(), finding == host.OtherContent && param.Rotated():
					finding = ""
				case finding == host.Unedited:
					finding = host.OtherContent
				}
				changed, p.Owed = changed || p.Owed != record.Debt(finding), record.Debt(finding)
				if in.Files[placement.Path] = p; finding != "" {
					drifted = append(drifted, "  "+where+" "+p.Owed.String())
				}
			}
		}
	}
	slices.Sort(drifted)
	return changed, slices.Concat(
		someOf("Files have drifted", "An apply writes them again, and keeps the edited copies:", drifted),
		someOf("Some files could not be compared", "This is not taken as drift.", undecided))
}
