//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// timed returns how long some processes take, and logs their CPU time, which leaves out the SSH servers'.
func timed(t *testing.T, what string, run func()) time.Duration {
	t.Helper()
	cpu, began := childrenCPU(t), time.Now()
	run()
	took := time.Since(began)
	t.Logf("%s: %s, CPU %s", what, seconds(took), seconds(childrenCPU(t)-cpu))
	return took
}

func childrenCPU(t *testing.T) time.Duration {
	var usage syscall.Rusage
	must(t, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// providers returns the directories in /proc of the running providers.
func providers() []string {
	var found []string
	programs, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, link := range programs {
		if program, _ := os.Readlink(link); program == tftest.Binary() {
			found = append(found, filepath.Dir(link))
		}
	}
	return found
}

// usage is what the provider's own processes took: the largest resident size of any, and the CPU time of all.
type usage struct {
	peakMB int
	cpu    time.Duration
}

// watch reads the kernel's counters of each provider process while run lasts.
func watch(t *testing.T, run func()) usage {
	t.Helper()
	done, result := make(chan struct{}), make(chan usage, 1)
	go func() {
		var total usage
		cpu := map[string]time.Duration{}
		for {
			for _, process := range providers() {
				total.peakMB, cpu[process] = max(total.peakMB, peakMB(process)), max(cpu[process], cpuTime(process))
			}
			select {
			case <-time.After(50 * time.Millisecond):
				continue
			case <-done:
			}
			for _, spent := range cpu {
				total.cpu += spent
			}
			result <- total
			return
		}
	}()
	func() {
		defer close(done)
		run()
	}()
	total := <-result
	t.Logf("the provider: CPU %s, %d MB", seconds(total.cpu), total.peakMB)
	return total
}

// peakMB is 0 for a process that has ended.
func peakMB(process string) int {
	status, _ := os.ReadFile(process + "/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes * 1024 / 1e6
}

func cpuTime(process string) time.Duration {
	var total time.Duration
	threads, _ := filepath.Glob(process + "/task/*/schedstat")
	for _, path := range threads {
		text, _ := os.ReadFile(path)
		var nanoseconds int64
		_, _ = fmt.Sscan(string(text), &nanoseconds)
		total += time.Duration(nanoseconds)
	}
	return total
}
