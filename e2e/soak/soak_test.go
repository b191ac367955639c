//go:build soak

// Package soak disturbs many applies at random, with the real CLIs and sshd.
package soak

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/tftest"
)

var (
	rounds = flag.Int("rounds", 500, "number of disturbed changes")
	only   = flag.String("only", "", "the one kind of change to make")
	seed   = flag.Uint64("seed", 1, "seed of the disturbances")
)

func TestMain(m *testing.M) { os.Exit(tftest.Main(m)) }

// disturbances holds what can happen to an apply. It is meant to survive those whose names do not start with SIG.
var disturbances = map[string]func(s *site, w *tftest.Workspace, p *tftest.Process){
	"SIGINT": func(_ *site, _ *tftest.Workspace, p *tftest.Process) { p.Signal(os.Interrupt) },
	"SIGINT twice": func(_ *site, _ *tftest.Workspace, p *tftest.Process) {
		p.Signal(os.Interrupt)
		time.Sleep(5 * time.Millisecond)
		p.Signal(os.Interrupt)
	},
	"SIGKILL of the CLI":              func(_ *site, _ *tftest.Workspace, p *tftest.Process) { p.Signal(os.Kill) },
	"SIGKILL of the CLI and provider": func(_ *site, _ *tftest.Workspace, p *tftest.Process) { p.Kill() },
	"SIGKILL, work directory lost": func(s *site, w *tftest.Workspace, p *tftest.Process) {
		p.Kill()
		s.must(os.RemoveAll(w.Path(".concerto")))
	},
	"connections cut": func(s *site, _ *tftest.Workspace, _ *tftest.Process) {
		for _, proxy := range s.proxies {
			proxy.Cut()
		}
	},
	"sshd restarted": func(s *site, _ *tftest.Workspace, _ *tftest.Process) {
		s.servers[s.random.IntN(len(s.servers))].Restart()
	},
}

func TestDisturbedChangesKeepTheGuarantees(t *testing.T) {
	for i, cli := range []tftest.CLI{tftest.Terraform, tftest.Tofu} {
		t.Run(string(cli), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, cli, rand.New(rand.NewPCG(*seed, uint64(i))))
			defer func() {
				if t.Logf("%s: %v", cli, s.tally); t.Failed() {
					t.Logf("the last round:\n%s", strings.Join(append(s.story, s.data.Drain("log")...), "\n"))
				}
			}()
			for round := range (*rounds + i) / 2 {
				kind := cmp.Or(*only, pick(s.random, changes))
				s.story = []string{fmt.Sprintf("round %d, %s, from %+v", round+1, kind, s.wish)}
				clear(s.judge.runs)
				changes[kind](s, fmt.Sprint(round+1))
				s.data.ExpectEmptyPlan()
				s.tally[kind]++
			}
		})
	}
}

func pick[T any](random *rand.Rand, from map[string]T) string {
	return slices.Sorted(maps.Keys(from))[random.IntN(len(from))]
}

// strike disturbs a process within so many lines of the log, and reports whether it should survive.
func (s *site) strike(w *tftest.Workspace, p *tftest.Process, within int) bool {
	kind, lines, pause := pick(s.random, disturbances), 1+s.random.IntN(within), s.random.IntN(30)
	for deadline := time.Now().Add(time.Minute); !p.Done() && strings.Count(s.data.Read("log"), "\n") < lines && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
	if time.Sleep(time.Duration(pause) * time.Millisecond); p.Done() {
		kind = "too late"
	} else {
		disturbances[kind](s, w, p)
	}
	s.tally[kind]++
	s.story = append(s.story, fmt.Sprintf("%s in %s, after %d lines", kind, filepath.Base(w.Dir), strings.Count(s.data.Read("log"), "\n")))
	return !strings.HasPrefix(kind, "SIG")
}

// disturb is strike for a process that ends by itself.
func (s *site) disturb(w *tftest.Workspace, p *tftest.Process, within int) (result tftest.Result, survived bool) {
	survived = s.strike(w, p, within)
	result = p.Wait()
	w.RestoreState()
	return result, survived
}
