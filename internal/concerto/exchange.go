package concerto

import (
	"strings"
	"time"
)

// A port of another assembly is a port like any other to the engine, because a stand-in has it. A stand-in is an instance
// of a built-in type, whose transitions are moves in the exchange and not scripts.
//
//	an import, "data/sql"      (free) --lease--> (leased) --give_back--> (free)      provides its port while leased
//	an export, "export:sql"    (closed) --publish--> (open) --close--> (closed)      uses the exported port throughout

// Exchange is the directory in which assemblies meet. Records store it.
type Exchange struct {
	Host      string `json:"host"`
	Directory string `json:"directory"`
	// Wait bounds each wait for the other side.
	Wait time.Duration `json:"wait"`
}

// Export offers a provide port to other assemblies.
type Export struct {
	Port     PortRef
	WhenUsed WhenUsed
}

// WhenUsed says what becomes of a change that would close a port which is leased.
type WhenUsed string

const (
	Refuse  WhenUsed = "refuse"
	Ask     WhenUsed = "ask"
	Proceed WhenUsed = "proceed"
)

// The places, the transitions and the one port of the stand-ins. Each transition is a behavior too.
const (
	Free, Leased    = "free", "leased"
	Lease, GiveBack = "lease", "give_back"
	Closed, Open    = "closed", "open"
	Publish, Close  = "publish", "close"
	StandInPort     = "port"
)

// Limits on what an export publishes.
const (
	// MaxPublishedText keeps the data of a port within what a user's script can be given.
	MaxPublishedText = 64 << 10
	// MaxPublishedBytes applies to all exports of an assembly together, with their files.
	MaxPublishedBytes = 1 << 20
)

// Imported reports whether a reference is written as one to another assembly's port, "assembly/export".
func (r PortRef) Imported() bool { return strings.Contains(r.Instance, "/") }

// The names of the stand-ins' types, which no configuration can use.
const importType, exportType = "(import)", "(export)"

// StandsIn reports whether a type is that of the imports or the exports.
func (t *Type) StandsIn() bool { return t.Name == importType || t.Name == exportType }

// ImportType returns the type of imports. Each plan needs one of its own, since a type caches.
func ImportType() *Type {
	def := toggle(Free, Lease, Leased, GiveBack)
	def.Provides = map[string]ProvideDef{StandInPort: {During: []string{Leased}}}
	t, _ := Compile(importType, def) // The definition is sound.
	return t
}

// ExportType returns the type of exports. New data needs no transition, since each apply ends by publishing what is so.
func ExportType() *Type {
	def := toggle(Closed, Publish, Open, Close)
	def.Uses = map[string]UseDef{StandInPort: {During: []string{Close, Open, Publish}, Passive: true}}
	t, _ := Compile(exportType, def) // The definition is sound.
	return t
}

func toggle(initial, there, other, back string) Definition {
	return Definition{Initial: initial, Transitions: map[string]TransitionDef{
		there: {From: initial, To: []string{other}, Behavior: there},
		back:  {From: other, To: []string{initial}, Behavior: back},
	}}
}
