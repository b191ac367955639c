//go:build examples && linux

package examples

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// serviceSite is one machine, and a workspace that calls the module systemd-service for it.
type serviceSite struct {
	*tftest.Workspace
	site *machines.Site
	a    *machines.Machine
	// source is the module's, and own is more HCL for the assembly.
	source, own string
}

func newServiceSite(t *testing.T, cli tftest.CLI) *serviceSite {
	t.Helper()
	t.Parallel()
	site := machines.Start(t, "a")
	s := &serviceSite{Workspace: tftest.New(t, cli), site: site, a: site.Machine("a"), source: "./module"}
	check(t, os.CopyFS(s.Path("module"), os.DirFS(modulePath("systemd-service"))))
	site.Attach(s.Workspace)
	s.Env = append(s.Env, "TF_VAR_text="+awkward, "TF_VAR_password="+password)
	return s
}

// call configures the module with these arguments. The secret "key" is var.password.
func (s *serviceSite) call(arguments string) *serviceSite {
	s.Configure(fmt.Sprintf(`
variable "text" {}
variable "password" {}
provider "concerto" { secrets = { key = var.password } }
module "it" {
  source = %q
  %s
}
resource "concerto_assembly" "site" {
  name    = "site"
  hosts   = %s
  include = [module.it]
  %s
}`, s.source, arguments, s.site.Hosts(), s.own))
	return s
}

// invocation changes with every start of a unit, and with no reload.
func invocation(m *machines.Machine, unit string) string {
	return m.Run("systemctl is-active -q " + unit + "; systemctl show --value -p InvocationID " + unit)
}

// expectNoTrace searches everything that a deployment could have written to.
func expectNoTrace(t *testing.T, m *machines.Machine, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		quoted := phrase.ShellWord(secret)
		expect(t, "files with a secret on "+m.Name, m.Run("grep -rlsF -D skip -e "+quoted+" /etc /home /root /run /tmp /var/lib /var/log /var/tmp || true"), "")
	}
}

// expectOnlySummaries allows the warnings that tell the plan and what happened, and no others.
func expectOnlySummaries(t *testing.T, result tftest.Result) {
	t.Helper()
	for _, warning := range strings.Split(result.Stdout, "Warning: ")[1:] {
		if !strings.HasPrefix(warning, "Assembly ") && !strings.HasPrefix(warning, "The update of ") {
			t.Errorf("a false warning: %s", warning)
		}
	}
}
