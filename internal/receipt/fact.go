// Package receipt lets a receipt say what it was, and folds the receipts of an apply whose result was lost into a record.
// It is pure.
//
// Each run takes a fact to its host: the entry of its instance, as the journal had it just before the start. So the newest
// fact of an instance, with the results of the runs that it shows as under way, is all that the journal would have known.
package receipt

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// Format is the version of the facts that this release writes. Receipts of version 1 had none.
const Format = 2

// Fact is what a run was. Its JSON names are a stored format.
type Fact struct {
	Format int `json:"format"`
	// Applies and Digest are those of the record.
	Applies int    `json:"applies"`
	Digest  string `json:"digest"`
	Entry
	Turn Turn `json:"turn,omitzero"`
	// Owed holds the Born of each former instance of this name whose teardown was owed.
	Owed []int `json:"owed,omitempty"`
	// Providers holds those that the apply was changing, and that leave no receipts since they have no script.
	Providers []Entry `json:"providers,omitempty"`

	attached []attachment
}

// Entry is an instance of the record, with its machine.
type Entry struct {
	Key      string           `json:"key"`
	Instance *record.Instance `json:"instance"`
	// Host says no more than which machine it was.
	Host concerto.Host `json:"host"`
}

// Turn is how far a change had come, beyond what the entry shows.
type Turn struct {
	// Arrival is set during the instance's last behavior.
	Arrival *record.Arrival `json:"arrival,omitempty"`
	// Batch is that of its group, from 1.
	Batch int `json:"batch,omitempty"`
	// Reverting and RevertsAll are set during a revert of its group, and of the whole assembly.
	Reverting  bool `json:"reverting,omitempty"`
	RevertsAll bool `json:"reverts_all,omitempty"`
}

// attachment is something that facts refer to. It travels apart, so that a host stores it once.
type attachment struct {
	TypeKey string             `json:"type_key,omitempty"`
	Type    *record.StoredType `json:"type,omitempty"`
	Blob    string             `json:"blob,omitempty"`
	// Group is that of the instance, without its scripts, which run on other hosts too.
	Group    *concerto.Group `json:"group,omitempty"`
	Founders []string        `json:"founders,omitempty"`
}

// IsOf reports whether an entry was on a machine. key is that machine's in some record.
func (e Entry) IsOf(key string, m record.Machine) bool {
	if key == concerto.Local || e.Instance.Host == concerto.Local {
		return key == e.Instance.Host
	}
	return e.Host.SameMachine(m.Host, record.HostName(e.Instance.Host) == record.HostName(key)) == concerto.Same
}

const (
	// A text above packAbove is compressed. Shells read slowly, but a compressor is slow to set up.
	packAbove = 8 << 10
	// maxUnpacked is above the size of any record.
	maxUnpacked = 256 << 20
)

func encode[T Fact | attachment](w *Writer, value T) string {
	text, _ := json.Marshal(value) // plain data cannot fail
	if len(text) <= packAbove {
		return string(text)
	}
	var out strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &out)
	w.packer.Reset(encoder)
	// Plain data into memory cannot fail.
	_, _ = w.packer.Write(text)
	_ = errors.Join(w.packer.Close(), encoder.Close())
	return out.String()
}

func decode[T Fact | attachment](text string, into *T) error {
	var plain io.Reader = bytes.NewBufferString(text)
	if !strings.HasPrefix(text, "{") {
		unpacker, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, plain))
		if err != nil {
			return err
		}
		plain = io.LimitReader(unpacker, maxUnpacked)
	}
	return json.NewDecoder(plain).Decode(into)
}

// Parse reads what a Writer has written for a run.
func Parse(texts []string) (*Fact, error) {
	if len(texts) == 0 {
		return nil, errors.New("it is missing")
	}
	f := &Fact{attached: make([]attachment, len(texts)-1)}
	err := decode(texts[0], f)
	if f.Format > Format {
		return nil, fmt.Errorf("it has format version %d, and this release of the provider reads up to version %d: upgrade the provider", f.Format, Format)
	}
	for i, text := range texts[1:] {
		err = errors.Join(err, decode(text, &f.attached[i]))
	}
	if err == nil {
		err = f.check()
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return f, nil
}

// check makes sure that a record can hold the fact's entries.
func (f *Fact) check() error {
	r := record.New()
	for _, e := range append([]Entry{f.Entry}, f.Providers...) {
		if e.Instance == nil {
			return errors.New("it names no instance")
		}
		r.Instances[e.Key], r.Machines[e.Instance.Host] = e.Instance, record.Machine{}
	}
	for _, a := range f.attached {
		if a.Type != nil {
			r.Types[a.TypeKey] = *a.Type
		}
	}
	if err := r.Validate(); err != nil {
		return err
	}
	for _, e := range f.Providers {
		if HasScripts(r.TypeOf(e.Instance)) {
			return fmt.Errorf("it speaks for %s, which has receipts of its own", e.Key)
		}
	}
	if f.Instance.StandsIn() {
		return errors.New("a stand-in runs nothing")
	}
	return nil
}

// HasScripts reports whether the instances of a type leave receipts.
func HasScripts(t *concerto.Type) bool {
	for i := range t.Transitions {
		if t.Transitions[i].Run != "" {
			return true
		}
	}
	return false
}
