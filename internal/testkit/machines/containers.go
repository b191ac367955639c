//go:build linux

package machines

import (
	"os"
	"os/exec"
)

// ComposeCommand is Compose on a machine after InstallCompose.
const ComposeCommand = "DOCKER_HOST=unix:///run/podman/podman.sock docker-compose"

// InstallCompose gives the machine this computer's docker-compose, and Podman as its engine.
func (m *Machine) InstallCompose() {
	t := m.site.t
	t.Helper()
	path, err := exec.LookPath("docker-compose")
	must(t, err)
	m.Copy(path, "/usr/local/bin/docker-compose")
	// The machine's own disk is an overlay, and it has no controllers to hand on.
	m.Run(`printf '[containers]\ncgroups = "disabled"\n' >/etc/containers/containers.conf
printf '[storage]\ndriver = "vfs"\nrunroot = "/run/containers/storage"\ngraphroot = "/var/lib/containers/storage"\n' >/etc/containers/storage.conf
systemctl enable -q --now podman.socket
systemctl enable -q podman-restart.service`)
}

// Copy puts a program of this computer on the machine.
func (m *Machine) Copy(from, to string) {
	t := m.site.t
	t.Helper()
	program, err := os.ReadFile(from)
	must(t, err)
	pid, err := m.initPid()
	must(t, err)
	must(t, os.WriteFile("/proc/"+pid+"/root"+to, program, 0o755))
}
