package concerto

// machine keeps a reboot and the other scripts of its machine from running together.
type machine struct {
	running   int
	rebooting bool
	cause     Cause
	waiters   []*step
}

func (e *Engine) machineOf(n *node) string {
	if shared, ok := e.machines[n.host]; ok {
		return shared
	}
	return n.host
}

// contends returns the machine of a step that runs a script there, if something can reboot it.
func (e *Engine) contends(s *step) (m *machine, reboots bool) {
	if len(e.rebooted) == 0 {
		return nil, false
	}
	if s.kind == checkStep {
		return e.rebooted[e.machineOf(s.node)], false
	}
	if tr := &s.node.typ.Transitions[s.index]; tr.Run != "" {
		return e.rebooted[e.machineOf(s.node)], tr.Reboots
	}
	return nil, false
}

// machineIsFree parks a step that would meet a reboot, or a reboot that would meet any script.
func (e *Engine) machineIsFree(s *step) bool {
	m, reboots := e.contends(s)
	if m == nil {
		return true
	}
	if m.rebooting || reboots && m.running > 0 {
		e.park(s, &m.waiters, obstacle{kind: Rebooting})
		return false
	}
	if s.obstacle.kind == Rebooting {
		s.cause = e.later(s.cause, m.cause)
	}
	return true
}

func (e *Engine) occupy(s *step) *machine {
	m, reboots := e.contends(s)
	if m != nil {
		m.running, m.rebooting = m.running+1, reboots
	}
	return m
}

func (e *Engine) vacate(id Action) {
	a := &e.actions[id]
	m := a.machine
	if a.machine, m.running, m.rebooting = nil, m.running-1, false; m.running == 0 {
		m.cause = e.cause(CauseNode{First: a.step.cause, Action: id})
		e.wake(&m.waiters)
	}
}
