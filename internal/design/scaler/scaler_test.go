package scaler

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var none = math.NaN()

// sizes makes one decision a minute, and stores each as an apply does.
func sizes(r Rules, wishes ...float64) (all []int) {
	var prior *Memory
	for minute, wish := range wishes {
		now, wanted := time.Unix(1e9, 0).Add(time.Duration(minute)*time.Minute), &wish
		if math.IsNaN(wish) {
			wanted = nil
		}
		next := r.Decide(prior, wanted, now)
		for size, since := range next.LowerSince {
			if since.IsZero() {
				next.LowerSince[size] = now
			}
		}
		prior, all = &next, append(all, next.Size)
	}
	return all
}

func TestSizes(t *testing.T) {
	for name, c := range map[string]struct {
		wishes []float64
		want   []int
	}{
		"starts at min":                 {[]float64{none, none}, []int{2, 2}},
		"starts without tolerance":      {[]float64{2.1}, []int{3}},
		"grows at once, up to max":      {[]float64{2, 6.2, 1e300}, []int{2, 7, 20}},
		"rounds no error of arithmetic": {[]float64{3.0000000000000004}, []int{3}},
		"wavers within the tolerance":   {[]float64{10, 11, 9, 9, 9, 9, 11.1}, []int{10, 10, 10, 10, 10, 10, 12}},
		"shrinks after the delay":       {[]float64{9, 0, 0, 0}, []int{9, 9, 9, 2}},
		"shrinks to the highest wish":   {[]float64{9, 3, 6, 3, 3, 3}, []int{9, 9, 9, 6, 6, 3}},
		"a peak starts the wait again":  {[]float64{9, 3, 9, 3, 3, 3}, []int{9, 9, 9, 9, 9, 3}},
		"so does a gap":                 {[]float64{9, 3, none, 3, 3, 3}, []int{9, 9, 9, 9, 9, 3}},
		"nonsense never shrinks":        {[]float64{9, 3, -1, -1, -1, math.Inf(1), math.Inf(-1)}, []int{9, 9, 9, 9, 9, 9, 9}},
	} {
		if got := sizes(Rules{2, 20, 0.1, 2 * time.Minute}, c.wishes...); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
	if got := sizes(Rules{Max: 5}, 0, 0.01, 4, 0); !slices.Equal(got, []int{0, 1, 4, 0}) {
		t.Errorf("from and to zero without a delay: got %v", got)
	}
	if got := (Rules{2, 4, 0.1, time.Hour}).Decide(&Memory{Size: 9}, nil, time.Time{}); got.Size != 4 {
		t.Errorf("a lower max gave %d", got.Size)
	}
}

// The memory must give what the whole history would.
func TestTheSizeIsTheHighestWishOfTheDelay(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		wishes, delay := make([]float64, 40), r.IntN(6)
		for i := range wishes {
			wishes[i] = float64(r.IntN(10))
		}
		for i, size := range sizes(Rules{Max: 10, ScaleDownAfter: time.Duration(delay) * time.Minute}, wishes...) {
			if want := slices.Max(wishes[max(0, i-delay) : i+1]); float64(size) != want {
				t.Fatalf("seed %d, minute %d: size %d, want %v", seed, i, size, want)
			}
		}
	}
}
