// Package review tells people what a saved plan will do, and how the instances of a state are. It reads the output of
// `terraform show -json`, and plans again from what that holds. It needs no host and no work directory.
package review

import (
	"errors"
	"fmt"
	"io"

	"terraform-provider-concerto/internal/config"
)

const (
	assemblyType  = "concerto_assembly"
	maxInputBytes = 1 << 30
)

// ErrInput is the cause of an error about what was piped in.
var ErrInput = errors.New("the input")

func readJSON(input io.Reader) (config.Value, error) {
	data, err := io.ReadAll(io.LimitReader(input, maxInputBytes+1))
	if err != nil {
		return config.Value{}, err
	} else if len(data) > maxInputBytes {
		return config.Value{}, fmt.Errorf("%w is larger than 1 GiB", ErrInput)
	}
	// The parser's message could quote the input, which may hold secrets.
	document, err := config.FromJSON(data)
	if err != nil || document.Get("format_version").Kind != config.String {
		return document, fmt.Errorf("%w is not the JSON of a Terraform plan or state", ErrInput)
	}
	return document, nil
}

func readPlanJSON(input io.Reader) (config.Value, error) {
	document, err := readJSON(input)
	switch {
	case err != nil:
	case document.Get("planned_values").Kind == config.Null:
		err = fmt.Errorf("%w is a state, and not a plan", ErrInput)
	case document.Get("errored").Text == "true":
		err = fmt.Errorf("%w is a plan that has failed", ErrInput)
	}
	return document, err
}

func texts(list config.Value) []string {
	all := make([]string, len(list.Items))
	for i, item := range list.Items {
		all[i] = item.Text
	}
	return all
}
