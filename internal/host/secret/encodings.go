package secret

import "strings"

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
	for _, e := range []escaping{percentEscaping, jsonEscaping, markupEscaping} {
		if plain, starts := e.decode(r.text); starts != nil {
			source := func(from, to int) (int, int) { return r.source(int(starts[from]), int(starts[to])) }
			reading{plain, source, r.shortest}.walk(depth-1, visit)
		}
	}
	for _, n := range []*numerals{base64Numerals, hexNumerals} {
		digits, positions := n.digitsIn(r.text)
		// It is not known where an encoded part begins, so each digit of a group is tried as the first.
		for first := 0; first < n.group && (len(digits)-first)*n.bits/8 >= minLine; first++ {
			source := func(from, to int) (int, int) {
				return r.source(int(positions[first+from*8/n.bits]), int(positions[first+(to*8-1)/n.bits])+1)
			}
			reading{n.decode(digits[first:]), source, minLine}.walk(depth-1, visit)
		}
	}
}

// numerals is a way to write bytes as digits of some bits each. A group of digits makes whole bytes.
type numerals struct {
	bits, group int
	// values holds one more than the value of each digit.
	values [256]byte
}

const base64Letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

var (
	base64Numerals = newNumerals(6, 4, base64Letters+"+/", base64Letters+"-_")
	hexNumerals    = newNumerals(4, 2, "0123456789abcdef", "0123456789ABCDEF")
)

func newNumerals(bits, group int, alphabets ...string) *numerals {
	n := &numerals{bits: bits, group: group}
	for _, alphabet := range alphabets {
		for i, digit := range alphabet {
			n.values[digit] = byte(i + 1)
		}
	}
	return n
}

// digitsIn skips all else, such as line breaks, indentation and padding.
func (n *numerals) digitsIn(text string) (digits []byte, positions []int32) {
	digits, positions = make([]byte, 0, len(text)), make([]int32, 0, len(text))
	for i := 0; i < len(text); i++ {
		// JSON and quoting write a line break as two characters.
		if strings.HasPrefix(text[i:], `\n`) || strings.HasPrefix(text[i:], `\r`) {
			i++
		} else if value := n.values[text[i]]; value > 0 {
			digits, positions = append(digits, value-1), append(positions, int32(i))
		}
	}
	return digits, positions
}

func (n *numerals) decode(digits []byte) string {
	decoded := make([]byte, 0, len(digits)*n.bits/8)
	pending, bits := uint(0), 0
	for _, digit := range digits {
		if pending, bits = pending<<n.bits|uint(digit), bits+n.bits; bits >= 8 {
			bits -= 8
			decoded = append(decoded, byte(pending>>bits))
		}
	}
	return string(decoded)
}
