package phrase

import (
	"regexp"
	"strings"
)

// Pattern returns a test for names. `*` stands for any text and `?` for one character. Brackets are plain, since addresses have them.
func Pattern(pattern string) func(name string) bool {
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	matcher, err := regexp.Compile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$")
	return func(name string) bool { return err == nil && matcher.MatchString(name) }
}
