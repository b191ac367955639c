package sshtest

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

const unprivilegedID = 54321

// Service is an account without a login shell or a home, on each server that has a Password.
const Service = "service"

// Colleague is a second account that can log in.
const Colleague = "colleague"

func (o Options) ownAccount() bool {
	return o.Dropbear || o.LoginShell != "" || o.Password != ""
}

// prepareNamespace writes the files that inNamespace mounts over the system's.
func (s *Server) prepareNamespace() {
	o := s.options
	must(s.t, os.Chmod(s.dir, 0o755))
	s.newBootID()
	if o.Sh == "busybox" {
		must(s.t, os.Mkdir(s.path("bin"), 0o755))
		run(s.t, tool(s.t, "busybox"), "--install", "-s", s.path("bin"))
	}
	if !o.ownAccount() {
		return
	}
	s.User = "deploy"
	uid, gid, hash, shell := os.Getuid(), os.Getgid(), "*", "/bin/sh"
	if o.LoginShell != "" {
		shell = tool(s.t, o.LoginShell)
	}
	if o.Password != "" {
		if uid != 0 {
			s.t.Skip("only root can set up an account with a password")
		}
		hashed, err := bcrypt.GenerateFromPassword([]byte(o.Password), bcrypt.MinCost)
		must(s.t, err)
		uid, gid, hash = unprivilegedID, unprivilegedID, string(hashed)
		if o.Colleague {
			run(s.t, "cp", "-R", s.Home, s.path(Colleague))
			run(s.t, "chown", "-R", fmt.Sprintf("%d:%d", uid+2, gid), s.path(Colleague))
		}
		run(s.t, "chown", "-R", fmt.Sprintf("%d:%d", uid, gid), s.Home)
		s.write("sudoers", "Defaults !fqdn, !syslog, timestamp_timeout=0\n"+o.Sudoers+"\n")
		s.write("shadow", "root:*:20000::::::\ndeploy:"+hash+":20000::::::\n"+Service+":*:20000::::::\n"+Colleague+":*:20000::::::\n")
	}
	s.write("passwd", fmt.Sprintf("deploy:%s:%d:%d::%s:%s\nroot:x:0:0::%s:/bin/sh\nsshd:x:65533:65534::/run/sshd:/bin/false\n", hash, uid, gid, s.Home, shell, s.Home)+
		fmt.Sprintf("%s:x:%[2]d:%[2]d::/nonexistent:/bin/false\n", Service, unprivilegedID+1)+
		fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", Colleague, unprivilegedID+2, unprivilegedID, s.path(Colleague)))
	must(s.t, os.Chmod(s.path("passwd"), 0o644))
}

func (s *Server) newBootID() {
	must(s.t, os.WriteFile(s.path("boot_id"), []byte(rand.Text()+"\n"), 0o644))
}

// inNamespace wraps a command in the mounts that the options ask for.
func (s *Server) inNamespace(command []string) []string {
	o := s.options
	var steps []string
	bind := func(from, to string) { steps = append(steps, fmt.Sprintf("mount --bind '%s' '%s'", from, to)) }
	root := os.Getuid() == 0
	_, err := os.Stat("/run/sshd")
	// Scripts that run as root must not find this computer's systemd, or they would give it units.
	_, noSystemd := os.Stat("/run/systemd/system")
	if root && (err != nil || o.Password != "" || noSystemd == nil) {
		steps = append(steps, "mount -n -t tmpfs -o mode=755 none /run", "mkdir /run/sshd")
	}
	if o.ownAccount() {
		bind(s.path("passwd"), "/etc/passwd")
	}
	if o.Password != "" {
		tool(s.t, "sudo")
		bind(s.path("shadow"), "/etc/shadow")
		bind(s.path("sudoers"), "/etc/sudoers")
	}
	if o.Rebootable {
		bind(s.path("boot_id"), "/proc/sys/kernel/random/boot_id")
	}
	if o.NoExec {
		for _, dir := range []string{"/tmp", s.Home} {
			steps = append(steps, fmt.Sprintf("mount --rbind '%[1]s' '%[1]s'; mount -o remount,bind,noexec '%[1]s'", dir))
		}
	}
	if o.HomeSize != "" {
		steps = append(steps, fmt.Sprintf("cp -a '%[1]s/.ssh' '%[2]s'; mount -t tmpfs -o size=%[3]s none '%[1]s'; cp -a '%[2]s/.ssh' '%[1]s'", s.Home, s.dir, o.HomeSize))
	}
	if o.Sh != "" {
		bind(tool(s.t, o.Sh), "/bin/sh")
	}
	if len(steps) == 0 {
		return command
	}
	wrapper, last := []string{tool(s.t, "unshare"), "--mount"}, `exec "$@"`
	if !root {
		// Mounting takes root in a user namespace, and the server must not believe that it is root.
		wrapper = append(wrapper, "--map-root-user")
		last = fmt.Sprintf(`exec unshare --map-user=%d --map-group=%d "$@"`, os.Getuid(), os.Getgid())
	}
	return append(append(wrapper, "/bin/sh", "-ec", strings.Join(append(steps, last), "\n"), "sh"), command...)
}
