package assembly

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

func (a *apply) files(r *record.Record, name string) runner.Files {
	return runner.Files{Record: r, Instance: name, Entry: r.Instances[name], Secrets: a.settings.Secrets}
}

// doChores runs chores on all their machines at once.
func doChores(ctx context.Context, chores runner.Chores, reach func(ctx context.Context, key string) (runner.Machine, error)) {
	var all sync.WaitGroup
	for _, c := range chores {
		all.Go(func() {
			var machine runner.Machine
			if machine, c.Err = reach(ctx, c.Machine); c.Err == nil {
				c.Do(ctx, machine)
			}
		})
	}
	all.Wait()
}

func (a *apply) reach(ctx context.Context, key string) (runner.Machine, error) {
	access, err := a.fleet.OpenForCheck(ctx, key)
	return access.Machine, err
}

func choreProblem(c *runner.Chore) string {
	return report.Plain(strings.Join(append([]string{c.Why()}, report.LastLines(c.Result.Log)...), "\n  "))
}

// checkAssumedFiles refuses to take an assumption whose files are not on the host as the configuration has them.
func (a *apply) checkAssumedFiles(ctx context.Context) (diagnostics diag.List) {
	var chores runner.Chores
	r := a.first.Start
	for _, name := range a.first.Assumed {
		f := a.files(r, name)
		for _, path := range f.Entry.Paths() {
			if f.Entry.Files[path].Owed != record.Adopted {
				continue
			}
			if err := f.Look(&chores, host.Expect, path); err != nil {
				return diag.Fail("Unknown secret", fmt.Sprintf("%s cannot be assumed, because %v.", name, err), "instances", name, "assume")
			}
		}
	}
	if chores == nil {
		return nil
	}
	visitor := fleet.NewVisitor(a.access(), r)
	defer visitor.Close()
	doChores(ctx, chores, func(_ context.Context, key string) (runner.Machine, error) { return visitor.Machine(key) })
	for _, c := range chores {
		if c.Failed() {
			diagnostics = append(diagnostics, diag.Fail("The files of an assumed instance cannot be compared",
				fmt.Sprintf("Host %s: %s\n\nNothing was run.", record.HostName(c.Machine), choreProblem(c)), "instances", c.Instances[0], "assume")...)
			continue
		}
		for _, note := range c.Result.FileNotes {
			difference := record.Debt(note.Finding).String()
			if note.Finding == host.OtherContent {
				difference = "has another content"
			}
			diagnostics = append(diagnostics, diag.Fail("An assumed file differs", fmt.Sprintf(
				"%s is assumed, but %s on host %s %s, so what runs there is not what the configuration says. Nothing was run. "+
					"Write the parameter as the file is, and change it once the instance is adopted.",
				c.Instances[note.Index], phrase.Path(note.Path), record.HostName(c.Machine), difference), "instances", c.Instances[note.Index], "assume")...)
		}
	}
	return diagnostics
}

// takeFilesBack restores the files whose change has failed, so that a reboot does not load what was refused.
func (a *apply) takeFilesBack(ctx context.Context) (warnings diag.List) {
	var chores runner.Chores
	for name, in := range a.record.Residents() {
		if len(in.Files) == 0 || !a.fleet.Approached(in.Host) || a.record.IsLost(in) {
			continue
		}
		var own runner.Chores
		refused := map[string]record.Placed{}
		for _, path := range a.record.RefusedFiles(in) {
			refused[path] = in.Files[path]
		}
		a.files(a.record, name).Plain(&own, host.Restore, refused)
		chores = append(chores, own...)
	}
	doChores(ctx, chores, a.reach)
	var stuck []string
	for _, c := range chores {
		for i, p := range c.Action.Placements {
			if !c.Failed() {
				a.record.Instances[c.Instances[i]].TookBack(p.Path)
			} else {
				stuck = append(stuck, fmt.Sprintf("%s on host %s: %s", phrase.Path(p.Path), record.HostName(c.Machine), choreProblem(c)))
			}
		}
	}
	if slices.Sort(stuck); stuck == nil {
		return nil
	}
	return diag.Warn("Previous files may not be back", "A reboot could load the files that have failed. Mend them or take the edit back, and apply before the host reboots:\n\n  "+strings.Join(phrase.Lines(stuck, 10), "\n  "))
}

// closeFiles ends the changes of files that have gone well, and says where edited copies are kept. A previous version that holds
// a secret is removed from its host.
func (a *apply) closeFiles(ctx context.Context) diag.List {
	var chores runner.Chores
	for name, in := range a.record.Residents() {
		if len(in.Files) > 0 && a.fleet.Approached(in.Host) && ctx.Err() == nil {
			a.files(a.record, name).Plain(&chores, host.Confirm, a.record.ConfirmFiles(in))
		}
	}
	doChores(ctx, chores, a.reach) // If that fails, the next change of the file removes it.
	lines := map[string]bool{}
	for _, kept := range a.kept {
		lines[fmt.Sprintf("%s on host %s is kept as %s", phrase.Path(kept.Path), kept.Host, phrase.Path(kept.Copy))] = true
	}
	if len(lines) == 0 {
		return nil
	}
	return diag.Warn("Edited files have been kept", "These had been changed on their hosts. No service loads the copies.\n\n  "+
		strings.Join(phrase.Lines(slices.Sorted(maps.Keys(lines)), 20), "\n  "))
}

func explainChore(f runner.Failure, facts string) diag.Diagnostic {
	switch {
	case f.Gone:
		return diag.Warn("Files of "+f.Instance+" are left on host "+f.Host, "The account that wrote them is gone, so remove them by hand.\n\n"+facts)[0]
	case f.Transition == runner.Validating:
		return diag.Diagnostic{Summary: fmt.Sprintf("The new files of %s were refused on host %s", f.Instance, f.Host),
			Detail: facts + "\nThe previous files are in place, and it has not left service. Mend the files, or revert the edit."}
	}
	return diag.Diagnostic{Summary: fmt.Sprintf("The files of %s could not be changed on host %s", f.Instance, f.Host),
		Detail: facts + "\nThe next apply tries again."}
}
