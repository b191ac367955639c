package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// standInsOf returns the stand-ins that a target needs, without their goals.
func standInsOf(target *concerto.Target) map[string]concerto.Instance {
	if target.Exchange == nil {
		return nil
	}
	standIns := map[string]concerto.Instance{}
	for _, want := range target.Instances {
		for _, connection := range want.Connections {
			for _, member := range connection.Members {
				if member.Imported() {
					standIns[member.Instance] = concerto.Instance{Host: concerto.Local}
				}
			}
		}
	}
	for name, export := range target.Exports {
		standIns[record.ExportKey(name)] = concerto.Instance{Host: concerto.Local, Connections: map[string]concerto.Connection{
			concerto.StandInPort: {Members: []concerto.PortRef{export.Port}, MaxUnavailable: 1},
		}}
	}
	return standIns
}

// reconcileExchange lists the stand-ins. Their goals follow from those of the other instances, so it comes after them.
func (r *reconciler) reconcileExchange() {
	names := slices.Collect(maps.Keys(r.standIns))
	for name := range r.Start.StandIns() {
		names = append(names, name)
	}
	r.locateExchange()
	if len(names) == 0 {
		return
	}
	needed := map[string]bool{}
	for _, in := range r.current {
		for port, connection := range in.Want.Connections {
			index, _ := in.Type.PortIndex(concerto.Use, port)
			for _, member := range connection.Members {
				needed[member.Instance] = needed[member.Instance] || in.Goal.Active[index]
			}
		}
	}
	importType, exportType := concerto.ImportType(), concerto.ExportType()
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if (concerto.PortRef{Instance: name}).Imported() {
			r.reconcileImport(r.standIn(name, importType, needed[name], concerto.Lease))
			continue
		}
		export := record.ExportName(name)
		port := r.Target.Exports[export].Port
		provider := r.current[port.Instance]
		r.reconcileExport(r.standIn(name, exportType, provider != nil && isUpAt(provider, provider.Goal, port.Port), concerto.Publish), export)
	}
}

func isUpAt(in *Instance, state *concerto.State, port string) bool {
	index, known := in.Type.PortIndex(concerto.Provide, port)
	return known && state != nil && state.Active[index]
}

// locateExchange keeps an exchange that has left the configuration until the stand-ins have left it too.
func (r *reconciler) locateExchange() {
	old := r.Prior.Exchange
	var now record.Exchange
	switch {
	case r.Target.Exchange != nil:
		now = record.Exchange{Exchange: *r.Target.Exchange, Name: r.Target.Name}
	case r.Prior.UsesExchange():
		now = record.Exchange{Exchange: old.Exchange, Name: old.Name, Leaving: true}
		now.Host = r.keyInStart(old.Host)
	default:
		r.Start.Exchange, r.Start.Holders = nil, nil
		return
	}
	if old != nil && old.Unreachable {
		// No apply could mend the files now.
		now.Stale, now.Unreachable = old.Stale, true
	}
	r.Start.Exchange = &now
}

// standIn lists an import or an export. If it is to be active, its goal is where the transition there leads.
func (r *reconciler) standIn(name string, t *concerto.Type, active bool, there string) *Instance {
	want, wanted := r.standIns[name]
	entry := r.Start.Instances[name]
	added := entry == nil
	if added {
		entry = r.Start.NewInstance(name, t)
		entry.FirstDeployment = true
	}
	in := r.newInstance(name, entry, t)
	in.Added = added
	in.Start, _ = entry.State(t) // The record has been checked.
	if !added {
		r.former[name] = in
	}
	if active {
		want.Behaviors = []string{there}
	}
	in.Listed = len(want.Behaviors)
	if wanted {
		r.configure(in, &want)
	}
	return in
}

func (r *reconciler) reconcileImport(in *Instance) {
	known, leased := in.Entry.Imported(), in.Entry.IsAt(concerto.Leased)
	exporter, _, _ := strings.Cut(in.Name, "/")
	request := "a request of assembly " + exporter
	switch {
	case in.Removed():
		r.explain(in, "nothing is connected to it any more", "the end of its lease")
	case !leased && in.Start != in.Goal:
		r.explain(in, "it is needed", "its lease")
	case in.Start != in.Goal:
		r.explain(in, "no instance stays in it", "the end of its lease")
	case leased && known.Request != nil:
		// Users that cannot leave must not make every plan fail for as long as another team asks.
		in.Own = append(in.Own, search.Requirement{Kind: search.Release, Optional: true})
		r.explain(in, "its owner asks its users to leave", request)
		if known.Request.ForGood {
			r.warn("A port of another assembly is going away", fmt.Sprintf(
				"The change that asks for %s does not bring it back. Unless its owner publishes it again within `wait`, "+
					"this apply fails with its users down. Connect them elsewhere, or stop them.", in.Name))
		}
	case leased && known.LeftUnseen:
		in.Own = append(in.Own, search.Requirement{Kind: search.Release})
		r.explain(in, "an apply whose result was lost has begun to step aside", request)
	default:
		// In a list it counts against the cap.
		in.Sick = leased && (known.Standing == record.Down || known.Standing == record.Unpublished)
	}
}

func (r *reconciler) reconcileExport(in *Instance, export string) {
	e, wanted := in.Entry, r.Target.Exports[export]
	if !in.Removed() {
		e.WhenUsed = wanted.WhenUsed
	}
	behind, open := wanted.Port, e.IsAt(concerto.Open)
	if read := e.Uses[concerto.StandInPort].Read; open && len(read) > 0 {
		behind = read[0].PortRef
	}
	provider := r.former[behind.Instance]
	serves := provider != nil && isUpAt(provider, provider.Start, behind.Port)
	switch {
	case !open && serves && len(r.Prior.Holders[export]) > 0:
		// Whatever the record says, the leases show that the port has users.
		e.Uses = map[string]record.Use{concerto.StandInPort: {
			Members: []concerto.PortRef{behind}, MaxUnavailable: 1, Entered: true, Read: []record.Binding{r.Start.Offer(behind, provider.Entry)},
		}}
		r.restStandIn(in, concerto.Open)
	case open && !serves && (in.Start != in.Goal || behind != wanted.Port || provider == nil || provider.Removed()):
		// A port that is down holds nobody. One that is only repaired stays open, and so needs no exchange.
		r.restStandIn(in, concerto.Closed)
	}
	open = e.IsAt(concerto.Open)
	switch {
	case in.Removed():
		r.explain(in, "it is removed", "its removal")
	case open && in.Start != in.Goal:
		r.explain(in, wanted.Port.String()+" does not stay up", "its closing")
	case in.Start != in.Goal:
		r.explain(in, "it offers "+wanted.Port.String(), "its publication")
	case open && behind != wanted.Port:
		r.explain(in, "it passes from "+behind.String()+" to "+wanted.Port.String(), "its new port")
	}
	if provider := r.current[wanted.Port.Instance]; provider != nil {
		r.checkPublished(in, export, wanted.Port, provider)
	}
}

// restStandIn puts a stand-in on a place without a move.
func (r *reconciler) restStandIn(in *Instance, place string) {
	in.Entry.Places, in.Added = []string{place}, false
	in.Start, _ = in.Entry.State(in.Type)
	r.Start.Instances[in.Name], r.former[in.Name] = in.Entry, in
}

// checkPublished refuses parameters that are too large to publish, and tells of a new export what it withholds.
func (r *reconciler) checkPublished(in *Instance, export string, port concerto.PortRef, provider *Instance) {
	offer := r.Start.Offer(port, provider.Entry)
	for name := range offer.Data {
		if param, isParam := provider.Entry.Params[name]; isParam {
			offer.Data[name] = param.Wanted()
		}
	}
	published, withheld := r.Start.Publishable(offer)
	text, files := published.Size()
	r.published += text + files
	if text > concerto.MaxPublishedText || r.published > concerto.MaxPublishedBytes {
		r.refuse("An export is too large", fmt.Sprintf(
			"The data of one export may have %d KiB, not counting files, and all exports together %d MiB. With %s they have more.",
			concerto.MaxPublishedText>>10, concerto.MaxPublishedBytes>>20, port), "exports", export)
	}
	if in.Added && len(withheld) > 0 {
		r.warn("Secrets are not published", fmt.Sprintf(
			"The users of the export %s get the data of %s without %s. Hand that to them some other way.", export, port, phrase.Some(withheld)))
	}
}

// Rewired reports whether an export that is open passes to another port. Its users must not stay on the old one unguarded.
func (u *UsePort) Rewired() bool {
	return u.User.Entry.Kind == record.KindExport && u.ActiveAtEnd() &&
		slices.ContainsFunc(u.Relied, func(p *ProvidePort) bool { return !u.Is(IsMember, p) })
}
