package exchange

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// Trust says how far a record may overrule the party's own files.
type Trust uint8

const (
	// Doubted is for a record that may lack what a lost apply did. Missing files are written, and ports that do not serve go down.
	Doubted Trust = iota
	// Current also sets up the ports that serve.
	Current
	// Final is for an apply that has finished. It also removes what the record no longer has.
	Final
)

// Sync edits the party's own files so that they say what a record does.
func (b *Board) Sync(r *record.Record, trust Trust) error {
	b.syncLeases(r, trust)
	if !b.me.Exports {
		return nil
	}
	found, err := b.own()
	var problems []error
	kept := map[string]bool{}
	for name, in := range r.Exports() {
		export := record.ExportName(name)
		if kept[export] = true; err != nil {
			return err
		}
		switch ref, serves := r.Exported(in); {
		case serves && (trust > Doubted || found[export].State == ""):
			published, _ := r.Publishable(r.Offer(ref, r.Instances[ref.Instance]))
			problems = append(problems, b.publish(export, published))
		case !serves && found[export].State != closed:
			b.setState(export, down, nil)
		}
	}
	if err == nil && trust == Final {
		maps.DeleteFunc(b.ownDraft(), func(export string, _ port) bool { return !kept[export] })
	} else if found != nil {
		// This renews the head.
		b.ownDraft()
	}
	return errors.Join(problems...)
}

func (b *Board) syncLeases(r *record.Record, trust Trust) {
	var importers map[string][]string
	kept := map[string]bool{}
	for name, in := range r.Imports() {
		if in.IsAt(concerto.Leased) && (b.holds(name) || trust == Final || !b.leftUnseen(name)) {
			if importers == nil {
				importers = r.Importers()
			}
			kept[LeaseFile(name, b.me.Generation)] = true
			b.putLease(name, importers[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		if trust == Final && !kept[name] && b.isOwnLease(name) {
			b.put(name, "")
		}
	}
}

// isOwnLease covers the party's notes too, and the leases of a first apply that it has taken over from.
func (b *Board) isOwnLease(name string) bool {
	if strings.HasPrefix(name, exportsPrefix) {
		return false
	} else if strings.HasSuffix(name, "+"+b.me.Generation) {
		return true
	}
	lease, _ := parseLease(b.Files[name])
	return b.me.takesOver(lease.head) && lease.Assembly == b.me.Name
}

// Inform writes into a record what a refresh has seen, and returns what is wrong with the files.
func (b *Board) Inform(r *record.Record) (problems []error) {
	for name, in := range r.Imports() {
		p, err := b.portOf(name)
		known := record.Import{Published: in.Imported().Published, Standing: record.Down, LeftUnseen: b.leftUnseen(name)}
		switch {
		case err != nil:
			known.Standing, problems = record.Unreadable, append(problems, err)
		case p.State == "":
			known.Standing = record.Unpublished
		case p.State == up:
			known.Standing, known.Published = record.Up, p.Published
		}
		if p.State == up && p.Request != nil && in.IsAt(concerto.Leased) {
			known.Request = &p.Request.Request
		}
		in.Import = &known
	}
	b.NoteHolders(r)
	err := b.Sync(r, Final)
	exchange := *r.Exchange
	exchange.Stale, exchange.Unreachable = len(b.Edits()) > 0, false
	if r.Exchange = &exchange; err != nil {
		problems = append(problems, err)
	}
	return slices.CompactFunc(problems, func(a, b error) bool { return a.Error() == b.Error() })
}

// Confirm is Inform for an apply. It takes up nothing that would make the apply do more than its plan has shown.
func (b *Board) Confirm(r *record.Record) {
	for name, in := range r.Imports() {
		known := in.Imported()
		if p, _ := b.portOf(name); p.Request == nil {
			known.Request = nil
		}
		known.LeftUnseen = b.leftUnseen(name)
		in.Import = &known
	}
	b.NoteHolders(r)
}

// NoteHolders writes into a record who has leased its exports.
func (b *Board) NoteHolders(r *record.Record) {
	found, err := b.own()
	holders := map[string][]record.Holder{}
	if found == nil && err == nil && !b.has(exportsPrefix+b.me.Name) && b.me.Published && b.draft == nil {
		// Whatever has lost this assembly's file may have lost the leases too.
		maps.Copy(holders, r.Holders)
	}
	for imported := range b.leases {
		if export, ours := strings.CutPrefix(imported, b.me.Name+"/"); ours && !errors.Is(err, ErrTaken) {
			holders[export] = b.holders(export)
		}
	}
	r.Holders = holders
}

// Unseen writes into a record that the exchange did not answer. Nobody steps aside on an old request.
func Unseen(r *record.Record) {
	for _, in := range r.Imports() {
		known := in.Imported()
		known.Standing, known.Request = record.Unreadable, nil
		in.Import = &known
	}
	if r.Exchange != nil {
		exchange := *r.Exchange
		exchange.Unreachable, r.Exchange = true, &exchange
	}
}

// CanLease reports whether a lease on a port would be given now.
func (b *Board) CanLease(imported string) bool {
	p, _ := b.portOf(imported)
	return p.State == up
}

// NoteLeaving writes, before anything runs, that an apply steps aside. If its result is lost, the next plan is then the same,
// even once the request has ended.
func (b *Board) NoteLeaving(imported string, apply int) {
	b.put(fileOf(leftPrefix, imported, b.me.Generation), encode(leftFile{head{Format: Format}, apply}))
}

// Withdraw removes the party's exports, and its leases too if asked.
func (b *Board) Withdraw(leases bool) {
	if b.me.Exports && b.CheckName() == nil {
		clear(b.ownDraft())
	}
	if leases {
		b.syncLeases(record.New(), Final)
	}
}
