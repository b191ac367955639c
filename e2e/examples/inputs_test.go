//go:build examples

package examples

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// requiredInputs has the shortest call of each module.
var requiredInputs = map[string]string{
	"etcd":      `hosts = ["a"]`,
	"haproxy":   `name = "x"; host = "a"; backends = []`,
	"package":   `package = "tool"; hosts = ["a"]`,
	"pgbouncer": `name = "x"; host = "a"; primary = "db.a.primary"`,
	"process":   `name = "x"; replicas = { a = { host = "a" } }; command = "true"`,
	"mariadb":   `name = "x"; seed = "a"; nodes = { a = { host = "a", address = "a" } }; database = { name = "d", user = "u", password_secret = "p" }`,
	"postgresql": `name = "x"; primary = "a"; nodes = { a = { host = "a", address = "a" }, b = { host = "b", address = "b" } }; ` +
		`database = { name = "d", user = "u", password_secret = "p" }; replication_password_secret = "r"`,
}

func moduleCall(label, module, inputs string) string {
	return fmt.Sprintf("module %q {\nsource = %q\n%s\n%s\n}\n", label, modulePath(module), strings.ReplaceAll(requiredInputs[module], "; ", "\n"), inputs)
}

func TestNullTakesTheDefault(t *testing.T) {
	entries := map[string]string{
		"etcd":       "flags = { a = null }\nports = { a = null }\npackages = [null]",
		"haproxy":    "frontend_lines = [null]",
		"package":    "mask_units = [null]",
		"pgbouncer":  "settings = { a = null }\npackages = [null]",
		"process":    "environment = { A = null }\nsecrets = { B = null }",
		"mariadb":    "settings = { a = null }\ngalera_options = { a = null }",
		"postgresql": "settings = { synchronous_commit = null }",
	}
	optional := regexp.MustCompile(`(?m)^variable "(\w+)" \{\n(?:  .*\n)*?  default +=`)
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		var calls, comparisons string
		for module := range requiredInputs {
			nulls := ""
			for _, match := range optional.FindAllStringSubmatch(w.Read(modulePath(module+"/variables.tf")), -1) {
				nulls += match[1] + " = null\n"
			}
			expect(t, module+" has optional inputs", nulls != "", true)
			calls += moduleCall(module, module, "") + moduleCall(module+"_nulls", module, nulls) + moduleCall(module+"_entries", module, entries[module])
			comparisons += fmt.Sprintf("%[1]s = [for other in [module.%[1]s_nulls, module.%[1]s_entries] : jsonencode(other) == jsonencode(module.%[1]s)]\n", module)
		}
		w.Write("main.tf", calls+"output \"same\" {\nvalue = {\n"+comparisons+"}\n}\n")
		w.Apply()
		var same map[string][2]bool
		w.Output("same", &same)
		for module := range requiredInputs {
			expect(t, module+" with null inputs, and with null entries", same[module], [2]bool{true, true})
		}
	})
}

func TestInputsThatWouldNotStayTextAreRefused(t *testing.T) {
	for _, bad := range [][3]string{
		{"haproxy", `health_path = "/health\n  http-request deny"`, "one word of ASCII"},
		{"haproxy", `address = "0.0.0.0:81,0.0.0.0"`, "one host name or IP address"},
		{"etcd", `directory = "/srv\nUser=root"`, "a path of one line"},
		{"mariadb", `galera_options = { "gcache.size" = "1G;pc.ignore_sb=true" }`, "without ;"},
		{"package", `mask_units = ["--now ssh.service"]`, "the name of one unit"},
		{"package", `package_version = "1 2"`, "not the version"},
	} {
		w := tftest.New(t, tftest.Terraform)
		w.Write("main.tf", moduleCall("it", bad[0], bad[1]))
		w.Run("plan").Fails(bad[2])
	}
}

// A module must work when it is copied alone, so each has its own copy.
func TestSharedScriptsAreEqual(t *testing.T) {
	for _, name := range []string{"daemon.sh", "spawn.sh", "trial.sh"} {
		copies, err := filepath.Glob(modulePath("*/scripts/" + name))
		check(t, err)
		texts := map[string]bool{}
		for _, path := range copies {
			text, err := os.ReadFile(path)
			check(t, err)
			texts[string(text)] = true
		}
		expect(t, fmt.Sprint("different texts among ", copies), len(texts), 1)
	}
}
