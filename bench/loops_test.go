//go:build bench && linux

package bench

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/design/placement"
	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// cloud is the IaaS of the CoMe4ACloud paper (Al-Shara, Alvares, Bruneliere, Lejeune, Prud'Homme and Ledoux): three clusters
// of equal machines, clients with one to five VMs, and power at a brown price of 4 or a green one of 8 that sometimes drops.
// Every other machine runs on green power here, and a move costs 1.
type cloud struct {
	random     *rand.Rand
	machines   int
	clients    map[int][]placement.Instance
	joined     int
	greenPrice int64
	crashed    []string
	memory     placement.Memory
}

const brownPrice, dearGreen, cheapGreen = 4, 8, 2

func (c *cloud) join() {
	c.joined++
	size := map[string]int64{"cpu": 1 + c.random.Int64N(8), "ram": 1 + c.random.Int64N(16)}
	for vm := range 1 + c.random.IntN(5) {
		c.clients[c.joined] = append(c.clients[c.joined],
			placement.Instance{Name: fmt.Sprintf("c%d-%d", c.joined, vm), Demand: size, MoveCost: new(int64(placement.CostScale))})
	}
}

func (c *cloud) problem() (p placement.Problem) {
	for n := range c.machines {
		price := []int64{brownPrice, c.greenPrice}[n%2]
		p.Hosts = append(p.Hosts, placement.Host{
			Name: fmt.Sprintf("cluster%d-pm%d", n%3, n), Capacity: map[string]int64{"cpu": 32, "ram": 64}, Cost: 10 * price * placement.CostScale,
		})
	}
	for _, client := range slices.Sorted(maps.Keys(c.clients)) {
		p.Instances = append(p.Instances, c.clients[client]...)
	}
	return p
}

// decide returns how long the decision took.
func (c *cloud) decide(t *testing.T, edited bool) time.Duration {
	p, began := c.problem(), time.Now()
	next, _, err := placement.Watch{Unreachable: c.crashed, MaxLost: func(hosts int) int { return hosts / 3 }}.Decide(p, c.memory, edited, began)
	must(t, err)
	if len(next.Assignment) != len(p.Instances) || slices.ContainsFunc(c.crashed, func(pm string) bool { return slices.Contains(next.UsedHosts, pm) }) {
		t.Fatalf("%d of %d VMs are placed, on %v", len(next.Assignment), len(p.Instances), next.UsedHosts)
	}
	c.memory = next
	return time.Since(began)
}

func TestCloudScenario(t *testing.T) {
	c := &cloud{random: rand.New(rand.NewPCG(1, 2)), machines: shrunk(180), clients: map[int][]placement.Instance{}, greenPrice: dearGreen}
	events := map[string]func(){
		"join":        c.join,
		"leave":       func() { delete(c.clients, slices.Sorted(maps.Keys(c.clients))[c.random.IntN(len(c.clients))]) },
		"price drop":  func() { c.greenPrice = cheapGreen },
		"price reset": func() { c.greenPrice = dearGreen },
		"crash":       func() { c.crashed = append(c.crashed, c.memory.UsedHosts[c.random.IntN(len(c.memory.UsedHosts))]) },
	}
	joins := slices.Repeat([]string{"join"}, 5)
	cycle := slices.Concat(joins, []string{"leave", "price drop", "crash"}, joins, []string{"leave", "price reset", "crash"})
	slowest, moves := map[string]time.Duration{}, map[string][]int{}
	// The paper's figure begins at 573 nodes. The VMs alone come to that here.
	for len(c.memory.Assignment) < shrunk(573) {
		for _, event := range cycle {
			events[event]()
			took := c.decide(t, event != "crash")
			slowest[event], moves[event] = max(slowest[event], took), append(moves[event], len(c.memory.Moves))
			t.Logf("%-11s %4d VMs on %3d machines, %3d moves, cost %5d, bound %5d, %s", event, len(c.memory.Assignment), len(c.memory.UsedHosts),
				len(c.memory.Moves), c.memory.Cost/placement.CostScale, c.memory.LowerBound/placement.CostScale, seconds(took))
		}
	}
	for _, event := range slices.Sorted(maps.Keys(events)) {
		row(fmt.Sprintf("CoMe4ACloud up to %d VMs and %d machines, %d × %s", len(c.memory.Assignment), c.machines, len(moves[event]), event),
			fmt.Sprintf("at most %s and %d moves", seconds(slowest[event]), slices.Max(moves[event])), "", "1 s a decision", slowest[event] < time.Second)
	}
}

func TestProbe(t *testing.T) {
	const slowest, timeout = 3 * time.Second, 6 * time.Second
	servers := sshtest.StartMany(t, shrunk(100))
	hole, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer hole.Close()
	probe := func(name, goal string, allowed time.Duration, silent int, script string, answers int) {
		var hosts strings.Builder
		for i, server := range servers {
			port := server.Port
			if i >= len(servers)-silent {
				port = int(netip.MustParseAddrPort(hole.Addr().String()).Port())
			}
			fmt.Fprintf(&hosts, "%s = { address = %q, port = %d, user = %q }\n", hostName(i), server.Address, port, server.User)
		}
		w := tftest.New(t, cli())
		w.Configure(fmt.Sprintf(`provider "concerto" { credentials = { default = { private_key = file(%q) } } }
		data "concerto_probe" "all" {
		  hosts   = {`+"\n%s"+`}
		  run     = "%s; echo load=1 >>$CONCERTO_OUTPUT"
		  timeout = %q
		}
		output "answers" { value = length(data.concerto_probe.all.values) }`, servers[0].Key.File(t), &hosts, script, timeout))
		w.Init()
		took := medianOf(t, name, *repeat, func() { w.Plan().Says(fmt.Sprint("answers = ", answers)) })
		row(fmt.Sprintf("a plan with a probe of %d hosts, %s", len(servers), name), seconds(took), "", goal, took <= allowed)
	}
	probe("all quick", "", 0, 0, ":", len(servers))
	probe("of which one takes 3 s", "about 3 s", slowest*4/3, 0, fmt.Sprintf("[ $CONCERTO_HOST != h0 ] || sleep %g", slowest.Seconds()), len(servers))
	probe("half silent and half hanging, with a timeout of 6 s", "8 s", timeout+2*time.Second, len(servers)/2, "sleep 100", 0)
}
