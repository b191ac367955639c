package assembly

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/journal"
)

// world stands in for machines, so that a test can crash an apply at an exact
// point. Real hosts and real kills are covered by e2e and its soak test.
type world struct {
	t  *testing.T
	mu sync.Mutex
	// markers and runs are keyed by address first.
	markers map[string]string
	runs    map[string]*claim
	seed    uint64
	// virtual is set on a virtual clock. Each request to a machine then takes a time of its own, so they have one order.
	virtual bool
	// script is called under the lock when an action begins and when it ends, and gives its result then.
	script func(a host.Action, ended bool) host.Result
	// pace gives the least time that an action takes. Only a virtual clock has time for much.
	pace map[string]time.Duration
	down map[string]bool
	// locked, if set, gives the error with which a machine refuses its lock.
	locked func() error
	// final, if set, reports whether a marker tells that its apply has returned. No process dies once it writes one.
	final func(marker string) bool
	// lostUploads holds the hashes of the uploads that cannot be had.
	lostUploads map[string]bool
	// shared holds the files of exchanges, by address and directory.
	shared map[string]map[string]string
}

type claim struct {
	facts  []string
	done   chan struct{}
	result host.Result
}

func newWorld(t *testing.T, seed uint64) *world {
	return &world{
		t: t, markers: map[string]string{}, runs: map[string]*claim{}, down: map[string]bool{}, seed: seed, shared: map[string]map[string]string{},
		script: func(host.Action, bool) host.Result { return host.Result{Outcome: host.Succeeded} },
	}
}

// onVirtualClock runs a story in a world whose events depend on the seed alone, however busy the real machine is.
func onVirtualClock(t *testing.T, seed uint64, story func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, seed)
		w.virtual = true
		defer func() {
			if t.Failed() {
				t.Logf("the seed is %d", seed)
			}
			// Actions outlive a killed apply.
			time.Sleep(time.Hour)
		}()
		story(t, w)
	})
}

// span is a duration below most, which depends on the seed and on what takes it.
func (w *world) span(most time.Duration, what ...string) time.Duration {
	sum := sha256.Sum256(fmt.Append(nil, w.seed, what))
	return 1 + time.Duration(binary.BigEndian.Uint64(sum[:])%uint64(most))
}

// savesWhatItFinishes leaves out the kills between an apply's end and the saving of its state. Without the
// work directory, that state is just one that is older than a finished apply, and is refused.
func (tf *terraform) savesWhatItFinishes() {
	tf.final = func(marker string) bool {
		return strings.Contains(marker, `"finished":true`) || (tf.stored == "" || tf.tainted) && strings.Contains(marker, `"state":"owned"`)
	}
}

// process is one life of the provider.
type process struct {
	*Service
	world *world
	dir   string
	ctx   context.Context
	stop  context.CancelFunc
	// fuse counts the boundaries left until the crash; it is negative for none.
	fuse int
	// remains is a copy of the journals as they were at the crash.
	remains map[string][]byte
}

func (w *world) start(dir string, fuse int) *process {
	p := &process{Service: New(Settings{WorkDir: dir, Secrets: map[string]string{"k": "hunter2"}}), world: w, dir: dir, fuse: fuse}
	p.ctx, p.stop = context.WithCancel(w.t.Context())
	p.peers.patience = time.Millisecond
	p.newPool = func(host.Settings) fleet.Pool { return p }
	p.watchJournal = func(writer *journal.Writer) runner.Journal { return crashingJournal{p, writer} }
	return p
}

var errCrashed = errors.New("crashed")

// boundary is a point at which the process may die. Once dead, it has no effect on anything.
func (p *process) boundary() error {
	if p.fuse == 0 && p.remains == nil {
		p.remains = map[string][]byte{}
		paths, _ := filepath.Glob(filepath.Join(p.dir, "journal", "*"))
		for _, path := range paths {
			p.remains[filepath.Base(path)], _ = os.ReadFile(path)
		}
		p.stop()
	}
	if p.remains != nil {
		return errCrashed
	}
	p.fuse--
	return nil
}

// do makes a change between two boundaries.
func (p *process) do(change func() error) error {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	if err := p.boundary(); err != nil {
		return err
	}
	return errors.Join(change(), p.boundary())
}

type crashingJournal struct {
	*process
	writer *journal.Writer
}

func (j crashingJournal) Append(entry journal.Entry) error {
	return j.do(func() error { return j.writer.Append(entry) })
}

func (p *process) Close() {}

func (p *process) Machine(t host.Target) fleet.Machine {
	return fakeMachine{p, concerto.Host{Address: t.Address}.Endpoint().Address}
}

type fakeMachine struct {
	*process
	address string
}

// travel is the way of a request to the machine.
func (m fakeMachine) travel(request ...string) {
	if m.world.virtual {
		time.Sleep(m.world.span(200*time.Microsecond, append(request, m.address)...))
	}
}

func (m fakeMachine) Probe(context.Context, time.Duration) error {
	m.travel("probe")
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	if m.world.down[m.address] {
		return fmt.Errorf("%w: %s", host.ErrUnreachable, m.address)
	}
	return nil
}

func (m fakeMachine) Connect(ctx context.Context) error                 { return m.Probe(ctx, 0) }
func (m fakeMachine) HostKeys() []string                                { return []string{"key of " + m.address} }
func (m fakeMachine) Foresee(host.Survey)                               {}
func (m fakeMachine) Peek(context.Context, host.Action) ([]byte, error) { return nil, nil }

func (m fakeMachine) Reserve(context.Context, host.Action) (func(), error) { return func() {}, nil }

func (m fakeMachine) Cancel(context.Context, string, string) error { return nil }

func (m fakeMachine) Survey(ctx context.Context, s host.Survey) (host.Sighting, error) {
	if s.Owner != "" && m.world.locked != nil {
		if err := m.world.locked(); err != nil {
			return host.Sighting{}, err
		}
	}
	runs, err := m.Runs(ctx, s.Space)
	seen := host.Sighting{Markers: map[string]string{}, Runs: runs}
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	for _, name := range s.Markers {
		seen.Markers[name] = m.world.markers[m.address+"/"+name]
	}
	return seen, err
}

func (m fakeMachine) SetMarker(_ context.Context, name, content string) error {
	m.travel("marker")
	m.world.mu.Lock()
	if m.world.final != nil && m.world.final(content) && m.remains == nil {
		m.fuse = -1
	}
	m.world.mu.Unlock()
	return m.do(func() error {
		if m.world.markers[m.address+"/"+name] = content; content == "" {
			delete(m.world.markers, m.address+"/"+name)
		}
		return nil
	})
}

func (m fakeMachine) Part(ctx context.Context, name, marker string) error {
	return m.SetMarker(ctx, name, marker)
}

func (m fakeMachine) Runs(_ context.Context, space string) ([]string, error) {
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	var ids []string
	for _, key := range slices.Sorted(maps.Keys(m.world.runs)) {
		if id, here := strings.CutPrefix(key, m.address+"/"+space+"/"); here {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (m fakeMachine) Receipts(_ context.Context, space string, ids []string) (map[string]host.Receipt, error) {
	m.travel("receipts")
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	receipts := map[string]host.Receipt{}
	for _, id := range ids {
		c := m.world.runs[m.address+"/"+space+"/"+id]
		found := host.Receipt{Facts: c.facts}
		if c.result.Outcome == host.Succeeded {
			found.Outputs = map[string]string{}
			maps.Copy(found.Outputs, c.result.Outputs)
		}
		receipts[id] = found
	}
	return receipts, nil
}

func (m fakeMachine) Prune(_ context.Context, space string, ids []string, _ ...string) error {
	m.travel("prune")
	return m.do(func() error {
		for _, id := range ids {
			delete(m.world.runs, m.address+"/"+space+"/"+id)
		}
		return nil
	})
}

func (m fakeMachine) HasUpload(_ context.Context, _ string, upload host.Upload) (bool, error) {
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	return !m.world.lostUploads[upload.SHA256], nil
}

func (m fakeMachine) Clear(ctx context.Context, space string) error {
	ids, _ := m.Runs(ctx, space)
	return m.Prune(ctx, space, ids)
}

func (m fakeMachine) Run(ctx context.Context, a host.Action) (host.Result, error) {
	w, key := m.world, m.address+"/"+a.Space+"/"+a.ID
	earlier := true
	m.travel("run", a.ID)
	err := m.do(func() error {
		if w.down[m.address] {
			return fmt.Errorf("%w: %s", host.ErrUnreachable, m.address)
		}
		if w.runs[key] != nil {
			return nil
		}
		r := &claim{facts: a.Facts, done: make(chan struct{})}
		w.runs[key], earlier = r, false
		w.script(a, false)
		time.AfterFunc(w.pace[a.Script]+w.span(1500*time.Microsecond, a.ID), func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			r.result = w.script(a, true)
			close(r.done)
		})
		return nil
	})
	if err != nil {
		return host.Result{}, err
	}
	result, err := m.Collect(ctx, a)
	result.Earlier = earlier
	return result, err
}

func (m fakeMachine) Collect(_ context.Context, a host.Action) (host.Result, error) {
	m.world.mu.Lock()
	r := m.world.runs[m.address+"/"+a.Space+"/"+a.ID]
	m.world.mu.Unlock()
	if r == nil {
		return host.Result{Outcome: host.NotStarted}, nil
	}
	<-r.done
	m.travel("collect", a.ID)
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	return r.result, m.boundary()
}

func (m fakeMachine) Check(_ context.Context, a host.Action) (host.Result, error) {
	m.travel("check", a.Env["CONCERTO_INSTANCE"], a.Script)
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	if m.world.down[m.address] {
		return host.Result{}, fmt.Errorf("%w: %s", host.ErrUnreachable, m.address)
	}
	return m.world.script(a, true), nil
}

// Share lets the process die between any two edits.
func (m fakeMachine) Share(ctx context.Context, e host.ShareRequest) (host.Listing, error) {
	w, key := m.world, m.address+":"+e.Directory
	if err := errors.Join(m.Probe(ctx, 0), ctx.Err()); err != nil {
		return host.Listing{}, err
	}
	found := host.Listing{Now: time.Now().Truncate(time.Second), Files: map[string]string{}, Refused: map[string]string{}}
	for _, edit := range e.Edits {
		err := m.do(func() error {
			if w.shared[key] == nil {
				w.shared[key] = map[string]string{}
			}
			if _, there := w.shared[key][edit.Name]; there && edit.New {
				found.Refused[edit.Name] = "File exists"
			} else if w.shared[key][edit.Name] = edit.Content; edit.Content == "" {
				delete(w.shared[key], edit.Name)
			}
			return nil
		})
		if err != nil {
			return host.Listing{}, err
		}
	}
	m.travel("share", fmt.Sprint(e.Reads))
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, content := range w.shared[key] {
		for _, s := range e.Reads {
			if slices.ContainsFunc(s.Patterns, func(pattern string) bool { matches, _ := filepath.Match(pattern, name); return matches }) {
				found.Files[name] = content
			}
		}
	}
	return found, nil
}

func (p *process) plan(stored string, target *concerto.Target) (preview.Preview, diag.List) {
	if stored != "" {
		return p.Plan(stored, target)
	}
	expected, _, diagnostics := p.PlanCreate(p.ctx, target, "")
	return expected, diagnostics
}

// converge does what `terraform apply` does, and returns the state that it would save.
func (p *process) converge(stored string, target *concerto.Target) (string, diag.List) {
	if stored != "" {
		state, diagnostics := p.Refresh(p.ctx, stored)
		if state == nil {
			return stored, diagnostics
		}
		stored = state.Record
	}
	expected, diagnostics := p.plan(stored, target)
	if diagnostics.Failed() || expected.Idle {
		return stored, diagnostics
	}
	state, diagnostics := p.Apply(p.ctx, Change{Record: stored, Target: target, Approved: expected.Plan})
	if state != nil {
		stored = state.Record
	}
	return stored, diagnostics
}

func (w *world) mustConverge(dir, stored string, target *concerto.Target) string {
	w.t.Helper()
	p := w.start(dir, -1)
	stored, diagnostics := p.converge(stored, target)
	if diagnostics.Failed() {
		w.t.Fatalf("the apply failed: %+v", diagnostics)
	}
	if preview, diagnostics := p.Plan(stored, target); !preview.Idle {
		w.t.Fatalf("the next plan is not empty: %+v", diagnostics)
	}
	return stored
}
