//go:build unix

package host

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// A program that inherited these would take itself for a Terraform plugin.
var handshakeVariables = []string{
	"TF_PLUGIN_MAGIC_COOKIE", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_CLIENT_CERT", "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT",
	"PLUGIN_UNIX_SOCKET_DIR", "PLUGIN_UNIX_SOCKET_GROUP", "PLUGIN_MULTIPLEX_GRPC",
}

func localShell() (*shell, error) {
	command := exec.Command("/bin/sh")
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(handshakeVariables, name)
	})
	// Out of reach of Ctrl-C. The shell ends when its input does.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	stderr, errErr := command.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	return &shell{stdin, stdout, stderr, func() {
		_ = stdin.Close()
		_ = stdout.Close()
		go func() { _ = command.Wait() }()
	}}, nil
}
