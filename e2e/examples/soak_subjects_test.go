//go:build examples && soak && linux

package examples

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// keepAsking sends traffic until the test ends.
func keepAsking(t *testing.T, ask func()) {
	t.Helper()
	ctx, stop := context.WithCancel(context.Background())
	var client sync.WaitGroup
	client.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			ask()
		}
	})
	t.Cleanup(func() { stop(); client.Wait() })
}

func differs[T comparable](what string, got, want T) error {
	if got == want {
		return nil
	}
	return fmt.Errorf("%s: got %v, want %v", what, got, want)
}

// good is a change that is meant to succeed.
func good(edit func(round int)) change {
	return func(round int) func() {
		edit(round)
		return nil
	}
}

func soakedWebApp(t *testing.T, cli tftest.CLI) subject {
	t.Helper()
	app := newWebApp(t, cli, "a", "b")
	release, serial, key, nginx := 1, int64(1), "first-api-key", app.Read("nginx.conf")
	app.soak(`"1s"`)
	for _, m := range app.site.Machines {
		keepAsking(t, func() { app.get("https://"+m.Address, "") })
	}
	hosts := app.site.Machines
	newRelease := func(round int) { release = round + 1; app.release(release, "") }
	newKey := func(round int) { key = fmt.Sprint("api-key-", round); app.setKey(key) }
	newCertificate := func(round int) { serial = int64(round + 1); app.certify(serial) }
	return subject{
		Workspace: app.Workspace, site: app.site, paired: "hosts", firstEvents: 36,
		changes: map[string]change{
			"hosts": good(func(int) {
				hosts = app.site.Machines[:len(hosts)%2+1]
				app.Write("terraform.tfvars", "hosts = "+machines.Hosts(hosts...))
			}),
			"release": good(newRelease), "secret": good(newKey), "certificate": good(newCertificate),
			"all at once": good(func(round int) { newRelease(round); newKey(round); newCertificate(round) }),
			"release that dies": func(round int) func() {
				app.release(round+1, diesAtOnce)
				return func() { app.release(release, "") }
			},
			"broken nginx file": func(round int) func() {
				app.Write("nginx.conf", fmt.Sprintf("%snonsense %d;\n", nginx, round))
				return func() { app.Write("nginx.conf", nginx) }
			},
		},
		serves: func() (err error) {
			for _, m := range hosts {
				want := reply{http.StatusOK, fmt.Sprintf("release %d on %s", release, m.Name), serial}
				err = errors.Join(err, differs("the orders on "+m.Name, app.get("https://"+m.Address+"/orders", key), want))
			}
			return err
		},
		keepsWrites: func() {}, // The shop stores nothing.
	}
}

func soakedCompose(t *testing.T, cli tftest.CLI) subject {
	t.Helper()
	w, site := composeExample(t, cli)
	release, greeting, project, database := 1, "Welcome to the shop", w.Read("compose.yaml"), 10000
	use := func(tag string) { w.Write("release.auto.tfvars", fmt.Sprintf("release = %q\n", tag)) }
	use("1")

	// Redis numbers the orders, so a number that comes again belongs to an order that it has lost.
	var mu sync.Mutex
	var numbers []int
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DialContext: site.Dial, DisableKeepAlives: true}}
	order := func(server string) (string, error) {
		answer, number, err := postOrder(client, "http://"+server+"/orders")
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			numbers = append(numbers, number)
		}
		return answer, err
	}
	front := site.Machine("front").HostPort(80)
	keepAsking(t, func() { _, _ = order(front) }) // A machine may be away.
	return subject{
		Workspace: w, site: site, firstEvents: 30,
		changes: map[string]change{
			// A host keeps three images, and there is no registry to bring a fourth back.
			"release": good(func(int) { release = release%2 + 1; use(strconv.Itoa(release)) }),
			"env file": good(func(round int) {
				greeting = fmt.Sprint("Offer ", round)
				w.Write("web.env", "GREETING="+greeting+"\n")
			}),
			"database": good(func(round int) {
				database = 1000 + round
				w.Write("compose.yaml", strings.Replace(project, "redis-server,", fmt.Sprintf(`redis-server, --maxclients, "%d",`, database), 1))
			}),
			"sick release": func(int) func() {
				use("sick")
				return func() { use(strconv.Itoa(release)) }
			},
		},
		serves: func() error {
			limit, _ := site.Machine("c").Try("podman exec shop-db-1 redis-cli config get maxclients | tail -n 1")
			err := differs("maxclients", limit, strconv.Itoa(database))
			for _, server := range []string{site.Machine("a").HostPort(8080), site.Machine("b").HostPort(8080), front} {
				answer, failure := order(server)
				err = errors.Join(err, failure, differs("an order at "+server, answer, fmt.Sprintf("shop/%d %s", release, greeting)))
			}
			return err
		},
		keepsWrites: func() {
			mu.Lock()
			defer mu.Unlock()
			expect(t, "different numbers among the orders", len(slices.Compact(slices.Sorted(slices.Values(numbers)))), len(numbers))
		},
	}
}

func soakedPostgreSQL(t *testing.T, cli tftest.CLI) subject {
	t.Helper()
	s := exampleShop(t, cli)
	memory, connections, primary, nodes := 4096, 100, 0, s.nodes
	configure := func(more string) {
		s.edit("db.settings", fmt.Sprintf("{ work_mem = %d, max_connections = %d, %s }", memory, connections, more))
	}
	return subject{
		Workspace: s.Workspace, site: s.rack.site, paired: "drain", firstEvents: 110,
		changes: map[string]change{
			"drain": good(func(round int) {
				states, drained := "{}", round%len(nodes)
				if len(s.nodes) < len(nodes) {
					s.nodes = nodes
				} else {
					states, s.nodes = fmt.Sprintf(`{ %s = "drained" }`, nodes[drained]), slices.Concat(nodes[:drained], nodes[drained+1:])
				}
				s.Write("states.auto.tfvars", "states = "+states)
			}),
			"reload":  good(func(round int) { memory = 4096 + round; configure("") }),
			"restart": good(func(round int) { connections = 100 + round; configure("") }),
			"switchover": good(func(int) {
				primary = (primary + 1) % len(s.nodes)
				s.edit("db.primary", strconv.Quote(s.nodes[primary]))
			}),
			"pooler": good(func(round int) { s.edit("pooler.settings", fmt.Sprintf("{ default_pool_size = %d }", 20+round)) }),
			"secret": good(func(round int) { s.Env = append(s.Env, fmt.Sprint("TF_VAR_replication_password=replication-", round)) }),
			"setting that cannot start": func(int) func() {
				configure(`shared_preload_libraries = "missing"`)
				return func() { configure("") }
			},
		},
		serves: func() error {
			const settings = "SELECT string_agg(setting, ' ' ORDER BY name) FROM pg_settings WHERE name IN ('work_mem', 'max_connections')"
			if s.stopWriting == nil {
				if answer, err := s.try("shop", s.pooler+"/shop", "SELECT"); err != nil {
					return fmt.Errorf("%w: %s", err, answer)
				}
				s.startWriting()
			}
			answer, _ := s.try("shop", s.pooler+"/shop", fmt.Sprintf("INSERT INTO writes VALUES (%d)", s.lastID.Add(1)))
			err := differs("a write through the pooler", answer, "")
			for _, node := range s.nodes {
				answer, _ = s.try("shop", s.server(node)+"/shop", settings)
				err = errors.Join(err, differs("the settings of "+node, answer, fmt.Sprintf("%d %d", connections, memory)))
			}
			return err
		},
		keepsWrites: s.awaitEveryRow,
	}
}
