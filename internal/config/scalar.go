package config

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Text reads a string, or a number or bool as a string. The result is false if there is none.
func (n Node) Text() (string, bool) {
	if !n.present() {
		return "", false
	}
	if !n.value.scalar() {
		n.Errorf("Must be a string, not %s.", n.value.Kind)
		return "", false
	}
	if strings.ContainsRune(n.value.Text, 0) {
		n.Errorf("Must not hold a NUL byte.")
		return "", false
	}
	return n.value.Text, true
}

// TextOr is Text with a fallback.
func (n Node) TextOr(fallback string) string {
	if text, ok := n.Text(); ok {
		return text
	}
	return fallback
}

// Bool reads a bool, which may be written as a string.
func (n Node) Bool(fallback bool) bool {
	if !n.present() {
		return fallback
	}
	if n.value.Text != "true" && n.value.Text != "false" {
		n.Errorf("Must be true or false.")
		return fallback
	}
	return n.value.Text == "true"
}

func (n Node) optionalBool() *bool {
	if !n.present() {
		return nil
	}
	return new(n.Bool(false))
}

// Number reads a finite number, which may be written as a string.
func (n Node) Number(fallback float64) float64 {
	if !n.present() {
		return fallback
	}
	f, ok := finite(n.value.Text)
	if !ok {
		n.Errorf("Must be a number.")
		return fallback
	}
	return f
}

func finite(text string) (float64, bool) {
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil && !math.IsInf(f, 0) && !math.IsNaN(f)
}

// Int reads a whole number from low to high.
func (n Node) Int(fallback, low, high int) int {
	if !n.present() {
		return fallback
	}
	f, ok := finite(n.value.Text)
	if !ok || f != math.Trunc(f) || f < float64(low) || f > float64(high) {
		n.Errorf("Must be a whole number from %d to %d.", low, high)
		return fallback
	}
	return int(f)
}

// maxDuration keeps sums of durations far from overflow.
const maxDuration = 365 * 24 * time.Hour

// Duration reads a Go duration or a number of seconds, from zero to a year.
func (n Node) Duration(fallback time.Duration) time.Duration {
	if !n.present() {
		return fallback
	}
	if seconds, ok := finite(n.value.Text); ok && seconds >= 0 && seconds <= maxDuration.Seconds() {
		return time.Duration(math.Round(seconds * float64(time.Second)))
	}
	if d, err := time.ParseDuration(n.value.Text); err == nil && d >= 0 && d <= maxDuration {
		return d
	}
	n.Errorf(`Must be a duration such as "90s" or "1h30m", or a number of seconds, from zero to a year.`)
	return fallback
}

func (n Node) timeout(fallback time.Duration) time.Duration {
	d := n.Duration(fallback)
	if d == 0 {
		n.Errorf("Must be longer than zero.")
	}
	return d
}

func (n Node) parallelism() int { return n.Int(0, 1, math.MaxInt32) }

// Name reads a name without dots. It is "" if there is none.
func (n Node) Name() string {
	name, ok := n.Text()
	if ok {
		n.CheckName(name, false)
	}
	return name
}

// CheckName records a mistake unless name is well formed.
func (n Node) CheckName(name string, dots bool) {
	switch {
	case len(name) > MaxNameLength:
		n.Errorf("The name has %d characters; the limit is %d.", len(name), MaxNameLength)
	case validName(name, dots):
	case dots:
		n.Errorf(`%s is not a valid name: use letters, digits, "_", "-" and ".".`, quote(name))
	default:
		n.Errorf(`%s is not a valid name: use letters, digits, "_" and "-".`, quote(name))
	}
}

func validName(name string, dots bool) bool {
	for _, c := range []byte(name) {
		alphanumeric := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
		if !alphanumeric && c != '_' && c != '-' && (c != '.' || !dots) {
			return false
		}
	}
	return strings.Trim(name, ".") != ""
}

// Strings reads a list of strings, keeping those that accept approves of.
func (n Node) Strings(accept func(item Node, text string) bool) []string {
	var texts []string
	for item := range n.Items() {
		if text, ok := item.Text(); ok && accept(item, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

// Set is Strings, sorted and without duplicates.
func (n Node) Set(accept func(item Node, text string) bool) []string {
	texts := n.Strings(accept)
	slices.Sort(texts)
	return slices.Compact(texts)
}

// notEmpty records a mistake if the node is a list without items.
func (n Node) notEmpty(what string) Node {
	if n.value.Kind == List && !slices.ContainsFunc(n.value.Items, func(v Value) bool { return v.Kind != Null }) {
		n.Errorf("Must list at least one %s.", what)
	}
	return n
}
