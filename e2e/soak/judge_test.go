//go:build soak

package soak

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// judge replays the log that the scripts write. It shares nothing with the provider.
type judge struct {
	services map[string]*service
	// runs counts the beginnings of each action since it was last cleared.
	runs map[string]int
}

type service struct {
	place, running, version string
	// peers is what it has taken up, and entering what its running action takes up.
	peers, entering []string
	// crashed and off are the test's doing. A fenced database was the primary when its host went off.
	crashed, off, fenced bool
}

var ways = map[string]struct{ from, to string }{
	"start": {"stopped", "running"}, "stop": {"running", "stopped"}, "reload": {"running", "running"},
	"promote": {"running", "primary"}, "demote": {"primary", "running"},
}

func newJudge() *judge { return &judge{services: map[string]*service{}, runs: map[string]int{}} }

func (j *judge) of(name string) *service {
	name = strings.TrimPrefix(name, "data/")
	if j.services[name] == nil {
		j.services[name] = &service{place: "stopped"}
	}
	return j.services[name]
}

func (s *service) rests(place string) bool { return s.place == place && s.running == "" && !s.off }

// hear takes "INSTANCE TRANSITION begin|end|fail VERSION PEERS...", or "INSTANCE crash|off|on".
func (j *judge) hear(line string) error {
	words := strings.Fields(line)
	switch s := j.of(words[0]); words[1] {
	case "crash":
		s.place, s.crashed = "stopped", true
	case "off":
		s.off, s.fenced = true, s.place == "primary"
	case "on":
		s.off = false
	default:
		if err := s.act(words[1], words[2], words[3], words[4:]); err != nil {
			return fmt.Errorf("%s: %w", line, err)
		}
		if words[2] == "begin" {
			j.runs[words[0]+"."+words[1]]++
		}
	}
	if err := errors.Join(j.oneHolder(), j.withinCap(), j.portsOpen()); err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	return nil
}

func (s *service) act(transition, phase, version string, peers []string) error {
	switch {
	case phase == "begin" && !s.rests(ways[transition].from):
		return fmt.Errorf("an action ran twice or out of turn, from %+v", *s)
	case phase == "begin" && transition == "reload" && slices.Equal(peers, s.peers):
		return errors.New("a reload ran twice")
	case phase == "begin":
		s.running, s.entering = transition, peers
		return nil
	case phase == "end":
		s.place, s.peers, s.crashed, s.fenced = ways[transition].to, peers, false, false
		if transition == "start" {
			s.version = version
		}
	}
	s.running, s.entering = "", nil
	return nil
}

func (j *judge) oneHolder() error {
	holds := func(s *service) bool { return !s.fenced && (s.place == "primary" || s.running == "promote") }
	if holds(j.of("db1")) && holds(j.of("db3")) {
		return errors.New("the claim has two holders")
	}
	return nil
}

func (j *judge) withinCap() error {
	away := slices.DeleteFunc(slices.Clone(members), func(name string) bool { return j.of(name).rests("running") || j.of(name).version == "" })
	if len(away) > webCap {
		return fmt.Errorf("the cap is broken by %v", away)
	}
	return nil
}

func (j *judge) portsOpen() error {
	for user, serves := range map[string]string{"api": "primary", "lb": "running", "cart": "running"} {
		u := j.of(user)
		peers := u.entering
		if u.place != "stopped" {
			peers = slices.Concat(peers, u.peers)
		}
		for _, name := range peers {
			if p := j.of(name); !p.rests(serves) && !p.crashed && !p.off {
				return fmt.Errorf("the port of %s is closed under %s", name, user)
			}
		}
	}
	return nil
}

// matches says what differs from a wish.
func (j *judge) matches(w wish) error {
	var wrong []error
	expect := func(name string, fine bool) {
		if !fine {
			wrong = append(wrong, fmt.Errorf("%s is %+v, for %+v", name, *j.of(name), w))
		}
	}
	serving := members
	if w.Far != "up" {
		serving = members[:len(members)-1]
		expect("w3", w.Far == "lost" || j.of("w3").rests("stopped"))
	}
	for _, name := range serving {
		expect(name, j.of(name).rests("running") && j.of(name).version == w.Web)
	}
	for _, name := range []string{"db1", "db3"} {
		expect(name, j.of(name).rests("primary") == (name == w.Primary))
	}
	expect("store", j.of("store").rests("running") && j.of("store").version == w.Store)
	for user, peers := range map[string][]string{"api": {w.Primary}, "lb": serving, "cart": {"data/store"}} {
		expect(user, j.of(user).rests("running") && slices.Equal(j.of(user).peers, peers))
	}
	return errors.Join(wrong...)
}

func TestTheJudgeSeesEachViolation(t *testing.T) {
	done := func(actions ...string) (lines []string) {
		for _, action := range actions {
			words := strings.SplitN(action+" ", " ", 3)
			for _, phase := range []string{"begin", "end"} {
				lines = append(lines, fmt.Sprint(words[0], " ", words[1], " ", phase, " 1 ", words[2]))
			}
		}
		return lines
	}
	for want, log := range map[string][]string{
		"ran twice or out of turn": done("w0 start", "w0 start"),
		"a reload ran twice":       done("w0 start", "lb start w0", "lb reload w0"),
		"two holders":              done("db1 start", "db3 start", "db1 promote", "db3 promote"),
		"the cap is broken":        done("w0 start", "w1 start", "w2 start", "w0 stop", "w1 stop", "w2 stop"),
		"closed under cart":        done("store start", "cart start data/store", "store stop"),
		"closed under api":         done("db1 start", "api start db1"),
	} {
		j := newJudge()
		var err error
		for _, line := range log {
			if err = j.hear(line); err != nil {
				break
			}
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
