//go:build bench && linux

package bench

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// byHand is what one would write for a container without the data source.
const byHand = `
locals {
  compose = "${var.command} -p hand -f /root/hand.yaml"
  box = {
    initial = "absent"
    params  = { service = { applied_by = ["start"] }, image = { applied_by = ["pull"] } }
    transitions = {
      pull   = { from = "absent", to = "ready", behavior = "deploy", run = "podman image exists $PARAM_IMAGE" }
      start  = { from = "ready", to = "running", behavior = "deploy", locks = ["compose"], run = "${local.compose} up -d $PARAM_SERVICE" }
      stop   = { from = "running", to = "ready", run = "${local.compose} stop $PARAM_SERVICE" }
      remove = { from = "ready", to = "absent", run = "${local.compose} rm -f $PARAM_SERVICE" }
    }
    provides = { service = { during = ["running"] } }
    checks   = { running = { run = "${local.compose} ps --status running -q $PARAM_SERVICE | grep .", fallback = "ready", undo = "stop" } }
  }
  it = {
    types     = { box = local.box }
    instances = { for n in range(var.services) : "s${n}" => { type = "box", host = "a", behaviors = ["deploy"], params = { service = "s${n}", image = "localhost/box" } } }
  }
}`

const fromCompose = `
data "concerto_compose" "it" {
  name    = "shop"
  files   = ["compose.yaml"]
  hosts   = { "*" = ["a"] }
  command = var.command
}
locals { it = data.concerto_compose.it }`

// TestComposePlan compares empty plans of the same containers, on a machine with Podman.
func TestComposePlan(t *testing.T) {
	n := shrunk(30)
	site := machines.Start(t, "a")
	a := site.Machine("a")
	a.InstallCompose()
	project := "services:\n"
	for i := range n {
		project += fmt.Sprintf("  s%d: { image: localhost/box, command: [/busybox, sleep, '9999'], network_mode: none, environment: { NUMBER: %[1]d } }\n", i)
	}
	a.Run("tar -C /usr/bin -c busybox | podman import -q - localhost/box; cat >/root/hand.yaml <<'END'\n" + project + "END")
	deploy := func(name, configuration string) *tftest.Workspace {
		w := tftest.New(t, cli())
		site.Attach(w)
		w.Write("compose.yaml", project)
		w.Configure(configuration + fmt.Sprintf(`
variable "services" { default = %d }
variable "command" { default = %q }
variable "skip" { default = false }
provider "concerto" { skip_checks = var.skip }
resource "concerto_assembly" "it" {
  name    = %q
  hosts   = %s
  include = [local.it]
}`, n, machines.ComposeCommand, name, site.Hosts()))
		w.Apply()
		return w
	}
	hand, ours := deploy("hand", byHand), deploy("ours", fromCompose)
	for _, c := range [][2]string{{"", "-var=skip=false"}, {", with `skip_checks`", "-var=skip=true"}} {
		took := inTurns(2**repeat+1, func() { ours.ExpectEmptyPlan(c[1]) }, func() { hand.ExpectEmptyPlan(c[1]) })
		row(fmt.Sprintf("%d Compose services, empty plan%s", n, c[0]), fmt.Sprintf("%s, %.2f × theirs", seconds(took[0]), ratio(took[0], took[1])),
			"hand-written instances "+seconds(took[1]), "1.5 ×", ratio(took[0], took[1]) <= 1.5)
	}
}

// TestComposeStart compares the provider with a build that lacks the data source. A start is what the CLI
// does for each phase: it hashes the binary, runs it, sets up TLS and asks for the schema.
func TestComposeStart(t *testing.T) {
	with, without, mirror := tftest.New(t, cli()), tftest.New(t, cli()), t.TempDir()
	with.Write("stub.txt", "package provider\nvar composeDataSource = synthesisDataSource\nfunc init() { typeTable = typeTable[:len(typeTable)-1] }\n")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(tftest.Root(), "internal/provider/compose_data_source.go"): with.Path("stub.txt"),
	}})
	must(t, err)
	with.Write("overlay.json", string(overlay))
	_, err = tftest.Build(mirror, ".", "-overlay="+with.Path("overlay.json"))
	must(t, err)
	without.UseMirror(mirror)
	bare := tftest.New(t, cli())
	bare.Write("main.tf", "")
	start := func(w *tftest.Workspace, has bool) func() {
		w.Init()
		return func() {
			if strings.Contains(w.Run("providers", "schema", "-json").OK().Stdout, `"concerto_compose"`) != has {
				t.Fatal("the wrong build has the data source")
			}
		}
	}
	with.Configure("")
	without.Configure("")
	took := inTurns(30**repeat+1, start(with, true), start(without, false), start(bare, false))
	ours, theirs := took[0]-took[2], took[1]-took[2]
	row("a start of the provider", fmt.Sprintf("%d ms, %.2f × theirs", ours.Milliseconds(), ratio(ours, theirs)),
		fmt.Sprintf("without compose-go %d ms", theirs.Milliseconds()), "1.1 ×", ratio(ours, theirs) <= 1.1)
}

// inTurns gives the median time of each contender. They alternate, so that a busy moment falls on all.
func inTurns(runs int, contenders ...func()) []time.Duration {
	times := make([][]time.Duration, len(contenders))
	for range runs {
		for i, run := range contenders {
			began := time.Now()
			run()
			times[i] = append(times[i], time.Since(began))
		}
	}
	medians := make([]time.Duration, len(times))
	for i := range times {
		medians[i] = median(times[i])
	}
	return medians
}
