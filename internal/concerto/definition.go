package concerto

import (
	"cmp"
	"time"
)

// Definition is a component type as the user wrote it, with defaults filled in.
// Records store it, so its JSON names are part of the record format.
type Definition struct {
	Initial     string                   `json:"initial"`
	Transitions map[string]TransitionDef `json:"transitions,omitempty"`
	Provides    map[string]ProvideDef    `json:"provides,omitempty"`
	Uses        map[string]UseDef        `json:"uses,omitempty"`
	Params      map[string]ParamDef      `json:"params,omitempty"`
	Checks      map[string]CheckDef      `json:"checks,omitempty"`
	// Claims maps a name, which may hold {param}, to places and transitions.
	Claims           map[string][]string `json:"claims,omitempty"`
	ManualBehaviors  []string            `json:"manual_behaviors,omitempty"`
	SensitiveOutputs []string            `json:"sensitive_outputs,omitempty"`
	// ActionsUnknown says that a script, or a setting that only matters when
	// it runs, is not known until apply.
	ActionsUnknown bool `json:"-"`
}

// TransitionDef is one action of a life cycle.
type TransitionDef struct {
	From string `json:"from"`
	// To has several places for a switch; plans assume the first.
	To       []string `json:"to"`
	Behavior string   `json:"behavior"`
	Run      string   `json:"run,omitempty"`
	// Estimate is nil when none was declared.
	Estimate    *time.Duration `json:"estimate,omitempty"`
	Outputs     []string       `json:"outputs,omitempty"`
	Timeout     time.Duration  `json:"timeout,omitempty"`
	Retries     int            `json:"retries,omitempty"`
	RetryDelay  time.Duration  `json:"retry_delay,omitempty"`
	Undo        string         `json:"undo,omitempty"`
	Destructive bool           `json:"destructive,omitempty"`
	Locks       []string       `json:"locks,omitempty"`
	// Sudo is nil when the host decides.
	Sudo *bool `json:"sudo,omitempty"`
	// User is the account that runs the script. It wins over Sudo.
	User    string `json:"user,omitempty"`
	Reboots bool   `json:"reboots,omitempty"`
	// ConfirmWithin is 0 unless the host is to run Undo by itself when no new log-in follows the script in that time.
	ConfirmWithin time.Duration `json:"confirm_within,omitempty"`
	// Final stands for `revert = false`.
	Final bool `json:"final,omitempty"`
}

// ProvideDef is a service that is up while a token is on one of its places.
type ProvideDef struct {
	During []string `json:"during"`
	Data   []string `json:"data,omitempty"`
}

// UseDef is a need for another instance's provide port.
type UseDef struct {
	During    []string `json:"during"`
	AppliedBy []string `json:"applied_by,omitempty"`
	// Passive stands for `applied_by = []`: new providers and new data need no action.
	Passive bool `json:"passive,omitempty"`
}

// ParamDef declares a parameter. Its default is already in each instance's values.
type ParamDef struct {
	AppliedBy []string `json:"applied_by,omitempty"`
	Kind      Kind     `json:"kind,omitempty"`
	// File is nil without a `path`.
	File *FileDef `json:"file,omitempty"`
}

// CheckDef tells whether an instance that rests on a place is still healthy.
type CheckDef struct {
	Run      string        `json:"run"`
	Fallback string        `json:"fallback"`
	Undo     string        `json:"undo,omitempty"`
	Timeout  time.Duration `json:"timeout"`
	Sudo     *bool         `json:"sudo,omitempty"`
	User     string        `json:"user,omitempty"`
	// HealthyWithin is 0 for the default.
	HealthyWithin time.Duration `json:"healthy_within,omitempty"`
	// NeedsUsers stands for `healthy_within = 0`: users enter at once, and the check comes after them.
	NeedsUsers bool `json:"needs_users,omitempty"`
}

// Patience is how long a service that is back may take to pass the check.
func (c CheckDef) Patience() time.Duration { return cmp.Or(c.HealthyWithin, 10*c.Timeout) }

// Kind says how a parameter's value reaches an action.
type Kind string

// The kinds of parameter. Text is the zero value.
const (
	Text   Kind = ""
	File   Kind = "file"
	Upload Kind = "upload"
	Secret Kind = "secret"
)
