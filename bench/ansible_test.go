//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/sshtest"
)

// ansibleHost is reached on loopback.
type ansibleHost struct {
	port                int
	user, home, hostKey string
}

// ansible is a directory with an inventory and tuned settings.
type ansible struct{ dir string }

func newAnsible(t *testing.T, hosts []ansibleHost, key *sshtest.Key, python string) ansible {
	dir, err := os.MkdirTemp("", "ansible") //nolint:usetesting // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var inventory, knownHosts strings.Builder
	for i, h := range hosts {
		fmt.Fprintf(&inventory, "%s ansible_host=127.0.0.1 ansible_port=%d ansible_user=%s ansible_remote_tmp=%s\n", hostName(i), h.port, h.user, h.home)
		fmt.Fprintf(&knownHosts, "[127.0.0.1]:%d %s\n", h.port, h.hostKey)
	}
	// The kept connections end with the servers. The default key exchange costs many times this one.
	settings := fmt.Sprintf(`[defaults]
inventory = inventory
forks = %d
timeout = 120
interpreter_python = %s
private_key_file = %s
[ssh_connection]
pipelining = true
transfer_method = piped
ssh_args = -F /dev/null -o ControlMaster=auto -o ControlPersist=10m -o UserKnownHostsFile=%s/known_hosts -o IdentitiesOnly=yes -o KexAlgorithms=curve25519-sha256
`, len(hosts), python, key.File(t), dir)
	for name, text := range map[string]string{"ansible.cfg": settings, "inventory": inventory.String(), "known_hosts": knownHosts.String()} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return ansible{dir}
}

// play times a playbook, and returns what it has printed.
func (a ansible) play(t *testing.T, playbook string, args ...string) (took time.Duration, printed string) {
	must(t, os.WriteFile(filepath.Join(a.dir, "play.yml"), []byte(playbook), 0o600))
	command := exec.Command("ansible-playbook", append([]string{"play.yml"}, args...)...)
	command.Dir, command.Env = a.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + a.dir, "LC_ALL=C.UTF-8"}
	took = timed(t, "ansible-playbook", func() {
		output, err := command.CombinedOutput()
		if printed = string(output); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	})
	return took, printed
}
