package fleet

import (
	"context"
	"encoding/json"
	"fmt"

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
	// Finished is set once that apply has reached its target, with Terraform still there to save it.
	Finished bool `json:"finished,omitempty"`
	// Spent holds the digests of the assumptions that this generation has taken there.
	// No other may take them again.
	Spent []string `json:"spent,omitempty"`
	// Vouched holds those of them that a first apply takes as true, while it is under way. It deploys for the others.
	Vouched []string `json:"vouched,omitempty"`
	// Renamed is set when a signpost leads to this marker.
	Renamed bool `json:"renamed,omitempty"`
	// Wiped is set when the marker was written on a machine that had lost the one before, until nobody is left there in doubt.
	Wiped bool `json:"wiped,omitempty"`
	// SealKey keys the hashes by which a refresh notices that a secret has changed. It is kept out of the state.
	SealKey string `json:"seal_key,omitempty"`

	// under is the name under which it was found.
	under string
}

const markerFormat = 3

type markerState string

const (
	// creating is a first apply that has not told Terraform of itself, so that a create may take it up.
	creating markerState = "creating"
	owned    markerState = "owned"
	// released is a host that the assembly has left.
	released markerState = "released"
	// destroyed is left by a destroy that later applies must know of. Others leave no marker.
	destroyed markerState = "destroyed"
)

func (m Marker) String() string {
	text, _ := json.Marshal(m) // plain data cannot fail
	return string(text)
}

func (m Marker) stamp() string { return fmt.Sprint(m.Serial, ":", m.Digest) }

// holds reports whether some assembly has a service on the machine, by this marker.
func (m Marker) holds() bool { return m.State == creating || m.State == owned }

// signpost is the name under which a host keeps the present name of a generation that was renamed.
// A state that is older than the renaming finds the marker by it. No assembly's name has a space.
func signpost(generation string) string { return "renamed " + generation }

// findMarker reads the marker that bears on a record's machine. After a renaming, the
// new name must be free, and the assembly's own marker is under the old one.
func findMarker(ctx context.Context, machine *sight, name, generation string, entry record.Machine) (Marker, error) {
	found, err := readMarker(ctx, machine, name)
	if err != nil || found.holds() || entry.Marked == "" {
		return found, err
	}
	older := found
	if entry.Marked != name {
		if older, err = readMarker(ctx, machine, entry.Marked); err != nil || older.Generation == generation {
			return older, err
		}
	}
	if found.Generation == generation {
		return found, nil
	}
	renamed, err := machine.marker(ctx, signpost(generation))
	if err == nil && renamed != "" {
		if moved, err := readMarker(ctx, machine, renamed); err != nil || moved.Generation == generation {
			return moved, err
		}
	}
	if older.Generation != "" {
		return older, err
	}
	return found, err
}

func readMarker(ctx context.Context, machine *sight, name string) (Marker, error) {
	text, err := machine.marker(ctx, name)
	if err != nil {
		return Marker{}, err
	}
	m, err := parseMarker(text)
	m.under = name
	return m, err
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
