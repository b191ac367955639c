package host

import (
	"bytes"
	"slices"
	"strings"
)

const (
	maskText = "***"
	// Shorter lines of a multi-line secret, such as "}", are masked only as part of the whole.
	minMaskedLine = 4
)

// masker lists the texts to hide.
type masker [][]byte

// newMasker also hides each line of a secret, since programs indent and prefix what they print.
func newMasker(secrets []string) masker {
	var texts []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); secret == "" {
			continue
		}
		texts = append(texts, secret)
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= minMaskedLine {
				texts = append(texts, line)
			}
		}
	}
	slices.Sort(texts)
	var m masker
	for _, text := range slices.Compact(texts) {
		m = append(m, []byte(text))
	}
	return m
}

func (m masker) text(message string) string { return string(m.apply([]byte(message), false, false)) }

// apply hides every secret, also overlapping ones. Where the text was cut, it
// hides whatever could be the remaining part of one.
func (m masker) apply(text []byte, cutStart, cutEnd bool) []byte {
	hidden := make([]bool, len(text))
	hide := func(from, to int) {
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}
	for _, secret := range m {
		for from, covered := 0, 0; ; from++ {
			i := bytes.Index(text[from:], secret)
			if i < 0 {
				break
			}
			from += i
			hide(max(from, covered), from+len(secret))
			covered = from + len(secret)
		}
		for n := min(len(secret)-1, len(text)); n > 0 && (cutStart || cutEnd); n-- {
			if cutStart && bytes.HasSuffix(secret, text[:n]) {
				hide(0, n)
			}
			if cutEnd && bytes.HasPrefix(secret, text[len(text)-n:]) {
				hide(len(text)-n, len(text))
			}
		}
	}
	masked := make([]byte, 0, len(text))
	for i, b := range text {
		if !hidden[i] {
			masked = append(masked, b)
		} else if i == 0 || !hidden[i-1] {
			masked = append(masked, maskText...)
		}
	}
	return masked
}
