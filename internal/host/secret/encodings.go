package secret

import (
	"encoding/hex"
	"strings"
)

// nesting is how many encodings may lie on top of each other, as when base64 is part of a URL.
const nesting = 2

// reading is a text, or what it decodes to. To decode the text covers every dialect, where to encode the secrets would cover a list.
type reading struct {
	text string
	// source gives the bounds, in the first text, of a part of this one.
	source func(from, to int) (int, int)
	// shortest is the length from which a find counts. Any text can be read as base64, and gives short ones by chance.
	shortest int
}

// eachReading visits a text and all that it may encode.
func eachReading(text string, visit func(reading)) {
	reading{text: text, source: func(from, to int) (int, int) { return from, to }}.walk(nesting, visit)
}

func (r reading) walk(depth int, visit func(reading)) {
	visit(r)
	if depth == 0 {
		return
	}
	if plain, starts := percentDecoded(r.text); plain != r.text {
		source := func(from, to int) (int, int) { return r.source(int(starts[from]), int(starts[to])) }
		reading{plain, source, r.shortest}.walk(depth-1, visit)
	}
	digits, positions := base64Digits(r.text)
	// It is not known where an encoded part begins, so each of the four digits of a group is tried as the first.
	for first := 0; first < 4 && (len(digits)-first)*6/8 >= minLine; first++ {
		source := func(from, to int) (int, int) {
			return r.source(int(positions[first+from*8/6]), int(positions[first+(to*8-1)/6])+1)
		}
		reading{base64Decoded(digits[first:]), source, minLine}.walk(depth-1, visit)
	}
}

// percentDecoded leaves what is no escape as it is. starts has the position in the text of each byte, and of the end.
func percentDecoded(text string) (plain string, starts []int32) {
	if !strings.Contains(text, "%") {
		return text, nil
	}
	decoded, starts := make([]byte, 0, len(text)), make([]int32, 0, len(text)+1)
	for i := 0; i < len(text); i++ {
		decoded, starts = append(decoded, text[i]), append(starts, int32(i))
		if text[i] != '%' || i+2 >= len(text) {
			continue
		}
		if escaped, err := hex.DecodeString(text[i+1 : i+3]); err == nil {
			decoded[len(decoded)-1], i = escaped[0], i+2
		}
	}
	return string(decoded), append(starts, int32(len(text)))
}

// base64Digits reads both alphabets, and skips all else, such as line breaks, indentation and padding.
func base64Digits(text string) (digits []byte, positions []int32) {
	digits, positions = make([]byte, 0, len(text)), make([]int32, 0, len(text))
	for i := 0; i < len(text); i++ {
		// JSON and quoting write a line break as two characters.
		if strings.HasPrefix(text[i:], `\n`) || strings.HasPrefix(text[i:], `\r`) {
			i++
		} else if value := digitValues[text[i]]; value > 0 {
			digits, positions = append(digits, value-1), append(positions, int32(i))
		}
	}
	return digits, positions
}

// digitValues holds one more than the value of each digit.
var digitValues = func() (values [256]byte) {
	for i, digit := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/" {
		values[digit] = byte(i + 1)
	}
	values['-'], values['_'] = values['+'], values['/']
	return values
}()

func base64Decoded(digits []byte) string {
	decoded := make([]byte, len(digits)*6/8)
	for i := range decoded {
		at, used := i*8/6, i*8%6
		decoded[i] = digits[at]<<(2+used) | digits[at+1]>>(4-used)
	}
	return string(decoded)
}
