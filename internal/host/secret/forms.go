package secret

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// strip removes what splitting, `read` and quoting add or take away: white space, quotes and backslashes.
// origins has the position in the text of each byte that is left.
func strip(text string) (bare string, origins []int) {
	kept := make([]byte, 0, len(text))
	origins = make([]int, 0, len(text))
	for i := range len(text) {
		switch text[i] {
		case ' ', '\t', '\n', '\r', '\v', '\f', '\'', '"', '\\':
		default:
			kept, origins = append(kept, text[i]), append(origins, i)
		}
	}
	return string(kept), origins
}

// forms returns a text and what shells and URLs make of it. Stripping covers the simpler of these too, but only in long texts.
func forms(text string) []string {
	special := func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`'\%`, c) }
	if !strings.ContainsFunc(text, special) {
		return []string{text}
	}
	// A URL may have "+" for a space, and may leave a "%" as it is.
	unescaped, _ := percentEscaping.decode(text)
	all := []string{
		text,
		unescaped,
		strings.ReplaceAll(text, " ", "+"),
		strings.Join(strings.Fields(text), " "),
		strings.Join(strings.Fields(text), ""),
		readEscape.ReplaceAllString(text, "$1"),
		strings.ReplaceAll(text, "'", `'\''`),
		strings.ReplaceAll(text, "'", `'"'"'`),
		echoed(text),
		printed(text),
		traced(text, false),
		traced(text, true),
	}
	slices.Sort(all)
	return slices.Compact(all)
}

var (
	readEscape   = regexp.MustCompile(`(?s)\\(.)`)
	echoEscape   = regexp.MustCompile(`\\([abcefnrtv\\]|0[0-7]{0,3}|[1-7][0-7]{0,2})`)
	formatEscape = regexp.MustCompile(`\\([abefnrtv\\]|[0-7]{1,3})`)
	conversion   = regexp.MustCompile(`%[-+ #0-9.]*.?`)
)

// Each letter after a backslash stands for the control character at the same position.
const escapeLetters, escapeBytes = `abefnrtv\`, "\a\b\x1b\f\n\r\t\v\\"

func unescape(escape string) string {
	if i := strings.Index(escapeLetters, escape[1:]); i >= 0 {
		return escapeBytes[i : i+1]
	}
	code, _ := strconv.ParseUint(escape[1:], 8, 16) // the patterns let only octal digits through
	return string([]byte{byte(code)})
}

// echoed is a text after the `echo` of dash, which interprets backslashes and stops at \c.
func echoed(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	for _, at := range echoEscape.FindAllStringIndex(text, -1) {
		if text[at[0]:at[1]] == `\c` {
			text = text[:at[0]]
			break
		}
	}
	return echoEscape.ReplaceAllStringFunc(text, unescape)
}

// printed is a text after `printf` has taken it for its format. A conversion that it does not know stops it.
func printed(text string) string {
	var result strings.Builder
	literals := conversion.Split(text, -1)
	conversions := conversion.FindAllString(text, -1)
	for i, literal := range literals {
		result.WriteString(formatEscape.ReplaceAllStringFunc(literal, unescape))
		if i == len(conversions) {
			break
		}
		switch verb := conversions[i][len(conversions[i])-1]; {
		case conversions[i] == "%%":
			result.WriteByte('%')
		case strings.IndexByte("diouxX", verb) >= 0:
			result.WriteByte('0')
		case verb != 's' && verb != 'b':
			return result.String()
		}
	}
	return result.String()
}

// traced is a text within the $'...' of bash's `set -x`. Outside a UTF-8 locale that escapes all but ASCII.
func traced(text string, onlyASCII bool) string {
	var result strings.Builder
	for _, b := range []byte(text) {
		switch i := strings.IndexByte(escapeBytes, b); {
		case b == '\x1b':
			result.WriteString(`\E`)
		case i >= 0:
			result.WriteString(`\` + escapeLetters[i:i+1])
		case b == '\'':
			result.WriteString(`\'`)
		case b < ' ' || b == '\x7f' || b > '\x7f' && onlyASCII:
			fmt.Fprintf(&result, `\%03o`, b)
		default:
			result.WriteByte(b)
		}
	}
	return result.String()
}
