package record

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
)

var restart, reload = LaterOccasion([]string{"stop", "start"}), LaterOccasion([]string{"reload"})

// bounds gives a guess as shortest, likely and longest seconds.
func bounds(g Guess) [3]float64 {
	seconds := func(d time.Duration) float64 { return d.Round(time.Millisecond).Seconds() }
	return [3]float64{seconds(g.Shortest), seconds(g.Likely), seconds(g.Longest)}
}

// timedShop is the sample with three unmeasured copies of db, of which db and peer are in one group.
type timedShop struct {
	*Record
	t *testing.T
}

func newTimedShop(t *testing.T) timedShop {
	_, r := sample(t)
	db := r.Instances["db"]
	db.Durations, db.Estimates = nil, nil
	r.Instances["stranger"], db.Group = db.Clone(), "pool"
	r.Instances["peer"] = db.Clone()
	return timedShop{r, t}
}

func (s timedShop) step(name string) *concerto.Transition {
	typ := s.TypeOf(s.Instances["db"])
	i, _ := typ.TransitionIndex(name)
	return &typ.Transitions[i]
}

func (s timedShop) measure(instance string, on Occasion, step *concerto.Transition, seconds ...int) {
	for _, n := range seconds {
		s.Instances[instance].Measure(on.Key(step), time.Duration(n)*time.Second)
	}
}

// expect asks about db, in the record as it is stored.
func (s timedShop) expect(what string, on Occasion, step *concerto.Transition, want [3]float64) {
	s.t.Helper()
	stored, err := Decode(s.Encode())
	if err != nil {
		s.t.Fatal(err)
	}
	db := stored.Instances["db"]
	if got := bounds(stored.History().Guess(db, on, stored.TypeOf(db), step)); got != want {
		s.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestAGuessGoesByTheNearestMeasurements(t *testing.T) {
	s := newTimedShop(t)
	start := s.step("start")
	s.Instances["db"].Estimates = map[string]time.Duration{"start": 100 * time.Second}
	s.expect("declared", restart, start, [3]float64{100, 100, 100})
	s.measure("db", WithAssembly, start, 80)
	s.expect("its first deployment", restart, start, [3]float64{80, 80, 160})
	s.measure("db", reload, start, 60)
	s.expect("another later change", restart, start, [3]float64{60, 60, 120})
	s.measure("stranger", restart, start, 40)
	s.expect("the same change of its type", restart, start, [3]float64{40, 40, 60})
	s.measure("peer", restart, start, 10, 20, 20)
	s.expect("the same change in its group", restart, start, [3]float64{10, 20, 27})
	s.measure("db", restart, start, 100)
	s.expect("its own", restart, start, [3]float64{100, 100, 150})
	s.measure("db", restart, start, 1, 2, 3, 4, 50)
	s.expect("its own latest five", restart, start, [3]float64{1, 3, 63})
	s.expect("a new member, whom no restart colours", Addition, start, [3]float64{80, 80, 160})
	s.measure("peer", Addition, start, 30)
	s.expect("a second new member", Addition, start, [3]float64{30, 30, 45})
}

func TestAnUnmeasuredStepIsStillBounded(t *testing.T) {
	s := newTimedShop(t)
	s.expect("nothing is known", restart, s.step("stop"), [3]float64{})
	s.measure("peer", WithAssembly, s.step("start"), 30)
	s.expect("an action", restart, s.step("stop"), [3]float64{0, 0, 60})
	s.expect("a gate without checks", restart, concerto.Inspect.Step(), [3]float64{})
	s.measure("peer", WithAssembly, concerto.ClosingCheck, 4)
	s.expect("a gate", restart, concerto.Inspect.Step(), [3]float64{0, 1, 8})
}

func TestMeasurementsWithoutAnOccasionStillCount(t *testing.T) {
	s := newTimedShop(t)
	s.Instances["db"].Durations = Durations{"start": {3 * time.Second}, "(check)": {time.Second}}
	s.expect("an action", restart, s.step("start"), [3]float64{3, 3, 6})
	s.expect("a check", restart, concerto.ClosingCheck, [3]float64{1, 1, 2})
	if db := s.Instances["db"]; !db.HasMeasured("start") || db.HasMeasured("stop") {
		t.Error("only start has been measured")
	}
}

func TestARemovedInstanceLeavesItsTimesToItsSiblings(t *testing.T) {
	s := newTimedShop(t)
	s.measure("peer", restart, s.step("stop"), 10)
	before := s.Clone()
	s.Bequeath(s.Instances["peer"])
	delete(s.Instances, "peer")
	s.expect("its teardown", restart, s.step("stop"), [3]float64{10, 10, 15})
	if before.Departed != nil {
		t.Error("a clone has changed")
	}
}

func TestOverheadsGoByTheKindOfChangeAndItsHosts(t *testing.T) {
	r := New()
	expect := func(what string, scope Scope, want ...[3]float64) {
		t.Helper()
		opening, closing := r.History().Overhead(scope)
		if got := [][3]float64{bounds(opening), bounds(closing)}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	rare, frequent := NewScope([]string{"db"}, 1), NewScope([]string{"web"}, 20)
	expect("no log-in yet", rare, [3]float64{0, 0, 3}, [3]float64{0, 0, 3})
	r.MeasureOverhead(Overhead{rare, 2 * time.Second, time.Second})
	for range 100 {
		r.MeasureOverhead(Overhead{frequent, 10 * time.Second, 100 * time.Second})
	}
	expect("a rare change", rare, [3]float64{2, 2, 3}, [3]float64{1, 1, 1.5})
	expect("a frequent one", frequent, [3]float64{10, 10, 12.6}, [3]float64{100, 100, 126})
	expect("a new one", NewScope([]string{"web"}, 2), [3]float64{2, 2, 4}, [3]float64{1, 1, 4})
	expect("one without a log-in", NewScope([]string{"db"}, 0), [3]float64{}, [3]float64{})
	for i := range 100 {
		r.MeasureOverhead(Overhead{Scope: NewScope([]string{fmt.Sprint(i)}, 1)})
	}
	if len(r.Overheads) != 60 {
		t.Errorf("it keeps %d", len(r.Overheads))
	}
}
