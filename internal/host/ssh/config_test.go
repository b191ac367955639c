package ssh

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/host"
)

func put(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheAccountsOwnFileIsLeftToSSH(t *testing.T) {
	home := t.TempDir()
	own, other := put(t, home+"/.ssh/config", ""), put(t, home+"/other", "")
	for file, want := range map[string][]string{own: nil, home + "/.ssh/../.ssh/config": nil, other: {"-F", other}} {
		if got, _, err := configArguments(file, home); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %q, %v", file, got, err)
		}
	}
}

func TestTheSystemsConfigurationFollowsTheUsualFile(t *testing.T) {
	home, bin := t.TempDir()+"/a [b]", t.TempDir()
	program, err := exec.LookPath("ssh")
	if err != nil {
		t.Fatal(err)
	}
	// The real ssh, in a mount namespace with a system file of the test's own.
	system := put(t, bin+"/system", "Host *\nProxyJump gate\nUser system\nRevokedHostKeys /revoked\n")
	put(t, bin+"/ssh", "#!/bin/sh\nexec unshare -rm sh -c 'mount --bind "+system+" /etc/ssh/ssh_config && exec "+program+` "$@"' ssh "$@"`)
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("HOME", home)
	const own = "Host box\nUser own\nHost another\nPort 1\n"
	put(t, home+"/.ssh/config", own)
	for file, want := range map[string]string{"~/.ssh/config": "own,gate,/revoked", put(t, home+"/other", own): "own,,"} {
		options, err := (&dialer{settings: host.Settings{SSHConfigFile: file}}).askOpenSSH(t.Context(), host.Target{Address: "box"})
		got := strings.Join([]string{options.one("user"), options.one("proxyjump"), options.one("revokedhostkeys")}, ",")
		if err != nil || got != want {
			t.Errorf("%s gives %q, %v; want %q", file, got, err, want)
		}
	}
}
