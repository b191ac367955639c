package secret

import (
	"slices"
	"strings"
)

// headBytes is how much of a text selects the lengths to try.
const headBytes = 8

// index finds any of many texts in one pass.
type index struct {
	texts map[string]bool
	// lengths maps the head of each text to the lengths of the texts that start with it.
	lengths map[string][]int
	// heads has, for each first byte, bit n-1 set if a head of n bytes starts with it.
	heads [256]uint8
}

func (x *index) add(text string) {
	if text == "" || x.texts[text] {
		return
	}
	if x.texts == nil {
		x.texts, x.lengths = map[string]bool{}, map[string][]int{}
	}
	x.texts[text] = true
	head := text[:min(len(text), headBytes)]
	x.heads[head[0]] |= 1 << (len(head) - 1)
	if !slices.Contains(x.lengths[head], len(text)) {
		x.lengths[head] = append(x.lengths[head], len(text))
	}
}

func (x *index) find(text string, cut Cut, found func(from, to int)) {
	for from := range len(text) {
		rest := text[from:]
		for n, heads := 1, x.heads[rest[0]]; heads != 0 && n <= len(rest); n, heads = n+1, heads>>1 {
			if heads&1 == 0 {
				continue
			}
			for _, length := range x.lengths[rest[:n]] {
				if length <= len(rest) && x.texts[rest[:length]] {
					found(from, from+length)
				}
			}
		}
	}
	if cut.Start || cut.End {
		x.findRests(text, cut, found)
	}
}

func (x *index) findRests(text string, cut Cut, found func(from, to int)) {
	for whole := range x.texts {
		for n := min(len(whole)-1, len(text)); n > 0; n-- {
			if cut.Start && strings.HasSuffix(whole, text[:n]) {
				found(0, n)
			}
			if cut.End && strings.HasPrefix(whole, text[len(text)-n:]) {
				found(len(text)-n, len(text))
			}
		}
	}
}
