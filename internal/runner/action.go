package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/store/record"
)

// The names of a script's variables start with these.
const paramPrefix, outputPrefix, usePrefix = "PARAM_", "OUTPUT_", "USE_"

// Action puts together what a host needs to run a transition's script, but for the run id.
func Action(
	r *record.Record, instance string, in *record.Instance, transition string,
	inputs ledger.Inputs, secrets map[string]string,
) host.Action {
	return assemble(r, instance, in, transition, r.TypeOf(in).Def.Transitions[transition], inputs, secrets)
}

func assemble(
	r *record.Record, instance string, in *record.Instance, transition string, tr concerto.TransitionDef,
	inputs ledger.Inputs, secrets map[string]string,
) host.Action {
	def := r.TypeOf(in).Def
	machine := r.Machines[in.Host]
	a := host.Action{
		Space: machine.Space, Script: tr.Run, Timeout: tr.Timeout, Reboots: tr.Reboots, Sudo: machine.Sudo,
		User: tr.User, Teardown: tearingDown(in), Mask: sensitiveTo(r, in), SensitiveOutputs: def.SensitiveOutputs,
		Files: map[string]string{}, Uploads: map[string]host.Upload{},
		Env: map[string]string{
			"CONCERTO_ASSEMBLY": r.Name, "CONCERTO_INSTANCE": record.InstanceName(instance), "CONCERTO_TRANSITION": transition,
			"CONCERTO_HOST": record.HostName(in.Host), "CONCERTO_ADDRESS": r.Address(in), "CONCERTO_GOAL": goalOf(in),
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
		variable := paramPrefix + concerto.VariableName(name)
		if value.Site.Path != "" {
			a.Env[variable] = value.Site.Path
			continue
		}
		switch value.Kind {
		case concerto.File:
			a.Files[variable] = text(value)
		case concerto.Upload:
			if slices.Contains(inputs.Uploads, name) {
				a.Uploads[variable] = upload(r, in.Params[name], value)
			}
		case concerto.Text, concerto.Secret:
			a.Env[variable] = text(value)
		}
	}
	for name, value := range in.Outputs {
		a.Env[outputPrefix+concerto.VariableName(name)] = value
	}
	for port, read := range inputs.Reads {
		addProviders(&a, usePrefix+concerto.VariableName(port), withoutIntruders(def, port, read), text)
	}
	addGroup(&a, r, in, text)
	for variable := range a.Env {
		if strings.HasPrefix(variable, outputPrefix) || strings.HasPrefix(variable, usePrefix) || strings.HasPrefix(variable, groupVariable) {
			a.Stored = append(a.Stored, variable)
		}
	}
	return a
}

// goalOf lets a stop tell a restart from a stop that is to last.
func goalOf(in *record.Instance) string {
	if in.Progress == nil {
		return ""
	}
	return strings.Join(in.Progress.Goal, " ")
}

func tearingDown(in *record.Instance) bool { return in.Progress != nil && in.Progress.Goal == nil }

// sensitiveTo lists the sensitive outputs that an instance has set or read. A
// script that is not given one may still print it from a file that another wrote.
func sensitiveTo(r *record.Record, in *record.Instance) []string {
	var values []string
	for name, value := range in.Outputs {
		if r.SensitiveOutput(in, name) {
			values = append(values, value)
		}
	}
	for _, v := range in.Seen {
		values = append(values, r.Text(v))
	}
	for b := range in.Bindings() {
		for _, v := range b.Data {
			if v.Masked {
				values = append(values, r.Text(v))
			}
		}
	}
	return values
}

func hostLocks(locks []string) []string {
	return slices.DeleteFunc(slices.Clone(locks), concerto.SpansAssembly)
}

// withoutIntruders drops the data of another assembly that would take a variable of another port, as "admin" of db would
// that of db_admin. For the assembly's own ports, the configuration has been checked.
func withoutIntruders(def concerto.Definition, port string, read []record.Binding) []record.Binding {
	if !slices.ContainsFunc(read, record.Binding.Imported) {
		return read
	}
	read = slices.Clone(read)
	for i := range read {
		read[i].Data = maps.Clone(read[i].Data)
		for other := range def.Uses {
			maps.DeleteFunc(read[i].Data, func(name string, _ record.Value) bool {
				return read[i].Imported() && len(other) > len(port) &&
					strings.HasPrefix(concerto.VariableName(port+"_"+name+"_"), concerto.VariableName(other+"_"))
			})
		}
	}
	return read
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
	words := strings.FieldsFunc(script, func(c rune) bool {
		return c != '_' && (c < 'A' || c > 'Z') && (c < '0' || c > '9')
	})
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) })
}
