package concerto

// A gate never shuts again, so all that can happen while one thing takes very long does happen if that thing is held back for
// good. The calls here let a run ask what can happen while a port is down.

// HoldDown keeps a provide port from coming up for the rise-th time in this run, from 1.
func (e *Engine) HoldDown(id NodeID, port, rise int) { e.nodes[id].ports[port].heldRise = rise }

// HoldCheck keeps a node's checks from starting.
func (e *Engine) HoldCheck(id NodeID) { e.nodes[id].gate(pointKey{kind: Examine}).pending++ }

// Loosen covers the one wait that depends on timing. Where any of several tokens can be the last to leave a provide port,
// none then waits for its users. Such a run takes every step that some timing does, and perhaps more.
func (e *Engine) Loosen() { e.loose = true }

func (p *port) isHeldDown() bool { return p.tokens == 0 && p.heldRise == p.rises+1 }

// skipRaces drops from the ports that a token closes those that it need not have been the last to leave.
func (e *Engine) skipRaces(s *step, closing []*port) []*port {
	kept := closing[:0]
	for _, p := range closing {
		if !p.raced {
			kept = append(kept, p)
			continue
		}
		e.signal(s.node, pointKey{Near, p.index, p.begun}, s.cause)
		e.signal(s.node, pointKey{Due, p.index, p.begun}, s.cause)
	}
	return kept
}
