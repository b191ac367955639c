//go:build examples && linux

// Package lockout mostly waits, so it stands apart and runs beside the examples that need the machine to themselves.
package lockout

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestMain(m *testing.M) { os.Exit(tftest.Main(m)) }

// accessType sets the three things that decide who can log in. Its undo is the same script, with the previous values.
const accessType = `{
  initial = "absent"
  params  = { for name in ["keys", "port", "rules"] : name => { applied_by = ["install", "configure"] } }
  transitions = {
    install   = { from = "absent", to = "set", run = "true" }
    configure = { from = "set", to = "set", sudo = true, undo = "configure", confirm_within = "5s", run = <<-SH
      echo "$PARAM_KEYS" >/etc/ssh/authorized_keys
      echo "Port $PARAM_PORT" >/etc/ssh/sshd_config.d/port.conf
      systemctl restart ssh
      echo "flush ruleset; table inet door { chain input { type filter hook input priority 0; $PARAM_RULES; }; }" | nft -f -
      echo "$PARAM_KEYS $PARAM_PORT $PARAM_RULES" >>/configured
    SH
    }
  }
}`

func TestOfTwentyLockOutsTwentyRecover(t *testing.T) {
	site := machines.Start(t, "a", "b")
	a, b := site.Machine("a"), site.Machine("b")
	w := tftest.New(t, tftest.Terraform)
	site.Attach(w)
	type access struct{ keys, port, rules string }
	configure := func(c access) string {
		w.Configure(fmt.Sprintf(`resource "concerto_assembly" "it" {
  name      = "access"
  hosts     = %s
  types     = { access = %s }
  instances = { for h in ["a", "b"] : h => { type = "access", host = h, behaviors = ["install"], params = { keys = %q, port = %s, rules = %q } } }
  groups    = { all = { members = ["a", "b"] } }
}`, site.Hosts(), accessType, c.keys, c.port, c.rules))
		return c.keys + " " + c.port + " " + c.rules
	}
	history := func(m *machines.Machine) []string {
		return strings.Split(strings.TrimSpace(m.Run("touch /configured; cat /configured")), "\n")
	}
	good := access{site.Key.Public, "22", "policy accept"}
	open := configure(good)
	w.Apply()
	lockOuts := []access{
		{"nobody", good.port, good.rules},
		{good.keys, "2222", good.rules},
		{good.keys, good.port, "policy drop"},
		{good.keys, good.port, "ct state established accept; tcp dport 22 drop"},
		{good.keys, good.port, "tcp dport 22 reject with tcp reset"},
	}
	for round := range 20 {
		locked, killed := configure(lockOuts[round%len(lockOuts)]), round%2 == 1
		last := func() string { lines := history(a); return lines[len(lines)-1] }
		apply := w.Start("apply", "-auto-approve")
		apply.Until("the lock-out", func() bool { return last() == locked })
		if killed {
			apply.Kill()
			site.Until("the host's own undo", func() bool { return last() == open })
			// The next apply collects the action, and does not try the change again.
			apply = w.Start("apply", "-auto-approve")
		}
		apply.Wait().Fails("Action a.configure failed", "no new log-in confirmed it within 5s", "the host has run its undo")
		if lines := history(a); len(lines) != 2*(round+1) || last() != open || history(b)[0] != "" {
			t.Fatalf("after lock-out %d, a has had %q, and b %q", round+1, lines, history(b))
		}
	}
	// This one cuts the connection that runs it, but lets new ones in.
	good.rules = "ct state established ct mark 0 drop; ct state new ct mark set 1"
	open = configure(good)
	w.Apply()
	for _, m := range []*machines.Machine{a, b} {
		if lines := history(m); lines[len(lines)-1] != open {
			t.Errorf("a change that was confirmed is not in effect: %q", lines)
		}
	}
	w.ExpectEmptyPlan()
}
