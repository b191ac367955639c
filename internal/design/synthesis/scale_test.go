package synthesis

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"terraform-provider-concerto/internal/diag"
)

// catalogs of 500 types, each for an application that needs p0. Fewest is 0 where it is not known.
var catalogs = []struct {
	name   string
	fewest int
	ports  func(rng *rand.Rand, i int) string
}{
	{"chain", 500, func(_ *rand.Rand, i int) string { return fmt.Sprintf("+p%d ", i) + uses(500, i+1) }},
	{"tree", 500, func(_ *rand.Rand, i int) string { return fmt.Sprintf("+p%d ", i) + uses(500, 2*i+1, 2*i+2) }},
	{"alternatives", 100, func(_ *rand.Rand, i int) string { return fmt.Sprintf("+p%d ", i/5) + uses(100, i/5+1) }},
	{"bootstraps", 500, func(_ *rand.Rand, i int) string {
		if i%2 == 0 {
			return fmt.Sprintf("+p%d ^krb%d <ldap%d ", i/2, i, i) + uses(250, i/2+1)
		}
		return fmt.Sprintf("+ldap%d <krb%d", i-1, i-1)
	}},
	// In each level the first choice is a pair that cannot start.
	{"traps", 250, func(_ *rand.Rand, i int) string {
		level := i / 4
		return []string{
			fmt.Sprintf("+p%d +hen%d <egg%d ", level, level, level) + uses(125, 2*level+1, 2*level+2), fmt.Sprintf("+egg%d <hen%d", level, level),
			fmt.Sprintf("+p%d <base%d ", level, level) + uses(125, 2*level+1, 2*level+2), fmt.Sprintf("+base%d", level),
		}[i%4]
	}},
	{"layers", 0, func(rng *rand.Rand, i int) string {
		next := (i/2/25 + 1) * 25
		return fmt.Sprintf("+p%d ", i/2) + uses(250, next+rng.IntN(25), next+rng.IntN(25), next+rng.IntN(25))
	}},
	// Nearly every choice closes a circle that cannot start.
	{"circles", 0, func(rng *rand.Rand, i int) string {
		if i%50 == 49 {
			return fmt.Sprintf("+p%d", i/5)
		}
		return fmt.Sprintf("+p%d ", i/5) + uses(100, rng.IntN(100), rng.IntN(100))
	}},
	{"tangle", 0, func(rng *rand.Rand, i int) string {
		if i%4 == 0 {
			return fmt.Sprintf("+p%d ", i/4) + uses(125, i/4+1+rng.IntN(20), i/4+1+rng.IntN(20))
		}
		return fmt.Sprintf("+p%d ", i/4) + uses(125, rng.IntN(125), rng.IntN(125))
	}},
}

func uses(limit int, ports ...int) (text string) {
	for _, port := range ports {
		if port < limit {
			text += fmt.Sprintf("<p%d ", port)
		}
	}
	return text
}

func catalog(t testing.TB, ports func(*rand.Rand, int) string) Request {
	rng, candidates := rand.New(rand.NewPCG(1, 2)), sketches{}
	for i := range 500 {
		candidates[fmt.Sprintf("t%03d", i)] = ports(rng, i)
	}
	return request(t, sketches{"app": "<p0"}, candidates)
}

func Test500Types(t *testing.T) {
	for _, c := range catalogs {
		t.Run(c.name, func(t *testing.T) {
			if d := complete(t, catalog(t, c.ports)); c.fewest > 0 && len(d.Added) != c.fewest {
				t.Errorf("%d are added; %d suffice", len(d.Added), c.fewest)
			}
		})
	}
}

func Benchmark500Types(b *testing.B) {
	for _, c := range catalogs {
		b.Run(c.name, func(b *testing.B) {
			var d *Design
			for b.Loop() {
				var problems diag.List
				if d, problems = Complete(catalog(b, c.ports)); problems != nil {
					b.Fatal(problems)
				}
			}
			b.ReportMetric(float64(len(d.Added)), "added")
			b.ReportMetric(map[bool]float64{true: 1}[d.Minimal], "minimal")
		})
	}
}
