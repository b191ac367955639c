// Package secret finds secrets in text, in each form that a shell can give them, and also escaped or encoded.
package secret

import (
	"slices"
	"strings"
	"unicode"
)

const (
	maskText = "***"
	// Shorter lines of a multi-line secret, such as "}", count only as part of the whole.
	minLine = 4
	// Distinctive is the length from which a text is not expected to occur by chance.
	Distinctive = 6
)

// Set is a group of secrets. The time to search a text does not grow with their number.
type Set struct {
	// exact holds the forms as they are. bare holds them without what shells add and remove.
	exact, bare index
	// openings holds, bare, the first words of the forms while they are too short to be distinctive.
	openings map[string]bool
}

// New returns the set of these secrets and of their single lines, since programs indent and prefix what they print.
func New(secrets ...string) *Set {
	s := &Set{}
	for _, secret := range secrets {
		s.Add(secret)
		for _, line := range Lines(secret) {
			s.Add(line)
		}
	}
	return s
}

// Lines returns those lines of a multi-line secret that are secrets by themselves.
func Lines(secret string) []string {
	var lines []string
	for _, form := range []string{secret, echoed(secret)} {
		if form = strings.TrimSpace(form); !strings.Contains(form, "\n") {
			continue
		}
		for line := range strings.Lines(form) {
			if line = strings.TrimSpace(line); len(line) >= minLine {
				lines = append(lines, line)
			}
		}
		if !strings.Contains(secret, `\`) {
			break
		}
	}
	return lines
}

// Add adds one text in all its forms, but not its single lines.
func (s *Set) Add(text string) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	s.exact.add(text)
	for _, form := range forms(text) {
		// What is left of a longer secret must not match everywhere.
		if form = strings.TrimSpace(form); len(form) >= min(len(text)-1, minLine) {
			s.exact.add(form)
		}
		if bare, _ := strip(form); len(bare) >= Distinctive || len(bare) >= minLine && bare != form {
			s.bare.add(bare)
			s.addOpenings(form)
		}
	}
}

func (s *Set) addOpenings(form string) {
	if s.openings == nil {
		s.openings = map[string]bool{}
	}
	opening := ""
	for word := range strings.FieldsSeq(form) {
		if opening, _ = strip(opening + word); len(opening) >= Distinctive {
			return
		}
		s.openings[opening] = true
	}
}

// In reports whether a text holds one of the secrets.
func (s *Set) In(text string) (holds bool) {
	search(text, Cut{}, []*Set{s}, func(reading, int, int) { holds = true })
	return holds
}

// WordIn is In for the secrets that stand as words of their own.
func (s *Set) WordIn(text string) (holds bool) {
	search(text, Cut{}, []*Set{s}, func(r reading, from, to int) {
		inWord := func(i int) bool {
			return i >= 0 && i < len(r.text) && unicode.In(rune(r.text[i]), unicode.Letter, unicode.Digit)
		}
		holds = holds || !inWord(from-1) && !inWord(to)
	})
	return holds
}

// search calls found with the bounds of each occurrence in each reading, overlapping ones included.
func search(text string, cut Cut, sets []*Set, found func(r reading, from, to int)) {
	if !slices.ContainsFunc(sets, func(s *Set) bool { return len(s.exact.texts) > 0 }) {
		return
	}
	eachReading(text, func(r reading) {
		for _, s := range sets {
			s.find(r.text, cut, func(from, to int) {
				if to-from >= r.shortest {
					found(r, from, to)
				}
			})
		}
	})
}

func (s *Set) find(text string, cut Cut, found func(from, to int)) {
	s.exact.find(text, cut, found)
	if len(s.bare.texts) == 0 {
		return
	}
	bare, origins := strip(text)
	inBare := func(from, to int) { found(origins[from], origins[to-1]+1) }
	s.bare.find(bare, Cut{Start: cut.Start}, inBare)
	if cut.End {
		// A finished line often ends by chance as some secret begins. Shells break a secret only between its words.
		finished := strings.HasSuffix(text, "\n")
		s.bare.findRests(bare, Cut{End: true}, func(from, to int) {
			if !finished || to-from >= Distinctive || s.openings[bare[from:to]] {
				inBare(from, to)
			}
		})
	}
}

// Cut says at which ends a text is incomplete.
type Cut struct{ Start, End bool }

// Mask hides every secret of the sets. Where the text was cut, it hides whatever could be the rest of one.
func Mask(text string, cut Cut, sets ...*Set) string {
	// opened counts the occurrences that begin at a position, less those that end there.
	opened := make([]int32, len(text)+1)
	search(text, cut, sets, func(r reading, from, to int) {
		from, to = r.source(from, to)
		opened[from]++
		opened[to]--
	})
	var masked strings.Builder
	depth := int32(0)
	for i := range len(text) {
		if depth+opened[i] == 0 {
			masked.WriteByte(text[i])
		} else if depth == 0 {
			masked.WriteString(maskText)
		}
		depth += opened[i]
	}
	return masked.String()
}
