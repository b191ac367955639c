package assembly

import (
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// thereAndBack is one apply that changes the port of db, and changes it back in a second run.
func thereAndBack(t *testing.T, p *process, stored string) *State {
	prior, _ := p.recall(stored)
	back := onPort(t, "1")
	a := p.newApply(updating, prior.Record, onPort(t, "2"))
	diagnostics := slices.Concat(a.open(p.ctx), a.collect(p.ctx), a.run(p.ctx, a.target))
	if !diagnostics.Failed() {
		diagnostics = append(diagnostics, a.run(p.ctx, back)...)
	}
	state, diagnostics := a.close(p.ctx, diagnostics)
	if diagnostics != nil && p.remains == nil {
		t.Fatal(diagnostics)
	}
	return state
}

func onPort(t *testing.T, port string) *concerto.Target {
	return services(t, "shop", `"db": {"type": "db", "params": {"port": `+port+`}}, "web": {"type": "web", "connections": {"db": "db.sql"}}`)
}

const restart = "web.stop db.stop db.start web.start "

func TestAnApplyCanRunTwice(t *testing.T) {
	s := newStage(t)
	stored := s.deploy(onPort(t, "1"))
	state := thereAndBack(t, s.start(s.dir, -1), stored)
	if got := strings.Join(s.ran, " ") + " "; got != restart+restart {
		t.Errorf("ran %s", got)
	}
	// The second run was planned from what the first had left.
	if stop, start := s.seen["db.stop"]["PARAM_PORT"], s.seen["web.start"]["USE_DB_PORT"]; stop != "2" || start != "1" {
		t.Errorf("the last db.stop saw port %s, and the last web.start %s", stop, start)
	}
	before, _ := record.Decode(stored)
	after, _ := record.Decode(state.Record)
	if state.LastRun.Actions != 8 || after.Serial != before.Serial+1 || after.Open {
		t.Errorf("%d actions, serial %d after %d, open %v", state.LastRun.Actions, after.Serial, before.Serial, after.Open)
	}
	s.ran = nil
	s.mustConverge(s.dir, state.Record, onPort(t, "1"))
	s.expect("")
}

func TestAKillInASecondRunIsResumed(t *testing.T) {
	s := newStage(t)
	stored := s.deploy(onPort(t, "1"))
	p := s.start(s.dir, -1)
	s.began["web.start"] = func() { s.began["db.stop"] = func() { p.fuse = 0 } }
	thereAndBack(t, p, stored)
	s.expect(restart + "web.stop db.stop")
	s.mustConverge(p.aftermath(journalKept), stored, onPort(t, "1"))
	s.expect("db.start web.start")
}
