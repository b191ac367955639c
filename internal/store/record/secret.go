package record

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// The record holds a secret's key and never its value. A new value is a new edition, and so a change like any other.

// SameSecret reports whether two values are editions of one secret, or files that mention the same secrets.
func (v Value) SameSecret(o Value) bool {
	if v.Site.Secrets != "" {
		return v.Site.Secrets == o.Site.Secrets
	}
	return v.Kind == concerto.Secret && v.AsData().SameButEdition(o.AsData())
}

// SameButEdition reports whether two values differ at most in the values of their secrets.
func (v Value) SameButEdition(o Value) bool {
	v.Edition, o.Edition = 0, 0
	return v == o
}

// Edition is the newest that is known of the secret in effect.
func (p Param) Edition() int { return max(p.Newest, p.Value.Edition) }

// Rotated reports whether the secret in effect has another value by now. Scripts can only be given that one.
func (p Param) Rotated() bool { return p.Newest > p.Value.Edition }

// RotatedParams lists the parameters of an instance that are rotated.
func (in *Instance) RotatedParams() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(in.Params)), func(name string) bool { return !in.Params[name].Rotated() })
}

// RotatedData lists, by use port, the secrets that an instance has read and that have another value by now.
func (r *Record) RotatedData(in *Instance) map[string][]string {
	var rotated map[string][]string
	for port, use := range in.Uses {
		for _, b := range use.Read {
			for name, v := range b.Data {
				provider := r.Instances[b.Instance]
				if provider == nil || !v.SameSecret(provider.Params[name].Value) || v.Edition == provider.Params[name].Edition() {
					continue
				}
				if rotated == nil {
					rotated = map[string][]string{}
				}
				rotated[port] = append(rotated[port], name)
			}
		}
	}
	return rotated
}

// WithoutRotations returns a copy that knows of no rotated secret, or nil if there is none.
func (r *Record) WithoutRotations() *Record {
	var c *Record
	for key, in := range r.Instances {
		for name, p := range in.Params {
			// A first deployment has nothing to lose.
			if !p.Rotated() || p.Fresh {
				continue
			}
			if c == nil {
				c = r.Clone()
			}
			p.Newest = 0
			c.Instances[key].Params[name] = p
		}
	}
	return c
}
