//go:build bench && linux

package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/nets"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func encode[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

// configure writes an assembly of the case's types and some of its instances.
func (s site) configure(t *testing.T, w *tftest.Workspace, types map[string]nets.Type, instances map[string]nets.Instance) {
	placed := map[string]nets.Instance{}
	for name, instance := range instances {
		instance.Host = hostName(s.hostOf[name])
		placed[name] = instance
	}
	w.Write("types.json", encode(t, types))
	w.Write("instances.json", encode(t, placed))
	s.declare(t, w, `types = jsondecode(file("types.json"))
	  instances = jsondecode(file("instances.json"))`)
}

// declare writes an assembly that has the site's hosts, and these other arguments.
func (s site) declare(t *testing.T, w *tftest.Workspace, arguments string) {
	var hosts strings.Builder
	for i, server := range s.servers {
		fmt.Fprintf(&hosts, "%s = { address = %q, port = %d, user = %q, host_key = %q }\n", hostName(i), server.Address, s.port(i), server.User, server.HostKey)
	}
	w.Configure(fmt.Sprintf(`provider "concerto" {
	  credentials = { default = { private_key = file(%q) } }
	}
	resource "concerto_assembly" "bench" {
	  name  = "bench"
	  hosts = {`+"\n%s}\n%s\n}\n", s.servers[0].Key.File(t), &hosts, arguments))
	w.Init()
}

// concerto times one `apply` of a case. Only transitions that are among the steps get a script.
func (w work) concerto(t *testing.T, with tftest.CLI, c nets.Case) time.Duration {
	return w.start(t).concerto(t, with, c)
}

func (s site) concerto(t *testing.T, with tftest.CLI, c nets.Case) time.Duration {
	workspace := tftest.New(t, with)
	for _, step := range s.steps {
		c.Types[c.To[step.instance].Type].Transitions[step.transition].Run = s.script("$CONCERTO_INSTANCE.$CONCERTO_TRANSITION", step.seconds)
	}
	if c.From != nil {
		s.configure(t, workspace, c.Types, c.From)
		workspace.Apply()
		workspace.Drain(s.trace)
	}
	s.configure(t, workspace, c.Types, c.To)
	took := timed(t, "apply", func() { workspace.Apply() })
	s.verify(t)
	state := workspace.State()
	t.Logf("of which the provider's run: %.2f s, estimated at %.3f s", state.LastRun.Seconds, state.Plan.EstimatedSeconds)
	return took
}

// resource is a terraform_data that runs some steps by remote-exec.
type resource struct {
	steps []step
	after []string
}

func (w work) perAction() map[string]resource {
	resources := map[string]resource{}
	for _, s := range w.steps {
		resources[s.name()] = resource{[]step{s}, s.after}
	}
	return resources
}

func (w work) perComponent() map[string]resource {
	resources := map[string]resource{}
	for _, s := range w.steps {
		resources[s.instance] = resource{append(resources[s.instance].steps, s), w.needs(s.instance)}
	}
	return resources
}

const parallelism = "-parallelism=100"

func (w work) terraformData(t *testing.T, resources map[string]resource) time.Duration {
	s, workspace := w.start(t), tftest.New(t, cli())
	label := strings.NewReplacer(".", "-").Replace
	var hcl strings.Builder
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		var after, scripts []string
		for _, earlier := range resources[name].after {
			after = append(after, "terraform_data."+label(earlier))
		}
		for _, step := range resources[name].steps {
			scripts = append(scripts, s.script(step.name(), step.seconds))
		}
		host := s.hostOf[resources[name].steps[0].instance]
		server := s.servers[host]
		fmt.Fprintf(&hcl, `resource "terraform_data" %q {
		  depends_on = [%s]
		  connection {
		    host        = %q
		    port        = %d
		    user        = %q
		    host_key    = %q
		    private_key = %q
		    agent       = false
		    script_path = %q
		  }
		  provisioner "remote-exec" { inline = %s }
		}
		`, label(name), strings.Join(after, ", "), server.Address, s.port(host), server.User, server.HostKey, server.Key.Private,
			filepath.Join(server.Home, name+".sh"), encode(t, scripts))
	}
	workspace.Write("main.tf", hcl.String())
	workspace.Init()
	took := timed(t, "apply", func() { workspace.Apply(parallelism) })
	s.verify(t)
	return took
}

// playbook has a play for each group of steps. Within a play each host goes
// through its own steps at its own pace, and no host evaluates another's tasks.
func (s site) playbook(plays [][]step) string {
	var text strings.Builder
	for _, play := range plays {
		scripts := map[string][]string{}
		for _, step := range play {
			host := hostName(s.hostOf[step.instance])
			scripts[host] = append(scripts[host], s.script(step.name(), step.seconds))
		}
		hosts := slices.Sorted(maps.Keys(scripts))
		fmt.Fprintf(&text, "- hosts: %s\n  gather_facts: false\n  strategy: free\n  vars:\n    scripts:\n", strings.Join(hosts, ","))
		for _, host := range hosts {
			fmt.Fprintf(&text, "      %s:\n", host)
			for _, script := range scripts[host] {
				fmt.Fprintf(&text, "        - %q\n", script)
			}
		}
		text.WriteString("  tasks:\n    - ansible.builtin.shell: \"{{ item }}\"\n      loop: \"{{ scripts[inventory_hostname] }}\"\n")
	}
	return text.String()
}

func (w work) ansible(t *testing.T, plays [][]step) time.Duration {
	s := w.start(t)
	took := s.play(t, s.playbook(plays))
	s.verify(t)
	return took
}

// play times a playbook.
func (s site) play(t *testing.T, playbook string) time.Duration {
	python, err := exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output()
	must(t, err)
	var hosts []ansibleHost
	for i, server := range s.servers {
		hosts = append(hosts, ansibleHost{port: s.port(i), user: server.User, home: server.Home, hostKey: server.HostKey})
	}
	took, _ := newAnsible(t, hosts, s.servers[0].Key, string(python)).play(t, playbook)
	return took
}
