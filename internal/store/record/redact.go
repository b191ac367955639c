package record

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// What stands in a redacted entry for a provider's sensitive output: whether the provider still had that value.
var (
	currentValue = Value{Text: "current", Masked: true}
	formerValue  = Value{Text: "former", Masked: true}
)

// Redacted copies an entry for its host. It leaves out the sensitive values, the seals, whose key lies there, and the times.
func (r *Record) Redacted(in *Instance) *Instance {
	c := in.Clone()
	c.Shelved, c.Seen, c.Seals, c.Durations, c.Estimates = nil, nil, nil, nil, nil
	maps.DeleteFunc(c.Outputs, func(name, _ string) bool { return r.SensitiveOutput(in, name) })
	c.replaceMasked(func(b Binding, name string) Value {
		if provider := r.Instances[b.Instance]; provider != nil && provider.Outputs[name] == r.Text(b.Data[name]) {
			return currentValue
		}
		return formerValue
	})
	return c
}

// Unredact fills in a redacted entry from the record, and from the earlier entry of the same instance, if there is one.
func (r *Record) Unredact(in, earlier *Instance) {
	type datum struct {
		port concerto.PortRef
		name string
	}
	held := map[datum]Value{}
	if earlier != nil {
		in.Shelved, in.Seen, in.Seals, in.Durations, in.Estimates = earlier.Shelved, earlier.Seen, earlier.Seals, earlier.Durations, earlier.Estimates
		outputs := orEmpty(maps.Clone(earlier.Outputs))
		maps.Copy(outputs, in.Outputs)
		in.Outputs = outputs
		for b := range earlier.Bindings() {
			for name, v := range b.Data {
				held[datum{b.PortRef, name}] = v
			}
		}
	}
	in.replaceMasked(func(b Binding, name string) Value {
		v := held[datum{b.PortRef, name}]
		if provider := r.Instances[b.Instance]; provider != nil && b.Data[name] == currentValue {
			v = r.Keep(concerto.Value{Text: provider.Outputs[name]})
		}
		v.Masked = true
		return v
	})
}

func (in *Instance) replaceMasked(replace func(b Binding, name string) Value) {
	in.replaceReads(func(read []Binding) (copied []Binding) {
		for i, b := range read {
			for name, v := range b.Data {
				if !v.Masked {
					continue
				}
				if copied == nil {
					copied = slices.Clone(read)
				}
				copied[i].Data = maps.Clone(copied[i].Data)
				copied[i].Data[name] = replace(b, name)
			}
		}
		return copied
	})
}
