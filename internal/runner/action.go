package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/ledger"
	"terraform-provider-concerto/internal/store/record"
)

// Action puts together what a host needs to run a transition's script, but for the run id.
func Action(r *record.Record, instance string, in *record.Instance, transition string, inputs ledger.Inputs, secrets map[string]string) host.Action {
	return assemble(r, instance, in, transition, r.TypeOf(in).Def.Transitions[transition], inputs, secrets)
}

// Check puts together what a host needs to run the check of a place.
func Check(r *record.Record, instance string, in *record.Instance, place string, secrets map[string]string) host.Action {
	t := r.TypeOf(in)
	check := t.Def.Checks[place]
	resting, _ := t.Resting([]string{place})
	script := concerto.TransitionDef{Run: check.Run, Timeout: check.Timeout, Sudo: check.Sudo}
	return assemble(r, instance, in, "", script, ledger.InEffect(in, t, resting.Spots[0]), secrets)
}

func assemble(r *record.Record, instance string, in *record.Instance, transition string, tr concerto.TransitionDef, inputs ledger.Inputs, secrets map[string]string) host.Action {
	def := r.TypeOf(in).Def
	machine := r.Machines[in.Host]
	a := host.Action{
		Space: machine.Space, Script: tr.Run, Timeout: tr.Timeout, Reboots: tr.Reboots, Sudo: machine.Sudo,
		SensitiveOutputs: def.SensitiveOutputs, Files: map[string]string{}, Uploads: map[string]host.Upload{},
		Env: map[string]string{
			"CONCERTO_ASSEMBLY": r.Name, "CONCERTO_INSTANCE": instance, "CONCERTO_TRANSITION": transition,
			"CONCERTO_HOST": record.HostName(in.Host), "CONCERTO_ADDRESS": r.Address(in),
		},
	}
	a.Locks, a.Title = hostLocks(tr.Locks), fmt.Sprintf("%s.%s of assembly %q", instance, transition, r.Name)
	if tr.Sudo != nil {
		a.Sudo = *tr.Sudo
	}
	text := func(v record.Value) string {
		if v.Kind == concerto.Secret {
			return secrets[r.Text(v)]
		}
		if v.Masked {
			a.Mask = append(a.Mask, r.Text(v))
		}
		return r.Text(v)
	}
	for name, value := range inputs.Params {
		variable := "PARAM_" + concerto.VariableName(name)
		switch value.Kind {
		case concerto.File:
			a.Files[variable] = text(value)
		case concerto.Upload:
			if slices.Contains(inputs.Uploads, name) {
				a.Uploads[variable] = host.Upload{Path: in.Params[name].Path, SHA256: text(value)}
			}
		case concerto.Text, concerto.Secret:
			a.Env[variable] = text(value)
		}
	}
	for name, value := range in.Outputs {
		a.Env["OUTPUT_"+concerto.VariableName(name)] = value
		if slices.Contains(def.SensitiveOutputs, name) {
			a.Mask = append(a.Mask, value)
		}
	}
	for port, read := range inputs.Reads {
		addProviders(&a, "USE_"+concerto.VariableName(port), read, text)
	}
	return a
}

func hostLocks(locks []string) []string {
	return slices.DeleteFunc(slices.Clone(locks), func(name string) bool {
		return strings.HasPrefix(name, concerto.AssemblyLock)
	})
}

func dataNames(read []record.Binding) []string {
	var names []string
	for _, b := range read {
		for name := range b.Data {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// addProviders sets a use port's variables, with one line for each provider.
func addProviders(a *host.Action, prefix string, read []record.Binding, text func(record.Value) string) {
	column := func(cell func(record.Binding) string) string {
		lines := make([]string, len(read))
		for i, b := range read {
			lines[i] = cell(b)
		}
		return strings.Join(lines, "\n")
	}
	a.Env[prefix] = column(func(b record.Binding) string { return b.Instance })
	a.Env[prefix+"_ADDRESS"] = column(func(b record.Binding) string {
		if address, replaced := b.Data["address"]; replaced {
			return text(address)
		}
		return b.Address
	})
	for _, name := range dataNames(read) {
		variable := prefix + "_" + concerto.VariableName(name)
		switch {
		case name == "address":
		case len(read) == 1 && read[0].Data[name].Kind == concerto.File:
			a.Files[variable] = text(read[0].Data[name])
		default:
			a.Env[variable] = column(func(b record.Binding) string { return text(b.Data[name]) })
		}
	}
	// Without a provider nothing names the port's data, so those that the script mentions are set empty.
	if len(read) == 0 {
		for _, variable := range usedVariables(a.Script, prefix+"_") {
			if _, set := a.Env[variable]; !set {
				a.Env[variable] = ""
			}
		}
	}
}

// usedVariables lists the words of a script that start with a prefix.
func usedVariables(script, prefix string) []string {
	words := strings.FieldsFunc(script, func(c rune) bool { return c != '_' && (c < 'A' || c > 'Z') && (c < '0' || c > '9') })
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) })
}

const next = "next"

// Judge fails a script that exited with 0 but did not set its outputs as
// declared.
func Judge(tr *concerto.Transition, result host.Result, secrets map[string]string) host.Result {
	if result.Outcome != host.Succeeded {
		return result
	}
	if problem := outputProblem(tr, result.Outputs, secrets); problem != "" {
		result.Outcome, result.Problem, result.Outputs = host.BadOutput, problem, nil
	}
	return result
}

// Choice splits a judged success into the position in To of its destination, and its outputs.
func Choice(tr *concerto.Transition, result host.Result) (arm int, outputs map[string]string) {
	outputs = maps.Clone(result.Outputs)
	delete(outputs, next)
	return max(0, slices.Index(tr.To, result.Outputs[next])), outputs
}

func outputProblem(tr *concerto.Transition, outputs, secrets map[string]string) string {
	leaks := func(text string) bool {
		for _, secret := range secrets {
			if secret != "" && strings.Contains(text, secret) {
				return true
			}
		}
		return false
	}
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		switch {
		case name == next && !slices.Contains(tr.To, outputs[next]):
			return "it set `next` to something other than " + strings.Join(tr.To, " or ")
		case name == next:
		case !slices.Contains(tr.Outputs, name) && leaks(name):
			return "it set an output that is not among its `outputs`"
		case !slices.Contains(tr.Outputs, name):
			return fmt.Sprintf("it set the output %q, which is not among its `outputs`", name)
		case leaks(outputs[name]):
			return fmt.Sprintf("its output %q holds one of the provider's secrets, which must not reach the state", name)
		}
	}
	for _, name := range tr.Outputs {
		if _, set := outputs[name]; !set {
			return fmt.Sprintf("it did not set its output %q", name)
		}
	}
	return ""
}

// Summary says in a few words how an action ended.
func Summary(result host.Result) string {
	switch result.Outcome {
	case host.Succeeded:
		return ""
	case host.Failed:
		return fmt.Sprintf("exit code %d", result.ExitCode)
	case host.TimedOut:
		return "timed out"
	case host.Lost:
		return "lost: the host rebooted, or the action was killed, before it left a receipt"
	case host.Cancelled:
		return "cancelled"
	case host.BadOutput:
		return "exit code 0, but " + result.Problem
	case host.Refused:
		return "not started: " + result.Problem
	default:
		return "not started"
	}
}
