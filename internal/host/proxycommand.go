package host

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"
)

const maxProxyComplaint = 1000

func proxyCommandOf(t Target, options sshOptions) (string, error) {
	line, err := expandProxyTokens(options.one("proxycommand"), t, options)
	if line != "" && options.one("proxyusefdpass") == "yes" {
		err = errors.New("ProxyUseFdpass is not supported")
	}
	if err != nil {
		return "", fmt.Errorf("ProxyCommand in ssh_config_file: %w", err)
	}
	return line, nil
}

// proxyConn is the standard input and output of a ProxyCommand.
type proxyConn struct {
	net.Conn
	// ended is closed once the fields below are final.
	ended     chan struct{}
	exitCode  int
	complaint lastBytes
}

// lastBytes keeps the end of what is written to it.
type lastBytes []byte

func (b *lastBytes) Write(more []byte) (int, error) {
	all := append(*b, more...)
	*b = all[max(0, len(all)-maxProxyComplaint):]
	return len(more), nil
}

func startProxyCommand(line string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	c := &proxyConn{Conn: ours, ended: make(chan struct{})}
	command := exec.Command(cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", "exec "+line)
	command.Stderr = &c.complaint
	// A daemon that the command leaves behind, such as a ControlMaster, may keep stderr open.
	command.WaitDelay = 100 * time.Millisecond
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	if err := cmp.Or(inErr, outErr, command.Start()); err != nil {
		return nil, fmt.Errorf("starting ProxyCommand: %w", err)
	}
	go func() {
		_, _ = io.Copy(stdin, theirs)
		// The command has closed its input, or this side has hung up.
		_, _ = io.Copy(io.Discard, theirs)
		_ = stdin.Close()
		_ = stdout.Close()
		_ = command.Process.Kill()
	}()
	go func() {
		_, _ = io.Copy(theirs, stdout)
		_ = stdin.Close()
		_ = command.Wait()
		c.exitCode = command.ProcessState.ExitCode()
		close(c.ended)
		_ = theirs.Close()
	}()
	return c, nil
}

// failure explains a broken handshake by the command's own words, if it has ended with an error.
func (c *proxyConn) failure(handshake error) error {
	select {
	case <-c.ended:
	default:
		return unreachable(handshake)
	}
	if c.exitCode <= 0 {
		return unreachable(handshake)
	}
	err := fmt.Errorf("ProxyCommand exited with %d: %s", c.exitCode, strings.Join(strings.Fields(string(c.complaint)), " "))
	// The shell could not run it, and waiting will not change that.
	if c.exitCode == 126 || c.exitCode == 127 {
		return err
	}
	return unreachable(err)
}
