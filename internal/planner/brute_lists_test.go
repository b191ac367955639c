package planner_test

import (
	"cmp"
	"math/bits"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
	"terraform-provider-concerto/internal/store/record"
)

// bruteUse is a use port for the brute force. Its sets have a bit for each provide port.
type bruteUse struct {
	concerto.UseDef
	// read holds the providers that it has at the start, apart from lost ones.
	read, wanted uint
	// capped holds the members that it has before and after, and that end up.
	capped uint
	// needed holds those that it must enter with, because it ends outside the port and cannot take them up later.
	needed uint
	limit  int
	// stranded is set when its provider is lost. It may stay in the port without one.
	stranded bool
}

// view is what a user has been told. During a renewal it needs both what it has and what it gets.
type view struct {
	inside    bool
	has, gets uint
}

func (b *bruteInstance) newUse(port string, prior *record.Record, target *concerto.Target) bruteUse {
	u, was := bruteUse{UseDef: b.net.Uses[port]}, cmp.Or(prior.Instances[b.name], &record.Instance{}).Uses[port]
	c := concerto.Connection{Members: was.Members, Group: was.Group, MaxUnavailable: was.MaxUnavailable}
	if b.want != nil {
		c = b.want.Connections[port]
	}
	if c.Group {
		u.limit = c.MaxUnavailable
	}
	for _, read := range was.Read {
		if !isLost(read.Instance, prior, target) {
			u.read |= b.bit(read.PortRef)
		}
	}
	for _, m := range c.Members {
		u.stranded = isLost(m.Instance, prior, target)
		if _, stays := target.Instances[m.Instance]; stays && c.Group && endsIn(target, concerto.Provide, m) &&
			(b.want == nil || !endsIn(target, concerto.Use, concerto.PortRef{Instance: b.name, Port: port})) {
			u.needed |= b.bit(m)
		}
		if u.wanted |= b.bit(m); b.want != nil && slices.Contains(was.Members, m) && endsIn(target, concerto.Provide, m) {
			u.capped |= b.bit(m)
		}
	}
	return u
}

func (u bruteUse) renewedBy(tokens concertotest.Tokens) bool {
	return tokens[0].Phase == concerto.On && slices.Contains(u.AppliedBy, tokens[0].Transition)
}

func (u bruteUse) enough(set uint) bool {
	return set == u.wanted || set != 0 && bits.OnesCount(u.wanted&^set) <= u.limit
}

// viewsAfter lists what an instance may have been told after a move.
func (b *bruteInstance) viewsAfter(l *local, m concertotest.Move) [][2]view {
	all := [][2]view{l.views}
	for i, u := range b.uses {
		var more [][2]view
		for _, views := range all {
			for _, v := range u.viewsAfter(l.views[i], m, m.Next.Tokens.Within(b.net.Definition, u.During)) {
				views[i] = v
				more = append(more, views)
			}
		}
		all = more
	}
	return all
}

func (u bruteUse) viewsAfter(v view, m concertotest.Move, inside bool) (views []view) {
	switch {
	case !inside:
		return []view{{}}
	case v.inside && u.renewedBy(m.From):
		return []view{{inside: true, has: v.gets}}
	case v.inside && !u.renewedBy(m.To):
		return []view{v}
	}
	offered := u.wanted | v.has
	for set := offered; ; set = (set - 1) & offered {
		if !v.inside && u.enough(set) && u.needed&^set == 0 {
			views = append(views, view{inside: true, has: set})
		} else if v.inside && (set == u.wanted || set == v.has || set != 0 && u.limit > 0) {
			views = append(views, view{true, v.has, set})
		}
		if set == 0 {
			return views
		}
	}
}

// hasAll reports whether each port that an instance ends in has exactly its members that are up.
func (b *bruteInstance) hasAll(l *local, up uint) bool {
	for i, u := range b.uses {
		if v := l.views[i]; v.inside && (v.has != u.wanted&up || !u.stranded && !u.enough(v.has)) {
			return false
		}
	}
	return true
}

// guarded applies the two guards and the caps to one step. A user that cannot drain stays with the rest of its list.
func guarded(instances []*bruteInstance, start, now, next joint) bool {
	up := next.up()
	falls := now.up() &^ up
	for i, b := range instances {
		for port, u := range b.uses {
			was, is := now[i].views[port], next[i].views[port]
			needs := is.has | is.gets
			carried := u.limit > 0 && u.AppliedBy == nil && b.want != nil && u.wanted&up != 0
			switch {
			case needs&^(was.has|was.gets)&^up != 0, needs&falls != 0 && !carried:
				return false
			case u.limit > 0 && falls&u.capped&start.up() != 0 && bits.OnesCount(u.capped&^up) > u.limit:
				return false
			}
		}
	}
	return true
}
