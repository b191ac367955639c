package concerto

import (
	"slices"
	"time"
)

// Group says how a set of instances changes. Records store it.
type Group struct {
	// Members is in the order of their turns.
	Members []string `json:"members,omitempty"`
	// MaxUnavailable is at least 1, and none of Batches exceeds it.
	MaxUnavailable int           `json:"max_unavailable"`
	Batches        []int         `json:"batches,omitempty"`
	BatchBy        string        `json:"batch_by,omitempty"`
	Soak           time.Duration `json:"soak,omitempty"`
	// Reverts stands for `on_failure = "revert"`.
	Reverts bool     `json:"reverts,omitempty"`
	Data    []string `json:"data,omitempty"`
	// Last and Evict are scripts.
	Last  string `json:"last,omitempty"`
	Evict string `json:"evict,omitempty"`
}

// InService reports whether an instance with these behaviors serves in a state. It does not if its first behavior
// would start it. Otherwise a provide port must be up. A type without any has to be at its goal, and on a checked
// place if it has checks.
func (s *State) InService(behaviors []string) bool {
	t := s.Type
	if len(behaviors) == 0 || slices.ContainsFunc(behaviors, func(name string) bool { return !t.HasBehavior(name) }) {
		return false
	}
	for port, def := range t.Ports {
		if def.Kind == Provide && s.Active[port] {
			return !s.Stable() || s.Run(behaviors[0]).To == s
		}
	}
	return len(t.Def.Provides) == 0 && s == t.Goal(behaviors) && s.Run(behaviors[0]).To == s &&
		(len(t.Def.Checks) == 0 || s.Checked())
}

// HasComeUp reports whether the state is in service with every provide port that the behaviors lead to.
func (s *State) HasComeUp(behaviors []string) bool {
	if !s.InService(behaviors) {
		return false
	}
	for port, wanted := range s.Type.Goal(behaviors).Active {
		if wanted && s.Type.Ports[port].Kind == Provide && !s.Active[port] {
			return false
		}
	}
	return true
}

// Checked reports whether one of the state's places has a check.
func (s *State) Checked() bool {
	return len(s.Type.Def.Checks) > 0 && slices.ContainsFunc(s.Places(), func(place string) bool { return s.Type.Def.Checks[place].Run != "" })
}

// CheckNeedsUsers reports whether a check of one of the state's places can pass only once the instance has its users.
func (s *State) CheckNeedsUsers() bool {
	return slices.ContainsFunc(s.Places(), func(place string) bool { return s.Type.Def.Checks[place].NeedsUsers })
}
