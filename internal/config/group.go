package config

import (
	"math"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

// MaxMembers keeps a group's variables, which have a line for each member, within what a script can be given.
const MaxMembers = 5_000

// groupReader reads `groups`, once the instances are in the target.
type groupReader struct {
	*Catalog
	target           *concerto.Target
	instances, hosts Node
	// groupOf holds the group of each member so far.
	groupOf map[string]string
}

// ReadGroups adds the groups to a target. One with an unknown value is left out, and makes the timing unknown.
func (c *Catalog) ReadGroups(target *concerto.Target, groups, instances, hosts Node) {
	r := groupReader{Catalog: c, target: target, instances: instances, hosts: hosts, groupOf: map[string]string{}}
	if !groups.Known() {
		target.Unknown.Timing = true
	}
	if !groups.AtMost(MaxInstances, "groups") {
		return
	}
	for name, n := range groups.Entries() {
		if n.CheckName(name, true); instances.value.Kind == Map && !instances.Get(name).Absent() {
			n.Errorf("An instance is called %s too. Give the group another name.", quote(name))
		}
		if g := r.read(n, name); n.Known() {
			put(&target.Groups, name, g)
		}
	}
	r.capLists()
}

var failureChoices = nameSet{"stop": true, "revert": true}

// reverts reads an `on_failure`.
func (n Node) reverts() bool {
	return reference(n, func(at Node, text string) bool { return Among(at, "choice", text, failureChoices) }) == "revert"
}

func (r *groupReader) read(n Node, name string) (g concerto.Group) {
	if !n.Object(groupKeys...) {
		return g
	}
	if members := n.Require("members"); members.AtMost(MaxMembers, "members") {
		g.Members = members.Strings(func(at Node, member string) bool { return r.admit(at, member, name) })
	}
	g.MaxUnavailable = n.Get("max_unavailable").share(len(g.Members))
	for size := range n.Get("batches").Items() {
		g.Batches = append(g.Batches, min(size.share(len(g.Members)), g.MaxUnavailable))
	}
	g.Reverts = n.Get("on_failure").reverts()
	g.Last, g.Evict = readGroupScript(n.Get("last")), readGroupScript(n.Get("evict"))
	if g.Soak = n.Get("soak").Duration(0); g.Soak > 0 {
		r.requireChecks(n.Get("soak"), g.Members)
	}
	if label, given := n.Get("batch_by").Text(); given {
		g.BatchBy = label
		r.requireLabel(n.Get("batch_by"), label, g.Members)
	}
	g.Data = r.readData(n.Get("data"), g.Members)
	return g
}

// admit reports whether a member is listed for the first time.
func (r *groupReader) admit(n Node, member, group string) bool {
	other, listed := r.groupOf[member]
	switch {
	case listed && other != group:
		n.Errorf("%s is a member of the group %s too. An instance can be in one group only.", quote(member), quote(other))
	case r.instances.value.Kind == Map && r.instances.Get(member).Absent():
		n.NoSuch("instance", member, slices.Values(r.instances.value.Keys))
	default:
		r.groupOf[member] = group
		return !listed
	}
	return false
}

// share reads a number of members, or a percentage of them, which is rounded down but at least 1.
func (n Node) share(members int) int {
	if !n.present() {
		return 1
	}
	text, isPercentage := strings.CutSuffix(strings.TrimSpace(n.value.Text), "%")
	switch number, ok := finite(strings.TrimSpace(text)); {
	case ok && isPercentage && number > 0 && number <= 100:
		// The margin keeps 64.1% of 1,000 from falling to 640.
		return max(1, int(number*float64(members)/100+1e-9))
	case ok && !isPercentage && number >= 1 && number == math.Trunc(number):
		return int(min(number, MaxInstances))
	}
	n.Errorf(`Must be a whole number from 1, or a percentage above 0 and up to 100, such as "25%%".`)
	return 1
}

func readGroupScript(n Node) string {
	if !n.Known() {
		return ""
	}
	return readScript(n)
}

// known yields the members whose shape is known, with their types.
func (r *groupReader) known(members []string) func(func(string, *concerto.Type) bool) {
	return func(yield func(string, *concerto.Type) bool) {
		for _, name := range members {
			if t := r.target.Types[r.target.Instances[name].Type]; t != nil && !yield(name, t) {
				return
			}
		}
	}
}

func (r *groupReader) requireChecks(n Node, members []string) {
	for name, t := range r.known(members) {
		behaviors := r.target.Instances[name].Behaviors
		if goal := t.Goal(behaviors); len(t.Def.Checks) == 0 || goal.InService(behaviors) && !goal.Checked() {
			n.Errorf("A soak watches the members' checks, but the type %s of %s has none for %s.",
				quote(t.Name), quote(name), strings.Join(goal.Places(), ", "))
			return
		}
	}
}

func (r *groupReader) requireLabel(n Node, label string, members []string) {
	for name := range r.known(members) {
		key := r.target.Instances[name].Host
		host := r.hosts.Get(key)
		if _, set := r.target.Hosts[key].Labels[label]; r.hostsOpen && key != concerto.Local ||
			host.value.Kind == Unknown || !host.Get("labels").Known() {
			r.target.Unknown.Timing = true
		} else if !set && key != "" {
			n.Errorf("The host %s of the member %s has no label %s.", quote(key), quote(name), quote(label))
			return
		}
	}
}

func (r *groupReader) readData(data Node, members []string) []string {
	seen := variables{"GROUP_FOUNDING": "the group itself", "GROUP_LEAVER": "the group itself"}
	types := map[string]bool{}
	members = slices.DeleteFunc(slices.Clone(members), func(name string) bool {
		t := r.target.Instances[name].Type
		defer func() { types[t] = true }()
		return types[t]
	})
	return data.Set(func(n Node, datum string) bool {
		seen.claim(n, "GROUP_"+datum, "the data "+quote(datum))
		for name, t := range r.known(members) {
			param, isParam := t.Def.Params[datum]
			switch {
			case !isParam && !t.HasOutput(datum):
				n.Errorf("The type %s of the member %s has no parameter or output %s.", quote(t.Name), quote(name), quote(datum))
			case param.Kind == concerto.File || param.Kind == concerto.Upload:
				n.Errorf("The parameter %s of %s is a file, so it cannot be one line of a variable.", quote(datum), quote(name))
			case r.types[t.Name].isDatum(n, datum):
				continue
			}
			return false
		}
		return true
	})
}

// capLists gives a list that has no cap of its own, and whose members are all in one group, the cap of that group.
func (r *groupReader) capLists() {
	if len(r.target.Groups) == 0 {
		return
	}
	for name, in := range r.target.Instances {
		for port, c := range in.Connections {
			if !c.Group || len(c.Members) == 0 || !r.instances.Get(name).Get("max_unavailable").Get(port).Absent() {
				continue
			}
			group := r.groupOf[c.Members[0].Instance]
			outside := func(member concerto.PortRef) bool { return r.groupOf[member.Instance] != group }
			if g, known := r.target.Groups[group]; known && !slices.ContainsFunc(c.Members, outside) {
				c.MaxUnavailable = g.MaxUnavailable
				in.Connections[port] = c
			}
		}
	}
}
