package choose

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// UsePlan is what the ways of its providers mean for a use port.
type UsePlan struct {
	*reconcile.UsePort
	// Roll is the order in which the members go down. It is empty if the user is removed.
	Roll ListRoll
	// Change is how what the user has read differs from what it will be offered.
	Change PortChange
	// Leaving is set when the user has to leave the port for a while, although it starts and ends inside it.
	Leaving bool
	// AcrossHandOver is set when it leaves because its new provider needs a claim that its old one holds.
	AcrossHandOver bool
	// OnlyForProvider is set when it is leaving, and would not leave the port for any reason of its own.
	OnlyForProvider bool
	// Drains is set when the user stays, and takes members out of its variables before they go down. It excludes
	// leaving.
	Drains bool
	// LateArrivals is set when new members are taken up only after the group has rolled.
	LateArrivals bool
	// Timetable is set where the exact search has decided all that.
	Timetable *Timetable
}

// PortChange says how much changes behind a use port. A larger value is a larger change.
type PortChange uint8

const (
	NoChange PortChange = iota
	MaybeData
	NewData
	NewProviders
)

// PlanUse works out what the providers' ways so far mean for a use port.
func (w *Ways) PlanUse(port *reconcile.UsePort, decided *Decisions) UsePlan {
	u := UsePlan{UsePort: port, LateArrivals: decided.LateArrivals[port], Timetable: decided.Timetables[port]}
	if u.User.Removed() {
		return u
	}
	u.Roll = w.planList(port, decided)
	if u.User.Added {
		return u
	}
	interrupted := u.ActiveAtStart() && u.ActiveAtEnd() && slices.ContainsFunc(u.Relied, w.Closes)
	if u.Timetable != nil {
		u.Leaving, u.Change = interrupted && decided.Pinned[u.User].Trace(u.Port).Released >= 0, w.findChange(port)
		return u
	}
	if interrupted {
		u.AcrossHandOver = !u.Roll.steady && w.handsOver(port)
		if u.AcrossHandOver {
			u.Roll = ListRoll{}
		}
		u.Leaving = decided.MustLeave[port] || len(decided.UntimedIn(&u.Group)) > 0 || !u.Roll.bridged
	}
	u.Leaving = u.Leaving || port.Rewired()
	u.Roll.DropsDead = u.Roll.DropsDead && !decided.MustLeave[port]
	u.Change = w.findChange(port)
	u.Drains = u.CanDrain() && (u.Roll.InView > 0 || u.Roll.DropsDead || u.LateArrivals && w.LosesMember(port))
	if u.Drains {
		u.Roll.Batches = u.Roll.drainBatches()
	}
	return u
}

// handsOver reports whether a provider that goes down holds a claim which a member needs to come up.
func (w *Ways) handsOver(u *reconcile.UsePort) bool {
	held := map[reconcile.ClaimKey]*reconcile.Instance{}
	for _, p := range u.Relied {
		if w.Closes(p) {
			for key := range p.Provider.ClaimsAt(p.Provider.Start, reconcile.HeldName) {
				held[key] = p.Provider
			}
		}
	}
	return len(held) > 0 && slices.ContainsFunc(u.Members, func(m *reconcile.ProvidePort) bool {
		if m.UpAtStart() || !m.UpAtEnd() {
			return false
		}
		for key := range m.Provider.ClaimsAt(m.Provider.Goal, reconcile.NextName) {
			// A successor gets the claim within its own turn.
			if holder := held[key]; holder != nil && holder != m.Provider && holder != m.Provider.Predecessor {
				return true
			}
		}
		return false
	})
}

// HasToFollow reports whether there is a change that cannot wait for the user's next start.
func (u *UsePlan) HasToFollow() bool {
	return u.Change != NoChange && !u.Passive() && (u.ActiveAtEnd() || !u.WaitsForStart())
}

func (u *UsePlan) CanDrain() bool {
	return u.Renewable() && !u.Leaving && u.ActiveAtStart() && u.ActiveAtEnd()
}

// Rolls reports whether the user stays in the port, without draining, while the members take their turns.
func (u *UsePlan) Rolls() bool {
	return u.ActiveAtStart() && u.ActiveAtEnd() && !u.Leaving && !u.Renewable() && u.Roll.bridged
}

// LosesMember reports whether a provider goes down while others carry the user. The user can then let it go with a
// renewal of its own, before the new members are there.
func (w *Ways) LosesMember(u *reconcile.UsePort) bool {
	stays := func(p *reconcile.ProvidePort) bool {
		return u.Is(reconcile.IsMember, p) && p.UpAtStart() && !w.Closes(p)
	}
	return slices.ContainsFunc(u.Relied, w.Closes) && slices.ContainsFunc(u.Relied, stays)
}

// PassesOver reports whether a user does not take up a member that is sick or silent, because others carry it.
func (w *Ways) PassesOver(u *reconcile.UsePort, p *reconcile.ProvidePort) bool {
	trusted := func(m *reconcile.ProvidePort) bool { return m.UpAtEnd() && !m.Provider.Doubted() }
	return p.Provider.Doubted() && u.ActiveAtStart() && u.ActiveAtEnd() && !u.Is(reconcile.IsRelied, p) && p.UpAtStart() &&
		!w.Closes(p) && slices.ContainsFunc(u.Members, trusted)
}

func (w *Ways) findChange(u *reconcile.UsePort) PortChange {
	in := u.User
	use := in.Entry.Uses[u.Name()]
	reads := in.Type.Ports[u.Port].Reads
	active := u.ActiveAtStart() && u.ActiveAtEnd()
	switch {
	case u.Quiet:
		return NoChange
	case !use.Entered && active:
		return NewProviders
	case !use.Entered, !active && !reads:
		return NoChange
	}
	found, seen := NoChange, 0
	if use.Dirty {
		found = NewData
	}
	read := make(map[concerto.PortRef]int, len(use.Read))
	for i, b := range use.Read {
		read[b.PortRef] = i
	}
	for _, p := range u.Members {
		i, known := read[w.DataOf(p).final.PortRef]
		known = known && use.Read[i].Born == w.DataOf(p).final.Born
		switch {
		case w.PassesOver(u, p):
			continue
		case !known && p.UpAtEnd(), known && active && !p.UpAtEnd():
			return NewProviders
		case !known:
			continue
		case reads && w.DataOf(p).stale(use.Read[i]):
			found = NewData
		case reads && w.DataOf(p).volatile:
			found = max(found, MaybeData)
		}
		seen++
	}
	if seen < len(use.Read) {
		return NewProviders
	}
	return found
}

// RequirementsOf lists what an instance's way must do, given the ways of the others so far. Uses holds the plans of
// its use ports.
func (w *Ways) RequirementsOf(in *reconcile.Instance, uses []UsePlan, decided *Decisions) []search.Requirement {
	requirements := slices.Clone(in.Own)
	for i := range uses {
		requirements = uses[i].appendRequirements(requirements)
	}
	for _, p := range in.Provides {
		if p.InUse && !in.Removed() {
			requirements = append(requirements, search.Requirement{Kind: search.RatherNotRelease, Port: p.Port})
		}
		if !p.SurelyUp() && slices.ContainsFunc(p.Users, func(u *reconcile.UsePort) bool { return w.awaits(u, p) && decided.Timetables[u] == nil }) {
			requirements = append(requirements, search.Requirement{Kind: search.Enter, Port: p.Port, Imposed: true})
		}
	}
	requirements = w.appendStepAside(requirements, in)
	return append(requirements, decided.Asked[in]...)
}

// awaits reports whether a user's way enters its port, and can do so only if this provider comes up just for it.
func (w *Ways) awaits(u *reconcile.UsePort, p *reconcile.ProvidePort) bool {
	return u.Is(reconcile.IsMember, p) && u.Unsure && len(w.Of(u.User).Trace(u.Port).Epochs) > 0
}

// appendRequirements adds what a use port asks of its user's way.
func (u *UsePlan) appendRequirements(requirements []search.Requirement) []search.Requirement {
	add := func(req search.Requirement) {
		req.Port = u.Port
		requirements = append(requirements, req)
	}
	switch {
	case !u.Connected, u.Stranded(), !u.Enough(func(p *reconcile.ProvidePort) bool { return !p.Provider.Forgotten }):
		add(search.Requirement{Kind: search.NeverEnter})
	case u.Unsure:
		add(search.Requirement{Kind: search.RatherNotEnter})
	}
	if u.Leaving {
		add(search.Requirement{Kind: search.Release, Imposed: true})
	}
	switch {
	case u.Drains:
		onlyDead := u.Roll.InView == 0 && u.Roll.DropsDead && !u.HasToFollow()
		add(search.Requirement{Kind: search.RenewLater, Optional: onlyDead, NewProviders: u.Change == NewProviders})
	case u.HasToFollow():
		add(search.Requirement{Kind: search.Renew, Optional: u.Change == MaybeData, NewProviders: u.Change == NewProviders})
		if u.ServesBeyond() {
			add(search.Requirement{Kind: search.Reread, Optional: true})
		}
	}
	return requirements
}

// PortData is what a provider's way does to the data of one of its ports.
type PortData struct {
	// final is what the port offers when the way has ended.
	final record.Binding
	// volatile is set when an action sets an output among the data. That may or may not change it.
	volatile bool
	// Publishers lists the transitions after which the data is final.
	Publishers []Publisher
}

// Publisher is a transition that changes a port's data, in a step of the way.
type Publisher struct{ Step, Transition int }

// forecast works out what a provider's way does to the data of a port.
func forecast(start *record.Record, p *reconcile.ProvidePort, w *search.Way) PortData {
	in := p.Provider
	ref := concerto.PortRef{Instance: in.Name, Port: p.Ref().Port}
	data := PortData{final: start.Offer(ref, in.Entry)}
	if len(data.final.Data) == 0 {
		return data
	}
	last := map[string][]Publisher{}
	for step, x := range w.Steps {
		for _, i := range x.Possible {
			tr := &in.Type.Transitions[i]
			for name := range data.final.Data {
				param, isParam := in.Entry.Params[name]
				switch {
				case !isParam && slices.Contains(tr.Outputs, name):
					data.volatile = true
					last[name] = slices.DeleteFunc(last[name], func(pub Publisher) bool { return pub.Step < step })
				case isParam && param.Next != nil && last[name] == nil &&
					slices.Contains(tr.Applies, name) && slices.Contains(x.Fired, i):
					data.final.Data[name] = param.Next.AsData()
				default:
					continue
				}
				if slices.Contains(x.Fired, i) {
					last[name] = append(last[name], Publisher{step, i})
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(last)) {
		for _, pub := range last[name] {
			if !slices.Contains(data.Publishers, pub) {
				data.Publishers = append(data.Publishers, pub)
			}
		}
	}
	for _, name := range in.InFlight {
		for _, output := range in.Type.Def.Transitions[name].Outputs {
			_, shown := data.final.Data[output]
			data.volatile = data.volatile || shown
		}
	}
	return data
}

// stale reports whether what a user read differs from what the port will offer.
func (data *PortData) stale(read record.Binding) bool {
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

// HasNews reports whether a provider will offer a user something other than it has read.
func (w *Ways) HasNews(u *reconcile.UsePort, p *reconcile.ProvidePort) bool {
	data := w.DataOf(p)
	return !slices.ContainsFunc(u.User.Entry.Uses[u.Name()].Read, func(read record.Binding) bool {
		return read.PortRef == data.final.PortRef && read.Born == data.final.Born && !data.stale(read)
	})
}

// OutdatedBy reports whether what a user reads in one of a provider's epochs may change later on.
func (w *Ways) OutdatedBy(u *reconcile.UsePort, p *reconcile.ProvidePort, epoch int) bool {
	if u.User.Removed() || u.Passive() || !u.User.Type.Ports[u.Port].Reads {
		return false
	}
	opening := 0
	epoch -= p.Provider.EpochOffset(p.Port)
	if epoch > 0 {
		opening = w.Of(p.Provider).Trace(p.Port).Epochs[epoch-1].Step
	}
	return slices.ContainsFunc(w.DataOf(p).Publishers, func(pub Publisher) bool { return pub.Step >= opening })
}
