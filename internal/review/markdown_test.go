package review

import (
	"fmt"
	"strings"
	"testing"
)

func TestManyLargeChangesFitAComment(t *testing.T) {
	long := strings.Repeat("x", 95)
	for _, assemblies := range []int{1, 10, 80} {
		var changes []*Change
		for range assemblies {
			c := &Change{Assembly: long, verb: "changed", downtime: map[string]float64{}}
			for i := range 50 {
				name := fmt.Sprint(long, i)
				c.Steps = append(c.Steps, Step{Instance: name, Transition: name, Host: name, Reason: name + name})
				c.tornDown, c.caveats, c.downtime[name] = append(c.tornDown, name), append(c.caveats, name), 1
			}
			changes = append(changes, c)
		}
		text := Markdown(changes, false)
		if cut := strings.Count(text, "###") < assemblies; len(text) > MaxCharacters || cut != strings.Contains(text, "than fit here") {
			t.Errorf("%d assemblies: %d characters, ending in %q", assemblies, len(text), text[len(text)-100:])
		}
	}
}

func TestAUsersTextStaysText(t *testing.T) {
	c := &Change{Assembly: "shop", verb: "changed", Steps: []Step{
		{Instance: "title", Transition: "start", Host: "a", Reason: "it hands over its claim \"<img> | [a](b) `c` @team\n# d\""},
	}}
	text := Markdown([]*Change{c}, false)
	for _, want := range []string{"\\<img\\> \\| \\[a\\](b) \\`c\\` @\u200bteam \\# d\" |\n", "\n  · title.start :"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from\n%s", want, text)
		}
	}
}
