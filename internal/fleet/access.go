package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/host/ssh"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// Access says how machines are reached.
type Access struct {
	Settings    host.Settings
	Credentials map[string]host.Credentials
	// CheckCredentials refuses a name that is not among them.
	CheckCredentials func(name string) error
	// NewPool is SSHPool outside tests.
	NewPool func(host.Settings) Pool
}

// Pool holds the connections of one operation.
type Pool interface {
	Machine(host.Target) Machine
	Close()
}

// Machine is what a fleet needs of a host.Machine.
type Machine interface {
	runner.Machine
	Connect(ctx context.Context) error
	Probe(ctx context.Context, patience time.Duration) error
	HostKeys() []string
	Foresee(survey host.Survey)
	Survey(ctx context.Context, survey host.Survey) (host.Sighting, error)
	Receipts(ctx context.Context, space string, ids []string) (map[string]host.Receipt, error)
	SetMarker(ctx context.Context, assembly, content string) error
	Part(ctx context.Context, assembly, marker string) error
	Prune(ctx context.Context, space string, ids []string, keep ...string) error
	HasUpload(ctx context.Context, space string, upload host.Upload) (bool, error)
	Clear(ctx context.Context, space string) error
	Share(ctx context.Context, request host.ShareRequest) (host.Listing, error)
}

type sshPool struct{ *host.Pool }

func (p sshPool) Machine(t host.Target) Machine { return p.Pool.Machine(t) }

// SSHPool reaches real machines.
func SSHPool(settings host.Settings) Pool { return sshPool{ssh.NewPool(settings)} }

// target says how to reach one of a record's machines, through its bastions.
func (a Access) target(machines map[string]record.Machine, key string) (host.Target, error) {
	if key == concerto.Local {
		return host.Target{Local: true}, nil
	}
	m := machines[key]
	target := host.Target{
		Address: m.Address, Port: m.Port, User: m.User, HostKey: m.HostKey, PinnedKey: m.PinnedKey, Rebuilt: m.Rebuilt,
		Credentials: a.Credentials[cmp.Or(m.Credentials, "default")], ConnectTimeout: m.ConnectTimeout,
	}
	err := a.CheckCredentials(m.Credentials)
	if err == nil && m.Bastion != "" {
		var bastion host.Target
		bastion, err = a.target(machines, m.Bastion)
		target.Bastion = &bastion
	}
	return target, err
}

// Targets says how to reach hosts for a probe. It keeps no key that it meets, so only a known one gets a password.
func (a Access) Targets(hosts map[string]concerto.Host, pins record.Pins) (map[string]host.Target, error) {
	machines, targets := pins.Machines(hosts), map[string]host.Target{}
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		target, err := a.target(machines, name)
		if err != nil {
			return nil, fmt.Errorf("host %s: %w", name, err)
		}
		for hop := &target; hop != nil; hop = hop.Bastion {
			hop.GuardPasswords = true
		}
		targets[name] = target
	}
	return targets, nil
}
