package record

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Format is the version of the record that this release writes.
const Format = 3

const prefix = "concerto-record/"

// Encode writes the record for Terraform's state, without the types and blobs
// that nothing refers to any more. Equal records give equal text.
func (r *Record) Encode() string {
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s%d:", prefix, Format)
	text := base64.NewEncoder(base64.StdEncoding, &out)
	packed, _ := gzip.NewWriterLevel(text, gzip.BestSpeed)
	// Plain data into memory cannot fail.
	_ = json.NewEncoder(packed).Encode(r.trimmed())
	_ = packed.Close()
	_ = text.Close()
	return out.String()
}

// SameContent reports whether two records would be stored alike, but for their counters.
func (r *Record) SameContent(o *Record) bool {
	content := func(r *Record) []byte {
		text, _ := json.Marshal(Record{ // plain data cannot fail
			Name: r.Name, MaxParallel: r.MaxParallel, Machines: r.Machines, Instances: r.Instances, Orphans: r.Orphans,
			Groups: r.Groups, Exchange: r.Exchange,
		})
		return text
	}
	return bytes.Equal(content(r), content(o))
}

// Newer reports whether a record knows more than another of its generation.
func (r *Record) Newer(o *Record) bool {
	age := func(r *Record) []int {
		finished := 1
		if r.Open {
			finished = 0
		}
		return []int{r.Serial, finished, r.Applies, r.Revision}
	}
	return slices.Compare(age(r), age(o)) > 0
}

func (r *Record) trimmed() *Record {
	c := *r
	c.Types, c.Blobs = map[string]StoredType{}, map[string]string{}
	for _, in := range r.Instances {
		for _, key := range in.TypeKeys() {
			c.Types[key] = r.Types[key]
		}
		for v := range in.Values() {
			if v.Blob != "" {
				c.Blobs[v.Blob] = r.Blobs[v.Blob]
			}
		}
	}
	return &c
}

// Values yields all the values that an entry holds, some of them twice.
func (in *Instance) Values() iter.Seq[Value] {
	values := slices.Clone(in.Seen)
	for _, params := range []map[string]Param{in.Params, in.Previous} {
		for _, p := range params {
			values = append(values, p.Value, p.Wanted())
		}
	}
	for b := range in.Bindings() {
		values = slices.AppendSeq(values, maps.Values(b.Data))
	}
	for _, token := range in.Attempted {
		values = slices.AppendSeq(values, maps.Values(token.Params))
	}
	if in.Progress != nil {
		for _, token := range in.Progress.Tokens {
			values = slices.AppendSeq(values, maps.Values(token.Params))
		}
	}
	return slices.Values(values)
}

// Decode reads what Encode wrote, in this release or an earlier one.
func Decode(text string) (*Record, error) {
	rest, ours := strings.CutPrefix(text, prefix)
	version, body, _ := strings.Cut(rest, ":")
	format, err := strconv.Atoi(version)
	if !ours || err != nil || format < 1 {
		return nil, errors.New("the record is damaged: it does not start with a format version")
	}
	if format > Format {
		return nil, fmt.Errorf("the record has format version %d, and this release of the provider reads up to version %d: upgrade the provider", format, Format)
	}
	r, err := unpack(body)
	if err != nil {
		return nil, fmt.Errorf("the record is damaged: %w", err)
	}
	return r, nil
}

func unpack(body string) (*Record, error) {
	packed, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(body)))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(packed)
	if err != nil {
		return nil, err
	}
	r := &Record{}
	if err := json.Unmarshal(plain, r); err != nil {
		return nil, err
	}
	return r, r.Restore()
}

// Restore readies a record that was read from JSON.
func (r *Record) Restore() error {
	if err := r.Validate(); err != nil {
		return err
	}
	r.MarkSensitive(nil)
	r.migrateAdoption()
	return nil
}

// Validate compiles a record's types, and holds its entries against them.
func (r *Record) Validate() error {
	r.fill()
	if err := r.compile(); err != nil {
		return err
	}
	return r.check()
}

// migrateAdoption narrows what format 1 let an assumption vouch for: its whole machine, until the next contact.
func (r *Record) migrateAdoption() {
	for _, in := range r.Instances {
		in.Vouched = in.Vouched || r.Machines[in.Host].Adopted && in.Assumed != ""
	}
	for key, m := range r.Machines {
		if m.Adopted {
			m.Adopted = false
			r.Machines[key] = m
		}
	}
}
