package planner

import (
	"terraform-provider-concerto/internal/concerto"
)

// providePort is a provide port of one instance. Only a reconciler writes to it.
type providePort struct {
	// id numbers the provide ports of the assembly, and port is the number within the type.
	id, port int
	provider *instance
	// users lists, once each, the use ports that are connected to it before or after the change.
	users []*usePort
	// inUse is set when some user is in the port at the start.
	inUse bool
}

// providePortOf finds a provide port by name. It returns nil if there is no such port, or no instance.
func providePortOf(in *instance, port string) *providePort {
	if in == nil {
		return nil
	}
	if i, ok := in.typ.PortIndex(concerto.Provide, port); ok {
		return in.provides[i]
	}
	return nil
}

func (p *providePort) String() string { return p.provider.portName(p.port) }

func (p *providePort) ref() concerto.PortRef {
	return concerto.PortRef{Instance: p.provider.node, Port: p.provider.typ.Ports[p.port].Name}
}

func (p *providePort) upAtStart() bool {
	in := p.provider
	return !in.added && !in.forgotten && in.start.Active[p.port]
}

func (p *providePort) upAtEnd() bool { return !p.provider.removed() && p.provider.goal.Active[p.port] }

// serving returns the port that is up at the start: this one, or that of the instance that it replaces, or nil.
func (p *providePort) serving() *providePort {
	for _, port := range []*providePort{p, providePortOf(p.provider.predecessor, p.ref().Port)} {
		if port != nil && port.upAtStart() {
			return port
		}
	}
	return nil
}

// surelyUp reports whether the port is up at some time, whichever way its instance takes.
func (p *providePort) surelyUp() bool {
	return p.upAtStart() || p.upAtEnd() || p.provider.epochOffset(p.port) > 0
}

func (p *providePort) point(kind concerto.PointKind, epoch int) concerto.Point {
	return concerto.Point{Kind: kind, Instance: p.provider.node, Name: p.ref().Port, Count: epoch}
}

// usePort is a use port of one instance, with its providers before and after the change. Only a reconciler writes
// to it.
type usePort struct {
	// id numbers the use ports of the assembly, and port is the number within the type.
	id, port int
	user     *instance
	// linked lists the providers that are connected at the start.
	linked []*providePort
	// relied lists those of linked that the user has read. It is empty unless the user is in the port at the start.
	relied []*providePort
	// members lists the providers that are connected at the end, or until the user is deleted.
	members []*providePort
	// undone lists the providers that the user has read, if it has an undo to run. They may be in no other list.
	undone []*providePort
	// roles says which of these three lists hold a provider, so that a large group needs no scan.
	roles map[*providePort]role
	// connected and wasConnected are set when the port has a connection after and before the change. An empty list
	// counts as a connection.
	connected, wasConnected bool
	// unsure is set when the user finds enough members up only if some come up just for it.
	unsure bool

	// quiet is set when the user is to do nothing about a change of its providers.
	quiet bool
	// group holds its providers and their cap. A single provider is a group of one, and isList is then unset.
	group  group
	isList bool
}

// role is a set of the lists of a usePort.
type role uint8

const (
	isLinked role = 1 << iota
	isRelied
	isMember
)

func (u *usePort) String() string { return u.user.portName(u.port) }

func (u *usePort) name() string { return u.user.typ.Ports[u.port].Name }

func (u *usePort) is(r role, p *providePort) bool { return u.roles[p]&r != 0 }

func (u *usePort) activeAtStart() bool { return !u.user.added && u.user.start.Active[u.port] }

func (u *usePort) activeAtEnd() bool { return !u.user.removed() && u.user.goal.Active[u.port] }

// stranded reports whether all of the port's providers are on lost hosts.
func (u *usePort) stranded() bool { return len(u.group.lost) > 0 && len(u.members) == 0 }

func (u *usePort) passive() bool { return u.user.typ.Def.Uses[u.name()].Passive }

func (u *usePort) renewable() bool { return u.user.typ.Ports[u.port].Renewable }

// enough reports whether the user can be in the port with the members that pass a test.
func (u *usePort) enough(up func(*providePort) bool) bool {
	count := 0
	for _, m := range u.members {
		if up(m) {
			count++
		}
	}
	return count == len(u.members) || count > 0 && len(u.members)-count <= u.group.MaxUnavailable
}

// before returns what a member was at the start: itself, or the port of the instance that it replaces. It returns
// nil if neither was connected then.
func (u *usePort) before(member *providePort) *providePort {
	if u.is(isLinked, member) {
		return member
	}
	if old := providePortOf(member.provider.predecessor, member.ref().Port); old != nil && u.is(isLinked, old) {
		return old
	}
	return nil
}

// hasTurn reports whether a provider at the start is a member at the end, itself or as its successor. If not, it leaves.
func (u *usePort) hasTurn(p *providePort) bool {
	return u.is(isMember, p) || u.is(isMember, providePortOf(p.provider.successor, p.ref().Port))
}

// lingers reports whether a provider leaves, but is well enough to carry the user until the newcomers are there.
func (u *usePort) lingers(p *providePort) bool {
	return !u.hasTurn(p) && p.upAtStart() && !p.provider.doubted()
}

// entry is the beginning of an epoch of the port.
func (u *usePort) entry(epoch int) concerto.Point {
	return concerto.Point{Kind: concerto.Enter, Instance: u.user.node, Name: u.name(), Count: epoch}
}
