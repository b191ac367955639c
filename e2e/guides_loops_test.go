package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// loopExample copies a root module of the examples below root, with the modules that it needs.
func loopExample(t *testing.T, root, name string) *tftest.Workspace {
	t.Helper()
	w := tftest.New(t, tftest.Tofu)
	w.Dir = filepath.Join(root, name)
	for _, dir := range []string{name, "modules/process"} {
		if err := os.CopyFS(filepath.Join(root, dir), os.DirFS(filepath.Join(tftest.Root(), "examples", dir))); err != nil && !os.IsExist(err) {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() {
		for _, pid := range processesOf(w) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // The test may have killed it.
		}
	})
	return w
}

// processesOf gives the process id of each instance.
func processesOf(w *tftest.Workspace) map[string]int {
	pids := map[string]int{}
	files, _ := filepath.Glob(w.Path("run/*/pid"))
	for _, file := range files {
		if pid, err := strconv.Atoi(strings.Split(w.Read(file), " ")[0]); err == nil {
			pids[filepath.Base(filepath.Dir(file))] = pid
		}
	}
	return pids
}

func TestGuideWorkers(t *testing.T) {
	t.Parallel()
	w := loopExample(t, t.TempDir(), "control-loops/workers")
	// The probe has no value, and the schedule holds all the same.
	soon := time.Now().UTC().Add(15 * time.Minute)
	w.OperateOnce("applied", "--", "-var", fmt.Sprintf(`busy_hours={ "%02d" = 20, "%02d" = 20 }`, soon.Hour(), (soon.Hour()+1)%24))
	before := processesOf(w)
	basicExpect(t, "workers", len(before), 2)

	if err := syscall.Kill(before["worker.0"], syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	w.OperateOnce("applied")
	if after := processesOf(w); len(after) != 2 || after["worker.0"] == before["worker.0"] || after["worker.1"] != before["worker.1"] {
		t.Errorf("after the busy hours and a kill, still without a reading: processes %v, then %v", before, after)
	}

	w.Write("queue", "25\n")
	w.OperateOnce("applied")
	basicExpect(t, "workers", len(processesOf(w)), 3)
	w.Write("queue", "none\n")
	w.OperateOnce("steady")
	w.Write("queue", "0\n")
	w.OperateOnce("applied")
	w.Write("terraform.tfstate", backdated(w.Read("terraform.tfstate"), 5*time.Minute))
	w.OperateOnce("held")
	w.OperateOnce("applied", "--allow-teardown", "worker.*")
	basicExpect(t, "workers", len(processesOf(w)), 1)
}

func TestGuideHierarchy(t *testing.T) {
	t.Parallel()
	w := loopExample(t, t.TempDir(), "control-loops/hierarchy")
	w.Write("queue", "900\n")
	for _, web := range []int{1, 4} {
		w.Write("requests", strconv.Itoa(100*web))
		if web > 1 {
			// One missing reading must not hide the other.
			w.Drain("queue")
		}
		w.OperateOnce("applied", "--allow-teardown", "worker.*")
		basicExpect(t, "processes", len(processesOf(w)), 6)
		basicExpect(t, "servers", strings.Count(fmt.Sprint(processesOf(w)), "web"), web)
	}
	w.OperateOnce("steady")
	basicExpect(t, "machines", len(output[map[string]string](w, "machines_to_rent")), 3)
}

func TestGuideLoopsOfTwoTeams(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	data, shop := loopExample(t, root, "two-teams/data"), loopExample(t, root, "two-teams/shop")
	data.Write("clients", "80")
	data.OperateOnce("applied")
	shop.OperateOnce("applied")
	db, web := processesOf(data)["db.main"], processesOf(shop)["web.main"]

	loop := shop.Operate("--every", "500ms")
	data.Write("clients", "250")
	data.OperateOnce("applied")
	loop.AwaitResult("steady")
	loop.Signal(syscall.SIGTERM)
	loop.Wait().OK().Omits(`"failed"`, `"held"`)
	now := processesOf(data)["db.main"]
	if now == db || processesOf(shop)["web.main"] == web || !strings.Contains(data.Read(fmt.Sprintf("/proc/%d/environ", now)), "MAX_CONNECTIONS=300") {
		t.Errorf("the database has gone from process %d to %d, and the shop from %d to %v", db, now, web, processesOf(shop))
	}
}
