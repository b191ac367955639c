//go:build bench && linux

package bench

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/nets"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestOpenStack(t *testing.T) {
	c, scale := nets.OpenStack(), 0.1/float64(*shrink)
	for _, typ := range c.Types {
		for _, transition := range typ.Transitions {
			transition.Estimate *= scale
		}
	}
	w := work{steps: deployment(c), hostOf: spread(c.To, len(c.To))}
	limit := nets.OpenStackSeconds * scale
	if math.Abs(w.limit()-limit) > 0.001 {
		t.Fatalf("the graph wired by hand takes %.3f s, and the net %.3f s", w.limit(), limit)
	}
	const name = "OpenStack"
	took := map[tftest.CLI]time.Duration{}
	for _, with := range []tftest.CLI{tftest.Terraform, tftest.Tofu} {
		took[with] = contend(t, string(with), 1, func(t *testing.T) time.Duration { return w.concerto(t, with, c) })
		over := took[with].Seconds() / limit
		row(fmt.Sprintf("%s with `%s`; the limit is %.2f s", name, with, limit), fmt.Sprintf("%s, %.3f × the limit", seconds(took[with]), over), "", "1.04 × the limit", over <= 1.04)
	}
	ours := took[cli()]
	overFloor(t, name, ours, w.bare)
	versus(name, ours, "Ansible", peer(t, "ansible", func(t *testing.T) time.Duration { return w.ansible(t, w.layers()) }), 3.2)
	versus(name, ours, "`terraform_data` per component", peer(t, "components", func(t *testing.T) time.Duration { return w.terraformData(t, w.perComponent()) }), 0)
	versus(name, ours, "`terraform_data` per action", peer(t, "actions", func(t *testing.T) time.Duration { return w.terraformData(t, w.perAction()) }), 1)
}

// line is a type whose deploy fires n transitions one after the other.
func line(n int) nets.Type {
	typ := nets.Type{Initial: "p0", Transitions: map[string]*nets.Transition{}}
	for i := range n {
		typ.Transitions[fmt.Sprint("t", i)] = &nets.Transition{From: fmt.Sprint("p", i), To: fmt.Sprint("p", i+1), Behavior: "deploy"}
	}
	return typ
}

// copies is a case of n unconnected instances of one type.
func copies(n int, typ nets.Type) nets.Case {
	c := nets.Case{Types: map[string]nets.Type{"part": typ}, To: map[string]nets.Instance{}}
	for i := range n {
		c.To[fmt.Sprint("part", i)] = nets.Instance{Type: "part", Host: "local", Behaviors: []string{"deploy"}}
	}
	return c
}

func TestSequence(t *testing.T) {
	n := shrunk(100)
	c := copies(1, line(n))
	w := work{steps: deployment(c), hostOf: spread(c.To, 1)}
	name := fmt.Sprintf("%d actions in sequence", n)
	ours := contend(t, "concerto", *repeat, func(t *testing.T) time.Duration { return w.concerto(t, cli(), c) })
	each := ours.Seconds() * 1000 / float64(n)
	row(name, fmt.Sprintf("%s, %.1f ms an action", seconds(ours), each), "", "12 ms an action", each <= 12)
	overFloor(t, name, ours, w.bare)
	versus(name, ours, "`terraform_data`", peer(t, "actions", func(t *testing.T) time.Duration { return w.terraformData(t, w.perAction()) }), 10)
	versus(name, ours, "Ansible", peer(t, "ansible", func(t *testing.T) time.Duration { return w.ansible(t, w.layers()) }), 0)
}

func TestUpdateWithServer(t *testing.T) {
	const action = 0.5
	n := shrunk(20)
	c := nets.UpdateWithServer(n, action)
	var suspend, update []step
	restart := step{instance: "server", transition: "sr", seconds: action}
	for i := 1; i <= n; i++ {
		ss := step{"server", fmt.Sprint("ss", i), action, nil}
		sp := step{"server", fmt.Sprint("sp", i), action, []string{ss.name()}}
		du := step{fmt.Sprint("dep", i), "du", action, []string{ss.name()}}
		dr := step{du.instance, "dr", action, []string{du.name()}}
		suspend, update, restart.after = append(suspend, ss, sp), append(update, du, dr), append(restart.after, sp.name())
	}
	plays := [][]step{suspend, update, {restart}}
	w := work{steps: slices.Concat(plays...)}
	var ours time.Duration
	for _, hosts := range []int{1, len(c.To)} {
		w.hostOf = spread(c.To, hosts)
		ours = contend(t, "concerto", *repeat, func(t *testing.T) time.Duration { return w.concerto(t, cli(), c) })
		row(fmt.Sprintf("UpdateWithServer, n = %d, hosts = %d; the limit is %.1f s", n, hosts, w.limit()), seconds(ours), "", "the limit + 0.6 s", ours.Seconds() <= w.limit()+0.6)
	}
	versus(fmt.Sprintf("UpdateWithServer, hosts = %d", len(c.To)), ours, "Ansible", peer(t, "ansible", func(t *testing.T) time.Duration { return w.ansible(t, plays) }), 0)
}

func TestFleet(t *testing.T) {
	hosts := shrunk(100)
	c := copies(10*hosts, line(1))
	w := work{steps: deployment(c), hostOf: spread(c.To, hosts)}
	name := fmt.Sprintf("%d instances on %d hosts", len(c.To), hosts)
	ours := contend(t, "concerto", 1, func(t *testing.T) time.Duration { return w.concerto(t, cli(), c) })
	row(name, seconds(ours), "", "", true)
	versus(name, ours, "Ansible", peer(t, "ansible", func(t *testing.T) time.Duration { return w.ansible(t, w.layers()) }), 10)
}
