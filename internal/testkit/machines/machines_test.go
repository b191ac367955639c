//go:build examples && linux

package machines_test

import (
	"context"
	"os"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestMain(m *testing.M) { os.Exit(tftest.Main(m)) }

func TestMachinesFailAsRealOnesDo(t *testing.T) {
	site := machines.Start(t, "a", "b")
	a, b := site.Machine("a"), site.Machine("b")
	answers := func(m *machines.Machine) bool {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		conn, err := site.Dial(ctx, "tcp", m.HostPort(22))
		if err == nil {
			conn.Close()
		}
		return err == nil
	}

	w := tftest.New(t, tftest.Terraform)
	site.Attach(w)
	w.Configure(`resource "concerto_assembly" "it" {
  name      = "it"
  hosts     = ` + site.Hosts() + `
  types     = { witness = { initial = "off", transitions = { start = { from = "off", to = "on", behavior = "deploy", sudo = true, run = <<-SH
    systemd-run --unit=witness --property=RemainAfterExit=yes --property=ExecStop='/bin/touch /stopped' true
    touch /kept
  SH
  } } } }
  instances = { a = { type = "witness", host = "a", behaviors = ["deploy"] }, b = { type = "witness", host = "b", behaviors = ["deploy"] } }
}`)
	w.Apply()

	a.Run("nft add table inet forgotten")
	a.PowerCycle()
	a.Run(`test -e /kept; test ! -e /stopped; test -z "$(nft list tables)"`)
	b.CutLink()
	b.Reboot()
	b.Run("test -e /stopped")
	if answers(b) {
		t.Fatal("b answers over a cut link")
	}
	b.RestoreLink()
	site.Until("both machines to answer", func() bool { return answers(a) && answers(b) })
	a.Run("python3 -c 'import socket; socket.create_connection((\"" + b.Address + "\", 22))'")
	a.Run("apt-get install -y memcached; systemctl is-active memcached")
}
