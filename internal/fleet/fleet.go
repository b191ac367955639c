// Package fleet is the machines of one assembly: the connections to them, their
// locks and markers, and the question of who owns them.
//
// An apply takes each machine through three steps. It is surveyed, which takes
// its lock and reads its marker and receipts, but changes nothing. Once no
// machine has objected it is claimed, which writes the marker. At the end it is left.
package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

const (
	// probePatience is how long the first attempt to connect waits for a sign of life.
	probePatience = 10 * time.Second
)

// Config describes the apply that a fleet serves.
type Config struct {
	Access
	Fingerprint record.Fingerprint
	// ForgetUnreachable lets an instance that is to be removed go without its host.
	ForgetUnreachable bool
	// ResumedJournal is the path of the journal that a create resumes, if no state led to it.
	ResumedJournal string
	// Custody says what the work directory knows of another generation.
	Custody func(generation string) custody.State
	// Note tells the user what takes time.
	Note func(text string)
}

// Fleet is the machines of one apply. All runs of an apply have the same hosts.
type Fleet struct {
	config Config
	pool   Pool
	// machines is the record's table as the apply found it.
	machines map[string]record.Machine
	name     string
	// owner tells this apply's locks from those of others.
	owner string
	ours  Marker
	knows knowledge
	// limited is set when a lock or a cap applies to some action.
	limited bool
	sites   map[string]*site
	// residents holds, by machine, what the first plan says of the instances there.
	residents map[string]*residents
	// uploads lists, by machine, the uploads that are in effect at the start.
	uploads map[string][]string
	// gone holds the machines whose instances are dropped if they are to be removed.
	gone map[string]bool
}

// site is one machine in one apply. A field is read only after the channel above it is closed.
type site struct {
	key     string
	machine Machine
	sight   *sight
	// claiming is set once the claim has been asked for.
	claiming bool

	// tried is closed after the first attempt to connect has failed, or the survey is done.
	tried chan struct{}

	surveyed chan struct{}
	reached  bool
	err      error
	found    Marker
	space    string
	// awaitsLock is set once the survey has had to wait for a lock to end.
	awaitsLock atomic.Bool
	// wiped is set when the record has a marker there, and the machine does not.
	wiped bool
	// cleared is set once a finished apply has torn down whatever was in doubt there.
	cleared bool
	inventory
	// overruled is set when the undescribed runs are set aside, and not collected.
	overruled bool

	claimed  chan struct{}
	claimErr error
}

// New connects to nothing yet. prior is the record as the apply found it, and plan its first plan.
func New(config Config, prior *record.Record, plan *planner.Plan) *Fleet {
	return newFleet(config, config.NewPool(config.Settings), rand.Text(), prior, plan)
}

func newFleet(config Config, pool Pool, owner string, prior *record.Record, plan *planner.Plan) *Fleet {
	start, knows := plan.Start, knowledgeOf(prior, plan.Start.Machines)
	ours := Marker{
		Format: markerFormat, Generation: start.Generation, Creates: start.Creates,
		Serial: knows.serial, Digest: config.Fingerprint.Digest, State: owned, SealKey: rand.Text(),
	}
	if start.Creating {
		ours.State = creating
	}
	return &Fleet{
		config: config, pool: pool, machines: maps.Clone(start.Machines), name: start.Name,
		owner: owner, ours: ours, knows: knows, limited: limited(start), sites: map[string]*site{}, gone: map[string]bool{},
		residents: residentsOf(plan), uploads: start.UploadsInEffect(),
	}
}

// Serial is the serial of the apply's run ids.
func (f *Fleet) Serial() int { return f.knows.serial }

// Gone holds the keys of the machines whose instances are dropped if they are to be removed.
func (f *Fleet) Gone() map[string]bool { return f.gone }

// Close frees the locks and ends the connections.
func (f *Fleet) Close() { f.pool.Close() }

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

// persistence says how hard a machine is tried after a first attempt has failed.
type persistence uint8

const (
	once persistence = iota
	// briefly is for removalPatience.
	briefly
	// fully is for the host's connect_timeout.
	fully
)

// removalPatience is how long a host is retried on which no instance is added.
const removalPatience = 15 * time.Second

var errLost = errors.New("its `state` is \"lost\", so it is not contacted")

func (f *Fleet) isLost(key string) bool { return f.machines[key].State == concerto.HostLost }

// approach starts to survey a machine, unless that has begun.
func (f *Fleet) approach(ctx context.Context, key string, try persistence) {
	if f.sites[key] != nil {
		return
	}
	st := &site{key: key, tried: make(chan struct{}), surveyed: make(chan struct{}), claimed: make(chan struct{})}
	f.sites[key] = st
	target, err := f.config.target(f.machines, key)
	if f.isLost(key) {
		err = errLost
	}
	st.machine, st.err = f.pool.Machine(target), err
	go func() {
		tried := sync.OnceFunc(func() { close(st.tried) })
		defer tried()
		defer close(st.surveyed)
		if st.err == nil {
			st.sight = foresee(st.machine, f.name, f.ours.Generation, f.owner, f.machines[key])
			st.err = f.connect(ctx, st, try, tried)
		}
		if st.reached = st.err == nil; st.reached {
			st.err = f.surveyWhenFree(ctx, st)
		}
	}()
}

func (f *Fleet) connect(ctx context.Context, st *site, try persistence, tried func()) error {
	m := f.machines[st.key]
	began := time.Now()
	err := st.machine.Probe(ctx, min(cmp.Or(m.ConnectTimeout, probePatience), probePatience))
	spent := errors.Is(err, host.ErrUnfinishedLogIn) && time.Since(began) >= m.ConnectTimeout
	if err == nil || try == once || spent || errors.Is(err, host.ErrHostKey) || errors.Is(err, host.ErrUnknownHostKey) {
		return err
	}
	tried()
	patience := removalPatience
	if try == fully {
		patience = m.ConnectTimeout
	}
	f.config.Note(fmt.Sprintf("cannot log in to host %s, and will try for %s: %v", record.HostName(st.key), patience, err))
	if try == fully {
		return st.machine.Connect(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, removalPatience)
	defer cancel()
	if again := st.machine.Connect(limited); again == nil || limited.Err() == nil {
		return again
	}
	return err
}

// Approach starts to survey the machines on which a plan runs scripts.
func (f *Fleet) Approach(ctx context.Context, plan *planner.Plan) {
	for key := range plan.BusyMachines() {
		f.approach(ctx, key, fully)
	}
	f.approachPeers(ctx, plan)
}

// approachPeers tries the hosts of members that are to serve while others take their turns.
func (f *Fleet) approachPeers(ctx context.Context, plan *planner.Plan) {
	for _, key := range plan.WatchedMachines() {
		f.approach(ctx, key, briefly)
	}
}

// Approached reports whether this apply has tried a machine.
func (f *Fleet) Approached(key string) bool { return f.sites[key] != nil }

// Unreached holds the machines that were tried in vain.
func (f *Fleet) Unreached() map[string]bool {
	unreached := map[string]bool{}
	for key, st := range f.sites {
		unreached[key] = closed(st.surveyed) && !st.reached && !f.isLost(key)
	}
	return unreached
}

// Silent holds the machines that have not answered, or cannot be used.
func (f *Fleet) Silent() map[string]bool {
	silent := map[string]bool{}
	for key, st := range f.sites {
		if !closed(st.surveyed) || st.err != nil || len(st.Runs) > 0 {
			silent[key] = true
		} else if _, lost := f.lossOfMarker(st); lost {
			silent[key] = true
		}
	}
	return silent
}

// Surveyed gives a machine on which actions are in flight, for collecting them. Preflight has waited for it.
func (f *Fleet) Surveyed(key string) (runner.Receipts, error) {
	st := f.sites[key]
	return runner.Receipts{Machine: st.machine, Space: st.space, Wiped: st.wiped}, st.err
}

// Open waits until a machine is claimed. It is the runner's way to a machine.
func (f *Fleet) Open(ctx context.Context, key string) (runner.Access, error) {
	st := f.sites[key]
	if !wait(ctx, st.claimed, nil) {
		return runner.Access{}, ctx.Err()
	}
	if st.claimErr != nil {
		return runner.Access{}, st.claimErr
	}
	if loss, lost := f.lossOfMarker(st); lost {
		return runner.Access{}, loss
	}
	return runner.Access{Machine: st.machine, Undescribed: f.adopted(st), Learned: f.learned(st), SealKey: cmp.Or(st.found.SealKey, f.ours.SealKey)}, nil
}

// OpenForCheck is Open within a time that suits a check. That time starts once a log-in that is under way has ended.
func (f *Fleet) OpenForCheck(ctx context.Context, key string) (runner.Access, error) {
	wait(ctx, f.sites[key].tried, nil)
	ctx, cancel := context.WithTimeout(ctx, check.Patience)
	defer cancel()
	return f.Open(ctx, key)
}

// learned is what the record is to keep of a claimed machine. Its bastions only gain a pinned key.
func (f *Fleet) learned(st *site) runner.Learned {
	l := runner.Learned{Marked: f.name, Space: st.space, Stamp: f.ours.stamp(), LastRun: st.LastRun, Keys: map[string]string{}}
	if f.inDoubt(st) && !st.cleared {
		l.Doubt = record.Unmarked
	}
	key := st.key
	for _, seen := range st.machine.HostKeys() {
		l.Keys[key], key = seen, f.machines[key].Bastion
	}
	return l
}

func (st *site) ready() bool { return closed(st.claimed) && st.claimErr == nil }

func (f *Fleet) sorted() []*site {
	return slices.SortedFunc(maps.Values(f.sites), func(a, b *site) int { return cmp.Compare(a.key, b.key) })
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

// wait reports whether done was closed before the timeout, and before ctx ended.
func wait(ctx context.Context, done chan struct{}, timeout <-chan time.Time) bool {
	select {
	case <-done:
		return true
	case <-timeout:
	case <-ctx.Done():
	}
	return false
}

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
