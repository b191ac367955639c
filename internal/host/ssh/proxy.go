package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"terraform-provider-concerto/internal/host"
)

const maxJumps = 16

// jumps returns the last machine of a target's ProxyJump chain, or nil. As in OpenSSH, only the
// first hop's own ProxyJump counts.
func (d *dialer) jumps(ctx context.Context, t host.Target, options sshOptions, depth int) (*server, error) {
	chain, err := expandProxyTokens(options.one("proxyjump"), t, options)
	switch {
	case err != nil:
		return nil, fmt.Errorf("ProxyJump in ssh_config_file: %w", err)
	case chain == "":
		return nil, nil
	case depth > maxJumps:
		return nil, errors.New("ProxyJump in ssh_config_file leads in a circle")
	}
	var last *server
	for text := range strings.SplitSeq(chain, ",") {
		hop, err := parseHop(text)
		if err != nil {
			return nil, fmt.Errorf("ProxyJump in ssh_config_file: %w", err)
		}
		if last == nil {
			own, err := d.askOpenSSH(ctx, hop)
			if err != nil {
				return nil, err
			}
			if last, err = d.jumps(ctx, hop, own, depth+1); err != nil {
				return nil, err
			}
		}
		last = d.serverBehind(last, hop)
	}
	return last, nil
}

// parseHop reads [ssh://][user@]host[:port]. It is no URL: "ssh -G" also puts IPv4 addresses in brackets.
func parseHop(text string) (hop host.Target, err error) {
	text, isURI := strings.CutPrefix(text, "ssh://")
	if at := strings.LastIndex(text, "@"); at >= 0 {
		hop.User, text = text[:at], text[at+1:]
	}
	if isURI {
		text = strings.TrimSuffix(text, "/")
		if hop.User, err = url.QueryUnescape(hop.User); err != nil {
			return host.Target{}, err
		}
	}
	hop.Address = strings.Trim(text, "[]")
	if address, port, notSplit := net.SplitHostPort(text); notSplit == nil {
		hop.Address = address
		hop.Port, err = strconv.Atoi(port)
	}
	return hop, err
}

const maxProxyComplaint = 1000

func proxyCommandOf(t host.Target, options sshOptions) (string, error) {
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
	// exitCode is set once the complaint is whole.
	exitCode  atomic.Int64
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
	c := &proxyConn{Conn: ours}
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
		c.exitCode.Store(int64(command.ProcessState.ExitCode()))
		_ = theirs.Close()
	}()
	return c, nil
}

// failure explains a broken handshake by the command's own words, if it has ended with an error.
func (c *proxyConn) failure(handshake error) error {
	exitCode := c.exitCode.Load()
	if exitCode <= 0 {
		return host.Unreachable(handshake)
	}
	err := fmt.Errorf("ProxyCommand exited with %d: %s", exitCode, strings.Join(strings.Fields(string(c.complaint)), " "))
	// The shell could not run it, and waiting will not change that.
	if exitCode == 126 || exitCode == 127 {
		return err
	}
	return host.Unreachable(err)
}
