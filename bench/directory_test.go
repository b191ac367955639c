//go:build bench && linux

package bench

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// TestDirectory sends many small files, and then one changed one. The provider's run includes its log-in, as rsync's time does.
func TestDirectory(t *testing.T) {
	n, dist := shrunk(10_000), filepath.Join(t.TempDir(), "dist")
	write := func(i int) {
		path := fmt.Sprintf("%s/%d/%d.js", dist, i/100, i)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(strings.Repeat(rand.Text(), 4+i%40)+fmt.Sprint(time.Now().UnixNano())), 0o644))
	}
	for i := range n {
		write(i)
	}
	w := work{hostOf: map[string]int{"part": 0}, roundTrip: roundTrip}
	// twice times a first copy, and one after a file has changed.
	twice := func(t *testing.T, times *[2][]time.Duration, copied string, send func() time.Duration) time.Duration {
		for round := range times {
			write(n / 2)
			must(t, os.Chtimes(fmt.Sprintf("%s/%d/%d.js", dist, n/2/100, n/2), time.Time{}, time.Unix(int64(round), 0)))
			times[round] = append(times[round], send())
			must(t, exec.Command("diff", "-r", dist, copied+"/").Run())
		}
		return times[0][len(times[0])-1]
	}
	var theirs [2][]time.Duration
	contend(t, "rsync", *repeat, func(t *testing.T) time.Duration {
		s := w.start(t)
		server, knownHosts := s.servers[0], filepath.Join(t.TempDir(), "known_hosts")
		must(t, os.WriteFile(knownHosts, fmt.Appendf(nil, "[%s]:%d %s\n", server.Address, s.port(0), server.HostKey), 0o600))
		ssh := fmt.Sprintf("ssh -F/dev/null -oIdentitiesOnly=yes -oIdentityAgent=none -oKexAlgorithms=curve25519-sha256 -oUserKnownHostsFile=%s -i%s -p%d",
			knownHosts, server.Key.File(t), s.port(0))
		return twice(t, &theirs, s.trace, func() time.Duration {
			rsync := exec.Command("rsync", "-a", "-e", ssh, dist+"/", server.User+"@"+server.Address+":"+s.trace)
			return timed(t, "rsync", func() { must(t, rsync.Run()) })
		})
	})
	for _, kind := range []string{"without", "with"} {
		var ours, runs [2][]time.Duration
		contend(t, "concerto "+kind+" a path", *repeat, func(t *testing.T) time.Duration {
			s, workspace, round := w.start(t), tftest.New(t, cli()), 0
			path, script := "null", `ln -sfn "$PARAM_SITE" `+s.trace
			if kind == "with" {
				path, script = fmt.Sprintf("%q", s.trace), ":"
			}
			s.declare(t, workspace, fmt.Sprintf(`types = { part = {
			  initial     = "absent"
			  params      = { site = { kind = "upload", path = %s, applied_by = ["deploy", "update"] } }
			  transitions = { deploy = { from = "absent", to = "up", run = %[2]q }, update = { from = "up", to = "up", run = %[2]q } }
			} }
			instances = { part = { type = "part", host = "h0", behaviors = ["deploy"], params = { site = %q } } }`, path, script, dist))
			return twice(t, &ours, s.trace, func() time.Duration {
				took := timed(t, "apply", func() { workspace.Apply() })
				runs[round] = append(runs[round], time.Duration(workspace.State().LastRun.Seconds*float64(time.Second)))
				round++
				return took
			})
		})
		for round, goal := range []float64{1.2, 1.5} {
			what := []string{fmt.Sprintf("a directory of %d small files", n), "one changed file in it"}[round]
			run, rsync := median(runs[round]), median(theirs[round])
			row(fmt.Sprintf("%s, %s a `path`, at 50 ms", what, kind),
				fmt.Sprintf("%s, %.2f × theirs; the whole apply %s", seconds(run), ratio(run, rsync), seconds(median(ours[round]))),
				"`rsync -a` "+seconds(rsync), fmt.Sprint(goal, " × theirs"), ratio(run, rsync) <= goal)
		}
	}
}
