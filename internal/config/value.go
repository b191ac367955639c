// Package config turns dynamic values into a checked model. It reports every
// mistake in one go, each with its path, and never shows a parameter's value or a script.
package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is the shape of a Value.
type Kind uint8

// Lists stand for tuples and sets too, and maps for objects.
const (
	Null Kind = iota
	Unknown
	String
	Number
	Bool
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"null", "unknown", "a string", "a number", "a bool", "a list", "a map"}[k]
}

// Value is a dynamic value. The zero Value is null.
type Value struct {
	Kind Kind
	// Text is a scalar as HCL would convert it to a string.
	Text string
	// Keys is sorted, and names the Items of a map.
	Keys  []string
	Items []Value
}

// StringValue makes a string.
func StringValue(s string) Value { return Value{Kind: String, Text: s} }

// NumberValue makes a number.
func NumberValue(f float64) Value {
	return Value{Kind: Number, Text: strconv.FormatFloat(f, 'f', -1, 64)}
}

// BoolValue makes a bool.
func BoolValue(b bool) Value { return Value{Kind: Bool, Text: strconv.FormatBool(b)} }

// ListOf makes a list by converting each item.
func ListOf[T any](items []T, convert func(T) Value) Value {
	v := Value{Kind: List, Items: make([]Value, len(items))}
	for i, item := range items {
		v.Items[i] = convert(item)
	}
	return v
}

// MapOf makes a map by converting each entry.
func MapOf[T any](entries map[string]T, convert func(T) Value) Value {
	v := Value{Kind: Map, Keys: slices.Sorted(maps.Keys(entries)), Items: make([]Value, len(entries))}
	for i, key := range v.Keys {
		v.Items[i] = convert(entries[key])
	}
	return v
}

// MapValue makes a map.
func MapValue(entries map[string]Value) Value {
	return MapOf(entries, func(v Value) Value { return v })
}

// Get returns a map's entry, or null. Every entry of an unknown value is unknown.
func (v Value) Get(key string) Value {
	if v.Kind == Unknown {
		return v
	}
	if i, found := slices.BinarySearch(v.Keys, key); found {
		return v.Items[i]
	}
	return Value{}
}

// Known reports whether no part of the value is unknown.
func (v Value) Known() bool {
	return v.Kind != Unknown && !slices.ContainsFunc(v.Items, func(item Value) bool { return !item.Known() })
}

// Equal compares two values, taking a number or a bool for equal to its text.
func (v Value) Equal(o Value) bool {
	return (v.Kind == o.Kind || v.scalar() && o.scalar()) && v.Text == o.Text &&
		slices.Equal(v.Keys, o.Keys) && slices.EqualFunc(v.Items, o.Items, Value.Equal)
}

func (v Value) scalar() bool { return v.Kind == String || v.Kind == Number || v.Kind == Bool }

func (v Value) depth() int {
	if v.Kind != List && v.Kind != Map {
		return 0
	}
	deepest := 0
	for _, item := range v.Items {
		deepest = max(deepest, item.depth())
	}
	return deepest + 1
}

// FromJSON reads a JSON document.
func FromJSON(data []byte) (Value, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return Value{}, fmt.Errorf("reading JSON: %w", err)
	}
	return fromDocument(document), nil
}

// WithUnknowns marks the parts of a value that are true in a mask, as Terraform's JSON gives both.
func (v Value) WithUnknowns(mask Value) Value {
	switch {
	case mask.Kind == Bool && mask.Text == "true":
		return Value{Kind: Unknown}
	case mask.Kind == List && len(mask.Items) == len(v.Items):
		v.Items = slices.Clone(v.Items)
		for i := range v.Items {
			v.Items[i] = v.Items[i].WithUnknowns(mask.Items[i])
		}
	case mask.Kind == Map && v.Kind == Map:
		entries := v.Entries()
		for i, key := range mask.Keys {
			entries[key] = entries[key].WithUnknowns(mask.Items[i])
		}
		return MapValue(entries)
	}
	return v
}

// Entries returns a map's entries.
func (v Value) Entries() map[string]Value {
	entries := make(map[string]Value, len(v.Keys))
	for i, key := range v.Keys {
		entries[key] = v.Items[i]
	}
	return entries
}

func fromDocument(document any) Value {
	switch d := document.(type) {
	case string:
		return StringValue(d)
	case bool:
		return BoolValue(d)
	case json.Number:
		if f, err := d.Float64(); err == nil && !literal.MatchString(d.String()) {
			return NumberValue(f)
		}
		return Value{Kind: Number, Text: d.String()}
	case []any:
		return ListOf(d, fromDocument)
	case map[string]any:
		return MapOf(d, fromDocument)
	}
	return Value{}
}

// literal matches exactly the texts that HCL makes of numbers and bools.
var literal = regexp.MustCompile(`^(true|false|0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d*[1-9])$`)

// text is a scalar's text, or a collection's JSON. The canonical JSON is the same however HCL typed the collection.
func (v Value) text(canonical bool) string {
	if v.scalar() {
		return v.Text
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v.document(canonical)) // A document holds only what JSON can express.
	return strings.TrimSuffix(text.String(), "\n")
}

// document drops the nulls that HCL adds to a mixed collection. The canonical
// one also undoes its turning of numbers and bools into strings.
func (v Value) document(canonical bool) any {
	switch {
	case v.Kind == List:
		items := []any{}
		for _, item := range v.Items {
			if item.Kind != Null {
				items = append(items, item.document(canonical))
			}
		}
		return items
	case v.Kind == Map:
		entries := map[string]any{}
		for i, item := range v.Items {
			if item.Kind != Null {
				entries[v.Keys[i]] = item.document(canonical)
			}
		}
		return entries
	case (canonical || v.Kind != String) && literal.MatchString(v.Text):
		return json.RawMessage(v.Text)
	}
	return v.Text
}
