package exchange

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

// Party is one assembly as the exchange knows it.
type Party struct {
	Name, Generation string
	// Creating is set, by FirstApply, while its first apply runs.
	Creating string
	// Apply counts its applies, up to the latest that its record knows.
	Apply int
	// Imports lists the ports of others that it uses, or has used.
	Imports []string
	// Exports is set if it has exports, or has had them. Published is set if one of them has been open under this name.
	Exports, Published bool
}

// PartyOf describes the assembly of a record.
func PartyOf(r *record.Record) Party {
	p := Party{Name: r.Exchange.Name, Generation: r.Generation, Apply: r.Applies, Exports: r.Exchange.Stale}
	p.Add(r.StandIns())
	return p
}

// Add takes stand-ins into the party.
func (p *Party) Add(standIns iter.Seq2[string, *record.Instance]) {
	for name, in := range standIns {
		if in.Kind == record.KindImport {
			p.Imports = append(p.Imports, name)
		} else {
			p.Exports, p.Published = true, p.Published || !in.FirstDeployment
		}
	}
}

// namedMachines keeps a lease within its size.
const namedMachines = 24

// FirstApply lists digests by which a later create knows the files of this one: that of its configuration, and those of its machines.
func FirstApply(configuration string, target *concerto.Target) string {
	var machines []string
	for _, in := range target.Instances {
		if h, remote := target.Hosts[in.Host]; remote {
			machines = append(machines, record.Digest(h.Endpoint().String()))
		}
	}
	machines = slices.Compact(slices.Sorted(slices.Values(machines)))
	return strings.Join(append([]string{configuration}, machines[:min(len(machines), namedMachines)]...), " ")
}

// takesOver reports whether a file under the party's name is that of a first apply which no state holds, and which it goes on from.
// A machine has one assembly of a name, so a namesake that shares none is another team's.
func (p Party) takesOver(h head) bool {
	theirs := strings.Fields(h.Creating)
	return slices.ContainsFunc(strings.Fields(p.Creating), func(digest string) bool { return slices.Contains(theirs, digest) })
}

// reads selects the files that concern the party. Those of others, however damaged, do it no harm.
func (p Party) reads() []host.Selection {
	var exports []string
	leases := []string{LeaseFile("*", p.Generation), fileOf(leftPrefix, "*", p.Generation)}
	if p.Exports {
		exports, leases = append(exports, exportsPrefix+p.Name), append(leases, leasePrefix+p.Name+"+*")
	}
	for _, imported := range p.Imports {
		exporter, _, _ := strings.Cut(imported, "/")
		if exports = append(exports, exportsPrefix+exporter); p.Creating != "" {
			leases = append(leases, leasePrefix+exporter+"+*")
		}
	}
	unique := func(patterns []string) []string { return slices.Compact(slices.Sorted(slices.Values(patterns))) }
	return []host.Selection{
		{Patterns: unique(exports), MaxFiles: MaxFiles, MaxBytes: maxExportsBytes},
		{Patterns: unique(leases), MaxFiles: MaxFiles, MaxBytes: maxLeaseBytes},
	}
}

// ErrTaken is the cause of an error about a name under which another assembly publishes.
var ErrTaken = errors.New("another assembly publishes under this name")

// Board is one look at the exchange, and the edits that are to follow from it.
type Board struct {
	me Party
	// head begins the files that it writes.
	head head
	host.Listing
	exports map[string]parsedExports
	// leases lists the files of the leases on each "assembly/export".
	leases map[string][]string
	// draft is the party's own file with the edits so far, or nil before the first.
	draft *exportsFile
	edits []host.Edit
}

type parsedExports struct {
	file *exportsFile
	err  error
}

func newBoard(me Party, listing host.Listing) *Board {
	b := &Board{me: me, head: head{Format, me.Creating}, Listing: listing, exports: map[string]parsedExports{}, leases: map[string][]string{}}
	for _, name := range slices.Sorted(maps.Keys(listing.Files)) {
		if imported, _, ok := splitFile(leasePrefix, name); ok {
			b.leases[imported] = append(b.leases[imported], name)
		}
	}
	return b
}

func (b *Board) has(name string) bool {
	_, there := b.Files[name]
	return there
}

// exportsOf returns nil if an assembly has published nothing.
func (b *Board) exportsOf(assembly string) (*exportsFile, error) {
	parsed, known := b.exports[assembly]
	if name := exportsPrefix + assembly; !known && b.has(name) {
		if parsed.file, parsed.err = parseExports(b.Files[name]); parsed.err != nil {
			parsed.err = fmt.Errorf("the file %s %w", name, parsed.err)
		}
		b.exports[assembly] = parsed
	}
	return parsed.file, parsed.err
}

// portOf finds another assembly's export, without a request that has expired. Its state is empty if it is not published.
func (b *Board) portOf(imported string) (port, error) {
	exporter, export, _ := strings.Cut(imported, "/")
	f, err := b.exportsOf(exporter)
	if f == nil {
		return port{}, err
	}
	p := f.Ports[export]
	if p.Request != nil && p.Request.Until <= b.Now.Unix() {
		p.Request = nil
	}
	return p, nil
}

// own returns the party's own ports as they were found. A file that it has written, and that is damaged, counts as empty.
func (b *Board) own() (map[string]port, error) {
	switch f, err := b.exportsOf(b.me.Name); {
	case err != nil && (!b.me.Published || errors.Is(err, errLater)):
		return nil, err
	case f == nil:
		return nil, nil
	case f.Generation != b.me.Generation && !b.me.takesOver(f.head):
		return nil, ErrTaken
	default:
		return f.Ports, nil
	}
}

// CheckName returns an error if the party cannot publish under its name.
func (b *Board) CheckName() error {
	_, err := b.own()
	return err
}

// HasOwnFiles reports whether the party has been here.
func (b *Board) HasOwnFiles() bool {
	ports, _ := b.own()
	return ports != nil || slices.ContainsFunc(b.me.Imports, b.holds)
}

func (b *Board) holds(imported string) bool {
	return b.has(LeaseFile(imported, b.me.Generation))
}

// leftUnseen reports whether an apply that the party's record does not know has begun to step aside.
func (b *Board) leftUnseen(imported string) bool {
	note, err := decode[leftFile](b.Files[fileOf(leftPrefix, imported, b.me.Generation)])
	return err == nil && note.Apply > b.me.Apply
}

// holders lists the leases on one of the party's exports.
func (b *Board) holders(export string) []record.Holder {
	var holders []record.Holder
	for _, name := range b.leases[b.me.Name+"/"+export] {
		lease, _ := parseLease(b.Files[name])
		holders = append(holders, record.Holder{File: name, Assembly: lease.Assembly, Instances: lease.Instances})
	}
	return holders
}

// EndCreating leaves the mark of a first apply out of the edits that follow.
func (b *Board) EndCreating() { b.head.Creating = "" }

// ownDraft begins the edit of the party's own file, which own must have accepted.
func (b *Board) ownDraft() map[string]port {
	if b.draft == nil {
		found, _ := b.own()
		b.draft = &exportsFile{head: b.head, Generation: b.me.Generation, Ports: map[string]port{}}
		maps.Copy(b.draft.Ports, found)
	}
	return b.draft.Ports
}

// publish sets a port up with its data, if those keep the limits.
func (b *Board) publish(export string, published record.Published) error {
	p := port{State: up, Published: published}
	if err := p.check(); err != nil {
		return fmt.Errorf("the export %s %w", export, err)
	}
	ports := b.ownDraft()
	before, total := ports[export], 0
	ports[export] = p
	for _, each := range ports {
		text, files := each.Size()
		total += text + files
	}
	// Escapes can make the file six times as large as its data.
	if total > concerto.MaxPublishedBytes || total > maxExportsBytes/8 && len(encode(*b.draft)) > maxExportsBytes-concerto.MaxPublishedBytes/2 {
		ports[export] = port{State: down, Published: before.Published}
		return fmt.Errorf("with %s, the exports have more than %d MiB of data together", export, concerto.MaxPublishedBytes>>20)
	}
	return nil
}

func (b *Board) setState(export string, s state, r *request) {
	ports := b.ownDraft()
	ports[export] = port{State: s, Published: ports[export].Published, Request: r}
}

func (b *Board) put(name, content string) {
	if found, there := b.Files[name]; found != content || there && content == "" {
		b.edits = append(b.edits, host.Edit{Name: name, Content: content})
	}
}

func (b *Board) putLease(imported string, instances []string) {
	lease := leaseFile{head: b.head, Assembly: b.me.Name, Instances: instances[:min(len(instances), namedInstances)]}
	b.put(LeaseFile(imported, b.me.Generation), encode(lease))
}

// Edits lists what is to be written.
func (b *Board) Edits() []host.Edit {
	name := exportsPrefix + b.me.Name
	switch {
	case b.draft == nil:
	case len(b.draft.Ports) == 0 && b.has(name):
		return append(slices.Clip(b.edits), host.Edit{Name: name})
	case len(b.draft.Ports) > 0 && encode(*b.draft) != b.Files[name]:
		// Of two assemblies that find a name free, one gets it.
		return append(slices.Clip(b.edits), host.Edit{Name: name, Content: encode(*b.draft), New: !b.has(name)})
	}
	return b.edits
}

// refusal says why the last edit of a file has failed, if it has.
func (b *Board) refusal(name string) error {
	if why, refused := b.Refused[name]; refused {
		return fmt.Errorf("the file %s cannot be written: %s", name, why)
	}
	return nil
}
