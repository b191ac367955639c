//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

type placementResult struct {
	Assignment map[string]string
	UsedHosts  []string `json:"used_hosts"`
	Moves      []string
	Cost       float64
	LowerBound float64 `json:"lower_bound"`
}

func applyPlacement(w *tftest.Workspace, hcl string) (result placementResult) {
	w.Configure(hcl + "\noutput \"result\" { value = data.concerto_placement.shop }\n")
	w.Apply()
	w.Output("result", &result)
	return result
}

func TestPlacementExample(t *testing.T) {
	example, err := os.ReadFile(filepath.Join(tftest.Root(), "examples/data-sources/concerto_placement/data-source.tf"))
	if err != nil {
		t.Fatal(err)
	}
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		got := applyPlacement(w, string(example))
		if got.Cost != 44.5 || got.LowerBound != 44.5 || !slices.Equal(got.UsedHosts, []string{"a", "c"}) || len(got.Moves) != 0 {
			t.Errorf("got %+v", got)
		}
		w.ExpectEmptyPlan()

		w.Write("terraform.tfvars", `current = { db1 = "b", db2 = "lost", web = "a", cache = "a" }`)
		got = applyPlacement(w, string(example))
		if !slices.Equal(got.Moves, []string{"db2"}) || got.Assignment["db2"] != "c" || got.Cost != 56.5 {
			t.Errorf("after losing a host, got %+v", got)
		}
	})
}

func TestPlacementInput(t *testing.T) {
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		got := applyPlacement(w, `
resource "terraform_data" "size" { input = 0.3 }
data "concerto_placement" "shop" {
  hosts     = { a = { capacity = { cpu = terraform_data.size.output, bytes = 2e12 } }, off = null }
  instances = { x = { demand = { cpu = 0.1, bytes = 2e12 }, apart = ["g"] }, y = { demand = { cpu = "0.2" } } }
}`)
		if got.Cost != 1 || got.Assignment["y"] != "a" {
			t.Errorf("got %+v", got)
		}
		refused := func(instances string, phrases ...string) {
			w.Configure("data \"concerto_placement\" \"shop\" {\nhosts = { a = { capacity = { cpu = 2 } } }\ninstances = " + instances + "\n}")
			w.Run("plan").Fails(phrases...)
		}
		refused(`{ x = { demands = {} }, y = { demand = { cpus = 1 }, move_cost = -1 } }`,
			"instances.x.demands", `Did you mean "demand"?`, `Did you mean "cpu"?`, "instances.y.move_cost")
		refused(`{ x = { demand = { cpu = 3 } } }`, "infeasible", "no host can take x", "too little cpu")
	})
}

func TestPlacementOfAThousand(t *testing.T) {
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		got := applyPlacement(w, `
data "concerto_placement" "shop" {
  hosts     = { for h in range(200) : "h${h}" => { capacity = { cpu = 100, memory = 100 } } }
  instances = { for i in range(1000) : "i${i}" => { demand = { cpu = 1 + i * 7 % 31, memory = 1 + i * 11 % 29 } } }
}`)
		if len(got.Assignment) != 1000 || got.Cost < got.LowerBound || got.Cost > 1.05*got.LowerBound {
			t.Errorf("placed %d at a cost of %v, with a bound of %v", len(got.Assignment), got.Cost, got.LowerBound)
		}
	})
}
