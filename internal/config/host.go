package config

import (
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"

	"terraform-provider-concerto/internal/concerto"
)

func (c *Catalog) readHosts(hosts Node) {
	c.hostsOpen = !hosts.Absent() && hosts.value.Kind != Map
	if !hosts.AtMost(MaxHosts, "hosts") {
		c.hostsOpen = true
		return
	}
	for name, n := range hosts.Entries() {
		n.CheckName(name, true)
		if name == concerto.Local && c.probing {
			n.Object("sudo")
			c.hosts[name] = concerto.Host{Address: "127.0.0.1", Sudo: n.Get("sudo").Bool(false)}
			continue
		} else if name == concerto.Local {
			n.Errorf(`The name "local" is reserved for the machine that runs Terraform, and needs no entry here.`)
			continue
		}
		c.hosts[name] = c.readHost(n)
		if n.value.Kind == Map && !n.Get("state").Known() {
			c.unknownStates = append(c.unknownStates, name)
		}
	}
	c.checkBastions(hosts)
}

func (c *Catalog) readHost(n Node) concerto.Host {
	n.Object(hostKeys...)
	address, port, id, limit := n.Require("address"), n.Get("port"), n.Get("id"), n.Get("max_parallel_actions")
	c.timingUnknown = c.timingUnknown || !limit.Known()
	return concerto.Host{
		Address:        readAddress(address),
		Port:           port.Int(0, 1, math.MaxUint16),
		User:           readWord(n.Get("user")),
		ID:             id.TextOr(""),
		Credentials:    n.Get("credentials").TextOr(""),
		HostKey:        readHostKey(n.Get("host_key")),
		Bastion:        n.Get("bastion").TextOr(""),
		Sudo:           n.Get("sudo").Bool(false),
		ConnectTimeout: n.Get("connect_timeout").timeout(defaultConnectTimeout),
		MaxParallel:    limit.parallelism(),
		State:          readHostState(n.Get("state")),
		Labels:         readLabels(n.Get("labels")),
		AddressUnknown: !address.Known() || !port.Known(),
		IDUnknown:      !id.Known(),
	}
}

var hostStates = map[string]concerto.HostState{"up": concerto.HostUp, "drained": concerto.HostDrained, "lost": concerto.HostLost}

func readHostState(n Node) concerto.HostState {
	if text, given := n.Text(); given && Among(n, "state", strings.TrimSpace(text), hostStates) {
		return hostStates[strings.TrimSpace(text)]
	}
	return concerto.HostUp
}

func readLabels(n Node) (labels map[string]string) {
	for name, label := range n.Entries() {
		put(&labels, name, label.TextOr(""))
	}
	return labels
}

// readWord trims the newline that file() and command output leave.
func readWord(n Node) string {
	text, given := n.Text()
	text = strings.TrimSpace(text)
	if given && (text == "" || text[0] == '-' || strings.ContainsFunc(text, unicode.IsControl)) {
		n.Errorf(`Must not be empty, start with "-" or hold control characters.`)
	}
	return text
}

func readAddress(n Node) string {
	address := readWord(n)
	if _, err := netip.ParseAddr(strings.Trim(address, "[]")); err == nil {
		return strings.Trim(address, "[]")
	}
	if strings.ContainsAny(address, "@:/ ") {
		n.Errorf(`Must be a host name or an IP address alone; "user" and "port" have keys of their own.`)
	}
	return address
}

func readHostKey(n Node) string {
	text, given := n.Text()
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	// This finds the first key, also in a line of ssh-keyscan or known_hosts, whose host name passes for options.
	_, _, _, _, err := ssh.ParseAuthorizedKey([]byte(strings.ReplaceAll(text, "@cert-authority", "")))
	switch {
	case !given, err == nil:
	case strings.Contains(text, "BEGIN SSH2 PUBLIC KEY"):
		n.Errorf("This public key is in the format that PuTTY saves. Convert it with `ssh-keygen -i -f FILE`.")
	default:
		n.Errorf(`Must be a public key as in a .pub file, such as "ssh-ed25519 AAAA...", or several on lines of their own.`)
	}
	return text
}

func (c *Catalog) checkBastions(hosts Node) {
	walk := map[string]string{} // by host, the start of the walk that met it first
	for _, start := range slices.Sorted(maps.Keys(c.hosts)) {
		if bastion := c.hosts[start].Bastion; bastion != "" {
			if Among(hosts.Get(start).Get("bastion"), "host", bastion, c.hosts) && bastion == concerto.Local {
				hosts.Get(start).Get("bastion").Errorf("This machine is no bastion. Leave the key out.")
			}
			if c.hosts[bastion].State == concerto.HostLost && c.hosts[start].State != concerto.HostLost {
				hosts.Get(start).Get("bastion").Errorf("Host %s is lost, and is never contacted. Name another bastion.", quote(bastion))
			}
		}
		var chain []string
		name := start
		for ; name != "" && walk[name] == ""; name = c.hosts[name].Bastion {
			walk[name] = start
			chain = append(chain, name)
		}
		if i := slices.Index(chain, name); i >= 0 {
			hosts.Get(name).Get("bastion").Errorf("The bastions form a cycle: %s -> %s.", strings.Join(chain[i:], " -> "), name)
		}
	}
}

func (c *Catalog) isHost(n Node, name string) bool {
	if _, ok := c.hosts[name]; ok || name == concerto.Local {
		return true
	}
	if !c.hostsOpen {
		n.NoSuch("host", name, keysOfBoth(c.hosts, nameSet{concerto.Local: true}))
		return false
	}
	c.hosts[name] = concerto.Host{AddressUnknown: true, IDUnknown: true}
	c.timingUnknown = true // The host may turn out to have a cap.
	return true
}
