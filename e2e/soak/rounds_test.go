//go:build soak

package soak

import (
	"flag"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

var loopRounds = flag.Int("loop-rounds", 1000, "number of rounds of one `operate`")

// footprint is what a loop has: its resident kilobytes and open files, and the entries and bytes of the work directory.
type footprint struct{ kilobytes, descriptors, entries, bytes int }

func footprintOf(w *tftest.Workspace, pid int) (f footprint) {
	_, status, _ := strings.Cut(w.Read(fmt.Sprintf("/proc/%d/status", pid)), "VmRSS:")
	_, _ = fmt.Sscan(status, &f.kilobytes)
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	f.descriptors = len(open)
	// Files come and go while the loop runs.
	_ = filepath.Walk(w.Path(".concerto"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			f.entries, f.bytes = f.entries+1, f.bytes+int(info.Size())
		}
		return nil
	})
	return f
}

// The service dies after each check that finds it well for the second time, so that every other round is a repair.
func TestManyRoundsLeaveTheLoopBounded(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Tofu)
	w.Configure(`locals { life = abspath("life") }
	resource "concerto_assembly" "a" {
	  name = "a"
	  types = { mortal = {
	    initial     = "stopped"
	    transitions = { start = { from = "stopped", to = "running", run = "echo started; echo 2 >${local.life}" } }
	    checks      = { running = { fallback = "stopped", run = "read n <${local.life}; [ $n -gt 0 ]; echo $((n - 1)) >${local.life}" } }
	  } }
	  instances = { one = { type = "mortal", host = "local", behaviors = ["start"] } }
	}`)
	loop := w.Operate("--every", "1ms")
	var prints []footprint
	for done := range *loopRounds {
		loop.Until("a round", func() bool { return strings.Count(loop.Output(), "\n") > done })
		if done+1 == *loopRounds/4 || done+1 == *loopRounds {
			prints = append(prints, footprintOf(w, loop.Pid()))
		}
	}
	loop.Signal(syscall.SIGTERM)
	repairs := strings.Count(loop.Wait().OK().Omits(`"failed"`, `"held"`).Stdout, `"applied"`)
	early, late := prints[0], prints[1]
	t.Logf("%d repairs; after a quarter of the rounds %+v, at the end %+v", repairs, early, late)
	if repairs < *loopRounds/4 || early.kilobytes == 0 || late.kilobytes > early.kilobytes*5/4 || late.descriptors > early.descriptors+10 ||
		late.entries > early.entries+30 || late.bytes > early.bytes*3/2 {
		t.Error("the loop has grown, or has not worked")
	}
}
