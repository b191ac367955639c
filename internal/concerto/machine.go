package concerto

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// This file is the one definition of "the same machine". A host is an entry of
// the configuration, and a machine is what it leads to. A machine is known by
// its id, or by its endpoint where an id is lacking.

const sshPort = 22

// Endpoint is a host's address and port, in one spelling for all that mean the same.
type Endpoint struct {
	Address string
	// Port is 0 for SSH's own.
	Port int
}

// Endpoint ignores letter case, a final dot, the notation of an IP address, and whether port 22 is written out.
func (h Host) Endpoint() Endpoint {
	at := Endpoint{Address: strings.ToLower(strings.TrimSuffix(h.Address, ".")), Port: h.Port}
	if ip, err := netip.ParseAddr(h.Address); err == nil {
		at.Address = ip.Unmap().String()
	}
	if at.Port == sshPort {
		at.Port = 0
	}
	return at
}

func (e Endpoint) String() string {
	return e.Address + " port " + strconv.Itoa(cmp.Or(e.Port, sshPort))
}

// Likeness says whether two hosts lead to one machine.
type Likeness uint8

// MaybeSame depends on a value that is not known until apply.
const (
	Different Likeness = iota
	MaybeSame
	Same
)

// SameMachine compares a recorded host with one of the configuration. sameName is
// set if the two have one name. A host that gets its first id is then the machine that it was.
func (h Host) SameMachine(now Host, sameName bool) Likeness {
	byEndpoint := Different
	if now.AddressUnknown {
		byEndpoint = MaybeSame
	} else if h.Endpoint() == now.Endpoint() {
		byEndpoint = Same
	}
	switch {
	case h.ID != "" && now.IDUnknown:
		return MaybeSame
	case h.ID != "" && now.ID != "" && h.ID == now.ID, h.ID == "" && now.ID != "" && sameName:
		return Same
	case h.ID != "" && now.ID != "":
		return Different
	case now.IDUnknown && sameName:
		// It may turn out to be a first id, or no id at all.
		return max(byEndpoint, MaybeSame)
	}
	return byEndpoint
}

// Machines maps each of some hosts to the first of them that is the same machine.
// Private networks reuse addresses, so hosts that stand side by side with one
// endpoint are told apart by their bastions. An id overrules that.
func Machines(hosts map[string]Host) map[string]string {
	type route struct {
		bastion string
		Endpoint
	}
	first, byID, byRoute := make(map[string]string, len(hosts)), map[string]string{}, map[route]string{}
	var place func(name string) string
	place = func(name string) string {
		h, known := hosts[name]
		if !known || first[name] != "" {
			return first[name]
		}
		first[name] = name
		way := route{place(h.Bastion), h.Endpoint()}
		if twin := cmp.Or(byID[h.ID], byRoute[way]); twin != "" && hosts[twin].SameMachine(h, false) == Same {
			first[name] = first[twin]
		}
		if h.ID != "" && byID[h.ID] == "" {
			byID[h.ID] = name
		}
		if !h.AddressUnknown && !h.IDUnknown && (byRoute[way] == "" || h.ID != "") {
			byRoute[way] = name
		}
		return first[name]
	}
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		place(name)
	}
	return first
}
