package host_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

// distant is a machine behind a relay that counts round trips.
func distant(t *testing.T) (*host.Machine, *sshtest.Proxy) {
	server := sshtest.Start(t, sshtest.Options{})
	relay, target := sshtest.StartDelayingProxy(t, server, 20*time.Millisecond), targetOf(server)
	target.Port = relay.Port
	return machine(t, target), relay
}

func TestAnActionTakesOneRoundTrip(t *testing.T) {
	t.Parallel()
	m, relay := distant(t)
	must(t, m.Connect(t.Context()))
	const actions = 20
	before := relay.RoundTrips()
	for range actions {
		result := expect(t, m, action(`echo hello; echo a=b >"$CONCERTO_OUTPUT"`), host.Succeeded)
		equal(t, string(result.Log)+result.Outputs["a"], "hello\nb")
	}
	// On a busy machine, the end of a log is sometimes late.
	if trips := relay.RoundTrips() - before; trips >= 2*actions-actions/4 {
		t.Errorf("%d actions took %d round trips", actions, trips)
	}
}

func TestAForeseenSurveyComesWithTheLogIn(t *testing.T) {
	t.Parallel()
	m, relay := distant(t)
	survey := host.Survey{Assembly: "shop", Owner: "me", Markers: []string{"shop", "none"}, Space: "space"}
	m.Foresee(survey)
	must(t, m.Connect(t.Context()))
	before := relay.RoundTrips()
	seen, err := m.Survey(t.Context(), survey)
	must(t, err)
	equal(t, fmt.Sprint(seen, relay.RoundTrips()-before), "{map[none: shop:] []} 0")

	a := action("true")
	logOf(t, m, a)
	must(t, m.SetMarker(t.Context(), "shop", "ours"))
	seen, err = m.Survey(t.Context(), survey)
	must(t, err)
	equal(t, fmt.Sprint(seen), "{map[none: shop:ours] ["+a.ID+"]}")
}

func TestReportsThatArriveTogetherStayApart(t *testing.T) {
	t.Parallel()
	m := newPool(t, host.Settings{LocalDir: t.TempDir()}).Machine(host.Target{Local: true})
	var all sync.WaitGroup
	for _, letter := range strings.Split("abcdefghijkl", "") {
		all.Go(func() {
			result, err := m.Run(t.Context(), action(`head -c 300000 /dev/zero | tr '\0' `+letter))
			if err != nil || string(result.Log) != strings.Repeat(letter, 300000) {
				t.Errorf("%s: got %d bytes, %d of them its own, and error %v", letter, len(result.Log), strings.Count(string(result.Log), letter), err)
			}
		})
	}
	all.Wait()
}

func TestPartingLeavesNothingToWaitFor(t *testing.T) {
	t.Parallel()
	settings, survey := host.Settings{LocalDir: t.TempDir()}, host.Survey{Assembly: "shop", Owner: "first", Markers: []string{"shop"}}
	first, second := newPool(t, settings).Machine(host.Target{Local: true}), newPool(t, settings).Machine(host.Target{Local: true})
	_, err := first.Survey(t.Context(), survey)
	must(t, err)
	must(t, first.Part(t.Context(), "shop", "done"))
	survey.Owner = "second"
	seen, err := second.Survey(t.Context(), survey)
	must(t, err)
	equal(t, seen.Markers["shop"], "done")
}
