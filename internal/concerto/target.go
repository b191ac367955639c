package concerto

import (
	"slices"
	"strings"
	"time"
)

// Local is the reserved name of the machine that runs Terraform.
const Local = "local"

// Target is a checked configuration: every name in it refers to something.
type Target struct {
	Name        string
	Types       map[string]*Type
	Hosts       map[string]Host
	Instances   map[string]Instance
	Groups      map[string]Group
	MaxParallel int // 0: no cap
	// Reverts stands for `on_failure = "revert"` on the assembly.
	Reverts bool
	// Guarantees is in name order. It lacks those that are not known yet.
	Guarantees []Guarantee
	// Exchange is nil if there is none. There are then no exports, and no connections to other assemblies.
	Exchange *Exchange
	Exports  map[string]Export
	Unknown  Unknowns
}

// MayGoBack reports whether a failure can take something back: the assembly, a group, or an action that is not confirmed.
func (t *Target) MayGoBack() bool {
	for _, typ := range t.Types {
		if slices.ContainsFunc(typ.Transitions, func(tr Transition) bool { return tr.ConfirmWithin > 0 }) {
			return true
		}
	}
	for _, g := range t.Groups {
		if g.Reverts {
			return true
		}
	}
	return t.Reverts
}

// Unknowns says which parts of a target have no shape until apply. Unknown
// parameters, triggers, scripts and addresses are marked where they stand.
type Unknowns struct {
	// Everything is set when not even the names of the instances are known.
	Everything bool
	// Instances lists those left out of Target.Instances because their
	// presence, type, net, host key, behaviors, connections or options are unknown.
	Instances []string
	// Timing is set when an estimate, a lock, a cap or a group is unknown.
	Timing bool
	// HostStates lists the hosts whose `state` is unknown. They are planned as up.
	HostStates []string
}

// Instance is the desired state of one component.
type Instance struct {
	Type      string
	Host      string
	Behaviors []string
	// Params has a value for every parameter of the type.
	Params map[string]Value
	// Connections has no entry for a port that was left out.
	Connections map[string]Connection
	// Triggers holds canonical text by behavior.
	Triggers map[string]Value
	// Operations lists the behaviors that `run` asks for, sorted. Restart stands for one that the type need not have.
	Operations []string
	Estimates  map[string]time.Duration
	Protect    bool
	Forget     bool // on_remove = "forget"
	MovedFrom  string
	Assume     *Assumption
}

// Restart is the operation that every type has.
const Restart = "restart"

// Connection lists the providers of one use port.
type Connection struct {
	// Members is sorted by instance, then port, and has no duplicates.
	Members []PortRef `json:"members,omitempty"`
	// Group is set when the user wrote a list.
	Group          bool `json:"group,omitempty"`
	MaxUnavailable int  `json:"max_unavailable"`
}

// Assumption places an instance without running anything.
type Assumption struct {
	Places  []string // sorted
	Trigger Value
}

// PortRef names a port of an instance.
type PortRef struct {
	Instance string `json:"instance"`
	Port     string `json:"port"`
}

func (r PortRef) String() string {
	if r.Imported() {
		return r.Instance
	}
	return r.Instance + "." + r.Port
}

// Compare orders references by instance, then port.
func (r PortRef) Compare(o PortRef) int {
	if c := strings.Compare(r.Instance, o.Instance); c != 0 {
		return c
	}
	return strings.Compare(r.Port, o.Port)
}

// Value is a parameter's or a trigger's value in canonical form.
type Value struct {
	Kind Kind
	// Text is the value, a file's content, an upload's SHA-256 in lower-case
	// hex, or a secret's key.
	Text string
	// Written is what actions get in place of Text, where a collection holds
	// strings that the canonical form makes numbers or bools.
	Written string
	// Path is where an upload is read from. It is no part of the value.
	Path string
	// Version is that of an upload. While it stays the same, other content is no change.
	Version string
	// Site is zero unless the parameter has a `path`.
	Site    Site
	Unknown bool
}

// Host is a machine reached over SSH. Records store it.
type Host struct {
	Address        string            `json:"address"`
	Port           int               `json:"port,omitempty"` // 0: not given
	User           string            `json:"user,omitempty"`
	ID             string            `json:"id,omitempty"`
	Credentials    string            `json:"credentials,omitempty"`
	HostKey        string            `json:"host_key,omitempty"`
	Bastion        string            `json:"bastion,omitempty"`
	Sudo           bool              `json:"sudo,omitempty"`
	ConnectTimeout time.Duration     `json:"connect_timeout,omitempty"`
	MaxParallel    int               `json:"max_parallel_actions,omitempty"`
	State          HostState         `json:"state,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
	// AddressUnknown covers the port too.
	AddressUnknown bool `json:"-"`
	IDUnknown      bool `json:"-"`
}

// LocalAddress is the address that users of a local provider are given.
const LocalAddress = "127.0.0.1"

// HostState says whether a host is to serve.
type HostState string

const (
	HostUp HostState = ""
	// HostDrained is a host whose instances step aside, and stay there.
	HostDrained HostState = "drained"
	// HostLost is a machine that the operator vouches is off.
	HostLost HostState = "lost"
)

// VariableName is the form that a name takes in an action's environment.
func VariableName(name string) string {
	return strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}
