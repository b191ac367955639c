package config

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

type instanceReader struct {
	*Catalog
	target *concerto.Target
	hash   Hasher
	all    Value
	// typeOf has every instance. The type is partial where it could not be told.
	typeOf  map[string]*typeInfo
	movedTo map[string]string
	imports nameSet
}

func (c *Catalog) newInstanceReader(target *concerto.Target, instances Node, hash Hasher) *instanceReader {
	r := &instanceReader{
		Catalog: c, target: target, hash: hash, all: instances.value,
		typeOf: map[string]*typeInfo{}, movedTo: map[string]string{}, imports: nameSet{},
	}
	untold := &typeInfo{partial: true, shapeless: true}
	for i, name := range instances.value.Keys {
		if v := instances.value.Items[i]; v.Kind != Null {
			r.typeOf[name] = untold
			if t, ok := r.types[v.Get("type").Text]; ok {
				r.typeOf[name] = t
			}
		}
	}
	return r
}

func (r *instanceReader) readAll(instances Node) {
	for name, n := range instances.Entries() {
		n.CheckName(name, true)
		var instance concerto.Instance
		t := r.typeOf[name]
		if n.reader.tolerate(func() { instance = r.read(n, name, t) }) || t.shapeless {
			r.target.Unknown.Instances = append(r.target.Unknown.Instances, name)
		} else {
			r.target.Instances[name] = instance
		}
		r.target.Unknown.Timing = r.target.Unknown.Timing || t.timingUnknown
	}
}

var removals = nameSet{"teardown": true, "forget": true}

func (r *instanceReader) read(n Node, name string, t *typeInfo) concerto.Instance {
	var in concerto.Instance
	if !n.Object(instanceKeys...) {
		return in
	}
	in.Type = reference(n.Require("type"), func(at Node, name string) bool { return r.typesOpen || Among(at, "type", name, r.types) })
	if !r.unfinished || !n.Get("host").Absent() {
		in.Host = reference(n.Require("host"), r.isHost)
	}
	in.Behaviors = n.Require("behaviors").Strings(t.isBehavior)
	in.Params = r.readParams(n.Get("params"), name, in.Host, t)
	in.Connections = r.readConnections(n, name, t)
	for behavior, trigger := range n.Get("triggers").Entries() {
		t.isBehavior(trigger, behavior)
		put(&in.Triggers, behavior, readOpaque(trigger))
	}
	if n.reader.tolerate(func() {
		for transition, estimate := range n.Get("estimates").Entries() {
			if t.isTransition(estimate, transition) && estimate.present() {
				put(&in.Estimates, transition, estimate.Duration(0))
			}
		}
	}) {
		r.target.Unknown.Timing = true
	}
	in.Protect = n.Get("protect").Bool(false)
	if in.Protect {
		r.types[in.Type].checkProtection(n.Get("protect"))
	}
	in.Forget = reference(n.Get("on_remove"), func(at Node, text string) bool { return Among(at, "choice", text, removals) }) == "forget"
	in.MovedFrom = r.readFormerName(n.Get("moved_from"), name)
	if assume := n.Get("assume"); assume.Object(assumeKeys...) {
		in.Assume = &concerto.Assumption{
			Places:  assume.Require("places").notEmpty("place").Set(t.isPlace),
			Trigger: readOpaque(assume.Get("trigger")),
		}
	}
	return in
}

func (r *instanceReader) readParams(params Node, instance, host string, t *typeInfo) map[string]concerto.Value {
	var values map[string]concerto.Value
	params.reader.tolerate(func() {
		for name, n := range params.Entries() {
			if !t.partial && Among(n, "parameter", name, t.def.Params) {
				put(&values, name, readParam(n, t.def.Params[name].Kind))
			}
		}
	})
	if t.partial {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(t.def.Params)) {
		v, ok := values[name]
		if params.value.Kind == Unknown {
			v, ok = concerto.Value{Kind: t.def.Params[name].Kind, Unknown: true}, true
		}
		if t.addresses[name] {
			refuseAddress(params.Get(name))
			v, ok = r.addressOf(host), true
		}
		if !ok {
			if v, ok = t.defaults[name]; !ok && r.unfinished {
				v = concerto.Value{Kind: t.def.Params[name].Kind, Unknown: true}
			} else if !ok {
				params.Errorf("The parameter %s is required: its type gives no default.", quote(name))
			}
		}
		if v.Kind == concerto.Upload && v.Text == "" && !v.Unknown {
			r.hashUpload(params.Get(name), instance+"."+name, &v)
		}
		put(&values, name, v)
	}
	t.locate(params, values)
	return values
}

func (r *instanceReader) hashUpload(n Node, name string, v *concerto.Value) {
	if r.hash == nil {
		v.Unknown = true
		return
	}
	var err error
	if v.Text, err = r.hash(name, v.Path); err != nil {
		n.Errorf("The file to upload cannot be read: %v. For a file that this apply builds, write { path = ..., sha256 = ... }. "+
			"To destroy without the file, pass -refresh=false.", err)
	}
}

func (r *instanceReader) readFormerName(n Node, instance string) string {
	former, given := n.Text()
	if !given {
		return ""
	}
	n.CheckName(former, true)
	if other, taken := r.movedTo[former]; taken {
		n.Errorf("The instance %s has moved from %s too.", quote(other), quote(former))
	} else if r.all.Get(former).Kind == Map {
		n.Errorf("There is still an instance called %s. Apply the renaming first, then remove moved_from and use the name again.", quote(former))
	}
	r.movedTo[former] = instance
	return former
}
