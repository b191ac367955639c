package concerto

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
)

// FileDef says where a parameter lives on the host.
type FileDef struct {
	// Path may hold {param}.
	Path  string `json:"path"`
	Owner string `json:"owner,omitempty"`
	Group string `json:"group,omitempty"`
	// Mode is nil for the default.
	Mode     *uint32  `json:"mode,omitempty"`
	Secrets  []string `json:"secrets,omitempty"`
	Validate string   `json:"validate,omitempty"`
	// Rewritten stands for `drift = false`.
	Rewritten bool `json:"rewritten,omitempty"`
	// Unknown is set if a setting that is part of the value is not known until apply.
	Unknown bool `json:"-"`
}

// Site is a FileDef for one instance. It is part of the parameter's value, so a new path or mode is a change like any other.
type Site struct {
	Path  string `json:"path,omitempty"`
	Owner string `json:"owner,omitempty"`
	Group string `json:"group,omitempty"`
	Mode  uint32 `json:"mode,omitempty"`
	// Secrets is a JSON object from the names that the content mentions to their keys. It is text, so that values compare.
	Secrets string `json:"secrets,omitempty"`
}

// SetKeys notes the secrets that the content mentions.
func (s *Site) SetKeys(keys map[string]string) {
	if len(keys) > 0 {
		text, _ := json.Marshal(keys) // plain data cannot fail
		s.Secrets = string(text)
	}
}

// Keys maps the secrets that the content mentions to their keys in the provider block.
func (s Site) Keys() (keys map[string]string) {
	if s.Secrets != "" {
		_ = json.Unmarshal([]byte(s.Secrets), &keys) // SetKeys wrote it.
	}
	return keys
}

// SortedKeys lists the values of Keys.
func (s Site) SortedKeys() []string { return slices.Compact(slices.Sorted(maps.Values(s.Keys()))) }

var mention = regexp.MustCompile(`\{\{[^{}]+\}\}`)

// Fill puts secrets into a content, in one pass. It fails if one of them is missing.
func (s Site) Fill(content string, secrets map[string]string) (filled string, whole bool) {
	keys := s.Keys()
	if whole = true; keys == nil {
		return content, whole
	}
	filled = mention.ReplaceAllStringFunc(content, func(text string) string {
		key, listed := keys[text[2:len(text)-2]]
		if !listed {
			return text
		}
		secret, known := secrets[key]
		whole = whole && known
		return secret
	})
	return filled, whole
}

// Mentions lists what a content has between double braces.
func Mentions(content string) []string {
	names := mention.FindAllString(content, -1)
	for i, text := range names {
		names[i] = text[2 : len(text)-2]
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Validates reports whether one of a type's files has a `validate`.
func (d Definition) Validates() bool {
	for _, param := range d.Params {
		if param.File != nil && param.File.Validate != "" {
			return true
		}
	}
	return false
}

// KeepsFile reports whether an instance that rests in a state has a parameter's file. At the initial place it has none, unless
// the file is applied there.
func (s *State) KeepsFile(param string) bool {
	t := s.Type
	return s != t.Start() || slices.ContainsFunc(t.Def.Params[param].AppliedBy, func(name string) bool {
		return t.Def.Transitions[name].From == t.Def.Initial && t.Def.Transitions[name].To[0] == t.Def.Initial
	})
}

// LeavesService reports whether a transition takes a provide port down or, in a type without any, leads elsewhere.
func (t *Type) LeavesService(transition int) bool {
	tr := &t.Transitions[transition]
	if len(t.Def.Provides) == 0 {
		return tr.Source != tr.Dests[0]
	}
	return slices.ContainsFunc(t.PortsAt(Spot(tr.Source)), func(port int) bool {
		return t.Ports[port].Kind == Provide && !t.InGroup(port, t.OnSpot(transition))
	})
}
