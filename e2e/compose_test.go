package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// The example's tests deploy containers. This one needs no engine.
func TestComposePlans(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	w.Write("compose.yaml", "services:\n  web: { image: 'web:${TAG:?}', depends_on: [db] }\n  db: { image: db, volumes: ['./data:/data'] }\n")
	configure := func(hosts, environment string) {
		w.Configure(`resource "terraform_data" "tag" { input = "2" }
data "concerto_compose" "it" {
  name        = "shop"
  files       = ["compose.yaml"]
  hosts       = ` + hosts + `
  environment = ` + environment + `
}
resource "concerto_assembly" "it" {
  name    = "it"
  include = [data.concerto_compose.it]
}`)
	}
	w.Env = append(w.Env, "TAG=1")
	configure(`{ "*" = ["local"] }`, "{}")
	w.Run("plan").Fails("compose.yaml", "services.web.image", "required variable TAG")
	configure(`{ wbe = ["local"] }`, "{ TAG = 1 }")
	w.Run("plan").Fails(`Unknown service "wbe". Did you mean "web"?`)
	configure(`{ "*" = ["local"] }`, "{ TAG = 1 }")
	if path := w.SavePlan().Plan.CriticalPath; !slices.Equal(path, []string{"shop.db.local.install", "shop.db.local.start", "shop.web.local.start"}) {
		t.Errorf("the critical path is %v", path)
	}
}

func TestTheFirstComposeExamplePlans(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Tofu)
	w.Write("compose.yaml", "services:\n  web: { image: web }\n  cache: { image: cache }\n")
	server := sshtest.Start(t, sshtest.Options{})
	w.Write("main.tf", adapted(t, exampleFiles(t, "data-sources/concerto_compose/data-source.tf"),
		`address = "${name}.example.com"`, fmt.Sprintf("id = name, address = %q, port = %d", server.Address, server.Port)))
	basicExpect(t, "instances", slices.Sorted(maps.Keys(w.SavePlan().Plan.Behaviors)), []string{"shop.cache.c", "shop.web.a", "shop.web.b"})
}

func TestAnUploadOfTheSameVersionIsNoChange(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Tofu)
	w.Configure(`variable "label" { default = "1" }
resource "concerto_assembly" "it" {
  name = "it"
  types = { app = {
    initial = "off"
    params  = { files = { kind = "upload", applied_by = ["load", "reload"] }, mode = { applied_by = ["reload"] } }
    transitions = {
      load   = { from = "off", to = "on", run = "cat $PARAM_FILES/src/* >>seen" }
      reload = { from = "on", to = "on", run = "cat $PARAM_FILES/src/* >>seen" }
    }
  } }
  instances = { app = { type = "app", host = "local", behaviors = ["load"], params = {
    mode  = file("mode")
    files = { path = ".", only = { src = ["*.log"] }, version = var.label }
  } } }
}`)
	w.Write("src/debug.log", "left out\n")
	for _, step := range []struct {
		content, mode, label string
		want                 []string
	}{{"a", "x", "1", []string{"a"}}, {"b", "x", "1", nil}, {"b", "y", "1", []string{"a"}}, {"b", "y", "2", []string{"b"}}} {
		w.Write("src/main", step.content+"\n")
		w.Write("mode", step.mode)
		w.Apply("-var=label=" + step.label)
		if seen := w.Drain("seen"); !slices.Equal(seen, step.want) {
			t.Fatalf("%+v: the scripts saw %v", step, seen)
		}
	}
}
