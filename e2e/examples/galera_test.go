//go:build examples

package examples

import (
	"database/sql"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/tftest"
)

type galeraMachine struct {
	login
	SQLPort     int `json:"sql_port"`
	ClusterPort int `json:"cluster_port"`
}

func TestGalera(t *testing.T) {
	requirePackages(t, "mariadb-server", "galera-4")
	w := copyExample(t, tftest.Terraform, "galera")
	servers := startMachines(t, w, "a", "b", "c", "d", "e")
	vars := site[galeraMachine]{Machines: map[string]galeraMachine{}, Directory: "srv"}
	dbs := map[string]*sql.DB{}
	for name, server := range servers {
		port := freePorts(4)
		vars.Machines[name] = galeraMachine{login: loginOf(server), SQLPort: port, ClusterPort: port + 1}
		dbs[name] = openDatabase(t, port, password)
	}
	writeJSON(t, w, "terraform.tfvars.json", vars)
	table := newTimings(t)

	w.Apply(stageFile("1-standalone")).Omits(advice...)
	table.add("1-standalone", w.State(), "")
	expect(t, "wsrep_on", queryInt(t, dbs["a"], "SELECT @@wsrep_on"), 0)
	execute(t, dbs["a"],
		"CREATE TABLE items (id INT PRIMARY KEY, text CHAR(64))",
		"INSERT INTO items SELECT seq, SHA2(seq, 256) FROM seq_1_to_100000",
		"CREATE TABLE writes (id INT PRIMARY KEY)")
	const digest = "SELECT CONCAT(COUNT(*), ' ', SUM(CRC32(CONCAT(id, text)))) FROM items"
	items := column[string](t, dbs["a"], digest)[0]
	expect(t, "rows loaded", strings.Fields(items)[0], "100000")
	writer := startClient(t, slices.Collect(maps.Values(dbs)))

	for _, stage := range []struct {
		name, machines, touched, tornDown string
		// fewest is how many nodes stay in the primary component; 0 where the cluster is yet to be formed.
		fewest, maxConnections int
	}{
		{"2-cluster", "a b c", "db.n1 db.n2 db.n3", "", 0, 151},
		{"3-four-nodes", "a b c d", "db.n4", "", 3, 151},
		{"4-settings", "a b c d", "db.n1 db.n2 db.n3 db.n4", "", 3, 300},
		{"5-replace", "a e c d", "db.n2", "db.n2 mariadb-server.n2", 3, 300},
	} {
		writer.take()
		w.Apply(stageFile(stage.name))
		seen, state := writer.take(), w.State()
		table.add(stage.name, state, fmt.Sprintf("%d writes, longest gap %.1fs, %d of %d samples without quorum",
			seen.writes, seen.longestGap.Seconds(), seen.withoutQuorum, seen.samples))
		if seen.writes == 0 || seen.samples == 0 || stage.fewest > 0 && (seen.withoutQuorum > 0 || seen.smallest < stage.fewest) {
			t.Fatalf("%s: %+v, want writes and always %d nodes with quorum", stage.name, seen, stage.fewest)
		}
		expect(t, stage.name+": nodes touched", touched(state, "db."), stage.touched)
		expect(t, stage.name+": torn down", strings.Join(state.Plan.TornDown, " "), stage.tornDown)
		machines := strings.Fields(stage.machines)
		for _, name := range machines {
			where := stage.name + " on " + name
			writer.expectRows(t, where, dbs[name])
			expect(t, where+": items", column[string](t, dbs[name], digest)[0], items)
			expect(t, where+": cluster size", primarySize(t.Context(), dbs[name]), len(machines))
			expect(t, where+": max_connections", queryInt(t, dbs[name], "SELECT @@max_connections"), stage.maxConnections)
		}
		w.ExpectEmptyPlan(stageFile(stage.name))
	}
	expect(t, "the replaced machine listens", listening(vars.Machines["b"].SQLPort), false)

	w.TryApply("-destroy", stageFile("5-replace")).Fails("protect", "db.n1")
	w.Apply(stageFile("6-unprotect"))
	expect(t, "actions to lift the protection", w.State().LastRun.Actions, 0)
	began := time.Now()
	// A destroy leaves no state to read its figures from.
	said := regexp.MustCompile(`destroyed in about (\S+)`).FindStringSubmatch(w.Destroy(stageFile("6-unprotect")).Says("destroyed in about").Text())
	estimate, err := time.ParseDuration(said[1])
	check(t, err)
	table.lines = append(table.lines, fmt.Sprintf("%-16s %8.1fs %8.1fs          with the CLI's own time", "6-destroy", estimate.Seconds(), time.Since(began).Seconds()))
	writer.stop()
	for name, machine := range vars.Machines {
		expect(t, name+" listens after destroy", listening(machine.SQLPort), false)
	}

	// The last node to leave has kept every row, and a new cluster can start from its files.
	var last []string
	for _, server := range servers {
		kept, err := filepath.Glob(filepath.Join(server.Home, "srv/*.removed-*/data"))
		check(t, err)
		expect(t, "directories kept", len(kept), 1)
		if strings.Contains(w.Read(kept[0]+"/grastate.dat"), "safe_to_bootstrap: 1") {
			last = append(last, kept[0])
		}
	}
	expect(t, "nodes that left last", len(last), 1)
	check(t, os.Rename(filepath.Dir(last[0]), filepath.Join(servers["a"].Home, "srv/db.n1")))
	again := []string{stageFile("1-standalone"), "-var=standalone=false", "-var=protect=false"}
	w.Apply(again...)
	expect(t, "items after destroy", column[string](t, dbs["a"], digest)[0], items)
	t.Logf("%d acknowledged rows, none lost", writer.expectRows(t, "the kept data", dbs["a"]))
	w.Destroy(again...)
}

// touched lists the instances with this prefix that the last plan had a behavior for.
func touched(a *tftest.Assembly, prefix string) string {
	names := slices.Sorted(maps.Keys(a.Plan.Behaviors))
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), " ")
}
