//go:build unix

package host

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A program that inherited these would take itself for a Terraform plugin.
var handshakeVariables = []string{
	"TF_PLUGIN_MAGIC_COOKIE", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_CLIENT_CERT", "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT",
	"PLUGIN_UNIX_SOCKET_DIR", "PLUGIN_UNIX_SOCKET_GROUP", "PLUGIN_MULTIPLEX_GRPC",
}

func (t local) Shell(context.Context, time.Duration) (*Shell, error) {
	root, err := filepath.Abs(t.dir)
	if err != nil || t.dir == "" {
		return nil, errors.Join(errors.New("no directory for the files of local actions"), err)
	}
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
	return &Shell{Stdin: stdin, Stdout: stdout, Stderr: stderr, Root: root, Close: func() {
		_ = stdin.Close()
		_ = stdout.Close()
		go func() { _ = command.Wait() }()
	}}, nil
}
