package record

import (
	"cmp"
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

// Pin is the host key that an assembly expects of a machine.
type Pin struct {
	ID  string `json:"id,omitempty"`
	Key string `json:"key"`
}

// Pins holds pins by the route to their machine, since private networks reuse addresses.
type Pins map[string][]Pin

func routeTo(machines map[string]Machine, key string) string {
	var hops []string
	for ; key != ""; key = machines[key].Bastion {
		hops = append(hops, machines[key].Endpoint().String())
	}
	return strings.Join(hops, " behind ")
}

// Pins returns those of the machines that the hosts stand for today.
func (r *Record) Pins() Pins {
	pins := Pins{}
	for key, m := range r.Machines {
		if expected := cmp.Or(m.HostKey, m.PinnedKey); expected != "" && !IsRetired(key) {
			route := routeTo(r.Machines, key)
			pins[route] = append(pins[route], Pin{m.ID, expected})
		}
	}
	return pins
}

// Machines gives hosts the keys that are pinned for them. As in an assembly, a new id admits a new key.
func (p Pins) Machines(hosts map[string]concerto.Host) map[string]Machine {
	machines := make(map[string]Machine, len(hosts))
	for name, h := range hosts {
		machines[name] = Machine{Host: h}
	}
	for name, m := range machines {
		pins := p[routeTo(machines, name)]
		for _, pin := range pins {
			if pin.ID == m.ID || pin.ID == "" || m.ID == "" {
				m.PinnedKey += pin.Key + "\n"
			}
		}
		m.Rebuilt = len(pins) > 0 && m.PinnedKey == ""
		machines[name] = m
	}
	return machines
}
