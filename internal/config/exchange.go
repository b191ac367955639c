package config

import (
	"maps"
	"path"
	"strings"
	"time"
	"unicode"

	"terraform-provider-concerto/internal/concerto"
)

const defaultWait = 5 * time.Minute

var whenUsedChoices = nameSet{string(concerto.Refuse): true, string(concerto.Ask): true, string(concerto.Proceed): true}

// readExchange reads `exchange` and `exports`. What is unknown there shapes the plan as an unknown instance does.
func (c *Catalog) readExchange(target *concerto.Target, exchange, exports, instances Node) {
	if exchange.reader.tolerate(func() {
		if exchange.Object(exchangeKeys...) {
			target.Exchange = &concerto.Exchange{
				Host: reference(exchange.Require("host"), c.isHost), Directory: readDirectory(exchange.Require("directory")),
				Wait: exchange.Get("wait").timeout(defaultWait),
			}
			// Where the hosts are not known, isHost may have added one.
			target.Hosts = maps.Clone(c.hosts)
		}
	}) {
		target.Unknown.Instances = append(target.Unknown.Instances, "the exchange")
	}
	if !exports.Absent() && exports.AtMost(MaxExports, "exports") && exports.reader.tolerate(func() {
		r := c.newInstanceReader(target, instances, nil)
		for name, n := range exports.Entries() {
			if n.CheckName(name, false); exchange.Absent() {
				n.Errorf("An export needs the argument `exchange`, which says where it is published.")
			}
			put(&target.Exports, name, r.readExport(n))
		}
	}) {
		target.Unknown.Instances = append(target.Unknown.Instances, "the exports")
	}
}

func readDirectory(n Node) string {
	text, given := n.Text()
	if text = strings.TrimSpace(text); given && (text == "" || strings.ContainsFunc(text, unicode.IsControl)) {
		n.Errorf("Must not be empty or hold control characters.")
	}
	return path.Clean(text)
}

func (r *instanceReader) readExport(n Node) concerto.Export {
	export := concerto.Export{WhenUsed: concerto.Refuse}
	if !n.Object(exportKeys...) {
		return export
	}
	if port := n.Require("port"); (concerto.PortRef{Instance: port.value.Text}).Imported() {
		port.Errorf(`Must be "instance.port". A port of another assembly cannot be exported again.`)
	} else if r.all.Kind == Map {
		export.Port, _ = r.readPortRef(port, "")
	}
	if text, given := n.Get("when_used").Text(); given && Among(n.Get("when_used"), "choice", strings.TrimSpace(text), whenUsedChoices) {
		export.WhenUsed = concerto.WhenUsed(strings.TrimSpace(text))
	}
	return export
}

// readImport reads a connection to "assembly/export".
func (r *instanceReader) readImport(n Node, text string) (concerto.PortRef, bool) {
	mistakes := n.reader.mistakes
	assembly, export, _ := strings.Cut(text, "/")
	switch {
	case !r.hasExchange:
		n.Errorf("%s is a port of another assembly, which needs the argument `exchange`.", quote(text))
	case !validName(assembly, true) || !validName(export, false):
		n.Errorf(`Must be "assembly/export", with a key of that assembly's `+"`exports`"+` after the slash, not %s.`, quote(text))
	case assembly == r.assembly:
		n.Errorf(`%s is this assembly's own export. Connect to the port behind it, as "instance.port".`, quote(text))
	default:
		n.CheckName(assembly, true)
		n.CheckName(export, false)
	}
	if r.imports[text] = true; len(r.imports) == MaxImports+1 {
		n.Errorf("The limit is %d ports of other assemblies.", MaxImports)
	}
	return concerto.PortRef{Instance: text, Port: concerto.StandInPort}, n.reader.mistakes == mistakes
}
