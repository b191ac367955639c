package assembly

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

// edition is a configuration of a database and its user.
type edition struct {
	dbPort, webPort, migration int
	// renamings counts how often the database got another name.
	renamings int
	noWeb     bool
}

func (w edition) instances() string {
	text := fmt.Sprintf(`"db_%d": {"type": "db", "moved_from": "db_%d", "params": {"port": %d}, "triggers": {"migrate": %d}}`, w.renamings, w.renamings-1, w.dbPort, w.migration)
	if w.noWeb {
		return text
	}
	return text + fmt.Sprintf(`, "web": {"type": "web", "params": {"port": %d}, "connections": {"db": "db_%d.sql"}}`, w.webPort, w.renamings)
}

// mishaps plays Terraform and the hosts through random edits, failures and crashes.
type mishaps struct {
	*world
	dice        *rand.Rand
	dir, stored string
	tainted     bool
	// cut is set if the last apply was killed or interrupted.
	flaky, cut bool
	story      []string

	installed map[string]bool
	// listening holds the ports that a service's process was started with, even if its start failed.
	listening  map[string]string
	migrations int
}

func (m *mishaps) complain(format string, args ...any) {
	m.t.Errorf("%s\n%s", fmt.Sprintf(format, args...), strings.Join(m.story, "\n"))
}

func (m *mishaps) act(a host.Action, ended bool) host.Result {
	name, _, _ := strings.Cut(a.Env["CONCERTO_INSTANCE"], "_")
	transition, ports := a.Env["CONCERTO_TRANSITION"], a.Env["PARAM_PORT"]+" "+a.Env["USE_DB_PORT"]
	if !ended || transition == "" {
		return host.Result{Outcome: host.Succeeded}
	}
	// A failed undo is not tried again, so stop is spared.
	fails := m.flaky && transition != "stop" && m.dice.IntN(4) == 0
	m.story = append(m.story, fmt.Sprintf("  %s %s, fails: %v", a.ID, ports, fails))
	running := m.listening[name]
	if transition != "stop" && (m.installed[name] == (transition == "install") || (running != "") != (transition == "migrate")) ||
		transition == "stop" && running != ports {
		m.complain("%s.%s found installed %v, ports %q", name, transition, m.installed[name], running)
	}
	switch {
	case transition == "start":
		m.listening[name] = ports
	case fails:
	case transition == "stop":
		delete(m.listening, name)
	case transition == "migrate":
		m.migrations++
	default:
		m.installed[name] = transition == "install"
	}
	if fails {
		return host.Result{Outcome: host.Failed, ExitCode: 1}
	}
	return host.Result{Outcome: host.Succeeded}
}

// apply reports whether it succeeded. It is killed after fuse boundaries, or with interrupt only cancelled.
func (m *mishaps) apply(w edition, fuse int, interrupt bool) bool {
	m.mu.Lock()
	m.story = append(m.story, fmt.Sprintf("apply %+v, fuse %d, interrupt %v", w, fuse, interrupt))
	m.mu.Unlock()
	p, target := m.start(m.dir, fuse), services(m.t, "shop", w.instances())
	if m.tainted {
		p.Destroy(p.ctx, Removal{Record: m.stored, Successor: &Successor{Name: "shop", Tainted: true}})
		m.stored, m.tainted = "", false
	}
	stored, diagnostics := p.converge(m.stored, target)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, d := range diagnostics {
		m.story = append(m.story, "  => "+d.Summary)
	}
	m.cut = p.remains != nil
	// A first apply that finished unsaved is resumed only by the same configuration, which the crash test covers.
	if p.remains != nil && !interrupt && (m.stored != "" || diagnostics.Failed()) {
		m.dir = p.aftermath(journalKept)
		return false
	}
	m.stored, m.tainted = stored, m.stored == "" && stored != "" && diagnostics.Failed()
	return !diagnostics.Failed()
}

func TestRandomMishapsLeaveAWayOnAndTheHostsAsRecorded(t *testing.T) {
	for seed := range uint64(30) {
		onVirtualClock(t, seed, func(t *testing.T, w *world) {
			m := &mishaps{world: w, dice: rand.New(rand.NewPCG(seed, 1)), dir: t.TempDir(), flaky: true, installed: map[string]bool{}, listening: map[string]string{}}
			m.script = m.act
			m.live(rand.New(rand.NewPCG(seed, 2)))
		})
	}
}

func (m *mishaps) live(dice *rand.Rand) {
	var w edition
	for range 6 {
		switch dice.IntN(6) {
		case 0:
			w.dbPort = dice.IntN(3)
		case 1:
			w.webPort = dice.IntN(3)
		case 2:
			w.migration++
		case 3:
			w.noWeb = !w.noWeb
		case 4:
			// moved_from names one former name, so the last renaming must be on record.
			// Renaming an instance whose undo was left running repeats that undo, as the guide says.
			if r, err := record.Decode(m.stored); err == nil && !m.cut && r.Instances[fmt.Sprint("db_", w.renamings)] != nil {
				w.renamings++
			}
		}
		m.apply(w, dice.IntN(60)-10, dice.IntN(2) == 0)
	}
	m.mu.Lock()
	m.flaky = false
	m.mu.Unlock()
	// The first apply may only report a failure that nobody had seen.
	for tries := 1; !m.apply(w, -1, false); tries++ {
		if tries == 2 {
			m.complain("there is no way on")
			return
		}
	}
	web := fmt.Sprint(w.webPort, " ", w.dbPort)
	if w.noWeb {
		web = ""
	}
	if m.listening["db"] != fmt.Sprint(w.dbPort, " ") || m.listening["web"] != web || m.installed["web"] == w.noWeb || m.migrations > w.migration {
		m.complain("the hosts are not at the target: %v %v, %d migrations", m.installed, m.listening, m.migrations)
	}
	if _, diagnostics := m.start(m.dir, -1).Destroy(m.t.Context(), Removal{Record: m.stored}); diagnostics != nil || m.installed["db"] || m.installed["web"] || len(m.markers)+len(m.runs) > 0 {
		m.complain("the destroy left %v, %v: %+v", m.installed, m.markers, diagnostics)
	}
}
