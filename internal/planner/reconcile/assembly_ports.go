package reconcile

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// ProvidePort is a provide port of one instance. Only a reconciler writes to it.
type ProvidePort struct {
	// ID numbers the provide ports of the assembly, and Port is the number within the type.
	ID, Port int
	Provider *Instance
	// Users lists, once each, the use ports that are connected to it before or after the change.
	Users []*UsePort
	// InUse is set when some user is in the port at the start.
	InUse bool
}

// Provide returns a provide port by its number.
func (in *Instance) Provide(port int) *ProvidePort { return in.Provides[port-len(in.Uses)] }

// providePortOf finds a provide port by name. It returns nil if there is no such port, or no instance.
func providePortOf(in *Instance, port string) *ProvidePort {
	if in == nil {
		return nil
	}
	if i, ok := in.Type.PortIndex(concerto.Provide, port); ok {
		return in.Provide(i)
	}
	return nil
}

func (p *ProvidePort) String() string { return p.Provider.PortName(p.Port) }

func (p *ProvidePort) Ref() concerto.PortRef {
	return concerto.PortRef{Instance: p.Provider.Node, Port: p.Provider.Type.Ports[p.Port].Name}
}

func (p *ProvidePort) UpAtStart() bool {
	in := p.Provider
	return !in.Added && !in.Forgotten && in.Start.Active[p.Port]
}

func (p *ProvidePort) UpAtEnd() bool { return !p.Provider.Removed() && p.Provider.Goal.Active[p.Port] }

// serving returns the port that is up at the start: this one, or that of the instance that it replaces, or nil.
func (p *ProvidePort) serving() *ProvidePort {
	for _, port := range []*ProvidePort{p, providePortOf(p.Provider.Predecessor, p.Ref().Port)} {
		if port != nil && port.UpAtStart() {
			return port
		}
	}
	return nil
}

// SurelyUp reports whether the port is up at some time, whichever way its instance takes.
func (p *ProvidePort) SurelyUp() bool {
	return p.UpAtStart() || p.UpAtEnd() || p.Provider.EpochOffset(p.Port) > 0
}

func (p *ProvidePort) Point(kind concerto.PointKind, epoch int) concerto.Point {
	return concerto.Point{Kind: kind, Instance: p.Provider.Node, Name: p.Ref().Port, Count: epoch}
}

// UsePort is a use port of one instance, with its providers before and after the change. Only a reconciler writes
// to it.
type UsePort struct {
	// ID numbers the use ports of the assembly, and Port is the number within the type.
	ID, Port int
	User     *Instance
	// Linked lists the providers that are connected at the start.
	Linked []*ProvidePort
	// Relied lists those of linked that the user has read. It is empty unless the user is in the port at the start.
	Relied []*ProvidePort
	// Members lists the providers that are connected at the end, or until the user is deleted.
	Members []*ProvidePort
	// Undone lists the providers that the user has read, if it has an undo to run. They may be in no other list.
	Undone []*ProvidePort
	// relations says which of these three lists hold a provider, so that a large group needs no scan.
	relations map[*ProvidePort]Relation
	// readsLost is set when the user is in the port with a provider that is on a lost host, or has vanished.
	readsLost bool
	// Connected and WasConnected are set when the port has a connection after and before the change. An empty list
	// counts as a connection.
	Connected, WasConnected bool
	// Unsure is set when the user finds enough members up only if some come up just for it.
	Unsure bool

	// Quiet is set when the user is to do nothing about a change of its providers.
	Quiet bool
	// Group holds its providers and their cap. A single provider is a group of one, and IsList is then unset.
	Group  Group
	IsList bool
}

// Relation is a set of the lists of a UsePort.
type Relation uint8

const (
	IsLinked Relation = 1 << iota
	IsRelied
	IsMember
)

func (u *UsePort) String() string { return u.User.PortName(u.Port) }

func (u *UsePort) Name() string { return u.User.Type.Ports[u.Port].Name }

func (u *UsePort) Is(r Relation, p *ProvidePort) bool { return u.relations[p]&r != 0 }

func (u *UsePort) ActiveAtStart() bool { return !u.User.Added && u.User.Start.Active[u.Port] }

func (u *UsePort) ActiveAtEnd() bool { return !u.User.Removed() && u.User.Goal.Active[u.Port] }

// Stranded reports whether all of the port's providers are on lost hosts.
func (u *UsePort) Stranded() bool { return len(u.Group.Lost) > 0 && len(u.Members) == 0 }

func (u *UsePort) Passive() bool { return u.User.Type.Def.Uses[u.Name()].Passive }

func (u *UsePort) Renewable() bool { return u.User.Type.Ports[u.Port].Renewable }

// Enough reports whether the user can be in the port with the members that pass a test.
func (u *UsePort) Enough(up func(*ProvidePort) bool) bool {
	count := 0
	for _, m := range u.Members {
		if up(m) {
			count++
		}
	}
	return count == len(u.Members) || count > 0 && len(u.Members)-count <= u.Group.MaxUnavailable
}

// Before returns what a member was at the start: itself, or the port of the instance that it replaces. It returns
// nil if neither was connected then.
func (u *UsePort) Before(member *ProvidePort) *ProvidePort {
	if u.Is(IsLinked, member) {
		return member
	}
	if old := providePortOf(member.Provider.Predecessor, member.Ref().Port); old != nil && u.Is(IsLinked, old) {
		return old
	}
	return nil
}

// HasTurn reports whether a provider at the start is a member at the end, itself or as its successor. If not, it leaves.
func (u *UsePort) HasTurn(p *ProvidePort) bool {
	return u.Is(IsMember, p) || u.Is(IsMember, providePortOf(p.Provider.Successor, p.Ref().Port))
}

// Lingers reports whether a provider leaves, but is well enough to carry the user until the newcomers are there.
func (u *UsePort) Lingers(p *ProvidePort) bool {
	return !u.HasTurn(p) && p.UpAtStart() && !p.Provider.Doubted()
}

// ReadsDead reports whether the user's variables name a provider that is down, or that leaves and is not counted on.
func (u *UsePort) ReadsDead() bool {
	return u.readsLost || slices.ContainsFunc(u.Relied, func(p *ProvidePort) bool {
		return !p.Provider.Start.Active[p.Port] || p.Provider.Doubted() && !u.HasTurn(p)
	})
}

// Entry is the beginning of an epoch of the port.
func (u *UsePort) Entry(epoch int) concerto.Point {
	return concerto.Point{Kind: concerto.Enter, Instance: u.User.Node, Name: u.Name(), Count: epoch}
}
