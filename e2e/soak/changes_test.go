//go:build soak

package soak

import (
	"os"
	"slices"
	"syscall"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// changes holds the kinds of change. Each gets a name for a new version, and ends with the hosts as wished.
var changes = map[string]func(s *site, version string){
	"hand-over": func(s *site, _ string) {
		s.wish.Primary = map[string]string{"db1": "db3", "db3": "db1"}[s.wish.Primary]
		if s.wish.Far != "up" {
			s.bringBack()
		}
		s.succeed(8)
	},
	"settling": func(s *site, _ string) {
		if s.wish.Far != "up" {
			s.bringBack()
			s.succeed(6)
		}
		before := s.wish
		s.wish.Primary = map[string]string{"db1": "db3", "db3": "db1"}[s.wish.Primary]
		s.fail(before.Primary+".demote.none", 6, before)
		s.finish()
	},
	"gated roll": func(s *site, version string) {
		s.wish.Web = version
		s.succeed(24)
	},
	"revert": func(s *site, version string) {
		before := s.wish
		s.wish.Web = version
		s.fail(members[s.random.IntN(len(members)-1)]+".start."+version, 24, before)
		s.wish = before
		s.finish()
	},
	"drain": func(s *site, _ string) { s.takeFarHost("drained") },
	"loss":  func(s *site, _ string) { s.takeFarHost("lost") },
	"repair by operate": func(s *site, _ string) {
		s.crash(members[s.random.IntN(len(members)-1)])
		s.disturb(s.data, s.data.Operate("--once").Process, 2)
		stopWhenSteady(s.data.Operate("--every", "100ms"))
		s.expectOnce("lb.reload")
	},
	"exchange": (*site).askTheOtherTeam,
}

func (s *site) crash(member string) {
	s.must(os.Remove(s.data.Path("at." + member)))
	s.hear(member + " crash")
}

func (s *site) bringBack() {
	if s.wish.Far == "lost" {
		for _, name := range farInstances {
			s.hear(name + " on")
		}
	}
	s.wish.Far = "up"
}

// takeFarHost brings the host back instead, if it is away.
func (s *site) takeFarHost(state string) {
	if s.wish.Far != "up" {
		s.bringBack()
	} else if s.wish.Far, s.wish.Primary = state, "db1"; state == "lost" {
		s.crash("w3")
		for _, name := range farInstances {
			s.hear(name + " off")
		}
	}
	s.succeed(6)
}

// succeed disturbs an apply within so many lines of the log, and applies again.
func (s *site) succeed(lines int) {
	s.declare()
	if result, survived := s.disturb(s.data, s.data.Start("apply", "-auto-approve"), lines); survived {
		result.OK()
	}
	s.finish()
	s.expectOnce("lb.reload")
}

// fail is like succeed, but an action fails. The apply must then leave the hosts as they were before.
func (s *site) fail(action string, lines int, before wish) {
	s.declare()
	s.data.Write("fail."+action, "")
	result, survived := s.disturb(s.data, s.data.Start("apply", "-auto-approve"), lines)
	if !survived {
		result = s.data.TryApply()
	}
	s.hear()
	s.story = append(s.story, result.Stderr)
	result.Fails()
	s.must(s.judge.matches(before))
	s.must(os.Remove(s.data.Path("fail." + action)))
}

func (s *site) finish() {
	s.declare()
	s.data.Apply()
	s.expectWish()
}

// askTheOtherTeam restarts an exported service, while `operate` answers for its user. One of the two is disturbed.
func (s *site) askTheOtherTeam(version string) {
	s.wish.Store = version
	s.declare()
	apply, loop := s.data.Start("apply", "-auto-approve"), s.shop.Operate("--every", "100ms")
	if s.random.IntN(2) == 0 {
		if result, survived := s.disturb(s.data, apply, 8); survived {
			result.OK()
		}
	} else {
		if !s.strike(s.shop, loop.Process, 7) {
			loop.Wait()
			s.shop.RestoreState()
			loop = s.shop.Operate("--every", "100ms")
		}
		apply.Wait().OK()
	}
	s.data.Apply()
	stopWhenSteady(loop)
	s.shop.ExpectEmptyPlan()
	// An interrupt takes the request back, so the user may be asked twice.
	s.expectOnce("cart.stop", "cart.start")
}

func stopWhenSteady(loop tftest.Loop) {
	loop.AwaitResult("steady")
	loop.Signal(syscall.SIGTERM)
	loop.Wait().OK()
}

// expectOnce wants the wish fulfilled with no action run twice, but for some that the judge alone watches.
func (s *site) expectOnce(but ...string) {
	s.t.Helper()
	s.expectWish()
	for action, runs := range s.judge.runs {
		if runs > 1 && !slices.Contains(but, action) {
			s.t.Fatalf("%s ran %d times", action, runs)
		}
	}
	clear(s.judge.runs)
}
