// Package report tells what an apply is doing and what it did: live lines, an
// events file, the actions' logs and an HTML report.
package report

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"terraform-provider-concerto/internal/phrase"
)

// Span is the time that one action is planned to take.
type Span struct {
	Instance, Transition, Host string
	Start, End                 time.Duration
	// Gate is set for a health gate, whose start and end no run reports.
	Gate bool
}

// Outage is a period in which a provide port, named "instance.port", is down.
type Outage struct {
	Port       string
	Start, End time.Duration
}

// Schedule is a planned run.
type Schedule struct {
	Total time.Duration
	Spans []Span
	// CriticalPath lists "instance.transition".
	CriticalPath []string
	Outages      []Outage
}

// Action is one attempt at a transition.
type Action struct {
	Instance   string `json:"instance,omitempty"`
	Transition string `json:"transition,omitempty"`
	Host       string `json:"host,omitempty"`
	// Attempt counts from 1.
	Attempt int  `json:"attempt,omitempty"`
	Undo    bool `json:"undo,omitempty"`
	// Scripted is false for a transition without a script, which gets no progress line.
	Scripted bool `json:"scripted,omitempty"`
}

func (a Action) name() string { return a.Instance + "." + a.Transition }

// Label names the attempt for people.
func (a Action) Label() string {
	label := a.name()
	if a.Undo {
		label += " (undo)"
	}
	if a.Attempt > 1 {
		label += fmt.Sprintf(" (attempt %d)", a.Attempt)
	}
	return label
}

// Outcome is how an action ended.
type Outcome struct {
	OK      bool
	Summary string
	// Log must already be masked.
	Log []byte
	// Waited is how long the action waited for locks after it was reported as started.
	Waited time.Duration
	// Again is set when another attempt is to follow.
	Again bool
}

// Wait says what an instance is waiting for, such as "db.sql to come up".
type Wait struct{ Instance, For string }

// Result is how a run ended.
type Result struct {
	OK           bool
	Message      string
	CriticalPath []string
}

// Kind is the sort of an Event.
type Kind string

// The kinds of events.
const (
	KindBegin    Kind = "begin"
	KindStarted  Kind = "started"
	KindFinished Kind = "finished"
	KindPortDown Kind = "port_down"
	KindPortUp   Kind = "port_up"
	KindWaiting  Kind = "waiting"
	KindNote     Kind = "note"
	// KindMilestone is a batch, a health gate, a soak, an eviction or a revert.
	KindMilestone Kind = "milestone"
	KindStatus    Kind = "status"
	KindCancel    Kind = "cancel"
	KindEnd       Kind = "end"
)

// Event is one line of a run's events file.
type Event struct {
	Kind Kind      `json:"event"`
	Time time.Time `json:"time"`
	Action
	OK   bool          `json:"ok,omitempty"`
	Text string        `json:"text,omitempty"`
	Took time.Duration `json:"took_ns,omitempty"`
	Left time.Duration `json:"left_ns,omitempty"`
	// Log is relative to the run's directory.
	Log string `json:"log,omitempty"`
	// Skipped counts the attempts just before this one that have no events.
	Skipped int `json:"skipped,omitempty"`
}

// Plain replaces whatever could steer a terminal, and keeps the text on one line.
func Plain(text string) string { return strings.Map(harmless, text) }

func harmless(c rune) rune {
	switch {
	case unicode.IsSpace(c):
		return ' '
	case unicode.IsControl(c), c >= 0x600 && unicode.Is(unicode.Bidi_Control, c), c == 0xfffe, c == 0xffff:
		return unicode.ReplacementChar
	}
	return c
}

// Brief rounds a duration for people.
func Brief(d time.Duration) string {
	switch {
	case d < time.Second:
		d = d.Round(time.Millisecond)
	case d < time.Minute:
		d = d.Round(100 * time.Millisecond)
	default:
		d = d.Round(time.Second)
	}
	return d.String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// some lists the first few names and counts the rest.
func some(names []string) string { return phrase.List(names, 3) }

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
