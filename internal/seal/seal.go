// Package seal tells whether a secret has changed under its key. It is pure.
//
// A seal is a keyed hash of the secret that an instance was given, with that secret's edition. The seal is in the record,
// and its key only in the marker of the instance's machine, so neither lets anybody try a guess.
package seal

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// readPrefix, with a secret's key, names the seal of what was read from a provider. That one stands in for a provider
// that cannot have its own, because it runs no scripts or its marker is lost.
const readPrefix = "read:"

type seal struct {
	// mark stands for the machine's key and the secret's, so that a seal for others is not taken for a change.
	mark, hash string
	edition    int
}

func parse(text string) (s seal) {
	s.mark, text, _ = strings.Cut(text, ":")
	s.hash, text, _ = strings.Cut(text, ":")
	s.edition, _ = strconv.Atoi(text) // The first edition is left out.
	return s
}

func (s seal) String() string {
	if s.edition == 0 {
		return s.mark + ":" + s.hash
	}
	return fmt.Sprintf("%s:%s:%d", s.mark, s.hash, s.edition)
}

// Sealer works on one record, with the provider block's secrets.
type Sealer struct {
	Record  *record.Record
	Secrets map[string]string
}

// make fails without the machine's key or the secret.
func (s Sealer) make(key string, v record.Value) (_ seal, ok bool) {
	sum := func(text string) []byte {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	name := s.Record.Text(v)
	secret, known := s.Secrets[name]
	if v.Site.Secrets != "" {
		name, secret, known = v.Site.Secrets, "", true
		for _, key := range s.Record.SecretKeys(v) {
			value, given := s.Secrets[key]
			secret, known = secret+strconv.Quote(value), known && given
		}
	}
	return seal{mark: fmt.Sprintf("%.4x", sum(name)), hash: fmt.Sprintf("%.12x", sum(name+"\x00"+secret))}, known && key != ""
}

// watched reports whether a new value of a parameter's secret is a change.
func (s Sealer) watched(in *record.Instance, param string) bool {
	return in != nil && in.Params[param].Value.HoldsSecret() && len(s.Record.TypeOf(in).Def.Params[param].AppliedBy) > 0
}

// reads yields the watched secrets among some port data, by the names of their seals.
func (s Sealer) reads(bindings iter.Seq[record.Binding]) iter.Seq2[string, record.Value] {
	found := map[string]record.Value{}
	for b := range bindings {
		for name, v := range b.Data {
			if v.Kind == concerto.Secret && s.watched(s.Record.Instances[b.Instance], name) {
				found[readPrefix+s.Record.Text(v)] = v
			}
		}
	}
	return maps.All(found)
}

// Begin notes what a transition is given, before it starts. key is empty if it has no script.
// A secret of which nothing is known is taken to be in effect.
func (s Sealer) Begin(in *record.Instance, applies []string, reads map[string][]record.Binding, key string) {
	seals := map[string]string{}
	maps.Copy(seals, in.Seals)
	for param, p := range in.Params {
		value, applied := p.Value, slices.Contains(applies, param)
		if applied {
			value = p.Wanted()
		}
		if !value.HoldsSecret() || len(s.Record.TypeOf(in).Def.Params[param].AppliedBy) == 0 {
			continue
		}
		old := parse(seals[param])
		now, ok := s.make(key, value)
		if value.SameSecret(p.Value) {
			now.edition = p.Edition()
		}
		switch {
		case !ok && applied:
			delete(seals, param)
		case !ok, now.mark == old.mark && !applied:
		case now.mark == old.mark && now.hash != old.hash:
			// If the plan did not know of this value, the seal is ahead of the parameter, and the next plan applies it in full.
			now.edition = max(now.edition, old.edition+1)
			fallthrough
		default:
			seals[param] = now.String()
		}
	}
	for _, read := range reads {
		for name, v := range s.reads(slices.Values(read)) {
			if now, ok := s.make(key, v); ok && now.mark != parse(seals[name]).mark {
				seals[name] = now.String()
			}
		}
	}
	keep(in, seals)
}

func keep(in *record.Instance, seals map[string]string) {
	in.Seals = nil
	if len(seals) > 0 {
		in.Seals = seals
	}
}

// Findings is what a comparison has brought into the record.
type Findings struct {
	// Rotated holds the keys of the secrets that have a value which the record did not know of.
	Rotated map[string]bool
	Changed bool
}

// Compare holds the secrets against the seals, and notes the newest edition of each. keys has those of the machines
// that have answered. An instance without a seal to compare follows the others that hold the same secret.
func (s Sealer) Compare(keys map[string]string) Findings {
	found := Findings{Rotated: map[string]bool{}}
	altered := map[string]bool{}
	for _, in := range s.Record.Residents() {
		for param, p := range in.Params {
			// The seal of a file with several secrets does not tell which of them has changed.
			if edition, ok := s.newest(in, param, keys[in.Host]); ok && edition > p.Edition() && len(s.Record.SecretKeys(p.Value)) == 1 {
				altered[s.Record.SecretKeys(p.Value)[0]] = true
			}
		}
		for name, v := range s.reads(in.Bindings()) {
			old := parse(in.Seals[name])
			if now, ok := s.make(keys[in.Host], v); ok && now.mark == old.mark && now.hash != old.hash {
				altered[s.Record.Text(v)] = true
			}
		}
	}
	for _, in := range s.Record.Residents() {
		s.update(in, keys[in.Host], altered, &found)
	}
	return found
}

// newest is the edition that a parameter's secret has now, if its seal can tell.
func (s Sealer) newest(in *record.Instance, param, key string) (edition int, ok bool) {
	if !s.watched(in, param) {
		return 0, false
	}
	value, old := in.Params[param].Value, parse(in.Seals[param])
	now, ok := s.make(key, value)
	// A seal that is behind is that of a state which missed an apply. Receipts do not tell which value that has applied.
	if given := lastGiven(in, param); now.hash != old.hash || old.edition < given {
		old.edition = max(old.edition, given) + 1
	}
	return old.edition, ok && now.mark == old.mark
}

// lastGiven is the edition of a secret that is in effect, or will be if an action under way succeeds.
func lastGiven(in *record.Instance, param string) int {
	value := in.Params[param].Value
	edition := value.Edition
	if in.Progress != nil {
		for _, token := range in.Progress.Tokens {
			if given := token.Params[param]; given.SameSecret(value) {
				edition = max(edition, given.Edition)
			}
		}
	}
	return edition
}

func (s Sealer) update(in *record.Instance, key string, altered map[string]bool, found *Findings) {
	seals := map[string]string{}
	for param, p := range in.Params {
		if !s.watched(in, param) {
			continue
		}
		edition, compared := s.newest(in, param, key)
		seals[param] = in.Seals[param]
		if !compared {
			edition = p.Edition()
			if slices.ContainsFunc(s.Record.SecretKeys(p.Value), func(key string) bool { return altered[key] }) {
				edition = max(edition, p.Value.Edition+1)
			}
			if now, ok := s.make(key, p.Value); ok {
				now.edition = edition
				seals[param] = now.String()
			}
		}
		if edition > p.Edition() {
			for _, key := range s.Record.SecretKeys(p.Value) {
				found.Rotated[key] = true
			}
		}
		if edition != p.Edition() {
			p.Newest, found.Changed = edition, true
			if edition == p.Value.Edition {
				p.Newest = 0
			}
			in.Params[param] = p
		}
	}
	for name, v := range s.reads(in.Bindings()) {
		seals[name] = in.Seals[name]
		if now, ok := s.make(key, v); ok {
			seals[name] = now.String()
		}
	}
	maps.DeleteFunc(seals, func(_, text string) bool { return text == "" })
	found.Changed = found.Changed || !maps.Equal(seals, in.Seals)
	keep(in, seals)
}

// Holds lists the keys of the secrets whose change an instance could tell of, or would have to follow.
func (s Sealer) Holds(in *record.Instance) (keys []string) {
	for param, p := range in.Params {
		if s.watched(in, param) {
			keys = append(keys, s.Record.SecretKeys(p.Value)...)
		}
	}
	for _, v := range s.reads(in.Bindings()) {
		keys = append(keys, s.Record.Text(v))
	}
	return keys
}
