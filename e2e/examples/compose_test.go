//go:build examples && linux

package examples

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// composeExample has examples/compose, yet to be applied.
func composeExample(t *testing.T, cli tftest.CLI) (*tftest.Workspace, *machines.Site) {
	t.Helper()
	site := machines.Start(t, "front", "a", "b", "c")
	a, b, c := site.Machine("a"), site.Machine("b"), site.Machine("c")
	w := copyExample(t, cli, "compose")
	site.Attach(w)
	w.Env = append(w.Env, "TF_VAR_password="+password)
	w.Write("terraform.tfvars", fmt.Sprintf("addresses = { front = %q, a = %q, b = %q, c = %q }\nregistry = \"localhost\"\ncommand = %q\n",
		site.Machine("front").Address, a.Address, b.Address, c.Address, machines.ComposeCommand))
	loadShopImages(t, a, b, c)
	return w, site
}

func TestComposeExample(t *testing.T) {
	t.Parallel()
	w, site := composeExample(t, tftest.Terraform)
	a, b, c := site.Machine("a"), site.Machine("b"), site.Machine("c")
	table := newTimings(t)
	containers := func() [3]string {
		return [3]string{lifeOf(a, "shop-web-1"), lifeOf(b, "shop-web-1"), lifeOf(c, "shop-db-1")}
	}
	redis := func(command string) string {
		return strings.Join(strings.Fields(c.Run("podman exec shop-db-1 redis-cli "+command)), " ")
	}

	w.Apply(stageFile("1-deploy")).Omits(advice...)
	table.add("deploy", w.State(), "")
	w.ExpectEmptyPlan(stageFile("1-deploy")).Omits("Warning")
	orders := startOrders(t, site, "http://"+site.Machine("front").HostPort(80)+"/orders")
	expect(t, "answers", orders.next(t), "shop/1 Welcome to the shop")
	expect(t, "volumes", c.Run("podman volume ls -q"), "shop_orders")
	a.Run("cd /var/lib/concerto/shop; DB_PASSWORD=any " + machines.ComposeCommand + " logs web | grep 'release 1 serves'")
	first := containers()

	w.Apply(stageFile("2-upgrade"))
	table.add("upgrade", w.State(), "")
	expect(t, "answers after the upgrade", orders.next(t), "shop/2 Welcome to the shop")
	expect(t, "the database", containers()[2], first[2])
	expect(t, "migrations", redis("lrange migrations 0 -1"), "1 2")
	second := containers()

	w.TryApply(stageFile("3-missing")).Fails("cannot be had", "Still down: nothing")
	expect(t, "containers after a missing image", containers(), second)

	w.TryApply(stageFile("4-unhealthy")).Fails("shop-web-1 is running, unhealthy", "Reverted", "Still down: nothing")
	expect(t, "answers after the revert", orders.next(t), "shop/2 Welcome to the shop")
	expect(t, "the second host", containers()[1], second[1])
	expect(t, "the first host's image", a.Run("podman inspect --format '{{.ImageName}}' shop-web-1"), "localhost/shop:2")
	// The migration was not reverted, so taking the edit back is a change of it.
	w.Apply(stageFile("2-upgrade"))
	expect(t, "migrations", redis("lrange migrations 0 -1"), "1 2 sick 2")

	w.Write("web.env", "GREETING=Good morning\n")
	w.Apply(stageFile("2-upgrade"))
	table.add("env file", w.State(), "")
	expect(t, "answers with another env file", orders.next(t), "shop/2 Good morning")
	expect(t, "the database", containers()[2], first[2])
	expect(t, "migrations", redis("llen migrations"), "4")
	if state := w.Read("terraform.tfstate"); strings.Contains(state, "Good morning") || strings.Contains(state, "p4ss") {
		t.Fatal("the state holds the env file or the password")
	}

	// Terraform is killed while the first host changes.
	before := containers()
	apply := w.Start("apply", "-auto-approve", stageFile("5-upgrade"))
	apply.Until("the first host to change", func() bool { return lifeOf(a, "shop-web-1") != before[0] })
	apply.Kill()
	w.Apply(stageFile("5-upgrade"))
	expect(t, "answers after the kill", orders.next(t), "shop/3 Good morning")
	expect(t, "migrations", redis("lrange migrations 4 -1"), "3")
	last := orders.stop(t)
	t.Logf("%d orders, of which none failed", last)

	a.Run("podman rm --force --time 0 shop-web-1")
	b.Run("podman stop --time 0 shop-web-1")
	w.Apply(stageFile("5-upgrade")).Says("shop.web.a", "shop.web.b")
	table.add("repair", w.State(), "")

	// Two hosts lose their power while the first changes.
	before = containers()
	apply = w.Start("apply", "-auto-approve", stageFile("2-upgrade"))
	apply.Until("the first host to change", func() bool { return lifeOf(a, "shop-web-1") != before[0] })
	a.PowerCycle()
	c.PowerCycle()
	apply.Wait()
	w.Apply(stageFile("2-upgrade"))
	w.ExpectEmptyPlan(stageFile("2-upgrade"))
	expect(t, "orders after the power cut", redis("get orders"), strconv.Itoa(last))
	expect(t, "containers", a.Run("podman ps -a --format '{{.Names}}'"), "shop-web-1")
	orders = startOrders(t, site, orders.url)
	expect(t, "answers after the power cut", orders.next(t), "shop/2 Good morning")
	last = orders.stop(t)

	w.Run("destroy", "-auto-approve", stageFile("2-upgrade")).Fails("protect", "shop.db.c")
	w.Apply(stageFile("2-upgrade"), "-var=protect=false")
	w.Destroy(stageFile("2-upgrade"), "-var=protect=false")
	expect(t, "what is left", a.Run("podman ps -aq; podman network ls -q --filter name=shop; find /var/lib/concerto/shop -type f"), "")
	w.Apply(stageFile("2-upgrade"))
	expect(t, "orders after a destroy", redis("get orders"), strconv.Itoa(last))
}

// lifeOf differs once a container has been stopped, restarted or made anew.
func lifeOf(m *machines.Machine, container string) string {
	life, _ := m.Try("podman inspect --format '{{.Id}} {{.State.StartedAt}} {{.State.Status}}' " + container)
	return life
}

// loadShopImages stands in for a registry.
func loadShopImages(t *testing.T, hosts ...*machines.Machine) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "shop")
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", program, "./examples/compose/shop")
	build.Dir, build.Env = tftest.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, m := range hosts {
		m.InstallCompose()
		m.Copy(program, "/root/shop")
		m.Run(`for release in 1 2 3 sick; do
  tar -C /root -c shop | podman import -q --change "ENV RELEASE=$release" --change 'ENTRYPOINT ["/shop"]' - localhost/shop:$release
done`)
	}
	hosts[len(hosts)-1].Run(`programs='/usr/bin/redis-server /usr/bin/redis-cli'
tar -ch $programs $(ldd $programs | grep -o '/[^ :]* ' | sort -u) 2>/dev/null | podman import -q --change 'ENV PATH=/usr/bin' - docker.io/library/redis:7`)
}

// orderStream posts orders one after the other.
type orderStream struct {
	url string
	end func()

	mu      sync.Mutex
	answers []string
	last    int
	failure error
}

func startOrders(t *testing.T, site *machines.Site, url string) *orderStream {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var sender sync.WaitGroup
	s := &orderStream{url: url, end: func() { cancel(); sender.Wait() }}
	t.Cleanup(s.end)
	client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DialContext: site.Dial, DisableKeepAlives: true}}
	sender.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
			answer, number, err := postOrder(client, url)
			s.mu.Lock()
			if s.answers, s.last = append(s.answers, answer), max(s.last, number); err != nil {
				s.failure = err
			}
			s.mu.Unlock()
		}
	})
	return s
}

func postOrder(client *http.Client, url string) (answer string, number int, err error) {
	response, err := client.Post(url, "text/plain", nil)
	if err != nil {
		return "", 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return "", 0, fmt.Errorf("%s: %s (%v)", response.Status, body, err)
	}
	greeting, digits, _ := strings.Cut(strings.TrimSpace(string(body)), ": order ")
	number, err = strconv.Atoi(digits)
	return response.Header.Get("Server") + " " + greeting, number, err
}

// next is what the next orders are answered with. It fails the test if they differ, or if any order has failed.
func (s *orderStream) next(t *testing.T) string {
	t.Helper()
	seen := func() []string {
		s.mu.Lock()
		defer s.mu.Unlock()
		check(t, s.failure)
		return s.answers
	}
	first := len(seen()) + 1
	for len(seen()) < first+8 {
		time.Sleep(20 * time.Millisecond)
	}
	answers := seen()[first:]
	for _, answer := range answers {
		expect(t, "an answer", answer, answers[0])
	}
	return answers[0]
}

// stop returns the number of the last order.
func (s *orderStream) stop(t *testing.T) int {
	t.Helper()
	s.end()
	check(t, s.failure)
	return s.last
}
