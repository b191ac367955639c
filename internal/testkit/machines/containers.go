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
	program, err := os.ReadFile(path)
	must(t, err)
	pid, err := m.initPid()
	must(t, err)
	must(t, os.WriteFile("/proc/"+pid+"/root/usr/local/bin/docker-compose", program, 0o755))
	// The machine's own disk is an overlay, and it has no controllers to hand on.
	m.Run(`printf '[containers]\ncgroups = "disabled"\n' >/etc/containers/containers.conf
printf '[storage]\ndriver = "vfs"\nrunroot = "/run/containers/storage"\ngraphroot = "/var/lib/containers/storage"\n' >/etc/containers/storage.conf
systemctl enable -q --now podman.socket
systemctl enable -q podman-restart.service`)
}
