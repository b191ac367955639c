package planner

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// portData is what a provider's way does to the data of one of its ports.
type portData struct {
	// final is what the port offers when the way has ended.
	final record.Binding
	// volatile is set when an action sets an output among the data. That may or may not change it.
	volatile bool
	// publishers lists the transitions after which the data is final.
	publishers []publisher
}

// publisher is a transition that changes a port's data, in a step of the way.
type publisher struct{ step, transition int }

// forecast works out what a provider's way does to the data of a port.
func forecast(start *record.Record, p *providePort, w *way) portData {
	in := p.provider
	ref := concerto.PortRef{Instance: in.name, Port: p.ref().Port}
	data := portData{final: start.Offer(ref, in.entry)}
	if len(data.final.Data) == 0 {
		return data
	}
	last := map[string][]publisher{}
	for step, x := range w.steps {
		for _, i := range x.Possible {
			tr := &in.typ.Transitions[i]
			for name := range data.final.Data {
				param, isParam := in.entry.Params[name]
				switch {
				case !isParam && slices.Contains(tr.Outputs, name):
					data.volatile = true
					last[name] = slices.DeleteFunc(last[name], func(pub publisher) bool { return pub.step < step })
				case isParam && param.Next != nil && last[name] == nil &&
					slices.Contains(tr.Applies, name) && slices.Contains(x.Fired, i):
					data.final.Data[name] = *param.Next
				default:
					continue
				}
				if slices.Contains(x.Fired, i) {
					last[name] = append(last[name], publisher{step, i})
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(last)) {
		for _, pub := range last[name] {
			if !slices.Contains(data.publishers, pub) {
				data.publishers = append(data.publishers, pub)
			}
		}
	}
	for _, name := range in.inFlight {
		for _, output := range in.typ.Def.Transitions[name].Outputs {
			_, shown := data.final.Data[output]
			data.volatile = data.volatile || shown
		}
	}
	return data
}

// stale reports whether what a user read differs from what the port will offer.
func (data *portData) stale(read record.Binding) bool {
	if read.Address != data.final.Address {
		return true
	}
	for name, value := range data.final.Data {
		old := read.Data[name]
		old.Masked = value.Masked
		if value != old {
			return true
		}
	}
	return false
}

// outdatedBy reports whether what a user reads in one of a provider's epochs may change later on.
func (w *ways) outdatedBy(u *usePort, p *providePort, epoch int) bool {
	if u.user.removed() || u.passive() || !u.user.typ.Ports[u.port].Reads {
		return false
	}
	opening := 0
	epoch -= p.provider.epochOffset(p.port)
	if epoch > 0 {
		opening = w.of(p.provider).trace(p.port).epochs[epoch-1].step
	}
	return slices.ContainsFunc(w.dataOf(p).publishers, func(pub publisher) bool { return pub.step >= opening })
}
