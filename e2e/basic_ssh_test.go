package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/nets"
	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func basicHost(server *sshtest.Server) string {
	return fmt.Sprintf("{ address = %q, port = %d, user = %q, host_key = %q }", server.Address, server.Port, server.User, server.HostKey)
}

func basicLogin(t *testing.T, server *sshtest.Server) string {
	return fmt.Sprintf("provider \"concerto\" {\n  credentials = { default = { private_key = file(%q) } }\n}\n", server.Key.File(t))
}

func TestDeployOverSSHToAMachineThatIsUnknownInThePlan(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		server := sshtest.Start(t, sshtest.Options{})
		w.Configure(basicShop(`
		  hosts     = { a = { address = terraform_data.vm.output.address, id = terraform_data.vm.id, port = terraform_data.vm.output.port,
		                      user = terraform_data.vm.output.user, host_key = terraform_data.vm.output.host_key } }
		  instances = { db = merge(local.db, { host = "a" }), web = local.web }`) +
			basicLogin(t, server) + "resource \"terraform_data\" \"vm\" {\n  input = " + basicHost(server) + "\n}\n")
		if w.SavePlan().Plan == nil {
			t.Error("the first plan is unknown")
		}
		w.Apply(tftest.PlanFile)
		basicExpect(t, "deploy", w.Drain("log"), []string{"db.start", "web.start " + server.Address + " 5432 t1"})
		basicExpect(t, "logged in", strings.Contains(server.Log(), "Accepted publickey"), true)
		w.ExpectEmptyPlan()
		w.Destroy()
		basicExpect(t, "destroy", w.Drain("log"), []string{"web.stop " + server.Address + " 5432 t1", "db.stop"})
	})
}

func TestOpenStackDeploysInPortOrderOnElevenHosts(t *testing.T) {
	t.Parallel()
	const scale = 0.02
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		stack := nets.OpenStack()
		for _, typ := range stack.Types {
			for _, transition := range typ.Transitions {
				transition.Estimate *= scale
				transition.Run = fmt.Sprintf(`note() { echo "$1 $CONCERTO_INSTANCE.$CONCERTO_TRANSITION" >>'%s'; }; note begin; sleep %.3f; note end`,
					w.Path("log"), transition.Estimate)
			}
		}
		servers := sshtest.StartMany(t, len(stack.To))
		var hosts strings.Builder
		for i, name := range slices.Sorted(maps.Keys(stack.To)) {
			instance := stack.To[name]
			instance.Host = name
			stack.To[name] = instance
			fmt.Fprintf(&hosts, "%s = %s\n", name, basicHost(servers[i]))
		}
		document, err := json.Marshal(stack)
		if err != nil {
			t.Fatal(err)
		}
		w.Write("stack.json", string(document))
		w.Configure(basicLogin(t, servers[0]) + `resource "concerto_assembly" "openstack" {
		  name      = "openstack"
		  types     = jsondecode(file("stack.json")).types
		  instances = jsondecode(file("stack.json")).to
		  hosts     = {` + "\n" + hosts.String() + "}\n}\n")

		w.Apply()
		state := w.State()
		if want := nets.OpenStackSeconds * scale; math.Abs(state.Plan.EstimatedSeconds-want) > 0.001 {
			t.Errorf("estimated %v s, want %v", state.Plan.EstimatedSeconds, want)
		}
		log := w.Drain("log")
		basicExpect(t, "actions and log lines", []int{state.LastRun.Actions, len(log)}, []int{31, 62})
		basicCheckPortOrder(t, stack, log)
		w.ExpectEmptyPlan()
		w.Destroy()
	})
}

// basicCheckPortOrder expects each transition of a use port to begin after its provider has reached the provide port.
func basicCheckPortOrder(t *testing.T, stack nets.Case, log []string) {
	checked := 0
	for user, instance := range stack.To {
		for port, connection := range instance.Connections {
			provider, providePort, _ := strings.Cut(connection, ".")
			providerType := stack.Types[stack.To[provider].Type]
			for _, transition := range stack.Types[instance.Type].Uses[port].During {
				begin := slices.Index(log, "begin "+user+"."+transition)
				if begin < 0 {
					continue // a place
				}
				checked++
				reached := func(place string) bool {
					for name, into := range providerType.Transitions {
						if into.To == place && !slices.Contains(log[:begin], "end "+provider+"."+name) {
							return false
						}
					}
					return true
				}
				if !slices.ContainsFunc(providerType.Provides[providePort].During, reached) {
					t.Errorf("%s.%s began before %s was up", user, transition, connection)
				}
			}
		}
	}
	if checked < len(stack.To)-1 {
		t.Errorf("only %d uses were checked", checked)
	}
}
