package concerto

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// phrase is a word, with or without arguments in parentheses.
type phrase struct {
	word      string
	called    bool
	arguments []phrase
}

// scanner reads the phrases of one line.
type scanner struct{ rest string }

// maxNesting is that of order(up(...), ...).
const maxNesting = 2

var closingQuotes = map[rune]rune{'"': '"', '\'': '\'', '“': '”', '‘': '’'}

// atEnd skips spaces, and reports whether only a comment is left.
func (s *scanner) atEnd() bool {
	s.rest = strings.TrimLeftFunc(s.rest, unicode.IsSpace)
	return s.rest == "" || s.rest[0] == '#' || strings.HasPrefix(s.rest, "//")
}

func (s *scanner) take(mark string) (found bool) {
	if !s.atEnd() {
		s.rest, found = strings.CutPrefix(s.rest, mark)
	}
	return found
}

func (s *scanner) expected(what string) error {
	if s.atEnd() {
		return fmt.Errorf("expected %s before the end of the line", what)
	}
	next, _ := utf8.DecodeRuneInString(s.rest)
	return fmt.Errorf("expected %s, found %q", what, string(next))
}

func (s *scanner) phrase(depth int) (phrase, error) {
	word, err := s.word()
	if err != nil {
		return phrase{}, err
	}
	p := phrase{word: word, called: depth < maxNesting && s.take("(")}
	for p.called && !s.take(")") {
		argument, err := s.phrase(depth + 1)
		if err != nil {
			return p, err
		}
		p.arguments = append(p.arguments, argument)
		if s.take(")") {
			break
		}
		// The thesis also writes add(db : Db).
		if !s.take(",") && !s.take(":") {
			return p, s.expected(`"," or ")"`)
		}
	}
	return p, nil
}

func (s *scanner) word() (string, error) {
	if s.atEnd() {
		return "", s.expected("a name")
	}
	first, size := utf8.DecodeRuneInString(s.rest)
	if literal, err := strconv.QuotedPrefix(s.rest); err == nil && first == '"' {
		s.rest = s.rest[len(literal):]
		return strconv.Unquote(literal)
	}
	if closing, quoted := closingQuotes[first]; quoted {
		word, rest, closed := strings.Cut(s.rest[size:], string(closing))
		if !closed {
			return "", errors.New("a quote is not closed")
		}
		s.rest = rest
		return word, nil
	}
	rest := strings.TrimLeftFunc(s.rest, func(c rune) bool {
		return unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune("_-.~", c)
	})
	if len(rest) == len(s.rest) {
		return "", s.expected("a name")
	}
	word := s.rest[:len(s.rest)-len(rest)]
	s.rest = rest
	return word, nil
}
