package runner

import (
	"regexp"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host/secret"
	"terraform-provider-concerto/internal/store/record"
)

const (
	// minWord is the length from which a short value counts where it stands as a word of its own.
	minWord = 4
	// minForeignLine is the length from which a line counts, of a secret that the instance was never given.
	minForeignLine = 16
)

// armor matches the lines around a key or a certificate, which public ones have too.
var armor = regexp.MustCompile(`^-----[A-Z0-9 ]+-----$`)

// leaks finds secrets in outputs. A false alarm fails an action, so it asks for more than masking does.
type leaks struct {
	record  *record.Record
	secrets map[string]string
	// foreign holds what counts of all the secrets, whoever was given them. It is made on first use.
	foreign *secret.Set
}

// exposure is what one instance could put into an output.
type exposure struct {
	foreign          *secret.Set
	given, sensitive valueFinder
}

func (k exposure) holdsSecret(text string) bool { return k.foreign.In(text) || k.given.in(text) }

// knownTo gathers what an instance has been given, and the sensitive ones among the outputs that it is setting.
func (l *leaks) knownTo(in *record.Instance, outputs map[string]string) exposure {
	if l.foreign == nil {
		l.foreign = foreignSet(l.secrets)
	}
	k := exposure{foreign: l.foreign}
	give := func(v record.Value) {
		if v.Kind == concerto.Secret {
			text := l.secrets[l.record.Text(v)]
			k.given.anywhere.Add(text)
			k.given.add(text)
		}
	}
	for _, param := range in.Params {
		give(param.Value)
		give(param.Wanted())
	}
	for b := range in.Bindings() {
		for _, v := range b.Data {
			give(v)
		}
	}
	for _, value := range l.record.SensitiveValues(in) {
		k.sensitive.add(value)
	}
	for name, value := range outputs {
		if slices.Contains(l.record.TypeOf(in).Def.SensitiveOutputs, name) {
			k.sensitive.add(value)
		}
	}
	return k
}

func foreignSet(secrets map[string]string) *secret.Set {
	set := secret.New()
	for _, text := range secrets {
		if len(strings.TrimSpace(text)) >= secret.Distinctive {
			set.Add(text)
		}
		for _, line := range secret.Lines(text) {
			if len(line) >= minForeignLine && !armor.MatchString(line) {
				set.Add(line)
			}
		}
	}
	return set
}

// valueFinder finds some values in a text. Short ones count only as whole words.
type valueFinder struct{ anywhere, asWords secret.Set }

func (f *valueFinder) add(value string) {
	for _, text := range append(secret.Lines(value), strings.TrimSpace(value)) {
		switch {
		case armor.MatchString(text):
		case len(text) >= secret.Distinctive:
			f.anywhere.Add(text)
		case len(text) >= minWord:
			f.asWords.Add(text)
		}
	}
}

func (f *valueFinder) in(text string) bool { return f.asWords.WordIn(text) || f.anywhere.In(text) }
