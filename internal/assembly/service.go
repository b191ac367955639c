// Package assembly refreshes, plans, applies and destroys one assembly, by
// putting the other packages to work. It knows nothing of Terraform's types.
// apply.go tells an apply in a page.
package assembly

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/journal"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/store/workdir"
)

// Settings is the provider block.
type Settings struct {
	Credentials map[string]host.Credentials
	Secrets     map[string]string
	// Unknown is set during a plan in which part of the block is not known yet.
	Unknown           bool
	KnownHostsFile    string
	SSHConfigFile     string
	StrictHostKeys    bool
	ForgetUnreachable bool
	SkipChecks        bool
	WorkDir           string
	// Resume is a generation that the user knows to be in no state, so that a create may take it up.
	Resume string
	// Progress turns on live lines on the terminal.
	Progress bool
	// ProgressFile, if set, takes those lines instead.
	ProgressFile string
	// OmitProgram leaves `plan.program` empty.
	OmitProgram bool
	Logger      hclog.Logger
}

// State is what Terraform stores of an assembly, beside its arguments.
type State struct {
	ID     string
	Record string
	Status map[string]preview.Status
	// Inherited is set by a create that has gone on with a first apply of which Terraform knew nothing.
	Inherited bool
	// LastRun is nil after a refresh, which leaves it as it was.
	LastRun *LastRun
}

// LastRun sums up an apply.
type LastRun struct {
	Seconds float64
	Actions int
	Report  string
	// Outcome tells the user what has happened, if anything has.
	Outcome diag.List
}

func stateOf(r *record.Record, encoded string) *State {
	return &State{ID: r.Generation, Record: encoded, Status: preview.StatusOf(r)}
}

// Service does the work for all assemblies under one provider block.
type Service struct {
	settings Settings
	dir      workdir.Dir
	peers    *peers
	// stopping is set once Terraform has asked the provider to stop, and so waits for its answers.
	stopping atomic.Bool
	// newPool, watchJournal and newPermit are replaced by tests.
	newPool      func(host.Settings) fleet.Pool
	watchJournal func(*journal.Writer) runner.Journal
	newPermit    func(named []string) runner.Permit
}

// New touches nothing until it is used.
func New(settings Settings) *Service {
	if settings.Logger == nil {
		settings.Logger = hclog.NewNullLogger()
	}
	return &Service{
		settings: settings, dir: workdir.Dir(cmp.Or(settings.WorkDir, ".concerto")), peers: newPeers(),
		newPool: fleet.SSHPool, newPermit: runner.NewPermit, watchJournal: func(w *journal.Writer) runner.Journal { return w },
	}
}

// WorkDir is where the provider keeps its own files.
func (s *Service) WorkDir() string { return string(s.dir) }

// Stop tells that Terraform is about to cancel the calls under way, and will save what they return.
// A call that is cancelled without it has lost its Terraform.
func (s *Service) Stop() { s.stopping.Store(true) }

// OmitsProgram reports whether plans are to be shown without their program.
func (s *Service) OmitsProgram() bool { return s.settings.OmitProgram }

func (s *Service) keys() preview.Keys {
	filled := func(key string) bool { return strings.TrimSpace(s.settings.Secrets[key]) != "" }
	return preview.Keys{
		EmptySecrets: slices.DeleteFunc(slices.Sorted(maps.Keys(s.settings.Secrets)), filled),
		Credentials:  slices.Sorted(maps.Keys(s.settings.Credentials)),
		Secrets:      slices.Sorted(maps.Keys(s.settings.Secrets)),
		Unknown:      s.settings.Unknown,
	}
}

func (s *Service) access() fleet.Access {
	block := s.settings
	return fleet.Access{
		Credentials: block.Credentials, CheckCredentials: s.keys().CheckCredentials, NewPool: s.newPool,
		Settings: host.Settings{
			KnownHostsFile: block.KnownHostsFile, SSHConfigFile: block.SSHConfigFile, StrictHostKeys: block.StrictHostKeys,
			LocalDir: s.dir.Local(), Secrets: slices.Collect(maps.Values(block.Secrets)), Logger: block.Logger,
		},
	}
}

func decode(stored string) (*record.Record, diag.List) {
	r, err := record.Decode(stored)
	if err != nil {
		return nil, diag.Fail("The assembly's record cannot be read", diag.Sentence(err))
	}
	return r, nil
}

// recall opens a record from the state, with what its journal knows beyond it.
func (s *Service) recall(stored string) (workdir.Recalled, diag.List) {
	r, diagnostics := decode(stored)
	if r == nil {
		return workdir.Recalled{}, diagnostics
	}
	return s.dir.Recall(r)
}
