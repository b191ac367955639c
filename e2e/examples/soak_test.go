//go:build examples && soak && linux

package examples

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

var (
	deployments = flag.Int("deployments", 1, "number of first applies for each example and CLI, each on new machines")
	rounds      = flag.Int("rounds", 50, "number of disturbed changes after each first apply")
	seed        = flag.Uint64("seed", 1, "seed of the changes and disturbances")
	onlyChange  = flag.String("change", "", "the one kind of change to make")
	onlyTrouble = flag.String("disturbance", "", "the one kind of disturbance")
	linger      = flag.Duration("linger", 0, "how long the machines stay up after a failure, for a look at them")
)

// mostApplies follow a disturbed one: one may only report a lost action, and the next may meet a failover that is still under way.
const mostApplies = 3

// firstGuess is how many events a kind of change is taken to have, until it has been made.
const firstGuess = 16

const workDir = ".concerto"

const firstApply = "first apply"

// subject is an example that is yet to be deployed. It has traffic at the latest once it serves.
type subject struct {
	*tftest.Workspace
	site    *machines.Site
	changes map[string]change
	// firstEvents is about how many events its first apply has.
	firstEvents int
	// paired is a kind of change that takes a host out of service, and the next time brings it back.
	paired string
	// serves asks every replica, once, for what the configuration says now.
	serves func() error
	// keepsWrites fails the test if a write that was acknowledged is gone.
	keepsWrites func()
}

// change edits the configuration. A bad one returns how to take the edit back.
type change func(round int) (takeBack func())

// outages are how long a machine stays away. The last outlasts keepalives and an election.
var outages = []time.Duration{0, time.Second, 3 * time.Second, 8 * time.Second, 45 * time.Second}

var disturbances = map[string]func(apply *tftest.Process, m *machines.Machine, outage time.Duration){
	"kill":   func(apply *tftest.Process, _ *machines.Machine, _ time.Duration) { apply.Kill() },
	"reboot": func(_ *tftest.Process, m *machines.Machine, _ time.Duration) { m.Reboot() },
	"cut link": func(_ *tftest.Process, m *machines.Machine, outage time.Duration) {
		m.CutLink()
		time.Sleep(time.Second + outage)
		m.RestoreLink()
	},
	"power cut": func(_ *tftest.Process, m *machines.Machine, outage time.Duration) {
		m.PowerOff()
		time.Sleep(outage)
		m.PowerOn()
	},
}

func TestSoak(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T, tftest.CLI) subject{"web-app": soakedWebApp, "compose": soakedCompose, "postgresql": soakedPostgreSQL} {
		for i, cli := range []tftest.CLI{tftest.Terraform, tftest.Tofu} {
			t.Run(name+"/"+string(cli), func(t *testing.T) {
				t.Parallel()
				for n := range *deployments {
					t.Run(fmt.Sprint(n), func(t *testing.T) {
						s := &soak{subject: prepare(t, cli), t: t, random: rand.New(rand.NewPCG(*seed, uint64(2*n+i))), tally: map[string]int{}}
						s.play()
					})
				}
			})
		}
	}
}

func (s *soak) play() {
	defer s.report()
	s.events = map[string]int{firstApply: s.firstEvents}
	// No state holds a first apply, so it is the one that depends most on the receipts.
	s.fresh = s.random.IntN(4) > 0
	s.playRound(firstApply, good(func(int) {}))
	for before := s.tally["disturbed"]; s.tally["disturbed"] < before+*rounds; {
		kind := cmp.Or(*onlyChange, s.owed, pick(s.random, s.changes))
		switch kind {
		case s.owed:
			s.owed = ""
		case s.paired:
			s.owed = kind
		}
		s.fresh = s.tally["disturbed"]%2 == 1
		s.playRound(kind, s.changes[kind])
	}
}

type soak struct {
	subject
	t      *testing.T
	random *rand.Rand
	// events has, for each kind of change, how many events the longest apply of its last round has reported.
	events map[string]int
	tally  map[string]int

	round int
	fresh bool
	// owed is the kind of change that has to come next.
	owed string
	// started is when the latest command began, and most the most events that one of this round has reported.
	started time.Time
	most    int
	story   []string
}

var errorLine = regexp.MustCompile(`(?m)^Error: .*`)

func pick[T any](random *rand.Rand, from map[string]T) string {
	return slices.Sorted(maps.Keys(from))[random.IntN(len(from))]
}

func (s *soak) playRound(kind string, edit change) {
	s.round++
	s.story, s.most = nil, 0
	began, takeBack := time.Now(), edit(s.round)
	trouble, result := s.applyDisturbed(kind)
	settled := false
	switch {
	case takeBack != nil:
		expect(s.t, "the apply of a bad edit is green", result.Code == 0, false)
		takeBack()
	case trouble == "":
		result.OK()
		check(s.t, s.serves())
		s.run("plan", "-detailed-exitcode").OK()
		settled = true
	case result.Code == 0:
		// The disturbance may have come after the last check. No apply helps with that, so the services must return by themselves.
		s.await("what a green apply has left to serve", s.serves)
		// A failover after that check leaves something to repair.
		settled = s.run("plan", "-detailed-exitcode").Code == 0
	case s.fresh && result.Code < 0 && s.looksOutOfDate():
		// The apply had finished, so its state looks like an old one. That is refused for any other configuration.
		trouble += ", and too late for another edit"
	case kind == firstApply && s.random.IntN(2) == 0:
		other := cmp.Or(*onlyChange, pick(s.random, s.changes))
		if takeBack := s.changes[other](s.round); takeBack != nil {
			takeBack()
			break
		}
		if other == s.paired {
			s.owed = other
		}
		s.story, trouble = append(s.story, "An edit follows: "+other), trouble+", and the edit "+other
	case kind != firstApply && kind != s.paired && s.random.IntN(3) == 0:
		s.round++
		s.changes[kind](s.round)
		s.story, trouble = append(s.story, "Another edit follows."), trouble+", and another edit"
	}
	applies := 0
	if !settled {
		applies = s.applyUntilGreen()
		s.run("plan", "-detailed-exitcode").OK()
	}
	s.keepsWrites()
	// An apply that was killed has shown only a part of its events.
	if s.most > s.events[kind] || trouble == "" {
		s.events[kind] = s.most
	}
	if trouble != "" {
		for _, key := range []string{"disturbed", kind, strings.Split(trouble, ",")[0], fmt.Sprint("further applies: ", applies)} {
			s.tally[key]++
		}
	}
	s.t.Logf("round %d, %s (fresh: %t): %s; exit code %d, %d further applies, %.0f s %q", s.round, kind, s.fresh,
		cmp.Or(trouble, "undisturbed"), result.Code, applies, time.Since(began).Seconds(), errorLine.FindAllString(strings.Join(s.story, "\n"), -1))
}

// applyDisturbed strikes shortly after a random one of the apply's events, unless the apply has ended by then.
func (s *soak) applyDisturbed(kind string) (trouble string, result tftest.Result) {
	name, outage := cmp.Or(*onlyTrouble, pick(s.random, disturbances)), outages[s.random.IntN(len(outages))]
	victim := s.site.Machines[s.random.IntN(len(s.site.Machines))]
	after, pause := s.random.IntN(cmp.Or(s.events[kind], firstGuess)), time.Duration(s.random.IntN(400))*time.Millisecond
	apply := s.start("apply", "-auto-approve")
	for !apply.Done() && s.eventsSoFar() < after {
		time.Sleep(20 * time.Millisecond)
	}
	if time.Sleep(pause); apply.Done() {
		return "", s.heard(apply.Wait())
	}
	trouble = fmt.Sprintf("%s, after %d events (%s, %s)", name, s.eventsSoFar(), victim.Name, outage)
	s.story = append(s.story, kind+": "+trouble)
	disturbances[name](apply, victim, outage)
	result = s.heard(apply.Wait())
	s.RestoreState()
	return trouble, result
}

// eventsSoFar counts the events of the latest command, apart from those that only tell of waiting.
func (s *soak) eventsSoFar() int {
	files, err := filepath.Glob(s.Path(workDir + "/runs/shop/*/events.jsonl"))
	check(s.t, err)
	if len(files) == 0 {
		return 0
	}
	latest := slices.Max(files)
	if info, err := os.Stat(latest); err != nil || info.ModTime().Before(s.started) {
		return 0
	}
	events := s.Read(latest)
	return strings.Count(events, "\n") - strings.Count(events, `"event":"status"`) - strings.Count(events, `"event":"waiting"`)
}

func (s *soak) looksOutOfDate() bool {
	return strings.Contains(s.run("plan").Stdout, "The state may be out of date")
}

func (s *soak) applyUntilGreen() (applies int) {
	for applies = 1; s.run("apply", "-auto-approve").Code != 0; applies++ {
		expect(s.t, "another apply is worth a try", applies < mostApplies, true)
	}
	check(s.t, s.serves())
	return applies
}

func (s *soak) start(args ...string) *tftest.Process {
	if s.fresh {
		check(s.t, errors.Join(os.RemoveAll(s.Path(workDir)), os.RemoveAll(s.Path(".terraform/concerto"))))
	}
	s.started = time.Now()
	s.story = append(s.story, fmt.Sprintf("%s $ %s %s", s.started.Format(time.TimeOnly), s.CLI, args[0]))
	return s.Start(args...)
}

func (s *soak) run(args ...string) tftest.Result { return s.heard(s.start(args...).Wait()) }

func (s *soak) heard(result tftest.Result) tftest.Result {
	// The difference of a first apply quotes every script.
	if _, rest, planned := strings.Cut(result.Stdout, "\nPlan: "); planned {
		result.Stdout = rest
	}
	s.story, s.most = append(s.story, result.Stdout+result.Stderr), max(s.most, s.eventsSoFar())
	return result.Omits("assume", "CONCERTO_RESUME", "Provider produced", "panic:")
}

func (s *soak) await(what string, ask func() error) {
	s.story = append(s.story, "")
	s.site.Until(what, func() bool {
		err := ask()
		s.story[len(s.story)-1] = fmt.Sprintf("%s: %v", what, err)
		return err == nil
	})
}

func (s *soak) report() {
	s.t.Log(s.tally)
	if s.t.Failed() {
		s.t.Logf("round %d in %s (fresh: %t):\n%s", s.round, s.Dir, s.fresh, strings.Join(s.story, "\n"))
		time.Sleep(*linger)
	}
}
