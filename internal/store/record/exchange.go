package record

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
)

// Exchange is where an assembly has its exports and leases. It is replaced, never written.
type Exchange struct {
	// Exchange has a key of Record.Machines for its host.
	concerto.Exchange
	// Name is the name under which the assembly publishes there.
	Name string `json:"name"`
	// Leaving is set when the configuration has no exchange any more. It is dropped once an apply has finished.
	Leaving bool `json:"leaving,omitempty"`
	// Stale is set when the assembly's files there do not say what the record does.
	Stale bool `json:"stale,omitempty"`
	// Unreachable is set when the last look at it failed.
	Unreachable bool `json:"unreachable,omitempty"`
}

// Holder is one lease on an export.
type Holder struct {
	// File is the lease's name in the exchange. Assembly is empty if that file cannot be read.
	File      string   `json:"file"`
	Assembly  string   `json:"assembly,omitempty"`
	Instances []string `json:"instances,omitempty"`
}

func (h Holder) String() string {
	if h.Assembly == "" {
		return "the owner of the lease " + h.File + ", which cannot be read"
	}
	return fmt.Sprintf("%s (%s)", h.Assembly, cmp.Or(phrase.Names(h.Instances, 6), "no instance named"))
}

// NameHolders lists some holders for a sentence.
func NameHolders(holders []Holder) string {
	names := make([]string, len(holders))
	for i, h := range holders {
		names[i] = h.String()
	}
	return phrase.Names(names, 10)
}

// Published is what the users of an export get.
type Published struct {
	Address string            `json:"address,omitempty"`
	Data    map[string]string `json:"data,omitempty"`
	// Files holds the data that scripts get as files.
	Files map[string]string `json:"files,omitempty"`
}

// Import is what is known of another assembly's port. It is replaced, never written.
type Import struct {
	// Published is the last that was seen while the port was up.
	Published
	Standing Standing `json:"standing"`
	// Request is set until the lease has been given back for it.
	Request *Request `json:"request,omitempty"`
	// LeftUnseen is set when an apply that the record does not know has begun to step aside.
	LeftUnseen bool `json:"left_unseen,omitempty"`
}

// Standing says whether another assembly's port serves.
type Standing string

const (
	Up          Standing = "up"
	Down        Standing = "down"
	Unpublished Standing = "unpublished"
	// Unreadable stands for an exchange that does not answer too.
	Unreadable Standing = "unknown"
)

// Request asks the users of a port to leave it.
type Request struct {
	// DownFor is the exporter's estimate.
	DownFor time.Duration `json:"down_for,omitempty"`
	// Cause is equal for the ports of one assembly that go down together.
	Cause string `json:"cause,omitempty"`
	// ForGood is set when the change does not bring the port back.
	ForGood bool `json:"for_good,omitempty"`
}

// UsesExchange reports whether the assembly has, or may have, files in an exchange.
func (r *Record) UsesExchange() bool {
	for range r.StandIns() {
		return true
	}
	return r.Exchange != nil && r.Exchange.Stale
}

// IsAt reports whether an instance rests on a place.
func (in *Instance) IsAt(place string) bool { return slices.Contains(in.Places, place) }

// Imported is what is known of an import, which may be nothing yet.
func (in *Instance) Imported() Import {
	if in.Import == nil {
		return Import{Standing: Unreadable}
	}
	return *in.Import
}

func (r *Record) bindImport(ref concerto.PortRef, in *Instance) Binding {
	known := in.Imported()
	b := Binding{PortRef: ref, Born: in.Born, Address: known.Address}
	for kind, data := range map[concerto.Kind]map[string]string{concerto.Text: known.Data, concerto.File: known.Files} {
		for name, text := range data {
			b.Data = orEmpty(b.Data)
			b.Data[name] = r.Keep(concerto.Value{Kind: kind, Text: text})
		}
	}
	return b
}

// Exported returns the port behind an export that is open, and whether it serves.
func (r *Record) Exported(export *Instance) (port concerto.PortRef, serves bool) {
	read := export.Uses[concerto.StandInPort].Read
	if !export.IsAt(concerto.Open) || len(read) == 0 {
		return port, false
	}
	port = read[0].PortRef
	provider := r.Instances[port.Instance]
	if provider == nil {
		return port, false
	}
	state := r.Serving(provider)
	index, known := r.TypeOf(provider).PortIndex(concerto.Provide, port.Port)
	return port, known && state != nil && state.Active[index]
}

// Publishable is a port's offer without its secrets and sensitive outputs, which withheld names.
func (r *Record) Publishable(offer Binding) (p Published, withheld []string) {
	p.Address = offer.Address
	for _, name := range slices.Sorted(maps.Keys(offer.Data)) {
		switch v := offer.Data[name]; {
		case v.Masked, v.Kind == concerto.Secret:
			withheld = append(withheld, name)
		case v.Kind == concerto.File:
			p.Files = orEmpty(p.Files)
			p.Files[name] = r.Text(v)
		default:
			p.Data = orEmpty(p.Data)
			p.Data[name] = r.Text(v)
		}
	}
	return p, withheld
}

// Size returns the bytes of the text, and those of the files.
func (p Published) Size() (text, files int) {
	text = len(p.Address)
	for name, value := range p.Data {
		text += len(name) + len(value)
	}
	for name, content := range p.Files {
		text, files = text+len(name), files+len(content)
	}
	return text, files
}

// Importers lists, by import, the instances that are in a port connected to it. Where none is, it lists all that are connected.
func (r *Record) Importers() map[string][]string {
	inside, connected := map[string][]string{}, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(r.Instances)) {
		in := r.Instances[name]
		for _, port := range slices.Sorted(maps.Keys(in.Uses)) {
			for _, member := range in.Uses[port].Members {
				if !member.Imported() || slices.Contains(last(connected[member.Instance]), name) {
					continue
				}
				connected[member.Instance] = append(connected[member.Instance], name)
				t := r.TypeOf(in)
				index, _ := t.PortIndex(concerto.Use, port)
				if state, err := in.State(t); err == nil && state.Active[index] {
					inside[member.Instance] = append(inside[member.Instance], name)
				}
			}
		}
	}
	maps.Copy(connected, inside)
	return connected
}

func last(names []string) []string { return names[max(0, len(names)-1):] }
