package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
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
	for name := range r.start.StandIns() {
		names = append(names, name)
	}
	r.locateExchange()
	if len(names) == 0 {
		return
	}
	needed := map[string]bool{}
	for _, in := range r.current {
		for port, connection := range in.want.Connections {
			index, _ := in.typ.PortIndex(concerto.Use, port)
			for _, member := range connection.Members {
				needed[member.Instance] = needed[member.Instance] || in.goal.Active[index]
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
		port := r.target.Exports[export].Port
		provider := r.current[port.Instance]
		r.reconcileExport(r.standIn(name, exportType, provider != nil && isUpAt(provider, provider.goal, port.Port), concerto.Publish), export)
	}
}

func isUpAt(in *instance, state *concerto.State, port string) bool {
	index, known := in.typ.PortIndex(concerto.Provide, port)
	return known && state != nil && state.Active[index]
}

// locateExchange keeps an exchange that has left the configuration until the stand-ins have left it too.
func (r *reconciler) locateExchange() {
	old := r.prior.Exchange
	var now record.Exchange
	switch {
	case r.target.Exchange != nil:
		now = record.Exchange{Exchange: *r.target.Exchange, Name: r.target.Name}
	case r.prior.UsesExchange():
		now = record.Exchange{Exchange: old.Exchange, Name: old.Name, Leaving: true}
		now.Host = r.keyInStart(old.Host)
	default:
		r.start.Exchange, r.start.Holders = nil, nil
		return
	}
	if old != nil && old.Unreachable {
		// No apply could mend the files now.
		now.Stale, now.Unreachable = old.Stale, true
	}
	r.start.Exchange = &now
}

// standIn lists an import or an export. If it is to be active, its goal is where the transition there leads.
func (r *reconciler) standIn(name string, t *concerto.Type, active bool, there string) *instance {
	want, wanted := r.standIns[name]
	entry := r.start.Instances[name]
	added := entry == nil
	if added {
		entry = r.start.NewInstance(name, t)
		entry.FirstDeployment = true
	}
	in := r.newInstance(name, entry, t)
	in.added = added
	in.start, _ = entry.State(t) // The record has been checked.
	if !added {
		r.former[name] = in
	}
	if active {
		want.Behaviors = []string{there}
	}
	in.listed = len(want.Behaviors)
	if wanted {
		r.configure(in, &want)
	}
	return in
}

func (r *reconciler) reconcileImport(in *instance) {
	known, leased := in.entry.Imported(), in.entry.IsAt(concerto.Leased)
	exporter, _, _ := strings.Cut(in.name, "/")
	request := "a request of assembly " + exporter
	switch {
	case in.removed():
		r.explain(in, "nothing is connected to it any more", "the end of its lease")
	case !leased && in.start != in.goal:
		r.explain(in, "it is needed", "its lease")
	case in.start != in.goal:
		r.explain(in, "no instance stays in it", "the end of its lease")
	case leased && known.Request != nil:
		// Users that cannot leave must not make every plan fail for as long as another team asks.
		in.own = append(in.own, requirement{kind: release, optional: true})
		r.explain(in, "its owner asks its users to leave", request)
		if known.Request.ForGood {
			r.warn("A port of another assembly is going away", fmt.Sprintf(
				"The change that asks for %s does not bring it back. Unless its owner publishes it again within `wait`, "+
					"this apply fails with its users down. Connect them elsewhere, or stop them.", in.name))
		}
	case leased && known.LeftUnseen:
		in.own = append(in.own, requirement{kind: release})
		r.explain(in, "an apply whose result was lost has begun to step aside", request)
	default:
		// In a list it counts against the cap.
		in.sick = leased && (known.Standing == record.Down || known.Standing == record.Unpublished)
	}
}

func (r *reconciler) reconcileExport(in *instance, export string) {
	e, wanted := in.entry, r.target.Exports[export]
	if !in.removed() {
		e.WhenUsed = wanted.WhenUsed
	}
	behind, open := wanted.Port, e.IsAt(concerto.Open)
	if read := e.Uses[concerto.StandInPort].Read; open && len(read) > 0 {
		behind = read[0].PortRef
	}
	provider := r.former[behind.Instance]
	serves := provider != nil && isUpAt(provider, provider.start, behind.Port)
	switch {
	case !open && serves && len(r.prior.Holders[export]) > 0:
		// Whatever the record says, the leases show that the port has users.
		e.Uses = map[string]record.Use{concerto.StandInPort: {
			Members: []concerto.PortRef{behind}, MaxUnavailable: 1, Entered: true, Read: []record.Binding{r.start.Offer(behind, provider.entry)},
		}}
		r.restStandIn(in, concerto.Open)
	case open && !serves && (in.start != in.goal || behind != wanted.Port || provider == nil || provider.removed()):
		// A port that is down holds nobody. One that is only repaired stays open, and so needs no exchange.
		r.restStandIn(in, concerto.Closed)
	}
	open = e.IsAt(concerto.Open)
	switch {
	case in.removed():
		r.explain(in, "it is removed", "its removal")
	case open && in.start != in.goal:
		r.explain(in, wanted.Port.String()+" does not stay up", "its closing")
	case in.start != in.goal:
		r.explain(in, "it offers "+wanted.Port.String(), "its publication")
	case open && behind != wanted.Port:
		r.explain(in, "it passes from "+behind.String()+" to "+wanted.Port.String(), "its new port")
	}
	if provider := r.current[wanted.Port.Instance]; provider != nil {
		r.checkPublished(in, export, wanted.Port, provider)
	}
}

// restStandIn puts a stand-in on a place without a move.
func (r *reconciler) restStandIn(in *instance, place string) {
	in.entry.Places, in.added = []string{place}, false
	in.start, _ = in.entry.State(in.typ)
	r.start.Instances[in.name], r.former[in.name] = in.entry, in
}

// checkPublished refuses parameters that are too large to publish, and tells of a new export what it withholds.
func (r *reconciler) checkPublished(in *instance, export string, port concerto.PortRef, provider *instance) {
	offer := r.start.Offer(port, provider.entry)
	for name := range offer.Data {
		if param, isParam := provider.entry.Params[name]; isParam {
			offer.Data[name] = param.Wanted()
		}
	}
	published, withheld := r.start.Publishable(offer)
	text, files := published.Size()
	r.published += text + files
	if text > concerto.MaxPublishedText || r.published > concerto.MaxPublishedBytes {
		r.refuse("An export is too large", fmt.Sprintf(
			"The data of one export may have %d KiB, not counting files, and all exports together %d MiB. With %s they have more.",
			concerto.MaxPublishedText>>10, concerto.MaxPublishedBytes>>20, port), "exports", export)
	}
	if in.added && len(withheld) > 0 {
		r.warn("Secrets are not published", fmt.Sprintf(
			"The users of the export %s get the data of %s without %s. Hand that to them some other way.", export, port, phrase.Some(withheld)))
	}
}

// rewired reports whether an export that is open passes to another port. Its users must not stay on the old one unguarded.
func (u *usePort) rewired() bool {
	return u.user.entry.Kind == record.KindExport && u.activeAtEnd() &&
		slices.ContainsFunc(u.relied, func(p *providePort) bool { return !u.is(isMember, p) })
}
