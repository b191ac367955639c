// Package assembly refreshes, plans, applies and destroys one assembly. It
// knows nothing of Terraform's types.
package assembly

import (
	"github.com/hashicorp/go-hclog"

	"terraform-provider-concerto/internal/concerto"
)

// Settings is the provider block.
type Settings struct {
	Credentials map[string]Credentials
	Secrets     map[string]string
	// Unknown is set during a plan in which part of the block is not known yet.
	Unknown           bool
	KnownHostsFile    string
	SSHConfigFile     string
	StrictHostKeys    bool
	ForgetUnreachable bool
	SkipChecks        bool
	WorkDir           string
	// Progress turns on live lines on the terminal.
	Progress bool
	Logger   hclog.Logger
}

// Credentials log in to a host.
type Credentials struct {
	PrivateKey, Passphrase, Certificate, Password, SudoPassword string
}

// State is what Terraform stores of an assembly, beside its arguments.
type State struct {
	ID     string
	Record string
	Status map[string]Status
	// LastRun is nil after a refresh, which leaves it as it was.
	LastRun *LastRun
}

// Status is where one instance is, or will be.
type Status struct {
	Places []string
	// Condition is "ok", "drifted", "failed" or "unfinished".
	Condition                 string
	Outputs, SensitiveOutputs Outputs
}

// Outputs holds the outputs of one instance. Only a Preview has unknown ones.
type Outputs struct {
	Known   map[string]string
	Unknown []string
	// NamesUnknown is set when not even the set of names is known.
	NamesUnknown bool
}

// LastRun sums up an apply.
type LastRun struct {
	Seconds float64
	Actions int
	Report  string
}

// Preview is the result of planning.
type Preview struct {
	// Idle is set when an apply would have nothing to run, collect or record,
	// so that equal arguments make an empty plan.
	Idle bool
	// Plan is nil while an unknown value could change it.
	Plan *Plan
	// Status is nil while the instances' names or goals are unknown.
	Status map[string]Status
}

// Plan is the `plan` attribute.
type Plan struct {
	EstimatedSeconds, MinSeconds, MaxSeconds float64
	Behaviors                                map[string][]string
	CriticalPath                             []string
	DowntimeSeconds                          map[string]float64
	TornDown                                 []string
	Program                                  string
	// Unestimated counts the actions with neither a measurement nor an estimate.
	Unestimated int
}

// Change is an approved create or update.
type Change struct {
	// Record is empty for a create.
	Record string
	Target *concerto.Target
	// Approved is the plan that the user saw, or nil if it was unknown.
	Approved *Plan
}

// Removal is an approved destroy.
type Removal struct {
	Record string
	// BeforeCreate is set when Terraform deletes only to replace a tainted object.
	BeforeCreate bool
	// Successor is then the name that the create will have, or empty if that is not known yet.
	Successor string
}
