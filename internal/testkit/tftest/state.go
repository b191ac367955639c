//go:build unix

package tftest

import (
	"encoding/json"
	"slices"
)

// Assembly holds the results of a concerto_assembly. In a plan, unknown ones are zero.
type Assembly struct {
	ID               string                       `json:"id"`
	Record           string                       `json:"record"`
	Plan             *Plan                        `json:"plan"`
	Status           map[string]Status            `json:"status"`
	SensitiveOutputs map[string]map[string]string `json:"sensitive_outputs"`
	UploadSHA256     map[string]string            `json:"upload_sha256"`
	LastRun          LastRun                      `json:"last_run"`
}

// Plan is the `plan` attribute.
type Plan struct {
	EstimatedSeconds float64             `json:"estimated_seconds"`
	MinSeconds       float64             `json:"min_seconds"`
	MaxSeconds       float64             `json:"max_seconds"`
	Behaviors        map[string][]string `json:"behaviors"`
	CriticalPath     []string            `json:"critical_path"`
	DowntimeSeconds  map[string]float64  `json:"downtime_seconds"`
	TornDown         []string            `json:"torn_down"`
	Destructive      []string            `json:"destructive"`
	Program          string              `json:"program"`
}

// Status is an entry of the `status` attribute.
type Status struct {
	Places    []string          `json:"places"`
	Outputs   map[string]string `json:"outputs"`
	Condition string            `json:"condition"`
}

// LastRun is the `last_run` attribute.
type LastRun struct {
	Seconds float64 `json:"seconds"`
	Actions int     `json:"actions"`
	Report  string  `json:"report"`
}

// PlanFile is where SavePlan leaves its plan; pass it to Apply.
const PlanFile = "saved.tfplan"

const assemblyType = "concerto_assembly"

// State returns the first assembly in the default workspace's state file, or nil. It starts no process.
func (w *Workspace) State() *Assembly {
	w.t.Helper()
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct{ Attributes json.RawMessage }
		}
	}
	if text := w.Read("terraform.tfstate"); text != "" {
		w.check(json.Unmarshal([]byte(text), &state))
	}
	for _, resource := range state.Resources {
		if resource.Type == assemblyType && len(resource.Instances) > 0 {
			var assembly Assembly
			w.check(json.Unmarshal(resource.Instances[0].Attributes, &assembly))
			return &assembly
		}
	}
	return nil
}

// RestoreState does what a user would when the CLI was killed while it rewrote its state file.
func (w *Workspace) RestoreState() {
	w.t.Helper()
	if !json.Valid([]byte(w.Read("terraform.tfstate"))) {
		w.Write("terraform.tfstate", w.Read("terraform.tfstate.backup"))
	}
}

// Change is what a plan holds for an assembly.
type Change struct {
	Assembly
	// Actions is Terraform's list, such as ["update"] or ["no-op"].
	Actions []string
	// Result is the output of the plan command.
	Result Result
}

// SavePlan plans into PlanFile, and returns the change of the first assembly as `show -json` gives it.
func (w *Workspace) SavePlan(args ...string) Change {
	w.t.Helper()
	change := Change{Result: w.Plan(slices.Concat([]string{"-out=" + PlanFile}, args)...)}
	var plan struct {
		Changes []struct {
			Type   string
			Change struct {
				Actions []string
				After   json.RawMessage
			}
		} `json:"resource_changes"`
	}
	w.check(json.Unmarshal([]byte(w.Run("show", "-json", PlanFile).OK().Stdout), &plan))
	for _, resource := range plan.Changes {
		if resource.Type == assemblyType {
			change.Actions = resource.Change.Actions
			w.check(json.Unmarshal(resource.Change.After, &change.Assembly))
			return change
		}
	}
	w.t.Fatal("the plan has no assembly")
	return change
}
