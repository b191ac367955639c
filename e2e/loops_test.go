package e2e

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func output[T any](w *tftest.Workspace, name string) (value T) {
	w.Output(name, &value)
	return value
}

func TestAProbeTellsSilenceFromFailure(t *testing.T) {
	t.Parallel()
	w, server, stranger := tftest.New(t, tftest.Tofu), sshtest.Start(t, sshtest.Options{}), sshtest.Start(t, sshtest.Options{})
	hole, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer hole.Close()
	w.Env = append(w.Env, "SSH_AUTH_SOCK="+sshtest.StartAgent(t, server.Key.File(t)))
	w.Configure(fmt.Sprintf(`
provider "concerto" { secrets = { token = "hunter2hunter2" } }
locals { here = { address = "127.0.0.1", port = %d, user = %q } }
data "concerto_probe" "p" {
  timeout = 4
  hosts = merge({ for name in ["good", "crashes", "words", "nan", "hangs"] : name => local.here }, {
    local  = {}
    silent = merge(local.here, { port = %d })
    locked = merge(local.here, { port = %d })
    lost   = merge(local.here, { state = "lost" })
  })
  run = <<-EOT
    echo "load= 1.5e1" >>"$CONCERTO_OUTPUT"
    case $CONCERTO_HOST in
    crashes) echo hunter2hunter2 is wrong; exit 3 ;;
    words) echo queue=classified >>"$CONCERTO_OUTPUT" ;;
    nan) echo queue=NaN >>"$CONCERTO_OUTPUT" ;;
    hangs) sleep 100 ;;
    esac
  EOT
}
output "found" { value = jsonencode([for key in ["values", "unreachable", "failed"] : data.concerto_probe.p[key]]) }
`, server.Port, server.User, netip.MustParseAddrPort(hole.Addr().String()).Port(), stranger.Port))
	w.Apply().Says(`Host words: the script's value for "queue" is not a number`, "Host hangs: the script did not end within", "is wrong", "log-in failed").
		Omits("classified", "hunter2hunter2")
	basicExpect(t, "the results", output[string](w, "found"),
		`[{"good":{"load":15},"local":{"load":15}},["lost","silent"],["crashes","hangs","locked","nan","words"]]`)
}

func TestAProbeSharesTheAssemblysPins(t *testing.T) {
	t.Parallel()
	w, server := tftest.New(t, tftest.Tofu), sshtest.Start(t, sshtest.Options{})
	w.Env = append(w.Env, "SSH_AUTH_SOCK="+sshtest.StartAgent(t, server.Key.File(t)))
	w.Configure(fmt.Sprintf(`
locals { here = { address = "127.0.0.1", port = %d, user = %q, id = "first" } }
data "concerto_probe" "p" { hosts = { same = local.here, rebuilt = merge(local.here, { id = "second" }) } }
resource "concerto_assembly" "a" {
  name      = "a"
  hosts     = { h = local.here }
  types     = { t = { initial = "off", transitions = { deploy = { from = "off", to = "on", run = "true" } } } }
  instances = { i = { type = "t", host = "h", behaviors = ["deploy"] } }
}
`, server.Port, server.User))
	w.Apply()
	server.NewHostKey()
	server.Restart()
	w.Plan().Says("Host same:", "host key mismatch").Omits("Host rebuilt:")
	if err := os.RemoveAll(w.Path(".concerto")); err != nil {
		t.Fatal(err)
	}
	w.Plan("-target=concerto_assembly.a")
	w.Plan().Says("Host same:", "host key mismatch")
}

func TestAScalerDecidesAtTheRefresh(t *testing.T) {
	for _, cli := range []tftest.CLI{tftest.WriteOnlyTerraform, tftest.Tofu} {
		t.Run(string(cli), func(t *testing.T) {
			t.Parallel()
			w := tftest.New(t, cli)
			wish := func(wanted, delay string) {
				w.Configure(`resource "concerto_scaler" "s" {
				  min = 2
				  max = 9
				  wanted = ` + wanted + `
				  scale_down_after = ` + delay + `
				}
				output "size" { value = concerto_scaler.s.size }`)
			}
			size := func(want int) { t.Helper(); basicExpect(t, "size", output[int](w, "size"), want) }
			wish("20 / 3", "3600")
			w.Apply()
			size(7)
			for _, wanted := range []string{"null", "7.6", "-1", "1 / 0"} {
				wish(wanted, "3600")
				w.ExpectEmptyPlan()
			}
			wish("2.5", "3600")
			w.Apply()
			w.ExpectEmptyPlan()
			size(7)

			// The delay runs out between the plan and its apply, which must still do what was planned.
			wish("3.5", "3600")
			w.Write("terraform.tfstate", backdated(w.Read("terraform.tfstate"), time.Hour-3*time.Second))
			due := time.Now().Add(3 * time.Second)
			w.Plan("-out=saved")
			planned := w.Run("show", "saved").OK()
			time.Sleep(time.Until(due))
			if w.Apply("saved"); !strings.Contains(planned.Text(), "7 -> 4") {
				size(7)
				w.Apply()
			}
			size(4)
			w.ExpectEmptyPlan()
		})
	}
}

// backdated sets every timer of a state to so long ago.
func backdated(state string, by time.Duration) string {
	return timerPattern.ReplaceAllString(state, time.Now().Add(-by).UTC().Format(`"2006-01-02T15:04:05.000Z"`))
}

var timerPattern = regexp.MustCompile(`"\d{4}-[\d-]+T[\d:]+\.\d{3}Z"`)

func TestAPlacementRemembersAndLosesHosts(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.WriteOnlyTerraform)
	place := func(unreachable, more string) {
		w.Configure(`resource "concerto_placement" "p" {
		  hosts         = { for name in ["a", "b", "c"] : name => { capacity = { cpu = 1 }, cost = 0.1 } }
		  machine_types = { big = { capacity = { cpu = 2 }, cost = 10 / 3 } }
		  instances     = { for name in ["x", "y", "z"] : name => { demand = { cpu = 1 } } }
		  unreachable   = [` + unreachable + `]
		  ` + more + `
		}
		output "on" { value = concerto_placement.p.assignment }
		output "rest" { value = jsonencode([concerto_placement.p.lost_hosts, concerto_placement.p.machines]) }`)
	}
	place("", "")
	w.Apply()
	first := output[map[string]string](w, "on")
	place(`"a", "b"`, "")
	w.ExpectEmptyPlan().Says("2 of 3 hosts do not answer (a, b)")

	place(fmt.Sprintf("%q", first["x"]), "")
	w.Apply()
	w.ExpectEmptyPlan()
	basicExpect(t, "before lost_after", output[map[string]string](w, "on"), first)
	w.Write("terraform.tfstate", backdated(w.Read("terraform.tfstate"), 2*time.Minute))
	w.Apply()
	w.ExpectEmptyPlan()
	moved := maps.Clone(first)
	moved["x"] = "big-1"
	basicExpect(t, "after lost_after", output[map[string]string](w, "on"), moved)
	basicExpect(t, "lost and rented", output[string](w, "rest"), fmt.Sprintf(`[[%q],{"big-1":"big"}]`, first["x"]))

	place("", "")
	w.Apply()
	w.ExpectEmptyPlan()
	basicExpect(t, "after the return", output[map[string]string](w, "on"), moved)
	basicExpect(t, "lost and rented", output[string](w, "rest"), `[[],{"big-1":"big"}]`)
	place("", "budget = 0.25")
	w.Run("plan").Fails("budget is too low", "it is 0.25")
}

func TestAResultIsUnknownWhileItsInputIs(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Tofu)
	for _, wanted := range []int{3, 5} {
		w.Configure(fmt.Sprintf(`resource "terraform_data" "later" { input = %d }
		resource "concerto_scaler" "s" {
		  min = 1
		  max = 9
		  wanted = terraform_data.later.output
		}
		output "size" { value = concerto_scaler.s.size }`, wanted))
		w.Apply().Says("(known after apply)")
		basicExpect(t, "size", output[int](w, "size"), wanted)
	}
	w.Configure("resource \"concerto_scaler\" \"s\" {\nmin = 5\nmax = 3\n}")
	w.Run("validate").Fails("Lower min to 3, or raise max to 5")
}
