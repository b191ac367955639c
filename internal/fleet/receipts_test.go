package fleet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/receipt"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// shelf is a machine that has only receipts.
type shelf struct {
	Machine
	receipts map[string]host.Receipt
}

func (s shelf) Receipts(context.Context, string, []string) (map[string]host.Receipt, error) {
	return s.receipts, nil
}

func TestAnInventorySortsTheReceiptsOfAMachine(t *testing.T) {
	prior, ids, machine := dryrun.Deployed(t), map[string]string{}, shelf{receipts: map[string]host.Receipt{}}
	prior.Machines["a"] = record.Machine{Host: prior.Machines["a"].Host, Marked: "shop", LastRun: prior.LastRun}
	dryrun.Apply(t, prior, dryrun.Shop(t, dryrun.Version(2), dryrun.Version(1)), func(l *ledger.Ledger, a dryrun.Attempt) bool {
		ids[a.Name()] = a.ID.String()
		facts := receipt.NewWriter(l.Record, func(string) bool { return true }).Describe(a.Instance, a.Entry, l.Turn(a.Instance))
		machine.receipts[a.ID.String()] = host.Receipt{Facts: facts, Outputs: a.Outputs}
		return true
	})
	machine.receipts[ids["db.upgrade"]] = host.Receipt{}
	lost := Marker{Format: 3, Serial: prior.Serial + 1, Digest: "another"}
	finished, later := lost, lost
	finished.Finished, later.Serial = true, lost.Serial+1
	for name, c := range map[string]struct {
		marker Marker
		runs   []string
		want   string
	}{
		"one that the record has":           {lost, []string{"1+db.start~0+n3"}, "1 old, 0 new, 0 damaged, 0 undescribed, outdated: false"},
		"one that it lacks":                 {lost, []string{ids["db.stop"]}, "0 old, 1 new, 0 damaged, 0 undescribed, outdated: false"},
		"one of a host with the same home":  {lost, []string{ids["web.stop"]}, "0 old, 0 new, 0 damaged, 0 undescribed, outdated: false"},
		"the last, without its fact":        {lost, []string{ids["db.stop"], ids["db.upgrade"]}, "0 old, 1 new, 1 damaged, 0 undescribed, outdated: false"},
		"an earlier one, without its fact":  {lost, []string{ids["db.upgrade"], ids["db.start"]}, "0 old, 1 new, 0 damaged, 0 undescribed, outdated: false"},
		"one of an earlier format":          {lost, []string{"2+db.stop~0+1"}, "0 old, 0 new, 0 damaged, 1 undescribed, outdated: false"},
		"one of an apply that has finished": {finished, []string{ids["db.stop"]}, "0 old, 1 new, 0 damaged, 0 undescribed, outdated: true"},
		"none, after two more applies":      {later, nil, "0 old, 0 new, 0 damaged, 0 undescribed, outdated: true"},
	} {
		k := knowledgeOf(prior, prior.Machines)
		inv, err := k.takeInventory(t.Context(), machine, "a", c.marker, c.runs)
		got := fmt.Sprintf("%d old, %d new, %d damaged, %d undescribed, outdated: %t",
			len(inv.old), len(inv.newRuns()), len(inv.damaged), len(inv.undescribed), k.isOutdated(c.marker, inv))
		if err != nil || got != c.want {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
}

// testdata/receipts2 holds what a real apply left on its host, when it was killed in a revert. It must never change.
func TestReceiptsOfFormat2OpenWhole(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "spaces", "s"), os.DirFS("testdata/receipts2")); err != nil {
		t.Fatal(err)
	}
	pool, r := SSHPool(host.Settings{LocalDir: dir}), record.New()
	defer pool.Close()
	machine := pool.Machine(host.Target{Local: true})
	seen, err := machine.Survey(t.Context(), host.Survey{Space: "s"})
	if err != nil {
		t.Fatal(err)
	}
	inv, err := knowledgeOf(r, nil).takeInventory(t.Context(), machine, concerto.Local, Marker{Format: 3, Space: "s"}, seen.Runs)
	if err != nil || len(inv.newRuns()) != 8 {
		t.Fatalf("%+v, %v", inv, err)
	}
	runner.Fold(r, r, []receipt.Found{inv.Found}, nil)
	a, b := r.Instances["a"], r.Instances["b"]
	if !r.RevertsAll || !slices.Equal(a.InFlight(), []string{"2+a.start~9a8738c4+n14"}) || b.Progress != nil || b.Params["v"].Value.Text != "1" {
		t.Errorf("record: %+v, a: %+v, b: %+v", r, a, b)
	}
}
