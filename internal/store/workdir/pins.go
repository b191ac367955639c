package workdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"terraform-provider-concerto/internal/store/record"
)

// A data source is shown no state, so each assembly leaves a copy of its pinned host keys here for the probes.

func (d Dir) pins() string { return d.path("pins", url.PathEscape(workspace())) }

// SharePins replaces the copy of a generation's pins. Without any, it removes the copy.
func (d Dir) SharePins(generation string, pins record.Pins) error {
	path := filepath.Join(d.pins(), generation+".json")
	if len(pins) == 0 {
		return os.RemoveAll(path)
	}
	if err := errors.Join(d.Create(), os.MkdirAll(d.pins(), 0o700)); err != nil {
		return err
	}
	draft, err := os.CreateTemp(d.pins(), "draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(pins), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// Pins returns those of all assemblies of this workspace.
func (d Dir) Pins() (record.Pins, error) {
	entries, err := os.ReadDir(d.pins())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	all := record.Pins{}
	for _, entry := range entries {
		path := filepath.Join(d.pins(), entry.Name())
		text, err := os.ReadFile(path)
		if !strings.HasSuffix(path, ".json") || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var pins record.Pins
		if err := errors.Join(err, json.Unmarshal(text, &pins)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for route, more := range pins {
			all[route] = append(all[route], more...)
		}
	}
	return all, nil
}
