// Package record is what an assembly remembers between applies: enough to go
// on, to roll back or to tear down. JSON names here are the stored format.
package record

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"terraform-provider-concerto/internal/concerto"
)

// Record is the whole memory of one assembly.
type Record struct {
	Name string `json:"name"`
	// Generation tells this assembly from an earlier or later one of the same name.
	Generation string `json:"generation"`
	// Applies counts every apply. Serial moves on only after one that finished.
	Applies int `json:"applies"`
	Serial  int `json:"serial"`
	// Open is set until an apply of this serial finishes; Creating until any does.
	Open     bool `json:"open,omitempty"`
	Creating bool `json:"creating,omitempty"`
	// Creates counts the creates that have taken up an unfinished first apply.
	Creates int `json:"creates,omitempty"`
	// Digest identifies the configuration of the last apply.
	Digest string `json:"digest,omitempty"`
	// Revision counts the changes within an apply.
	Revision int `json:"revision,omitempty"`
	// LastRun is the number of the latest run.
	LastRun int `json:"last_run,omitempty"`
	// Recovered is set when a refresh has found an apply whose result was lost. It could not ask the hosts that were new in that.
	Recovered bool `json:"recovered,omitempty"`
	// Runs counts, within the serial, the runs of formats 1 and 2 that have ended under each name.
	Runs        map[string]int `json:"runs,omitempty"`
	MaxParallel int            `json:"max_parallel_actions,omitempty"`

	// RevertsAll is set from the failure of an apply until the revert of the whole assembly has ended.
	RevertsAll bool `json:"reverts_all,omitempty"`
	// Leavers holds the instances that a change which may be reverted removes, each with its group. It is replaced, never written.
	Leavers map[string]string `json:"leavers,omitempty"`

	// Spent holds, by the name of an instance that was removed, the assumption that it had taken.
	Spent map[string]string `json:"spent,omitempty"`

	// Orphans lists the roles of instances that were dropped with no evidence that they gave them up.
	Orphans []Orphan `json:"orphans,omitempty"`

	// Vacated lists the machines whose last instance has gone, and that still hold the assembly's files.
	Vacated []Vacancy `json:"vacated,omitempty"`

	// Exchange is nil if there is none. Holders lists, by export, the leases that were last seen there. It is replaced,
	// never written.
	Exchange *Exchange           `json:"exchange,omitempty"`
	Holders  map[string][]Holder `json:"holders,omitempty"`

	// Overheads and Departed serve the estimates, oldest first.
	Overheads []Overhead `json:"overheads,omitempty"`
	Departed  []Departed `json:"departed,omitempty"`

	// Types and Blobs are keyed by a digest, so each is stored once.
	Types     map[string]StoredType `json:"types,omitempty"`
	Blobs     map[string]string     `json:"blobs,omitempty"`
	Machines  map[string]Machine    `json:"machines,omitempty"`
	Instances map[string]*Instance  `json:"instances,omitempty"`
	Groups    map[string]Group      `json:"groups,omitempty"`

	compiled map[string]*concerto.Type
	typeKeys map[*concerto.Type]string
	blobKeys map[string]string
}

// StoredType is a type under the name that the configuration gave it.
type StoredType struct {
	Name       string              `json:"name"`
	Definition concerto.Definition `json:"definition"`
}

// Instance is where one component is and what it has taken in.
type Instance struct {
	Kind Kind   `json:"-"`
	Type string `json:"type"`
	Host string `json:"host"`
	// Born is the apply that added it, which tells it from a namesake that it replaced.
	Born int `json:"born"`
	// FirstName is the name that it had before any `moved_from`, if it has had another.
	FirstName string   `json:"first_name,omitempty"`
	Places    []string `json:"places,omitempty"`
	// Behaviors is the part of the desired list that has begun.
	Behaviors []string          `json:"behaviors,omitempty"`
	Params    map[string]Param  `json:"params,omitempty"`
	Uses      map[string]Use    `json:"uses,omitempty"`
	Outputs   map[string]string `json:"outputs,omitempty"`
	// Shelved holds outputs that the type no longer declares. They return if it does again.
	Shelved map[string]string `json:"shelved,omitempty"`
	// Triggers and Assumed hold digests of the values last acted on.
	Triggers  map[string]string        `json:"triggers,omitempty"`
	Assumed   string                   `json:"assumed,omitempty"`
	Estimates map[string]time.Duration `json:"estimates,omitempty"`
	Durations Durations                `json:"durations,omitempty"`
	Protect   bool                     `json:"protect,omitempty"`
	Forget    bool                     `json:"forget,omitempty"`

	// Operated lists the operations that it has run in an apply that has not come to its end.
	Operated []string `json:"operated,omitempty"`

	// FirstDeployment is set from its addition until it first reaches its goal.
	FirstDeployment bool `json:"first_deployment,omitempty"`
	// Vouched is set from the taking of an assumption until an apply finishes.
	Vouched bool `json:"vouched,omitempty"`

	Progress *Progress `json:"progress,omitempty"`
	// Undo lists transitions whose scripts must run before anything else.
	Undo []string `json:"undo,omitempty"`
	// Attempted holds, for an entry of Undo, the failed attempt that it cleans up after. attemptKey gives its key.
	Attempted map[string]Token `json:"attempted,omitempty"`
	SideRuns  []SideRun        `json:"side_runs,omitempty"`
	// Drift maps each place whose check failed to a digest of that check.
	Drift map[string]string `json:"drift,omitempty"`
	// Repairing is set from a failed check, or other cause for doubt, until the checks pass.
	Repairing bool    `json:"repairing,omitempty"`
	Finding   Finding `json:"finding,omitempty"`
	// StillUp is set when its action out of a port has failed, and the check of the place that it was leaving passes.
	StillUp bool `json:"still_up,omitempty"`
	// Unfreed names the claims that it may still hold although its tokens are outside them.
	Unfreed []string `json:"unfreed,omitempty"`
	// FailedUndos lists the undos that failed while a role was in doubt. Their success is still the evidence to wait for.
	FailedUndos []string `json:"failed_undos,omitempty"`
	// Returning is set from the loss of its host until it has left the ports that it was in then.
	Returning bool `json:"returning,omitempty"`
	// Unreachable is set when its host did not answer the last refresh, or its checks did not.
	Unreachable bool `json:"unreachable,omitempty"`
	// Seen holds the latest sensitive values that it has read or replaced. Its files may still show them.
	Seen []Value `json:"seen,omitempty"`
	// Seals holds a keyed hash of each secret that it has applied or read. The key is in its machine's marker only.
	// The map is replaced, never written.
	Seals map[string]string `json:"seals,omitempty"`

	// Files holds the paths of its files. Holder is its name in the hosts' books on them, which no renaming changes.
	Files  map[string]Placed `json:"files,omitempty"`
	Holder string            `json:"holder,omitempty"`

	Membership
	Past

	// Import and WhenUsed are for the stand-ins of an import and of an export.
	Import   *Import           `json:"import,omitempty"`
	WhenUsed concerto.WhenUsed `json:"when_used,omitempty"`

	// copies names the outputs that hold a sensitive value without being declared so. MarkSensitive finds them.
	copies []string
}

// Param is a parameter's value in effect.
type Param struct {
	Value Value `json:"value"`
	// Next waits for a transition that applies it.
	Next *Value `json:"next,omitempty"`
	// Fresh is set until the value is first applied or the instance is deployed.
	Fresh bool `json:"fresh,omitempty"`
	// Dirty is set when the machine may hold some other value.
	Dirty bool `json:"dirty,omitempty"`
	// Path is where the wanted value of an upload is read from.
	Path string `json:"path,omitempty"`
	// Newest is the edition that the provider block has of the secret in Value, if that is a later one.
	Newest int `json:"newest,omitempty"`
}

// Wanted is the value that the next applying transition sees.
func (p Param) Wanted() Value {
	if p.Next != nil {
		return *p.Next
	}
	return p.Value
}

// Pending reports whether the parameter still has to be applied.
func (p Param) Pending() bool { return p.Next != nil || p.Dirty }

// Value is a parameter or a piece of port data. Equal values compare equal.
type Value struct {
	Kind concerto.Kind `json:"kind,omitempty"`
	Text string        `json:"text,omitempty"`
	// Blob replaces Text when that is long.
	Blob string `json:"blob,omitempty"`
	// Canonical is a digest of the canonical form, where that is not the text.
	Canonical string `json:"canonical,omitempty"`
	// Edition counts how often a secret has changed under its key, for the parameter that holds it.
	Edition int `json:"edition,omitempty"`
	// Label is an upload's `version`.
	Label string `json:"label,omitempty"`
	// Site is zero unless the parameter has a `path`.
	Site concerto.Site `json:"site,omitzero"`
	// Masked marks a provider's sensitive output.
	Masked bool `json:"masked,omitempty"`
	// Unknown occurs only in a plan's working copy.
	Unknown bool `json:"-"`
}

// Use is the state of one use port.
type Use struct {
	Members        []concerto.PortRef `json:"members,omitempty"`
	Group          bool               `json:"group,omitempty"`
	MaxUnavailable int                `json:"max_unavailable"`
	// Entered is set once the instance has been in the port; Read is what it saw last.
	Entered bool      `json:"entered,omitempty"`
	Read    []Binding `json:"read,omitempty"`
	// Dirty is set when the machine may hold something other than Read.
	Dirty bool `json:"dirty,omitempty"`
}

// Binding is one provider as a user saw it.
type Binding struct {
	concerto.PortRef
	Born    int              `json:"born"`
	Address string           `json:"address"`
	Data    map[string]Value `json:"data,omitempty"`
}

// Progress is a behavior in which some action has started.
type Progress struct {
	Behavior string `json:"behavior"`
	// From is where it began, and Goal where the instance was headed; nil for a removal.
	From []string `json:"from"`
	Goal []string `json:"goal,omitempty"`
	// Trigger is the digest of the trigger that it serves, or Requested; Listed is set if it is the last of Behaviors.
	Trigger string `json:"trigger,omitempty"`
	Listed  bool   `json:"listed,omitempty"`
	// Triggers is a digest of all the instance's triggers when it began, which tells a later one from them.
	Triggers string `json:"triggers,omitempty"`
	// Tokens are those that are not on Instance.Places.
	Tokens []Token `json:"tokens,omitempty"`
	// Finished lists the transitions that succeeded, in order.
	Finished []Ending `json:"finished,omitempty"`
}

// Ending is a transition and the destination that it chose.
type Ending struct {
	Transition string `json:"transition"`
	To         string `json:"to"`
}

// TokenState says how far a token's transition has come.
type TokenState string

// The states of a token that is not on a place.
const (
	Waiting TokenState = "waiting"
	Running TokenState = "running"
	Failed  TokenState = "failed"
	Done    TokenState = "done"
)

// Token is at one transition.
type Token struct {
	Transition string     `json:"transition"`
	State      TokenState `json:"state"`
	// To is the destination of a Done token.
	To string `json:"to,omitempty"`
	// Run is the run id of a Running token, and Attempt its number within that apply, from 1.
	Run     string `json:"run,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	// Undone is set on a Failed token whose host has run the undo by itself.
	Undone bool `json:"undone,omitempty"`
	// Params and Reads take effect if the action succeeds.
	Params map[string]Value     `json:"params,omitempty"`
	Reads  map[string][]Binding `json:"reads,omitempty"`
	// Files holds the version that the action gives each path.
	Files map[string]string `json:"files,omitempty"`
}

// New returns the record of an assembly that has nothing yet.
func New() *Record {
	r := &Record{}
	r.fill()
	return r
}

func (r *Record) fill() {
	r.Runs, r.Types, r.Blobs = orEmpty(r.Runs), orEmpty(r.Types), orEmpty(r.Blobs)
	r.Machines, r.Instances, r.Spent = orEmpty(r.Machines), orEmpty(r.Instances), orEmpty(r.Spent)
	r.Groups = orEmpty(r.Groups)
	r.compiled, r.typeKeys, r.blobKeys = map[string]*concerto.Type{}, map[*concerto.Type]string{}, map[string]string{}
}

func orEmpty[M ~map[string]V, V StoredType | Group | Machine | Value | Token | *Instance | string | int](m M) M {
	if m == nil {
		return M{}
	}
	return m
}

// Clone returns a copy that can be changed freely. Slices inside it are shared,
// so they are replaced and never written in place.
func (r *Record) Clone() *Record {
	c := *r
	c.Runs, c.Types, c.Blobs, c.Machines = maps.Clone(r.Runs), maps.Clone(r.Types), maps.Clone(r.Blobs), maps.Clone(r.Machines)
	c.compiled, c.typeKeys, c.blobKeys = maps.Clone(r.compiled), maps.Clone(r.typeKeys), maps.Clone(r.blobKeys)
	c.Spent, c.Groups = maps.Clone(r.Spent), maps.Clone(r.Groups)
	c.Instances = make(map[string]*Instance, len(r.Instances))
	for name, in := range r.Instances {
		c.Instances[name] = in.Clone()
	}
	return &c
}

// Clone copies an instance as Record.Clone does.
func (in *Instance) Clone() *Instance {
	c := *in
	c.Params, c.Uses, c.Outputs = maps.Clone(in.Params), maps.Clone(in.Uses), maps.Clone(in.Outputs)
	c.Triggers, c.Durations, c.Drift = maps.Clone(in.Triggers), maps.Clone(in.Durations), maps.Clone(in.Drift)
	c.Attempted, c.Shelved = maps.Clone(in.Attempted), maps.Clone(in.Shelved)
	c.Files = maps.Clone(in.Files)
	if in.Progress != nil {
		progress := *in.Progress
		progress.Tokens = append([]Token(nil), progress.Tokens...)
		progress.Finished = append([]Ending(nil), progress.Finished...)
		c.Progress = &progress
	}
	return &c
}

// Digest is a short, stable name for some text.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// KeepType stores a type and returns its key.
func (r *Record) KeepType(t *concerto.Type) string {
	key := t.Name + ":" + r.DefinitionDigest(t)
	r.Types[key], r.compiled[key] = StoredType{t.Name, t.Def}, t
	return key
}

// DefinitionDigest is equal for types that differ at most in name.
func (r *Record) DefinitionDigest(t *concerto.Type) string {
	if _, known := r.typeKeys[t]; !known {
		text, _ := json.Marshal(t.Def) // plain data cannot fail
		r.typeKeys[t] = Digest(string(text))
	}
	return r.typeKeys[t]
}

// AdoptType stores a type of another record under its key there, unless that is taken. It has been compiled before.
func (r *Record) AdoptType(key string, stored StoredType) {
	if r.compiled[key] == nil {
		r.Types[key] = stored
		r.compiled[key], _ = concerto.Compile(stored.Name, stored.Definition)
	}
}

// TypeOf is an instance's type.
func (r *Record) TypeOf(in *Instance) *concerto.Type { return r.compiled[in.Type] }

func (r *Record) compile() error {
	for key, stored := range r.Types {
		t, err := concerto.Compile(stored.Name, stored.Definition)
		if err != nil {
			return err
		}
		r.compiled[key] = t
	}
	return nil
}

// check gives each entry its kind, and makes sure that what the record names is there, so that no reader has to.
func (r *Record) check() error {
	for name, in := range r.Instances {
		if in == nil || r.TypeOf(in) == nil || r.PreviousTypeOf(in) == nil {
			return fmt.Errorf("instance %s has no type", name)
		}
		in.Kind = kindOf(name)
		if _, known := r.Machines[in.Host]; !known {
			return fmt.Errorf("instance %s has no host", name)
		}
		if _, err := in.State(r.TypeOf(in)); err != nil {
			return fmt.Errorf("instance %s: %w", name, err)
		}
	}
	return nil
}

const longText = 128

// Keep turns a configured value into a stored one.
func (r *Record) Keep(v concerto.Value) Value {
	if v.Unknown {
		return Value{Kind: v.Kind, Site: v.Site, Unknown: true}
	}
	if v.Written != "" {
		kept := r.Keep(concerto.Value{Kind: v.Kind, Text: v.Written, Site: v.Site})
		kept.Canonical = Digest(v.Text)
		return kept
	}
	if len(v.Text) <= longText {
		return Value{Kind: v.Kind, Text: v.Text, Label: v.Version, Site: v.Site}
	}
	key, known := r.blobKeys[v.Text]
	if !known {
		key = Digest(v.Text)
		r.blobKeys[v.Text], r.Blobs[key] = key, v.Text
	}
	return Value{Kind: v.Kind, Blob: key, Site: v.Site}
}

// KeepFor is Keep, but returns a value that the parameter has if the new one only spells it differently.
// A secret gets its newest edition.
func (r *Record) KeepFor(p Param, v concerto.Value) Value {
	kept := r.Keep(v)
	if kept.SameSecret(p.Value) {
		kept.Edition = p.Edition()
	}
	for _, old := range []Value{p.Value, p.Wanted()} {
		respelt := old.Kind == kept.Kind && old.Site == kept.Site && old.Edition == kept.Edition && !kept.Unknown && old.Canonical+kept.Canonical != ""
		if respelt && cmp.Or(old.Canonical, Digest(r.Text(old))) == Digest(v.Text) {
			return old
		}
	}
	return kept
}

// Text is a stored value's content.
func (r *Record) Text(v Value) string {
	if v.Blob != "" {
		return r.Blobs[v.Blob]
	}
	return v.Text
}
