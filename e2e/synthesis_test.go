package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestSynthesisFeedsAnAssembly(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		w.Configure(exampleFiles(t, "../e2e/testdata/synthesis.tf") + `
			data "concerto_synthesis" "mixed" {
			  types = merge(local.types, {
			    proxy = merge(local.service, {
			      params = { key = { applied_by = [] } }
			      uses   = { many = local.used, one = local.used, none = local.used, other = local.used, sql = local.used }
			    })
			  })
			  instances = {
			    a   = { type = "krb5", behaviors = ["deploy"], host = "far", connections = { libldap = [] } }
			    b   = { type = "krb5", behaviors = ["deploy"], connections = { libldap = [] } }
			    off = null
			    "proxy.eu" = {
			      type = "proxy", behaviors = ["deploy"]
			      connections = { many = ["b.auth", "a.auth"], one = toset(["a.auth"]), none = [], other = "b.libkrb", sql = null }
			    }
			  }
			  candidates = { postgres = { behaviors = ["deploy"] }, openldap = null }
			}
			output "wiki" { value = jsonencode(data.concerto_synthesis.wiki.connections) }
			output "mixed" { value = jsonencode([for key in ["added", "connections", "minimal"] : data.concerto_synthesis.mixed[key]]) }`)
		w.Apply()
		var wiki, mixed string
		w.Output("wiki", &wiki)
		w.Output("mixed", &mixed)
		basicExpect(t, "wiki", wiki, `{"db":{},"krb5-1":{"libldap":"openldap-1.libldap"},"openldap-1":{"libkrb":"krb5-1.libkrb"},"wiki":{"auth":"krb5-1.auth","sql":"db.sql"}}`)
		basicExpect(t, "mixed", mixed, `[{"postgres-1":{"behaviors":["deploy"],"type":"postgres"}},{"a":{"libldap":[]},"b":{"libldap":[]},"postgres-1":{},`+
			`"proxy.eu":{"many":["b.auth","a.auth"],"none":[],"one":["a.auth"],"other":"b.libkrb","sql":"postgres-1.sql"}},true]`)
		for _, name := range []string{"wiki", "db", "krb5-1", "openldap-1"} {
			basicExpect(t, name, w.State().Status[name].Places, []string{"running"})
		}
		w.ExpectEmptyPlan()
	})
}

func TestSynthesisErrors(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	example := exampleFiles(t, "../e2e/testdata/synthesis.tf")
	w.Configure(example + `
		data "concerto_synthesis" "tie" {
		  types      = local.types
		  instances  = merge(local.wanted, { db2 = local.wanted.db })
		  candidates = data.concerto_synthesis.wiki.candidates
		}
		data "concerto_synthesis" "chain" {
		  types      = local.types
		  instances  = local.wanted
		  candidates = { krb5 = { behaviors = ["deploy"] } }
		}`)
	w.Run("plan").Fails("Several instances could serve wiki.sql", "db.sql db2.sql",
		"wiki needs auth type krb5 provides auth, but needs libldap type openldap provides libldap, but is not among the candidates")

	w.Configure(example + `
		data "concerto_synthesis" "slips" {
		  types      = local.types
		  instances  = local.wanted
		  candidates = { krb = { behaviors = ["deploy"] }, openldap = { behaviors = ["deplyo"] }, postgres = {} }
		}`)
	w.Run("validate").Fails("candidates.krb", `Did you mean "krb5"?`, "candidates.openldap.behaviors[0]", `The key "behaviors" is required`)
}

func synthesisFetch(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestDesignToDeploymentSurvivesALostHost(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	for _, name := range []string{"main.tf", "design.tf", "types.tf"} {
		w.Write(name, exampleFiles(t, "design-to-deployment/"+name))
	}
	type machine struct {
		Address string `json:"address"`
		Port    int    `json:"port"`
		Memory  int    `json:"memory"`
		Cost    int    `json:"cost"`
	}
	inventory := map[string]machine{"small": {Memory: 1, Cost: 1}, "medium": {Memory: 3, Cost: 3}, "large": {Memory: 4, Cost: 4}, "spare": {Memory: 8, Cost: 20}}
	servers, key := map[string]*sshtest.Server{}, sshtest.NewKey(t)
	for name, m := range inventory {
		// Each host has a loopback address of its own, so a user that does not follow asks in vain.
		m.Address, m.Port = fmt.Sprintf("127.%d.%d.%d", 1+os.Getpid()>>8%250, os.Getpid()%256, m.Memory), 2222
		inventory[name] = m
		servers[name] = sshtest.Start(t, sshtest.Options{Key: key, Config: []string{fmt.Sprintf("ListenAddress %s:%d", m.Address, m.Port)}})
	}
	w.Env = append(w.Env, "SSH_AUTH_SOCK="+sshtest.StartAgent(t, key.File(t)))
	writeInventory := func() {
		text, err := json.Marshal(map[string]map[string]machine{"inventory": inventory})
		if err != nil {
			t.Fatal(err)
		}
		w.Write("inventory.auto.tfvars.json", string(text))
	}
	storeProcess := func() string { return w.Read(filepath.Join(servers["large"].Home, "shop/store-1/pid")) }

	writeInventory()
	w.Apply()
	var url string
	w.Output("url", &url)
	basicExpect(t, "the page", synthesisFetch(t, url), "shop on small\napi-1 on medium\nstore-1 on large\n")
	w.ExpectEmptyPlan()
	store := storeProcess()

	servers["medium"].Reboot() // This ends the services, which would outlive sshd.
	servers["medium"].Stop()
	delete(inventory, "medium")
	writeInventory()
	basicExpect(t, "the page without its api", synthesisFetch(t, url), "shop on small\n")

	change := w.SavePlan()
	basicExpect(t, "torn down", change.Plan.TornDown, []string{"api-1"})
	basicExpect(t, "the user", change.Plan.Behaviors["shop"], []string{"stop", "deploy"})
	basicExpect(t, "the store", change.Plan.Behaviors["store-1"], nil)
	w.Apply(tftest.PlanFile).Says("no longer answers")
	basicExpect(t, "the page after the move", synthesisFetch(t, url), "shop on small\napi-1 on spare\nstore-1 on large\n")
	if now := storeProcess(); now != store || store == "" {
		t.Errorf("the store was process %q, and is %q", store, now)
	}
	w.ExpectEmptyPlan()

	w.Destroy()
	for name := range inventory {
		left, _ := filepath.Glob(filepath.Join(servers[name].Home, "shop/*"))
		basicExpect(t, "left on "+name, left, nil)
	}
}
