package config

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/tree"
)

var kinds = map[string]concerto.Kind{
	"text": concerto.Text, "file": concerto.File, "upload": concerto.Upload, "secret": concerto.Secret,
	addressKind: concerto.Text,
}

// A parameter of this kind is text that the instance's host supplies, so a new address is applied like any new value.
const addressKind = "address"

func (t *typeInfo) readParams(params Node) {
	seen := variables{}
	t.partial = t.partial || !params.Absent() && params.value.Kind != Map
	for name, n := range params.Entries() {
		n.CheckName(name, false)
		seen.claim(n, "PARAM_"+name, "the parameter "+quote(name))
		var d concerto.ParamDef
		if n.Object(paramKeys...) {
			d.AppliedBy = n.Require("applied_by").Set(t.isTransition)
			kind := n.Get("kind")
			label := kind.TextOr("text")
			d.Kind = kinds[label]
			if fallback := n.Get("default"); Among(kind, "kind", label, kinds) && !fallback.Absent() {
				put(&t.defaults, name, readParam(fallback, d.Kind))
			}
			if label == addressKind {
				put(&t.addresses, name, true)
				refuseAddress(n.Get("default"))
			}
			readDescription(n)
		}
		put(&t.def.Params, name, d)
	}
	t.readFiles(params)
}

func refuseAddress(n Node) {
	if !n.Absent() {
		n.Errorf("A parameter of kind %s takes no value: it holds the address of the instance's host.", quote(addressKind))
	}
}

func (c *Catalog) addressOf(host string) concerto.Value {
	if host == concerto.Local {
		return concerto.Value{Text: concerto.LocalAddress}
	}
	if h, known := c.hosts[host]; known && !h.AddressUnknown {
		return concerto.Value{Text: h.Address}
	}
	return concerto.Value{Unknown: true}
}

// readParam leaves the Text of an upload empty when its file has to be hashed.
func readParam(n Node, kind concerto.Kind) concerto.Value {
	v := concerto.Value{Kind: kind}
	switch {
	case kind == concerto.Upload:
		n.reader.tolerate(func() { v = readUpload(n) })
	case !n.Known():
		v.Unknown = true
	case kind == concerto.Secret:
		v.Text, _ = n.Text()
	case kind == concerto.File:
		v.Text = readOpaque(n).Text
	default:
		v.Text = readCanonical(n, MaxTextBytes, ` Use kind = "file" or "upload".`)
		if strings.ContainsRune(v.Text, 0) {
			n.Errorf(`A variable cannot hold a NUL byte. Use kind = "file" or "upload".`)
		}
	}
	if collection := n.value.Kind == List || n.value.Kind == Map; collection && v.Text != "" && (kind == concerto.Text || kind == concerto.File) {
		if written := n.value.text(false); written != v.Text {
			v.Written = written
		}
	}
	return v
}

// readOpaque reads a value that never becomes a variable.
func readOpaque(n Node) concerto.Value {
	if !n.Known() {
		return concerto.Value{Unknown: true}
	}
	return concerto.Value{Text: readCanonical(n, MaxFileBytes, "")}
}

func readCanonical(n Node, limit int, advice string) string {
	if n.Absent() {
		return ""
	}
	if depth := n.value.depth(); depth > MaxNesting {
		n.Errorf("The value is nested %d deep; the limit is %d.", depth, MaxNesting)
		return ""
	}
	text := n.value.text(true)
	if len(text) > limit {
		n.Errorf("The value has %d bytes; the limit is %d.%s", len(text), limit, advice)
	}
	return text
}

func readUpload(n Node) concerto.Value {
	v := concerto.Value{Kind: concerto.Upload}
	path := n
	if n.value.Kind == Map {
		n.Object(uploadKeys...)
		path = n.Require("path")
		sum := n.Get("sha256")
		text, given := sum.Text()
		v.Text, v.Unknown = strings.ToLower(strings.TrimSpace(text)), !sum.Known()
		if digest, err := hex.DecodeString(v.Text); given && (err != nil || len(digest) != sha256.Size) {
			sum.Errorf("Must be a SHA-256 hash in 64 hexadecimal digits, as filesha256() gives.")
		}
	}
	var given bool
	if v.Path, given = path.Text(); given && v.Path == "" {
		path.Errorf("Must be the path of a local file or directory.")
	}
	v.Unknown = v.Unknown || v.Text == "" && v.Path == ""
	if only := n.Get("only"); n.value.Kind == Map && !only.Absent() {
		v.Path, v.Unknown = tree.Part(v.Path, readOnly(only)), v.Unknown || !only.Known()
	}
	if version := n.Get("version"); n.value.Kind == Map {
		v.Version, v.Unknown = version.TextOr(""), v.Unknown || !version.Known()
	}
	return v
}

// readOnly reads the names of a directory that are uploaded, each with the patterns of what is left out of it.
func readOnly(n Node) map[string][]string {
	only := map[string][]string{}
	for name, patterns := range n.Entries() {
		if !fs.ValidPath(name) {
			patterns.Errorf(`Must be a path inside the directory, such as "src/app", or ".".`)
			continue
		}
		only[name] = patterns.Strings(func(Node, string) bool { return true })
		if err := tree.CheckPatterns(only[name]); err != nil {
			patterns.Errorf("A pattern is malformed: %v.", err)
		}
	}
	return only
}

// Hasher gives the SHA-256 of the upload called "instance.param", to be read from path.
type Hasher func(name, path string) (string, error)

// HashFiles returns a Hasher that streams each file once.
func HashFiles() Hasher {
	sums := map[string]string{}
	return func(_, path string) (string, error) {
		if sum, ok := sums[path]; ok {
			return sum, nil
		}
		sum, err := tree.Hash(path)
		if err == nil {
			sums[path] = sum
		}
		return sum, err
	}
}
