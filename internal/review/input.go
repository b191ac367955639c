// Package review tells people what a saved plan will do, and how the instances of a state are. It reads the output of
// `terraform show -json`, and plans again from what that holds. It needs no host and no work directory.
package review

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"terraform-provider-concerto/internal/config"
)

const (
	assemblyType  = "concerto_assembly"
	maxInputBytes = 1 << 30
)

// ErrInput is the cause of an error about what was piped in.
var ErrInput = errors.New("the input")

// readJSON takes UTF-8, and what PowerShell saves: that or UTF-16, after a byte-order mark.
func readJSON(input io.Reader) (config.Value, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxInputBytes+1))
	if err != nil {
		return config.Value{}, err
	} else if len(data) > maxInputBytes {
		return config.Value{}, fmt.Errorf("%w is larger than 1 GiB", ErrInput)
	}
	// A wrapper of the CLI may print its command line first.
	if at := bytes.Index(data, []byte("\n{")); at >= 0 && !bytes.HasPrefix(data, []byte("{")) {
		data = data[at:]
	}
	// The parser's message could quote the input, which may hold secrets.
	document, err := config.FromJSON(data)
	if err != nil || document.Get("format_version").Kind != config.String {
		return document, fmt.Errorf("%w is not the JSON of a Terraform plan or state", ErrInput)
	}
	return document, nil
}

func texts(list config.Value) []string {
	all := make([]string, len(list.Items))
	for i, item := range list.Items {
		all[i] = item.Text
	}
	return all
}
