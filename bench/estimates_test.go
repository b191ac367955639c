//go:build bench && linux

package bench

import (
	"crypto/rand"
	"flag"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

var rounds = flag.Int("rounds", 16, "how often Estimates makes each kind of change")

// forecast is what a plan said of an apply, and what that took, in seconds.
type forecast struct{ estimated, longest, took float64 }

// forecasts holds the applies of each kind of change, in order.
type forecasts struct {
	kinds  []string
	byKind map[string][]forecast
}

// apply expects so many actions at least, so that no change is judged which did nothing.
func (f *forecasts) apply(t *testing.T, w *tftest.Workspace, kind string, actions int) {
	t.Helper()
	w.Apply()
	state := w.State()
	if state.LastRun.Actions < actions {
		t.Fatalf("%s ran %d actions, want %d", kind, state.LastRun.Actions, actions)
	}
	if f.byKind[kind] == nil {
		f.kinds = append(f.kinds, kind)
	}
	one := forecast{state.Plan.EstimatedSeconds, state.Plan.MaxSeconds, state.LastRun.Seconds}
	f.byKind[kind] = append(f.byKind[kind], one)
	t.Logf("%s, change %d: estimated %.3f s, at most %.3f s, took %.3f s", kind, len(f.byKind[kind]), one.estimated, one.longest, one.took)
}

// judge returns the median error, the share within max_seconds, the median of max_seconds over the real time, and all that in words.
func judge(applies []forecast) (miss, share, headroom float64, text string) {
	var misses, headrooms []float64
	within := 0
	for _, a := range applies {
		misses, headrooms = append(misses, max(a.estimated-a.took, a.took-a.estimated)/a.took), append(headrooms, a.longest/a.took)
		if a.took <= a.longest {
			within++
		}
	}
	slices.Sort(misses)
	slices.Sort(headrooms)
	miss, headroom = misses[len(applies)/2], headrooms[len(applies)/2]
	return miss, float64(within) / float64(len(applies)), headroom,
		fmt.Sprintf("error %.1f%%, %d of %d within `max_seconds`, which is %.2f × the time", 100*miss, within, len(applies), headroom)
}

func (f *forecasts) report() {
	var first, later []forecast
	for _, kind := range f.kinds {
		applies := f.byKind[kind]
		if first, later = append(first, applies[0]), append(later, applies[1:]...); len(applies) > 1 {
			_, _, _, text := judge(applies[1:])
			row("estimates: "+kind, text, "", "", true)
		}
	}
	if later == nil {
		return
	}
	miss, share, headroom, text := judge(later)
	row("estimates: all, from the second change of a kind", text, "", "7%, 95 of 100, 1.5 ×", miss <= 0.07 && share >= 0.95 && headroom <= 1.5)
	_, _, _, text = judge(first)
	row("estimates: the first change of each kind", text, "", "", true)
}

// TestEstimates holds each plan against its apply, at 50 ms. A plan knows only the applies before it.
func TestEstimates(t *testing.T) {
	f := &forecasts{byKind: map[string][]forecast{}}
	t.Run("scripts", f.ofScripts)
	t.Run("haproxy", f.ofProcessesBehindHAProxy)
	t.Run("etcd", f.ofEtcd)
	f.report()
}

// scriptedType is slower at its first start, as a service with data to set up is, and its sleeps vary by a fifth either way.
const scriptedType = `{
  initial = "stopped"
  params  = { release = { applied_by = ["start"] }, archive = { kind = "upload", applied_by = ["start"] } }
  transitions = {
    start = { from = "stopped", to = "running", estimate = "1s", run = <<-SH
      [ -e "$HOME/$CONCERTO_INSTANCE.data" ] || { sleep 0.6; touch "$HOME/$CONCERTO_INSTANCE.data"; }
      sleep 0.$((160 + $(od -An -N1 -tu1 /dev/urandom) * 80 / 255))
    SH
    }
    stop = { from = "running", to = "stopped", estimate = "0.2s", destructive = false, run = "sleep 0.05" }
  }
  provides = { api = { during = ["running"], data = ["release"] } }
  uses     = { below = { during = ["start", "running"] } }
  checks   = { running = { run = "test -e \"$HOME/$CONCERTO_INSTANCE.data\"", fallback = "stopped" } }
}`

// ofScripts mixes its kinds of change in one assembly, so that each could colour the others.
func (f *forecasts) ofScripts(t *testing.T) {
	s, w := fleetOf(4, 4).start(t), tftest.New(t, cli())
	s.declare(t, w, `types = { part = `+scriptedType+` }
	instances = merge(
	  { for i in range(3) : "link${i}" => {
	    type = "part", host = "h${i}", behaviors = ["start"], connections = { below = i == 0 ? [] : ["link${i - 1}.api"] }
	    params = { release = i == 0 ? file("chain") : "1", archive = i == 2 ? "archive" : "small" }
	  } },
	  { for i in range(tonumber(file("size"))) : "m${i}" => {
	    type = "part", host = "h${i % 4}", behaviors = ["start"], connections = { below = [] }, params = { release = file("roll"), archive = "small" }
	  } },
	)
	groups = { pool = { members = [for i in range(tonumber(file("size"))) : "m${i}"], max_unavailable = 2 } }`)
	const size, archiveBytes = 4, 20e6
	newArchive := func() {
		content := make([]byte, archiveBytes)
		_, _ = rand.Read(content) // It never fails.
		w.Write("archive", string(content))
	}
	for _, name := range []string{"chain", "roll", "small"} {
		w.Write(name, "0")
	}
	w.Write("size", fmt.Sprint(size))
	newArchive()
	f.apply(t, w, "a first deployment of scripts", 3+size)
	for round := 1; round <= *rounds; round++ {
		w.Write("chain", fmt.Sprint(round))
		f.apply(t, w, "a restart of a chain of three", 6)
		w.Write("roll", fmt.Sprint(round))
		f.apply(t, w, "a gated roll of four, two at a time", 2*size)
		newArchive()
		f.apply(t, w, "a restart with an upload of 20 MB", 2)
		w.Write("size", fmt.Sprint(size+1))
		f.apply(t, w, "a new member", 1)
		w.Write("size", fmt.Sprint(size))
		f.apply(t, w, "a member leaves", 1)
		for _, server := range s.servers {
			w.Drain(filepath.Join(server.Home, fmt.Sprint("m", size, ".data")))
		}
	}
}

// withModules makes a workspace whose assembly includes some modules of the examples. Their services end with the test.
func (s site) withModules(t *testing.T, programs []string, modules, include string) *tftest.Workspace {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%v; `make test-examples` installs it", err)
		}
	}
	w := tftest.New(t, cli())
	for _, server := range s.servers {
		server.OpenHome()
		t.Cleanup(server.PowerOff)
	}
	w.Write("modules.tf", strings.ReplaceAll(modules, "MODULES", filepath.Join(tftest.Root(), "examples/modules")))
	w.Write("release", "0")
	s.declare(t, w, "include = "+include)
	return w
}

// freePorts lie below the range of outgoing connections, which could take one while its server restarts.
func freePorts(n int) (ports []string) {
	for port := 19000; len(ports) < n; port++ {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			listener.Close()
			ports = append(ports, fmt.Sprint(port))
		}
	}
	return ports
}

func (f *forecasts) ofProcessesBehindHAProxy(t *testing.T) {
	w := fleetOf(4, 4).start(t).withModules(t, []string{"haproxy", "python3", "curl"}, `
	locals { ports = [`+strings.Join(freePorts(4), ", ")+`] }
	module "app" {
	  source      = "MODULES/process"
	  name        = "app"
	  replicas    = { for i in range(3) : "h${i}" => { host = "h${i}", port = local.ports[i] } }
	  environment = { RELEASE = file("release") }
	  command     = "exec python3 -m http.server --bind 127.0.0.1 $PORT"
	  ready       = "curl -fsS -o /dev/null http://127.0.0.1:$PORT/"
	  healthy     = "curl -fsS -o /dev/null http://127.0.0.1:$PORT/"
	}
	module "balancer" {
	  source    = "MODULES/haproxy"
	  name      = "balancer"
	  host      = "h3"
	  address   = "127.0.0.1"
	  port      = local.ports[3]
	  backends  = module.app.service
	  directory = "srv"
	  sudo      = false
	}`, "[module.app, module.balancer]")
	f.ofReleases(t, w, "three processes behind HAProxy")
}

func (f *forecasts) ofEtcd(t *testing.T) {
	w := fleetOf(3, 3).start(t).withModules(t, []string{"etcd", "etcdctl"}, `
	locals { ports = [`+strings.Join(freePorts(6), ", ")+`] }
	module "etcd" {
	  source    = "MODULES/etcd"
	  hosts     = ["h0", "h1", "h2"]
	  flags     = { quota-backend-bytes = 3000000000 + tonumber(file("release")) }
	  ports     = { for i in range(3) : "h${i}" => { client = local.ports[2 * i], peer = local.ports[2 * i + 1] } }
	  directory = "srv"
	  sudo      = false
	}`, "[module.etcd]")
	f.ofReleases(t, w, "three members of etcd")
}

func (f *forecasts) ofReleases(t *testing.T, w *tftest.Workspace, what string) {
	f.apply(t, w, "a first deployment of "+what, 3)
	for round := 1; round <= *rounds; round++ {
		w.Write("release", fmt.Sprint(round))
		f.apply(t, w, "a roll of "+what, 6)
	}
}
