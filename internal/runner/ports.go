package runner

import "terraform-provider-concerto/internal/concerto"

// reportPorts tells when outages begin and end. As in the estimate, a port is down during the check with which its return ends.
func (r *run) reportPorts(events []concerto.Event) {
	checking := map[concerto.NodeID]bool{}
	for _, event := range events {
		if event.Kind == concerto.Checking {
			checking[event.Node] = true
		}
	}
	for _, event := range events {
		switch port, down := r.outages.Observe(event); {
		case down:
			r.portDown(event.Node, port)
		case event.Kind != concerto.PortUp:
		case checking[event.Node]:
			r.unproven[event.Node] = append(r.unproven[event.Node], r.outages.Port(event))
		default:
			// An earlier run of this apply may have taken it down.
			r.Report.PortUp(r.outages.Port(event))
		}
	}
}

// portsProven follows an instance's closing check.
func (r *run) portsProven(node concerto.NodeID) {
	for _, port := range r.unproven[node] {
		r.Report.PortUp(port)
	}
	delete(r.unproven, node)
}

// portDown reports a port as down. If its instance has locks to wait for, it serves until that action starts.
func (r *run) portDown(node concerto.NodeID, port string) {
	name := r.Ledger.Engine.Name(node)
	if len(r.Ledger.ReturnLocksOf([]string{name})) == 0 {
		r.Report.PortDown(port)
		return
	}
	name = concerto.BaseName(name)
	r.reservations.closing[name] = append(r.reservations.closing[name], port)
}
