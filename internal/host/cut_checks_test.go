package host_test

import (
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
)

func TestALockClearsTheChecksThatAPowerCutEnded(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	spaces := filepath.Join(server.Home, ".concerto/spaces")
	boot := read(t, "/proc/sys/kernel/random/boot_id")
	for space, since := range map[string]string{"check.cut": "earlier\n", "check.running": boot, "shop": "earlier\n"} {
		must(t, os.MkdirAll(filepath.Join(spaces, space), 0o700))
		write(t, filepath.Join(spaces, space, "one.run"), "work.one "+since)
	}
	must(t, machine(t, targetOf(server)).Lock(t.Context(), "shop", "me"))
	for space, stays := range map[string]bool{"check.cut": false, "check.running": true, "shop": true} {
		_, err := os.Stat(filepath.Join(spaces, space))
		equal(t, err == nil, stays)
	}
}
