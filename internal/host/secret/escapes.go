package secret

import (
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"strings"
)

// escaping is a way to write single characters as others.
type escaping struct {
	// lead is the first character of each escape, and escape matches one at the start of a text.
	lead     byte
	escape   *regexp.Regexp
	unescape func(escape string) string
}

// longestEscape is that of a surrogate pair.
const longestEscape = 12

// The patterns admit only what the decoders take.
var (
	percentEscaping = escaping{'%', regexp.MustCompile(`^%[[:xdigit:]]{2}`), func(escape string) string {
		plain, _ := url.PathUnescape(escape)
		return plain
	}}
	jsonEscaping = escaping{'\\', regexp.MustCompile(`^\\(u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|u[[:xdigit:]]{4}|["\\/bfnrt])`), func(escape string) (plain string) {
		_ = json.Unmarshal([]byte(`"`+escape+`"`), &plain)
		return plain
	}}
	markupEscaping = escaping{'&', regexp.MustCompile(`^&#?\w+;`), html.UnescapeString}
)

// decode leaves what is no escape as it is. starts has the position in the text of each byte, and of the end. It is nil
// if the text has no escape.
func (e escaping) decode(text string) (plain string, starts []int32) {
	var decoded []byte
	done := 0
	copyUpTo := func(end int) {
		for decoded = append(decoded, text[done:end]...); done < end; done++ {
			starts = append(starts, int32(done))
		}
	}
	for at := 0; at < len(text); at = max(at+1, done) {
		next := strings.IndexByte(text[at:], e.lead)
		if next < 0 {
			break
		}
		at += next
		escape := e.escape.FindString(text[at:min(len(text), at+longestEscape)])
		if escape == "" {
			continue
		}
		if starts == nil {
			decoded, starts = make([]byte, 0, len(text)), make([]int32, 0, len(text)+1)
		}
		copyUpTo(at)
		for _, b := range []byte(e.unescape(escape)) {
			decoded, starts = append(decoded, b), append(starts, int32(at))
		}
		done += len(escape)
	}
	if done == 0 {
		return text, nil
	}
	copyUpTo(len(text))
	return string(decoded), append(starts, int32(len(text)))
}
