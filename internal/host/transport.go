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
	// Shell tries once to start a shell. Each machine on the way has patience to show a sign of life.
	Shell(ctx context.Context, patience time.Duration) (*Shell, error)
	// Afresh returns the same way, which shares no connection with this one and accepts only the host keys that it has seen.
	Afresh() Transport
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
	// Unverified is set if the target guards its passwords, and nothing vouches for this machine.
	Unverified bool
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
	Rebuilt bool
	// GuardPasswords sends none to a machine whose key is taken on first use.
	GuardPasswords bool
	Credentials    Credentials
	Bastion        *Target
	// ConnectTimeout is how long a machine that has answered may take over a log-in; 5 minutes by default.
	// RetryFor is how long to keep trying, also to reconnect; ConnectTimeout by default.
	ConnectTimeout, RetryFor time.Duration
}

// RetryError is a refusal that may pass, and when to try again.
type RetryError struct {
	Cause error
	After time.Duration
}

func (e *RetryError) Error() string { return e.Cause.Error() }
func (e *RetryError) Unwrap() error { return e.Cause }

// Unreachable keeps only the text of its cause, so that an inner deadline is not taken for the caller's.
func Unreachable(cause error) error { return because(ErrUnreachable, cause) }

// UnfinishedLogIn is Unreachable for a machine that has shown a sign of life.
func UnfinishedLogIn(cause error) error { return because(ErrUnfinishedLogIn, cause) }

func because(kind, cause error) error {
	if errors.Is(cause, context.DeadlineExceeded) {
		return fmt.Errorf("%w: no answer in time", kind)
	}
	return fmt.Errorf("%w: %s", kind, cause.Error())
}

// local is the transport to this machine, whose files are in dir.
type local struct{ dir string }

func (l local) Afresh() Transport { return l }
func (local) HostKeys() []string  { return nil }
func (local) String() string      { return "the local machine" }
func (local) Close()              {}
