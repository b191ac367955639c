package assembly

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/journal"
)

// Service does the work for all assemblies under one provider block.
type Service struct {
	settings Settings
	dir      workDir
	// newPool and watchJournal are replaced by the test that crashes applies.
	newPool      func(host.Settings) pool
	watchJournal func(*journal.Writer) runner.Journal

	mu sync.Mutex
	// turns lets the operations of one process on one name run one after another.
	turns map[string]chan struct{}
	// destroyed has a channel for each name, which is closed when a destroy of it begins.
	destroyed map[string]chan struct{}
	// written holds the generations that this process has created.
	written map[string]bool
}

type pool interface {
	machine(host.Target) machine
	Close()
}

// machine is what an assembly needs of a host.Machine.
type machine interface {
	runner.Machine
	Connect(ctx context.Context) error
	Probe(ctx context.Context) error
	HostKeys() []string
	Lock(ctx context.Context, assembly, owner string) error
	Marker(ctx context.Context, assembly string) (string, error)
	SetMarker(ctx context.Context, assembly, content string) error
	Runs(ctx context.Context, space string) ([]string, error)
	Prune(ctx context.Context, space string, ids []string) error
	Clear(ctx context.Context, space string) error
	Collect(ctx context.Context, action host.Action) (host.Result, error)
	Check(ctx context.Context, action host.Action) (host.Result, error)
}

type hostPool struct{ *host.Pool }

func (p hostPool) machine(t host.Target) machine { return p.Machine(t) }

// New touches nothing until it is used.
func New(settings Settings) *Service {
	if settings.Logger == nil {
		settings.Logger = hclog.NewNullLogger()
	}
	return &Service{
		settings: settings, dir: workDir(cmp.Or(settings.WorkDir, ".concerto")),
		newPool:      func(s host.Settings) pool { return hostPool{host.NewPool(s)} },
		watchJournal: func(w *journal.Writer) runner.Journal { return w },
		turns:        map[string]chan struct{}{}, destroyed: map[string]chan struct{}{}, written: map[string]bool{},
	}
}

func (s *Service) pool() pool {
	return s.newPool(host.Settings{
		KnownHostsFile: s.settings.KnownHostsFile, SSHConfigFile: s.settings.SSHConfigFile, StrictHostKeys: s.settings.StrictHostKeys,
		LocalDir: s.dir.local(), Secrets: slices.Collect(maps.Values(s.settings.Secrets)), Logger: s.settings.Logger,
	})
}

func (s *Service) channel(from map[string]chan struct{}, name string, room int) chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from[name] == nil {
		from[name] = make(chan struct{}, room)
	}
	return from[name]
}

func (s *Service) created(generation string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written[generation]
}

func warning(summary, detail string) diag.Diagnostic { return diag.Warn(summary, detail)[0] }
