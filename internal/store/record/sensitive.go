package record

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

const (
	// maxSeen bounds Instance.Seen.
	maxSeen = 16
	// A shorter value occurs in other outputs by chance.
	minCopied = 6
)

// SensitiveOutput reports whether an output is declared sensitive, or holds a copy of one that is.
func (r *Record) SensitiveOutput(in *Instance, name string) bool {
	return slices.Contains(r.TypeOf(in).Def.SensitiveOutputs, name) || slices.Contains(in.copies, name)
}

// Bindings yields all that an instance holds of its providers, also in attempts that are running or have failed.
func (in *Instance) Bindings() iter.Seq[Binding] {
	return func(yield func(Binding) bool) {
		going := true
		in.replaceReads(func(read []Binding) []Binding {
			for _, b := range read {
				going = going && yield(b)
			}
			return nil
		})
	}
}

// replaceReads shows each list of bindings to replace, and takes the list that it returns unless that is nil.
func (in *Instance) replaceReads(replace func([]Binding) []Binding) {
	for port, use := range in.Uses {
		if use.Read = replace(use.Read); use.Read != nil {
			in.Uses[port] = use
		}
	}
	inToken := func(token *Token) (changed bool) {
		for port, read := range token.Reads {
			if read = replace(read); read != nil {
				// Clones of the instance share this map.
				token.Reads, changed = maps.Clone(token.Reads), true
				token.Reads[port] = read
			}
		}
		return changed
	}
	for undo, token := range in.Attempted {
		if inToken(&token) {
			in.Attempted[undo] = token
		}
	}
	if in.Progress != nil {
		for i := range in.Progress.Tokens {
			inToken(&in.Progress.Tokens[i])
		}
	}
}

// Remember adds a sensitive value to Seen.
func (in *Instance) Remember(v Value) {
	if v.Masked = true; v.Text+v.Blob != "" && !slices.Contains(in.Seen, v) {
		in.Seen = append(slices.Clone(in.Seen[max(0, len(in.Seen)-maxSeen+1):]), v)
	}
}

// rememberRead keeps the sensitive values that a new reading of a port replaces.
// Those of a sole provider are kept at once, since the port may be disconnected.
func (in *Instance) rememberRead(old, read []Binding) {
	var current map[Value]bool
	for _, v := range maskedValues(old) {
		if current == nil {
			current = map[Value]bool{}
			for _, v := range maskedValues(read) {
				current[v] = true
			}
		}
		if !current[v] {
			in.Remember(v)
		}
	}
	if len(read) == 1 {
		for _, v := range maskedValues(read) {
			in.Remember(v)
		}
	}
}

func maskedValues(read []Binding) []Value {
	var values []Value
	for _, b := range read {
		for _, v := range b.Data {
			if v.Masked {
				values = append(values, v)
			}
		}
	}
	// Equal records must give equal text.
	slices.SortFunc(values, func(a, b Value) int { return strings.Compare(a.Text+a.Blob, b.Text+b.Blob) })
	return values
}

// SensitiveValues lists an instance's sensitive outputs, and those of its providers that it holds.
// It leaves out an output whose provider has ceased to call it sensitive.
func (r *Record) SensitiveValues(in *Instance) []string {
	var values []string
	for name, value := range in.Outputs {
		if r.SensitiveOutput(in, name) {
			values = append(values, value)
		}
	}
	for b := range in.Bindings() {
		for name, v := range b.Data {
			if !v.Masked {
				continue
			}
			provider := r.Instances[b.Instance]
			if provider == nil || provider.Born != b.Born || r.SensitiveOutput(provider, name) {
				values = append(values, r.Text(v))
			}
		}
	}
	return append(values, r.SensitiveOfPeers(in)...)
}

// MarkSensitive marks what users read before an output became sensitive, and
// follows the copies that they made of it in outputs of their own. successors
// holds, by name, the instances that are about to replace some in the record.
func (r *Record) MarkSensitive(successors map[string]*Instance) {
	declares := func(t StoredType) bool { return len(t.Definition.SensitiveOutputs) > 0 }
	for _, in := range r.Instances {
		in.copies = nil
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(r.Types)), declares) {
		return
	}
	sensitive := func(provider, name string) bool {
		now, next := r.Instances[provider], successors[provider]
		return now != nil && r.SensitiveOutput(now, name) || next != nil && r.SensitiveOutput(next, name)
	}
	users, queued := map[string][]string{}, map[string]bool{}
	todo := slices.Sorted(maps.Keys(r.Instances))
	for _, name := range todo {
		queued[name] = true
		for b := range r.Instances[name].Bindings() {
			users[b.Instance] = append(users[b.Instance], name)
		}
	}
	for ; len(todo) > 0; todo = todo[1:] {
		in := r.Instances[todo[0]]
		queued[todo[0]] = false
		in.replaceReads(func(read []Binding) []Binding {
			now := marked(read, sensitive)
			if now != nil {
				in.rememberRead(nil, now)
			}
			return now
		})
		if !r.findCopies(in) {
			continue
		}
		for _, user := range users[todo[0]] {
			if !queued[user] {
				queued[user], todo = true, append(todo, user)
			}
		}
	}
}

// marked returns a copy of some bindings with their sensitive data marked, or nil if all of it is.
func marked(read []Binding, sensitive func(provider, name string) bool) (copied []Binding) {
	for i, b := range read {
		for name, v := range b.Data {
			if v.Masked || v.Kind != concerto.Text || !sensitive(b.Instance, name) {
				continue
			}
			if copied == nil {
				copied = slices.Clone(read)
			}
			v.Masked, copied[i].Data = true, maps.Clone(copied[i].Data)
			copied[i].Data[name] = v
		}
	}
	return copied
}

// findCopies notes the outputs that hold a sensitive value, and reports whether any is new.
func (r *Record) findCopies(in *Instance) (found bool) {
	if len(in.Outputs) == 0 {
		return false
	}
	values := r.SensitiveValues(in)
	for name, output := range in.Outputs {
		copied := func(value string) bool {
			value = strings.TrimSpace(value)
			return len(value) >= minCopied && strings.Contains(output, value)
		}
		if !r.SensitiveOutput(in, name) && slices.ContainsFunc(values, copied) {
			in.copies, found = append(in.copies, name), true
		}
	}
	slices.Sort(in.copies)
	return found
}
