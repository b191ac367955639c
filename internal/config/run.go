package config

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

// readOperations gives the instances of a target what `run` asks of them.
func (c *Catalog) readOperations(target *concerto.Target, run, instances, groups Node) {
	if !run.AtMost(MaxInstances, "operations") || instances.value.Kind != Map || groups.value.Kind == Unknown {
		return
	}
	for item := range run.Items() {
		text, given := item.Text()
		name, behavior, whole := strings.Cut(text, ":")
		name, behavior = strings.TrimSpace(name), strings.TrimSpace(behavior)
		switch {
		case !given:
		case !whole || name == "" || behavior == "":
			item.Errorf(`Must be "<instance or group>:<behavior>", such as "db:backup".`)
		case !groups.Get(name).Absent():
			for _, member := range target.Groups[name].Members {
				if !c.request(target, item, member, behavior) {
					break
				}
			}
		case instances.Get(name).Absent():
			item.NoSuch("instance or group", name, slices.Values(slices.AppendSeq(slices.Clone(instances.value.Keys), maps.Keys(target.Groups))))
		case target.Hosts[target.Instances[name].Host].State != concerto.HostUp:
			in := target.Instances[name]
			item.Errorf("The host %s of %s is %s, so nothing can run for it.", quote(in.Host), quote(name), target.Hosts[in.Host].State)
		default:
			c.request(target, item, name, behavior)
		}
	}
}

func (c *Catalog) request(target *concerto.Target, item Node, name, behavior string) bool {
	in, known := target.Instances[name]
	t := c.types[in.Type]
	if !known || t == nil {
		return true
	}
	if behavior != concerto.Restart && !t.isBehaviorOr(item, behavior, concerto.Restart) {
		return false
	}
	if at, listed := slices.BinarySearch(in.Operations, behavior); !listed {
		in.Operations = slices.Insert(in.Operations, at, behavior)
		target.Instances[name] = in
	}
	return true
}
