package provider

import (
	"errors"
	"slices"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/workdir"
)

// The plan of a destroy is shown no configuration. But the same command has validated it before, without its
// variables, and has made an ordinary plan unless it refreshes nothing. Each of those leaves word of what it has seen.

// beginPlan is for the process that only validates, with which each plan begins.
func beginPlan(arguments config.Value) diag.List {
	return noteKept(workdir.CurrentCommand().BeginPlan(), arguments)
}

// noteKept tells a destroy by this command which instances the configuration keeps from a teardown.
// formerly is the name in the state. A failure matters only if there is something to tell.
func noteKept(earlier error, arguments config.Value, formerly ...string) diag.List {
	var reader config.Reader
	var kept []string
	for name, in := range reader.Root("instances", config.Instances(arguments)).Entries() {
		if in.Get("protect").Bool(false) || in.Get("on_remove").TextOr("") == "forget" {
			kept = append(kept, name, in.Get("moved_from").TextOr(name))
		}
	}
	err := earlier
	for _, assembly := range slices.Compact(append(formerly, arguments.Get("name").Text)) {
		err = errors.Join(err, workdir.CurrentCommand().Tell(workdir.Kept(assembly), kept))
	}
	if err == nil || kept == nil {
		return nil
	}
	return diag.Warn("Terraform's data directory cannot be written", diag.Sentence(err)+" So a destroy obeys only the `protect` that has been applied.")
}

// Only `terraform test` destroys what the same command has applied. That clean-up is for the test's own deployment:
// it leaves what the test has adopted or inherited from a killed apply, and obeys no run that was only planned.

func noteAdopted(state *assembly.State, target *concerto.Target) {
	command, generation := workdir.CurrentCommand(), state.ID
	adopted, _ := command.Hear(workdir.Adopted(generation))
	for name, in := range target.Instances {
		assumed := in.Assume != nil && !slices.Equal(in.Assume.Places, []string{target.Types[in.Type].Def.Initial})
		if state.Inherited || assumed || in.MovedFrom != "" && slices.Contains(adopted, in.MovedFrom) {
			adopted = append(adopted, name)
		}
	}
	_ = command.Tell(workdir.Adopted(generation), adopted) // An apply does not fail for the sake of a test's clean-up.
}

// removalOf describes the destroy of an object by this command.
func removalOf(before config.Value) assembly.Removal {
	command, removal := workdir.CurrentCommand(), assembly.Removal{Record: before.Get("record").Text}
	adopted, cleansUp := command.Hear(workdir.Adopted(before.Get("id").Text))
	removal.Spared = adopted
	if !cleansUp {
		removal.Kept, _ = command.Hear(workdir.Kept(before.Get("name").Text))
	}
	return removal
}
