package assembly

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

func (s *Service) credentials(m record.Machine) (host.Credentials, error) {
	c, known := s.settings.Credentials[cmp.Or(m.Credentials, "default")]
	if !known && m.Credentials != "" && m.Credentials != "default" {
		return host.Credentials{}, fmt.Errorf("the provider block has no credentials %q (it has: %s)",
			m.Credentials, cmp.Or(list(slices.Sorted(maps.Keys(s.settings.Credentials)), 8), "none"))
	}
	return host.Credentials(c), nil
}

func (s *Service) hostTarget(machines map[string]record.Machine, key string) (host.Target, error) {
	if key == concerto.Local {
		return host.Target{Local: true}, nil
	}
	m := machines[key]
	credentials, err := s.credentials(m)
	target := host.Target{
		Address: m.Address, Port: m.Port, User: m.User, HostKey: m.HostKey, PinnedKey: m.PinnedKey, Rebuilt: m.Rebuilt,
		Credentials: credentials, ConnectTimeout: m.ConnectTimeout,
	}
	if err == nil && m.Bastion != "" {
		var bastion host.Target
		bastion, err = s.hostTarget(machines, m.Bastion)
		target.Bastion = &bastion
	}
	return target, err
}

// fleet is the machines of one apply. Each is surveyed first, which changes
// nothing there, and claimed only once no machine has objected.
type fleet struct {
	service *Service
	pool    pool
	// machines is the record's table as the apply found it.
	machines map[string]record.Machine
	name     string
	owner    string
	ours     marker
	knows    knowledge
	// unvouched is as in operation.
	unvouched string
	// limited is set when a lock or a cap applies to some action.
	limited bool
	sites   map[string]*site
}

// site is one machine in one apply. Its fields are read only after the channel that covers them is closed.
type site struct {
	key     string
	machine machine
	// tried is closed after the first attempt to connect has failed, or the survey is done.
	tried, surveyed, claimed chan struct{}
	reached                  bool
	err                      error
	found                    marker
	space                    string
	old                      []string
	unknown                  []record.RunID
	// overruled is set when `assume` sets the unknown runs aside.
	overruled bool
	claimErr  error
}

// refusal is a machine's objection to the whole apply.
type refusal struct {
	summary, detail string
	// foreign is set when another generation owns the name there.
	foreign bool
}

const (
	nameTaken    = "The name is taken on a host"
	staleJournal = "The journal tells of an apply that a host does not know"
)

func (r *refusal) Error() string { return r.detail }

func (s *Service) newFleet(start *record.Record, knows knowledge, digest string) *fleet {
	ours := marker{Format: markerFormat, Generation: start.Generation, Creates: start.Creates, Serial: knows.serial, Digest: digest, State: owned}
	if start.Creating {
		ours.State = creating
	}
	return &fleet{
		service: s, pool: s.pool(), machines: maps.Clone(start.Machines), name: start.Name, owner: rand.Text(),
		ours: ours, knows: knows, limited: limited(start), sites: map[string]*site{},
	}
}

func limited(r *record.Record) bool {
	for _, m := range r.Machines {
		if m.MaxParallel > 0 {
			return true
		}
	}
	for _, t := range r.Types {
		for _, tr := range t.Definition.Transitions {
			if len(tr.Locks) > 0 {
				return true
			}
		}
	}
	return r.MaxParallel > 0
}

// approach starts to survey a machine, giving up on connecting after patience if that is not 0.
func (f *fleet) approach(ctx context.Context, key string, patience time.Duration, persist bool) {
	if f.sites[key] != nil {
		return
	}
	st := &site{key: key, tried: make(chan struct{}), surveyed: make(chan struct{}), claimed: make(chan struct{})}
	f.sites[key] = st
	target, err := f.service.hostTarget(f.machines, key)
	st.machine, st.err = f.pool.machine(target), err
	go func() {
		tried := sync.OnceFunc(func() { close(st.tried) })
		defer tried()
		defer close(st.surveyed)
		if st.err == nil {
			st.err = f.connect(ctx, st, patience, persist, tried)
		}
		if st.reached = st.err == nil; st.reached {
			// A host can answer keepalives while its shell hangs, as on a dead NFS home.
			limit := max(cmp.Or(f.machines[key].ConnectTimeout, time.Minute), hangPatience)
			limited, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			if st.err = f.survey(limited, st); errors.Is(st.err, context.DeadlineExceeded) {
				st.err = fmt.Errorf("it accepted the log-in, but did not read the assembly's marker within %s", limit)
			}
		}
	}()
}

func (f *fleet) connect(ctx context.Context, st *site, patience time.Duration, persist bool, tried func()) error {
	m := f.machines[st.key]
	first, cancel := context.WithTimeout(ctx, min(cmp.Or(m.ConnectTimeout, probePatience), probePatience))
	defer cancel()
	err := st.machine.Probe(first)
	if err == nil || !persist || errors.Is(err, host.ErrHostKey) || errors.Is(err, host.ErrUnknownHostKey) {
		return err
	}
	tried()
	if patience == 0 {
		return st.machine.Connect(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if again := st.machine.Connect(limited); again == nil || limited.Err() == nil {
		return again
	}
	return err
}

func address(m record.Machine) string {
	text := fmt.Sprintf("%s port %d", m.Address, cmp.Or(m.Port, 22))
	if m.User != "" {
		text = m.User + "@" + text
	}
	return text
}

func (f *fleet) survey(ctx context.Context, st *site) error {
	entry, name := f.machines[st.key], record.HostName(st.key)
	if err := st.machine.Lock(ctx, f.name, f.owner); errors.Is(err, host.ErrBusy) {
		return &refusal{summary: "Another apply of this assembly is running", detail: fmt.Sprintf("Host %s is locked by another apply of assembly %q. Wait for it to end.", name, f.name)}
	} else if err != nil {
		return err
	}
	// After a renaming, the new name must be free and the marker is under the old one.
	for _, under := range slices.Compact([]string{f.name, cmp.Or(entry.Marked, f.name)}) {
		text, err := st.machine.Marker(ctx, under)
		if err != nil {
			return err
		}
		found, err := parseMarker(text)
		if err != nil {
			return err
		}
		if found.Generation != "" && (st.found.Generation == "" || st.found.State == released) {
			st.found = found
		}
	}
	st.space = cmp.Or(entry.Space, f.ours.Generation)
	found := st.found
	if f.unvouched != "" && found.Generation == "" && entry.Marked != "" && !entry.Adopted && st.key == name && name != concerto.Local {
		return &refusal{summary: staleJournal, detail: fmt.Sprintf(
			"The work directory holds an unfinished first apply, but host %s no longer has its marker: it was wiped, or the assembly was destroyed from elsewhere. "+
				"To start from nothing, delete %s and apply again.", name, f.unvouched)}
	}
	foreign := found.Generation != f.ours.Generation || found.Creates > f.ours.Creates && found.State == owned
	if found.Generation == "" || foreign && found.State == released {
		return nil
	}
	runs, err := st.machine.Runs(ctx, found.Space)
	if err != nil {
		return err
	}
	resumes := found.Serial == f.ours.Serial && found.Digest == f.ours.Digest
	switch {
	case !foreign, found.State == creating && f.ours.State == creating && (resumes || len(runs) == 0):
	case entry.Adopted:
		return nil
	default:
		return f.refuseForeign(name, found)
	}
	st.space = found.Space
	st.old, st.unknown = f.knows.sort(found, runs)
	if st.overruled = !resumes; !resumes && !entry.Adopted {
		return refuseUnknown(name, st.unknown)
	}
	return nil
}

func (f *fleet) refuseForeign(hostName string, found marker) error {
	detail := fmt.Sprintf("Host %s carries another assembly named %q, which another state manages or once managed. ", hostName, f.name)
	if found.State == creating {
		detail += "Its first apply was cut off, and was for a different configuration: apply that configuration again to resume it. Otherwise give"
	} else {
		if f.service.dir.unacknowledged(found.Generation) {
			detail += "It was created from this directory: if Terraform was killed before it had saved that, apply the same configuration again, which resumes it. "
		}
		detail += "Destroy that one first (so it cannot be replaced under create_before_destroy), give"
	}
	return &refusal{summary: nameTaken, foreign: true, detail: detail + " this one another `name`, or adopt what runs there with `assume`."}
}

func refuseUnknown(hostName string, unknown []record.RunID) error {
	var actions []string
	for _, id := range unknown {
		if !id.Undo() {
			actions = append(actions, id.Action())
		}
	}
	if len(actions) == 0 {
		return nil
	}
	slices.Sort(actions)
	return &refusal{summary: "A host has run actions that the state does not know", detail: fmt.Sprintf(
		"An apply of a different configuration ran these on host %s, and neither the state nor the journal here holds it: %s. "+
			"Apply that configuration again, which collects its results, and then this one. If the state is out of date, use the newer one. "+
			"Or look at the host, and say where its instances are with `assume`.", hostName, list(slices.Compact(actions), 12))}
}

// claim marks a surveyed machine as this apply's, once its survey allows.
func (f *fleet) claim(ctx context.Context, st *site) {
	go func() {
		defer close(st.claimed)
		<-st.surveyed
		if st.claimErr = st.err; st.err == nil {
			st.claimErr = f.mark(ctx, st)
		}
	}()
}

func (f *fleet) mark(ctx context.Context, st *site) error {
	// Actions of an apply that was lost may still run, under locks that this one knows nothing of.
	var ids []string
	for _, id := range st.unknown {
		if !f.knows.undos[id] {
			ids = append(ids, id.String())
		}
		if !st.overruled && !f.limited {
			continue
		}
		if _, err := st.machine.Collect(ctx, host.Action{Space: st.space, ID: id.String()}); err != nil {
			return err
		}
	}
	if st.overruled && len(ids) > 0 {
		if err := st.machine.Prune(ctx, st.space, ids); err != nil {
			return err
		}
	}
	if err := st.machine.SetMarker(ctx, f.name, f.markerFor(st, f.ours.State)); err != nil {
		return err
	}
	if former := f.machines[st.key].Marked; former != "" && former != f.name {
		return st.machine.SetMarker(ctx, former, "")
	}
	return nil
}

func (f *fleet) markerFor(st *site, state markerState) string {
	m := f.ours
	m.Space, m.State = st.space, state
	return m.String()
}

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (st *site) ready() bool { return closed(st.claimed) && st.claimErr == nil }

// open is the runner's way to a machine.
func (f *fleet) open(ctx context.Context, key string) (runner.Access, error) {
	st := f.sites[key]
	select {
	case <-st.claimed:
	case <-ctx.Done():
		return runner.Access{}, ctx.Err()
	}
	if st.claimErr != nil {
		return runner.Access{}, st.claimErr
	}
	return runner.Access{Machine: st.machine, Learned: f.learned(st)}, nil
}

// learned is what the record is to keep of a claimed machine. Its bastions only gain a pinned key.
func (f *fleet) learned(st *site) runner.Learned {
	l := runner.Learned{Marked: f.name, Space: st.space, Stamp: f.ours.stamp(), Keys: map[string]string{}}
	key := st.key
	for _, seen := range st.machine.HostKeys() {
		l.Keys[key], key = seen, f.machines[key].Bastion
	}
	return l
}

// each runs work on the given sites at once, and waits for it within a time limit.
func each(ctx context.Context, limit time.Duration, sites []*site, work func(context.Context, *site)) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var all sync.WaitGroup
	for _, st := range sites {
		all.Go(func() { work(ctx, st) })
	}
	all.Wait()
}

func (f *fleet) sorted() []*site {
	return slices.SortedFunc(maps.Values(f.sites), func(a, b *site) int { return cmp.Compare(a.key, b.key) })
}
