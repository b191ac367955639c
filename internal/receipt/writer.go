package receipt

import (
	"compress/gzip"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// Writer writes the facts of one run of a program.
type Writer struct {
	record *record.Record
	// changes reports whether the program changes an instance.
	changes func(key string) bool
	// attachments holds the texts that have been written, and owed the Born of each owed teardown by name.
	attachments map[[2]string]string
	owed        map[string][]int
	packer      *gzip.Writer
}

// NewWriter serves a record that the program keeps up to date.
func NewWriter(r *record.Record, changes func(key string) bool) *Writer {
	w := &Writer{record: r, changes: changes, attachments: map[[2]string]string{}, owed: map[string][]int{}}
	w.packer, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	for key, in := range r.Instances {
		if in.Kind == record.KindOwed {
			w.owed[record.InstanceName(key)] = append(w.owed[record.InstanceName(key)], in.Born)
		}
	}
	return w
}

// Describe returns the fact of the runs that an instance is about to start, and then what that refers to.
func (w *Writer) Describe(key string, in *record.Instance, turn Turn) []string {
	r, texts, attached := w.record, []string{""}, map[[2]string]bool{}
	attach := func(kind, name string, build func() attachment) {
		key := [2]string{kind, name}
		if w.attachments[key] == "" {
			w.attachments[key] = encode(w, build())
		}
		if !attached[key] {
			attached[key], texts = true, append(texts, w.attachments[key])
		}
	}
	entry := func(key string, in *record.Instance) Entry {
		m := r.Machines[in.Host]
		e := Entry{key, r.Redacted(in), concerto.Host{Address: m.Address, Port: m.Port, ID: m.ID, User: m.User, Bastion: m.Bastion}}
		for _, key := range in.TypeKeys() {
			attach("type", key, func() attachment { return attachment{TypeKey: key, Type: new(r.Types[key])} })
		}
		for v := range e.Instance.Values() {
			if v.Blob != "" {
				attach("blob", v.Blob, func() attachment { return attachment{Blob: r.Text(v)} })
			}
		}
		return e
	}
	turn.Reverting, turn.RevertsAll = r.Groups[in.Group].Reverting, r.RevertsAll
	f := Fact{Format: Format, Applies: r.Applies, Digest: r.Digest, Entry: entry(key, in), Turn: turn, Owed: w.owed[key]}
	seen := map[string]bool{}
	for b := range in.Bindings() {
		provider := r.Instances[b.Instance]
		if provider != nil && !seen[b.Instance] && w.changes(b.Instance) && !HasScripts(r.TypeOf(provider)) {
			seen[b.Instance], f.Providers = true, append(f.Providers, entry(b.Instance, provider))
		}
	}
	if in.Group != "" {
		attach("group", in.Group, func() attachment { return w.roster(in.Group) })
	}
	texts[0] = encode(w, f)
	return texts
}

func (w *Writer) roster(group string) attachment {
	settings := w.record.Groups[group].Group
	settings.Evict, settings.Last = "", ""
	roster := attachment{Group: &settings}
	for name, member := range w.record.Members(group) {
		if member.Founder {
			roster.Founders = append(roster.Founders, name)
		}
	}
	return roster
}
