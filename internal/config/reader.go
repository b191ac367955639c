package config

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-concerto/internal/diag"

	"github.com/agext/levenshtein"
)

// Reader collects the mistakes found through its nodes. The zero Reader is ready.
type Reader struct {
	problems diag.List
	// mistakes also counts those beyond MaxProblems.
	mistakes int
	// unknowns counts the unknown values that a read had to skip.
	unknowns int
}

// Root starts reading the argument called name.
func (r *Reader) Root(name string, v Value) Node {
	return Node{value: v, reader: r, path: &step{key: name, index: -1}}
}

// Problems returns the mistakes found so far.
func (r *Reader) Problems() diag.List {
	if hidden := r.mistakes - len(r.problems); hidden > 0 {
		return append(slices.Clip(r.problems), diag.Mistake(diag.Path{"configuration"}, fmt.Sprintf("%d more mistakes are not shown.", hidden)))
	}
	return r.problems
}

// step is a path, linked backwards so that extending it costs little.
type step struct {
	parent *step
	key    string
	index  int // -1 for a key
	// origins has the places of entries that were written elsewhere.
	origins map[string]*step
}

func (s *step) path() diag.Path {
	switch {
	case s.parent == nil:
		return diag.Path{s.key}
	case s.index >= 0:
		return append(s.parent.path(), fmt.Sprintf("[%d]", s.index))
	case validName(s.key, false):
		return append(s.parent.path(), s.key)
	}
	return append(s.parent.path(), "["+quote(s.key)+"]")
}

// Node is a value and where it stands. Reading a null, unknown or wrong value
// gives a zero result; only a wrong one is a mistake.
type Node struct {
	value  Value
	reader *Reader
	path   *step
}

// Absent reports whether the value is null or was left out.
func (n Node) Absent() bool { return n.value.Kind == Null }

// Known reports whether no part of the value is unknown.
func (n Node) Known() bool { return n.value.Known() }

// Errorf records a mistake at the node.
func (n Node) Errorf(format string, args ...any) {
	r := n.reader
	if r.mistakes++; r.mistakes <= MaxProblems {
		r.problems = append(r.problems, diag.Mistake(n.path.path(), fmt.Sprintf(format, args...)))
	}
}

// NoSuch records that name is none of the valid names of its sort, and suggests the nearest.
func (n Node) NoSuch(sort, name string, valid iter.Seq[string]) {
	hint := "There are none."
	// The search is linear, so it is made only for mistakes that are shown.
	if n.reader.mistakes < MaxProblems {
		if best := nearest(name, valid); best != "" {
			hint = "Did you mean " + quote(best) + "?"
		}
	}
	n.Errorf("Unknown %s %s. %s", sort, quote(name), hint)
}

// Among reports whether name is a key of valid, and records a mistake if not.
func Among[T any](n Node, sort, name string, valid map[string]T) bool {
	_, found := valid[name]
	if !found {
		n.NoSuch(sort, name, maps.Keys(valid))
	}
	return found
}

func nearest(name string, valid iter.Seq[string]) string {
	name = strings.ToLower(name[:min(len(name), MaxNameLength)])
	best, highest := "", -1.0
	for candidate := range valid {
		lower := strings.ToLower(candidate)
		score := levenshtein.Similarity(name, lower, nil)
		// Two swapped letters are one slip of the hand, but two edits.
		if len(lower) == len(name) && slices.Equal(sortedBytes(lower), sortedBytes(name)) {
			score = min(1, score+1/float64(len(name)+1))
		}
		if score > highest || score == highest && candidate < best {
			best, highest = candidate, score
		}
	}
	return best
}

func sortedBytes(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }

func quote(name string) string {
	if len(name) > MaxNameLength {
		name = name[:MaxNameLength] + "..."
	}
	return strconv.Quote(name)
}

// present reports whether there is something to read, and counts unknowns.
func (n Node) present() bool {
	if n.value.Kind == Unknown {
		n.reader.unknowns++
	}
	return n.value.Kind != Null && n.value.Kind != Unknown
}

func (n Node) is(kind Kind) bool {
	if !n.present() {
		return false
	}
	if n.value.Kind != kind {
		n.Errorf("Must be %s, not %s.", kind, n.value.Kind)
	}
	return n.value.Kind == kind
}

// Get returns an attribute, which may be absent.
func (n Node) Get(key string) Node { return n.child(key, n.value.Get(key)) }

func (n Node) child(key string, v Value) Node {
	if origin := n.path.origins[key]; origin != nil {
		return Node{value: v, reader: n.reader, path: origin}
	}
	return Node{value: v, reader: n.reader, path: &step{parent: n.path, key: key, index: -1}}
}

// Require is Get, with a mistake if an object lacks the attribute.
func (n Node) Require(key string) Node {
	child := n.Get(key)
	if child.Absent() && n.value.Kind == Map {
		n.Errorf("The key %q is required.", key)
	}
	return child
}

// Object reports whether the node is a known object, and records its keys that are not listed.
func (n Node) Object(keys ...string) bool {
	if !n.is(Map) {
		return false
	}
	for i, key := range n.value.Keys {
		if n.value.Items[i].Kind != Null && !slices.Contains(keys, key) {
			n.Get(key).NoSuch("key", key, slices.Values(keys))
		}
	}
	return true
}

// Entries yields a map's entries in key order, without the null ones.
func (n Node) Entries() iter.Seq2[string, Node] {
	return func(yield func(string, Node) bool) {
		if !n.is(Map) {
			return
		}
		for i, key := range n.value.Keys {
			if item := n.value.Items[i]; item.Kind != Null && !yield(key, n.child(key, item)) {
				return
			}
		}
	}
}

// Items yields a list's items, without the null ones.
func (n Node) Items() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		if !n.is(List) {
			return
		}
		for i, item := range n.value.Items {
			if item.Kind != Null && !yield(Node{value: item, reader: n.reader, path: &step{parent: n.path, index: i}}) {
				return
			}
		}
	}
}

// AtMost reports whether a collection keeps a limit, and records a mistake if not.
func (n Node) AtMost(limit int, what string) bool {
	count := 0
	for _, item := range n.value.Items {
		if item.Kind != Null {
			count++
		}
	}
	if count > limit {
		n.Errorf("There are %d %s; the limit is %d.", count, what, limit)
	}
	return count <= limit
}

// tolerate runs read, and reports whether it met unknown values. Those do not
// count against the shape of the type or instance that is being read.
func (r *Reader) tolerate(read func()) bool {
	before := r.unknowns
	read()
	met := r.unknowns > before
	r.unknowns = before
	return met
}
