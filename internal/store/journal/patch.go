package journal

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"terraform-provider-concerto/internal/store/record"
)

// patchAbove is how many measurements, tokens and endings an instance has before it is written as a patch.
const patchAbove = 32

// growing is what grows with a type's transitions. Written whole after every
// action, it would make the journal quadratic in their number.
type growing struct {
	durations map[string][]time.Duration
	tokens    []record.Token
	finished  []record.Ending
}

func growingOf(in *record.Instance) growing {
	if in == nil {
		return growing{}
	}
	if in.Progress == nil {
		return growing{durations: in.Durations}
	}
	return growing{in.Durations, in.Progress.Tokens, in.Progress.Finished}
}

// patch holds the growing parts of an entry's instance, as changes to what the journal had before.
type patch struct {
	Durations map[string][]time.Duration `json:"durations,omitempty"`
	Tokens    splice[record.Token]       `json:"tokens"`
	Finished  splice[record.Ending]      `json:"finished"`
}

// splice keeps some items at each end of a list, and replaces the rest.
type splice[T any] struct {
	Head   int `json:"head"`
	Tail   int `json:"tail"`
	Middle []T `json:"middle,omitempty"`
}

func spliceOf[T any](old, now []T, same func(a, b *T) bool) (s splice[T]) {
	shared := min(len(old), len(now))
	for s.Head < shared && same(&old[s.Head], &now[s.Head]) {
		s.Head++
	}
	for s.Head+s.Tail < shared && same(&old[len(old)-1-s.Tail], &now[len(now)-1-s.Tail]) {
		s.Tail++
	}
	s.Middle = now[s.Head : len(now)-s.Tail]
	return s
}

func (s splice[T]) fits(old []T) bool { return s.Head >= 0 && s.Tail >= 0 && s.Head <= len(old)-s.Tail }

func (s splice[T]) apply(old []T) []T {
	return slices.Replace(old, s.Head, len(old)-s.Tail, s.Middle...)
}

// shorten turns the large instances of an entry into patches, and remembers them as written.
func (w *Writer) shorten(entry Entry) stored {
	s := stored{Entry: entry}
	for name, in := range entry.Instances {
		now, old := growingOf(in), w.written[name]
		if len(now.durations)+len(now.tokens)+len(now.finished) <= patchAbove {
			delete(w.written, name)
			continue
		}
		if old != nil {
			if p, ok := old.advance(now); ok {
				if s.Patches == nil {
					s.Patches, s.Instances = map[string]patch{}, maps.Clone(entry.Instances)
				}
				s.Patches[name], s.Instances[name] = p, withoutGrowing(*in)
				continue
			}
		}
		old = &growing{map[string][]time.Duration{}, slices.Clone(now.tokens), slices.Clone(now.finished)}
		maps.Copy(old.durations, now.durations)
		w.written[name] = old
	}
	return s
}

// advance fails if a measurement has gone, which a patch cannot say.
func (g *growing) advance(now growing) (patch, bool) {
	p := patch{
		Durations: map[string][]time.Duration{},
		Tokens:    spliceOf(g.tokens, now.tokens, sameToken),
		Finished:  spliceOf(g.finished, now.finished, func(a, b *record.Ending) bool { return *a == *b }),
	}
	for transition, durations := range now.durations {
		if !slices.Equal(g.durations[transition], durations) {
			p.Durations[transition] = durations
		}
	}
	*g = p.after(*g)
	return p, len(g.durations) == len(now.durations)
}

// sameToken spares the many tokens without values the cost of reflection.
func sameToken(a, b *record.Token) bool {
	if len(a.Params)+len(a.Reads)+len(b.Params)+len(b.Reads)+len(a.Files)+len(b.Files) > 0 {
		return reflect.DeepEqual(a, b)
	}
	return a.Transition == b.Transition && a.State == b.State && a.To == b.To && a.Run == b.Run && a.Attempt == b.Attempt && a.Undone == b.Undone
}

// after reuses the memory of old.
func (p patch) after(old growing) growing {
	if old.durations == nil {
		return p.after(growing{map[string][]time.Duration{}, old.tokens, old.finished})
	}
	maps.Copy(old.durations, p.Durations)
	return growing{old.durations, p.Tokens.apply(old.tokens), p.Finished.apply(old.finished)}
}

func withoutGrowing(in record.Instance) *record.Instance {
	if in.Durations = nil; in.Progress != nil {
		progress := *in.Progress
		progress.Tokens, progress.Finished, in.Progress = nil, nil, &progress
	}
	return &in
}

// stored is an Entry as the file has it.
type stored struct {
	Entry
	Patches map[string]patch `json:"patches,omitempty"`
}

// expand makes the patched instances whole, and reports whether they follow from the record.
func (s stored) expand(r *record.Record) bool {
	for name, p := range s.Patches {
		in, old := s.Instances[name], growingOf(r.Instances[name])
		if in == nil || !p.Tokens.fits(old.tokens) || !p.Finished.fits(old.finished) {
			return false
		}
		now := p.after(old)
		if in.Durations = now.durations; in.Progress != nil {
			in.Progress.Tokens, in.Progress.Finished = now.tokens, now.finished
		}
	}
	return true
}
