package assembly

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// marker lies on each host and says which assembly owns its name there, and which apply came last.
type marker struct {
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

func (m marker) String() string {
	text, _ := json.Marshal(m) // plain data cannot fail
	return string(text)
}

func (m marker) stamp() string { return fmt.Sprint(m.Serial, ":", m.Digest) }

func parseMarker(text string) (marker, error) {
	var m marker
	if text == "" {
		return m, nil
	}
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		return m, fmt.Errorf("the assembly's marker is damaged: %w", err)
	}
	if m.Format > markerFormat {
		return m, fmt.Errorf("the assembly's marker has format version %d, and this release of the provider reads up to version %d: upgrade the provider", m.Format, markerFormat)
	}
	return m, nil
}

// digestOf identifies what a target asks of its instances. Scripts and settings
// are left out: mending them must not stand in the way of resuming.
func digestOf(target *concerto.Target) string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(target.Instances)) {
		in := target.Instances[name]
		h := target.Hosts[in.Host]
		_, _ = fmt.Fprintf(sum, "%q %q %q %q\n", name, in.Type, in.Behaviors, cmp.Or(h.ID, fmt.Sprint(h.Address, h.Port)))
		for _, values := range []map[string]concerto.Value{in.Params, in.Triggers} {
			for _, key := range slices.Sorted(maps.Keys(values)) {
				_, _ = fmt.Fprintf(sum, "%s %d %s\n", key, len(values[key].Text), values[key].Text)
			}
		}
		for _, port := range slices.Sorted(maps.Keys(in.Connections)) {
			_, _ = fmt.Fprintln(sum, port, in.Connections[port].Members)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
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
	k := knowledge{serial: r.Serial, spent: maps.Clone(r.Runs), inFlight: map[string]bool{}, stamps: map[string]bool{}, undos: map[record.RunID]bool{}}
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
func (k knowledge) sort(m marker, runs []string) (old []string, unknown []record.RunID) {
	for _, text := range runs {
		id, ok := record.ParseRunID(text)
		switch {
		case !ok || k.inFlight[text]:
		case id.Serial == k.serial && id.Count > k.spent[id.Name], id.Serial != k.serial && id.Serial == m.Serial && !k.stamps[m.stamp()] && (m.State != released || id.Serial > k.serial):
			unknown = append(unknown, id)
		case id.Serial < k.serial:
			old = append(old, text)
		}
	}
	return old, unknown
}
