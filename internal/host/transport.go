package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// Transport is all that the protocol needs of the way to a machine. Its methods are safe for concurrent use.
type Transport interface {
	// Shell tries once to start a shell.
	Shell(ctx context.Context) (*Shell, error)
	HostKeys() []string
	String() string
	Close()
}

// Shell is a /bin/sh that reads its commands from standard input.
type Shell struct {
	Stdin          io.WriteCloser
	Stdout, Stderr io.Reader
	Close          func()
	// Root, if set, holds the machine's files in place of ~/.concerto.
	Root string
}

// Credentials log in. Without a key or password, the agent and the usual key files do.
type Credentials struct {
	PrivateKey, Passphrase, Certificate, Password, SudoPassword string
}

// Target says how to reach a machine.
type Target struct {
	Local   bool
	Address string
	// Port is 0 for the SSH configuration's, or 22.
	Port int
	User string
	// HostKey comes from the configuration, and wins over PinnedKey, which
	// comes from an earlier apply. Both are in authorized_keys form.
	HostKey, PinnedKey string
	// Rebuilt marks a new machine at a known address. A stale known_hosts entry
	// does not block it, unless host keys are strict.
	Rebuilt     bool
	Credentials Credentials
	Bastion     *Target
	// ConnectTimeout is how long to keep trying, also to reconnect; 5 minutes by default.
	ConnectTimeout time.Duration
}

// RetryError is a refusal that may pass, and when to try again.
type RetryError struct {
	Cause error
	After time.Duration
}

func (e *RetryError) Error() string { return e.Cause.Error() }
func (e *RetryError) Unwrap() error { return e.Cause }

// Unreachable keeps only the text of its cause, so that an inner deadline is not taken for the caller's.
func Unreachable(cause error) error {
	if errors.Is(cause, context.DeadlineExceeded) {
		return fmt.Errorf("%w: no answer in time", ErrUnreachable)
	}
	return fmt.Errorf("%w: %s", ErrUnreachable, cause.Error())
}

// local is the transport to this machine, whose files are in dir.
type local struct{ dir string }

func (local) HostKeys() []string { return nil }
func (local) String() string     { return "the local machine" }
func (local) Close()             {}
