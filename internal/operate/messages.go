package operate

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/report"
)

// Limits of what a round keeps of Terraform's messages.
const maxMessages, maxMessageRunes = 20, 2000

// messages is what one call has printed.
type messages struct {
	errors, warnings []string
	// plain is an error that is no diagnostic. Terraform prints some as text, such as a wrong flag.
	plain string
	// tofu and version say which CLI it is.
	tofu    bool
	version string
}

// readMessages keeps the summaries and details of diagnostics. Their snippets could show values.
func readMessages(log io.Reader) (m messages) {
	var plain []string
	lines := bufio.NewReader(log)
	for err := error(nil); err == nil; {
		var line []byte
		var message struct {
			Type, Terraform, Tofu string
			Diagnostic            struct{ Severity, Summary, Detail, Address string }
		}
		line, err = lines.ReadBytes('\n')
		if json.Unmarshal(line, &message) != nil {
			plain = keepPlain(plain, strings.Trim(report.PlainLog(line), " \r\n│╷╵"))
			continue
		}
		if message.Type == "version" {
			m.tofu, m.version = message.Tofu != "", cmp.Or(message.Tofu, message.Terraform)
		}
		d := message.Diagnostic
		text := strings.Join(slices.DeleteFunc([]string{d.Address, d.Summary, d.Detail}, func(part string) bool { return part == "" }), ": ")
		switch {
		case d.Severity == "error", strings.HasPrefix(d.Summary, report.RepairFailed):
			m.errors = keep(m.errors, text)
		case d.Severity == "warning":
			m.warnings = keep(m.warnings, text)
		}
	}
	m.plain = strings.TrimPrefix(strings.Join(plain, " "), "Error: ")
	return m
}

// keepPlain begins at the first error. It leaves out what a wrapper tells its CI runner, which repeats arguments and output.
func keepPlain(kept []string, line string) []string {
	wrappers := strings.HasPrefix(line, "::") || strings.HasPrefix(line, "[command]")
	if line == "" || wrappers || len(kept) >= maxMessages || len(kept) == 0 && !strings.Contains(line, "Error") {
		return kept
	}
	return append(kept, line)
}

func keep(kept []string, texts ...string) []string {
	for _, text := range texts {
		if runes := []rune(text); len(runes) > maxMessageRunes {
			text = string(runes[:maxMessageRunes]) + "…"
		}
		if text != "" && len(kept) < maxMessages && !slices.Contains(kept, text) {
			kept = append(kept, text)
		}
	}
	return kept
}
