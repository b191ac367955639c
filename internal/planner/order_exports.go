package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// orderExports closes an export as late as it can be, and yet before anything here goes down for the same cause. The other
// side may take long or refuse, and nothing is to be down meanwhile.
func (b *orderBuilder) orderExports() {
	for _, in := range b.assembly.instances {
		if in.entry.Kind != record.KindExport || len(in.uses[0].relied) == 0 {
			continue
		}
		u := &b.uses[in.uses[0].id]
		step, exported := b.of(in).trace(u.port).released, u.relied[0]
		if step < 0 || !b.closes(exported) {
			continue
		}
		chain, causes := b.goingDownFor(exported)
		for _, p := range causes {
			b.order(p.point(concerto.Due, 0), in.stepPoint(concerto.Begin, step), lateLeave.at(u))
		}
		b.result.closedFor[in] = causes[0].provider.name
		b.holdUsers(chain, in.stepPoint(concerto.Ended, step), exportWait.of(in))
	}
}

// goingDownFor follows a port to the providers that it only steps aside for. causes holds the last of each chain.
func (b *orderBuilder) goingDownFor(port *providePort) (chain, causes []*providePort) {
	chain = []*providePort{port}
	for i := 0; i < len(chain); i++ {
		follows := false
		for _, u := range b.usesOf(chain[i].provider) {
			if u.onlyForProvider && len(u.relied) == 1 && b.closes(u.relied[0]) && !slices.Contains(chain[:i+1], u.relied[0]) {
				follows = true
				if !slices.Contains(chain, u.relied[0]) {
					chain = append(chain, u.relied[0])
				}
			}
		}
		if !follows {
			causes = append(causes, chain[i])
		}
	}
	return chain, causes
}

// holdUsers keeps all who leave some ports in service until a signal, and their users too.
func (b *orderBuilder) holdUsers(ports []*providePort, signal concerto.Point, origin orderOrigin) {
	held := map[*instance]bool{}
	for todo := slices.Clone(ports); len(todo) > 0; todo = todo[1:] {
		for _, u := range todo[0].users {
			in, step := u.user, b.pause(&b.uses[u.id])
			if held[in] || step < 0 || !u.is(isRelied, todo[0]) || in.entry.Kind == record.KindExport {
				continue
			}
			held[in] = true
			b.order(signal, in.stepPoint(concerto.Begin, step), origin)
			for _, p := range in.provides {
				if p != nil && b.closes(p) {
					todo = append(todo, p)
				}
			}
		}
	}
}
