package operate

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-shellwords"

	"terraform-provider-concerto/internal/phrase"
)

// The CLI takes further arguments for a plan from these variables, and puts them before those of the command line.
const (
	allCommandsVariable = "TF_CLI_ARGS"
	planVariable        = allCommandsVariable + "_plan"
)

// purpose says what a flag is about, and so which calls need it.
type purpose uint8

const (
	// forPlan is the purpose of all flags that are not listed. A saved plan keeps their effect, or they only change the output.
	forPlan purpose = 1 << iota
	// forVariables is needed again because a saved plan keeps no ephemeral value, and its key may come from a variable.
	forVariables
	// forRunning is needed by each call that locks the state.
	forRunning
	forSaving
)

// flags lists those that other calls need too, and those whose value may be a word of its own.
var flags = map[string]struct {
	purpose
	takesValue bool
}{
	"var": {forVariables, true}, "var-file": {forVariables, true},
	"lock": {forRunning, false}, "lock-timeout": {forRunning, true}, "parallelism": {forRunning, true}, "state": {forRunning, true},
	"backup": {forSaving, true},
	"target": {forPlan, true}, "target-file": {forPlan, true}, "exclude": {forPlan, true}, "exclude-file": {forPlan, true},
	"replace": {forPlan, true}, "generate-config-out": {forPlan, true}, "deprecation": {forPlan, true},
}

// refused says why a flag cannot be given.
var refused = map[string]string{
	"out":          "the loop saves its plans itself",
	"chdir":        "start the loop in that directory",
	"auto-approve": "the loop applies what it may without asking",
	"state-out":    "each round has to read the state that the last one wrote",
	"help":         "it makes no plan",
}

type argument struct {
	purpose
	name, value string
	// word is the flag with its value. An inherited one stays in the environment, where other users cannot read it.
	word      string
	inherited bool
}

// Arguments are those that the user has given for the plan.
type Arguments []argument

// ReadArguments takes the words after `--`, and those that a plan would find in the environment.
func ReadArguments(words []string) (all Arguments, err error) {
	for _, variable := range []string{planVariable, allCommandsVariable} {
		var inherited Arguments
		split, err := shellwords.Parse(os.Getenv(variable))
		if err == nil {
			inherited, err = readWords(split, true)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", variable, err)
		}
		all = append(all, inherited...)
	}
	rest, err := readWords(words, false)
	return append(all, rest...), err
}

func readWords(words []string, inherited bool) (all Arguments, err error) {
	for ; len(words) > 0; words = words[1:] {
		// The value could be a secret, so no error shows it.
		flag, value, joined := strings.Cut(words[0], "=")
		name := strings.TrimPrefix(strings.TrimPrefix(flag, "-"), "-")
		a := argument{max(forPlan, flags[name].purpose), name, value, words[0], inherited}
		switch separate := flags[name].takesValue && !joined; {
		case name == flag || name == "":
			return nil, fmt.Errorf("%q cannot be an argument for the plan, which takes only flags", flag)
		case refused[name] != "":
			return nil, fmt.Errorf("%q cannot be an argument for the plan: %s", flag, refused[name])
		case separate && len(words) == 1:
			return nil, fmt.Errorf("%q needs a value", flag)
		case separate:
			a.value, a.word, words = words[1], flag+"="+words[1], words[1:]
		}
		all = append(all, a)
	}
	return all, nil
}

// pick gives a command the arguments of some purposes, as words and as entries of its environment.
func (all Arguments) pick(command string, purposes purpose) (words, env []string) {
	var quoted []string
	for _, a := range all {
		switch {
		case a.purpose&purposes == 0:
		case a.inherited:
			quoted = append(quoted, phrase.ShellWord(a.word))
		default:
			words = append(words, a.word)
		}
	}
	variable := allCommandsVariable + "_" + command
	if variable != planVariable {
		quoted = append(quoted, os.Getenv(variable))
	}
	return words, []string{variable + "=" + strings.TrimSpace(strings.Join(quoted, " ")), allCommandsVariable + "="}
}

// last finds the flag of a name that counts.
func (all Arguments) last(name string) (argument, bool) {
	for _, a := range slices.Backward(all) {
		if a.name == name {
			return a, true
		}
	}
	return argument{}, false
}

func (all Arguments) refreshOnly() bool {
	a, given := all.last("refresh-only")
	on, _ := strconv.ParseBool(a.value) // The plan has refused any other value.
	return given && (on || a.value == "")
}

// targeted reports whether the plan is kept to some resources.
func (all Arguments) targeted() bool {
	return slices.ContainsFunc(all, func(a argument) bool {
		return strings.HasPrefix(a.name, "target") || strings.HasPrefix(a.name, "exclude")
	})
}
