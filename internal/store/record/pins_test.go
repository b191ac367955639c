package record

import (
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
)

func TestAPinHoldsForItsRouteAndID(t *testing.T) {
	gate := concerto.Host{Address: "gate.example"}
	r := New()
	r.Machines = map[string]Machine{
		"gate": {Host: gate, PinnedKey: "gate's"},
		"db":   {Host: concerto.Host{Address: "db.example", Bastion: "gate", ID: "1"}, PinnedKey: "db's"},
		"web":  {Host: concerto.Host{Address: "web.example", HostKey: "given"}, PinnedKey: "earlier"},
	}
	found := r.Pins().Machines(map[string]concerto.Host{
		"jump":      gate,
		"respelt":   {Address: "DB.example.", Port: 22, Bastion: "jump"},
		"rebuilt":   {Address: "db.example", Bastion: "jump", ID: "2"},
		"elsewhere": {Address: "db.example"},
		"front":     {Address: "web.example", ID: "3"},
	})
	for name, want := range map[string]string{"jump": "gate's", "respelt": "db's", "rebuilt": "", "elsewhere": "", "front": "given"} {
		if m := found[name]; strings.TrimSpace(m.PinnedKey) != want || m.Rebuilt != (name == "rebuilt") {
			t.Errorf("%s has the pin %q, and rebuilt is %t", name, m.PinnedKey, m.Rebuilt)
		}
	}
}
