package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

const next = "next"

// Judge decides whether the outputs of actions may be stored. One judge serves
// all the actions of a record, and expects that what it accepts is stored.
type Judge struct {
	record *record.Record
	leaks  leaks
	sizes  sizes
}

// NewJudge returns a judge for a record.
// The program, which may be nil, tells it of connections that are yet to be made.
func NewJudge(r *record.Record, program *concerto.Program, secrets map[string]string) *Judge {
	return &Judge{
		record: r,
		leaks:  leaks{record: r, secrets: secrets},
		sizes:  sizes{record: r, program: program, secrets: secrets},
	}
}

// Verdict fails a script that exited with 0 but did not set its outputs as declared, or set one that cannot be kept.
func (j *Judge) Verdict(instance string, in *record.Instance, tr *concerto.Transition, result host.Result) host.Result {
	if result.Outcome != host.Succeeded {
		return result
	}
	if problem := j.problem(instance, in, tr, result); problem != "" {
		result.Outcome, result.Problem, result.Outputs = host.BadOutput, problem, nil
	}
	return result
}

// Choice splits a judged success into the position in To of its destination, and its outputs.
func Choice(tr *concerto.Transition, result host.Result) (arm int, outputs map[string]string) {
	outputs = maps.Clone(result.Outputs)
	delete(outputs, next)
	return max(0, slices.Index(tr.To, destination(result))), outputs
}

func destination(result host.Result) string { return strings.TrimSuffix(result.Outputs[next], "\r") }

func (j *Judge) problem(instance string, in *record.Instance, tr *concerto.Transition, result host.Result) string {
	if _, set := result.Outputs[next]; set && !slices.Contains(tr.To, destination(result)) {
		return "it set `next` to something other than " + strings.Join(tr.To, " or ")
	}
	_, outputs := Choice(tr, result)
	if len(outputs)+len(tr.Outputs) == 0 {
		return ""
	}
	known := j.leaks.knownTo(in, outputs)
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		value := outputs[name]
		if !slices.Contains(tr.Outputs, name) {
			return undeclared(name, value, known)
		}
		flaw := flawOf(name, value)
		if known.holdsSecret(value) {
			flaw = "holds one of the provider's secrets, which must not reach the state"
		} else if !slices.Contains(j.record.TypeOf(in).Def.SensitiveOutputs, name) && known.sensitive.in(value) {
			flaw = "holds the value of a sensitive output, so it must be listed in `sensitive_outputs` too"
		}
		if flaw != "" {
			return fmt.Sprintf("its output %q %s", name, flaw)
		}
	}
	for _, name := range tr.Outputs {
		if _, set := outputs[name]; !set {
			return fmt.Sprintf("it did not set its output %q", name)
		}
	}
	if tearingDown(in) {
		// What is stored already may be too large, and must not hold up a teardown.
		return ""
	}
	return j.sizes.admit(instance, in, outputs)
}

// undeclared leaves out a name that may be the start of a secret which was written to the file as it is.
func undeclared(name, value string, known exposure) string {
	line := name + "=" + value
	hidden := func(text string) bool { return known.holdsSecret(text) || known.sensitive.in(text) }
	if hidden(line) && (hidden(name) || !hidden(value)) || host.LooksPadded(name, value) {
		return "it set an output that is not among its `outputs`"
	}
	return fmt.Sprintf("it set the output %q, which is not among its `outputs`", name)
}

// flawOf says why a value could not reach later actions as it is.
func flawOf(name, value string) string {
	switch {
	case !utf8.ValidString(value):
		return "is not valid UTF-8, which the state cannot hold; encode it, for example with base64"
	case strings.Contains(value, "\x00"):
		return "holds a NUL byte, which no variable can; encode it, for example with base64"
	case len(outputPrefix)+len(name)+len(value) > host.MaxVariableBytes:
		return fmt.Sprintf("has %d bytes, more than the 128 KB that a variable can hold; %s", len(value), fileAdvice)
	}
	return ""
}
