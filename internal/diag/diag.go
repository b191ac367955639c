// Package diag is the one form of every error and warning that reaches a user.
// Code decides by a diagnostic's Kind, never by its wording.
package diag

import (
	"slices"
	"strings"
)

// Kind says what sort of thing a diagnostic reports. Every kind but Warning is an error.
type Kind uint8

const (
	// Failure is an error that no caller needs to tell from others.
	Failure Kind = iota
	// Warning is something that the user should know, and that stops nothing.
	Warning
	// Invalid is a mistake in the configuration, at Path.
	Invalid
	// Impossible says that a search has ruled out every way.
	Impossible
	// GaveUp says that a search ended without an answer, so a way may exist.
	GaveUp
	// Bug is a fault of the provider itself.
	Bug
	// NameTaken says that another assembly of the same name holds a host.
	NameTaken
	// StaleJournal says that the journal tells of an apply that the hosts do not know.
	StaleJournal
	// Halted says that a health gate has stayed shut.
	Halted
)

// Diagnostic is one error or warning. Summary is a headline, and Detail is in full sentences.
type Diagnostic struct {
	Kind            Kind
	Summary, Detail string
	// Path leads to the cause in the configuration. It may be empty.
	Path Path
}

func (d Diagnostic) Error() string { return d.Summary + ": " + d.Detail }

// Path is a place in a resource's arguments. A step is a name, or an index in brackets.
type Path []string

// String reads as in HCL: types.db.provides.sql.during[0].
func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		if i > 0 && !strings.HasPrefix(step, "[") {
			text.WriteByte('.')
		}
		text.WriteString(step)
	}
	return text.String()
}

// List holds diagnostics in the order in which they were found.
type List []Diagnostic

// Of makes a list of one diagnostic.
func Of(kind Kind, summary, detail string, path ...string) List {
	return List{{Kind: kind, Summary: summary, Detail: detail, Path: path}}
}

// Fail makes a list of one Failure.
func Fail(summary, detail string, path ...string) List { return Of(Failure, summary, detail, path...) }

// Warn makes a list of one Warning.
func Warn(summary, detail string, path ...string) List { return Of(Warning, summary, detail, path...) }

// Mistake reports an Invalid value.
func Mistake(path Path, detail string) Diagnostic {
	return Diagnostic{Kind: Invalid, Summary: "Invalid " + path.String(), Detail: detail, Path: path}
}

// FirstError returns the first diagnostic that is not a warning, if there is one.
func (l List) FirstError() (Diagnostic, bool) {
	at := slices.IndexFunc(l, func(d Diagnostic) bool { return d.Kind != Warning })
	if at < 0 {
		return Diagnostic{}, false
	}
	return l[at], true
}

// Failed reports whether the list holds an error.
func (l List) Failed() bool {
	_, failed := l.FirstError()
	return failed
}

// Has reports whether the list holds a diagnostic of a kind.
func (l List) Has(kind Kind) bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return d.Kind == kind })
}

// String gives each diagnostic a line of its own.
func (l List) String() string {
	lines := make([]string, len(l))
	for i, d := range l {
		lines[i] = d.Error()
	}
	return strings.Join(lines, "\n")
}

// Sentence turns an error into a Detail.
func Sentence(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:] + "."
}
