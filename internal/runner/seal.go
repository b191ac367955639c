package runner

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// A seal tells whether a secret has changed under its name. Without the key from the host, no guess can be tried on it.

// sealOf begins with a mark of the key and the secret's name, so that a seal for others is not taken for a change.
func sealOf(key, name, secret string) string {
	sum := func(text string) []byte {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	return fmt.Sprintf("%.4x:%.12x", sum(name), sum(name+"\x00"+secret))
}

func comparableSeals(a, b string) bool {
	mark, _, _ := strings.Cut(a, ":")
	return strings.HasPrefix(b, mark+":")
}

// seal notes the secrets that an action applies. Those of which nothing is known are taken to be in effect.
func seal(r *record.Record, in *record.Instance, applies []string, key string, secrets map[string]string) {
	var seals map[string]string
	for param, p := range in.Params {
		value, applied := p.Value, slices.Contains(applies, param)
		if applied {
			value = p.Wanted()
		}
		if value.Kind != concerto.Secret || key == "" || len(r.TypeOf(in).Def.Params[param].AppliedBy) == 0 {
			continue
		}
		if seals == nil {
			seals = map[string]string{}
		}
		if seals[param] = sealOf(key, r.Text(value), secrets[r.Text(value)]); !applied && comparableSeals(seals[param], in.Seals[param]) {
			seals[param] = in.Seals[param]
		}
	}
	in.Seals = seals
}

// Rotated lists the parameters of an instance whose secret has another value than the one that it has applied.
func Rotated(r *record.Record, in *record.Instance, key string, secrets map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(in.Seals)), func(param string) bool {
		name := r.Text(in.Params[param].Value)
		secret, known := secrets[name]
		now := sealOf(key, name, secret)
		return !known || in.Params[param].Pending() || !comparableSeals(now, in.Seals[param]) || now == in.Seals[param]
	})
}
