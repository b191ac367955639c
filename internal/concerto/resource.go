package concerto

import (
	"slices"
	"strings"
)

// AssemblyLock starts the name of a lock or a claim that is held across all hosts.
const AssemblyLock = "assembly:"

// SpansAssembly reports whether a lock or a claim of this name reaches across hosts.
func SpansAssembly(name string) bool { return strings.HasPrefix(name, AssemblyLock) }

// resourceKey names a lock, a cap or a claim. host is empty if it spans the assembly, and name is empty for a cap.
type resourceKey struct{ host, name string }

// resource is a lock or a cap on parallel actions.
type resource struct {
	key resourceKey
	// free is how many more actions may hold the resource.
	free    int
	cause   Cause
	waiters fifo[*step]
}

func (e *Engine) resource(key resourceKey, capacity int) *resource {
	if e.resources[key] == nil {
		e.resources[key] = &resource{key: key, free: capacity}
	}
	return e.resources[key]
}

// acquire takes all that an action needs or nothing, so locks cannot deadlock.
func (e *Engine) acquire(s *step) ([]*resource, bool) {
	// A wait for another assembly must not use up a cap, since that assembly may wait for an action here.
	if s.node.typ.StandsIn() {
		return nil, true
	}
	if !e.machineIsFree(s) {
		return nil, false
	}
	host, machine := s.node.host, e.machineOf(s.node)
	var needs []*resource
	for _, lock := range s.node.typ.Transitions[s.index].Locks {
		key := resourceKey{machine, lock}
		if SpansAssembly(lock) {
			key.host = ""
		}
		needs = append(needs, e.resource(key, 1))
	}
	if limit := e.hostCaps[host]; limit > 0 {
		needs = append(needs, e.resource(resourceKey{host: host}, limit))
	}
	if e.serial {
		// No host has a slash in its name.
		needs = append(needs, e.resource(resourceKey{host: "/" + s.node.name}, 1))
	}
	if e.maxParallel > 0 {
		needs = append(needs, e.resource(resourceKey{}, e.maxParallel))
	}
	for _, r := range needs {
		if r.free == 0 {
			r.waiters.push(s)
			s.node.blockedBy(s, obstacle{kind: Locked, name: r.key.name})
			return nil, false
		}
	}
	for _, r := range needs {
		if r.free--; r.free == 0 {
			s.cause = e.later(s.cause, r.cause)
		}
	}
	return needs, true
}

func (e *Engine) release(id Action) {
	a := &e.actions[id]
	if a.machine != nil {
		e.vacate(id)
	}
	if len(a.held) == 0 {
		return
	}
	cause := e.cause(CauseNode{First: a.step.cause, Action: id})
	for _, r := range a.held {
		r.free++
		r.cause = cause
		e.freed.push(r)
	}
	a.held = nil
}

// admit tries waiters in order of arrival, and only as many as there is room for.
func (e *Engine) admit(r *resource) {
	for r.free > 0 {
		s, ok := r.waiters.pop()
		if !ok {
			return
		}
		e.try(s)
	}
}

// claim is something of a host, or of the assembly, that one instance has alone.
type claim struct {
	// holders lists the ports that have the claim. A step of any other node waits until they have let go.
	holders []*port
	cause   Cause
	waiters []*step
}

func (e *Engine) claim(p *port, name string) *claim {
	key := resourceKey{p.node.host, name}
	if p.node.typ.Ports[p.index].IsRole() {
		key.host = ""
	}
	if e.claims[key] == nil {
		e.claims[key] = &claim{}
	}
	return e.claims[key]
}

func (e *Engine) mayClaim(s *step, p *port) bool {
	c := e.claim(p, p.nextName)
	for _, holder := range c.holders {
		if holder.node != p.node {
			e.park(s, &c.waiters, obstacle{kind: Claimed, port: p, other: holder})
			return false
		}
	}
	s.cause = e.later(s.cause, c.cause)
	return true
}

func (e *Engine) takeClaim(p *port, name string) {
	if c := e.claim(p, name); !slices.Contains(p.claims, c) {
		c.holders = append(c.holders, p)
		p.claims = append(p.claims, c)
	}
}

// dropOldClaim frees the former name once a renewal has succeeded.
func (e *Engine) dropOldClaim(p *port, cause Cause) {
	if len(p.claims) > 1 {
		e.dropClaims(p, 1, cause)
	}
}

func (e *Engine) dropClaims(p *port, count int, cause Cause) {
	for _, c := range p.claims[:count] {
		c.holders = slices.DeleteFunc(c.holders, func(o *port) bool { return o == p })
		c.cause = cause
		e.wake(&c.waiters)
	}
	p.claims = p.claims[count:]
}
