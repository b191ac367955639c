package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"terraform-provider-concerto/internal/store/record"
)

// Marker lies on each host and says which assembly owns its name there, and which apply came last.
type Marker struct {
	Format     int    `json:"format"`
	Generation string `json:"generation"`
	Creates    int    `json:"creates"`
	Serial     int    `json:"serial"`
	// Digest identifies the configuration that was applied.
	Digest string      `json:"digest"`
	Space  string      `json:"space"`
	State  markerState `json:"state"`
}

const markerFormat = 1

type markerState string

const (
	// creating is a first apply that has not told Terraform of itself, so that the same create may take it up.
	creating markerState = "creating"
	owned    markerState = "owned"
	// released is a host that the assembly has left.
	released markerState = "released"
)

func (m Marker) String() string {
	text, _ := json.Marshal(m) // plain data cannot fail
	return string(text)
}

func (m Marker) stamp() string { return fmt.Sprint(m.Serial, ":", m.Digest) }

func readMarker(ctx context.Context, machine Machine, name string) (Marker, error) {
	text, err := machine.Marker(ctx, name)
	if err != nil {
		return Marker{}, err
	}
	return parseMarker(text)
}

func parseMarker(text string) (Marker, error) {
	var m Marker
	if text == "" {
		return m, nil
	}
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		return m, fmt.Errorf("the assembly's marker is damaged: %w", err)
	}
	if m.Format > markerFormat {
		return m, fmt.Errorf("the assembly's marker has format version %d, "+
			"and this release of the provider reads up to version %d: upgrade the provider", m.Format, markerFormat)
	}
	return m, nil
}

// knowledge is what a record can tell of the runs on its hosts.
type knowledge struct {
	// serial is that of the apply to come, and spent counts its runs that have ended.
	serial   int
	spent    map[string]int
	inFlight map[string]bool
	stamps   map[string]bool
	// undos holds the ids of the queued undos, which may have started already.
	undos map[record.RunID]bool
}

func knowledgeOf(r *record.Record) knowledge {
	k := knowledge{
		serial: r.Serial, spent: maps.Clone(r.Runs),
		inFlight: map[string]bool{}, stamps: map[string]bool{}, undos: map[record.RunID]bool{},
	}
	if !r.Open {
		k.serial++
	}
	for _, m := range r.Machines {
		k.stamps[m.Stamp] = true
	}
	for name, in := range r.Instances {
		for _, undo := range in.Undo {
			k.undos[r.NextRun(name, undo, true)] = true
		}
		if in.Progress != nil {
			for _, token := range in.Progress.Tokens {
				k.inFlight[token.Run] = true
			}
		}
	}
	return k
}

// sort splits a host's runs into those that the record has long had, and those that it knows nothing of.
func (k knowledge) sort(m Marker, runs []string) (old []string, unknown []record.RunID) {
	for _, text := range runs {
		id, ok := record.ParseRunID(text)
		unspent := id.Serial == k.serial && id.Count > k.spent[id.Name]
		// The marker tells of an apply that the record never saw, unless that one only left the host.
		ofUnknownApply := id.Serial != k.serial && id.Serial == m.Serial && !k.stamps[m.stamp()] &&
			(m.State != released || id.Serial > k.serial)
		switch {
		case !ok || k.inFlight[text]:
		case unspent || ofUnknownApply:
			unknown = append(unknown, id)
		case id.Serial < k.serial:
			old = append(old, text)
		}
	}
	return old, unknown
}
