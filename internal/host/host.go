// Package host runs one action on one machine, local or behind a Transport, by the same
// protocol: a long-lived shell starts each action detached, at most once per
// run id, and the action leaves a receipt. A check ends with its link, so the
// shell attends it by itself where no other account is needed. The host's side is in shell/.
package host

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"
)

// Causes of failure, for errors.Is.
var (
	ErrUnreachable     = errors.New("host unreachable")
	ErrUnfinishedLogIn = fmt.Errorf("%w: it answered, but the log-in did not finish", ErrUnreachable)
	ErrHostKey         = errors.New("host key mismatch")
	ErrUnknownHostKey  = errors.New("unknown host key")
	ErrAuth            = errors.New("log-in failed")
	ErrBusy            = errors.New("another apply of this assembly is running")
)

// KeepAlive is the default of the setting.
const KeepAlive = 5 * time.Second

// Settings holds what all machines of a pool share.
type Settings struct {
	KnownHostsFile, SSHConfigFile string
	StrictHostKeys                bool
	// LocalDir is the root of the local machine's files. Over SSH it is ~/.concerto.
	LocalDir string
	// Secrets are masked in every log and error, together with all credentials.
	Secrets []string
	// KeepAlive is the time between probes of a link. Four silent ones end it.
	KeepAlive time.Duration
	// Lease is how long a lock outlives its holder's last sign of life, 90 s by default.
	Lease time.Duration
	// LockWait is how long an action waits for locks that others hold, 10 minutes by default.
	LockWait time.Duration
	Logger   hclog.Logger
	// Remote gives the transport to a machine that is not local, and the same one for equal targets.
	Remote func(Target) Transport
}

// Action is one attempt to run a script.
type Action struct {
	// Space groups runs. It and ID use only [A-Za-z0-9_.~+=-], in up to 200 bytes.
	Space, ID string
	Script    string
	Env       map[string]string
	// Stored names the variables that come from earlier actions, which no edit can mend.
	// Where the environment cannot hold them, they give way and the action still starts.
	Stored []string
	// Teardown lets every variable give way.
	Teardown bool
	// Files maps a variable to the content of a private file whose path it gets.
	Files map[string]string
	// Uploads maps a variable to a local file whose copy's path it gets.
	Uploads map[string]Upload
	// Placements are made before the script, and Validations then run. If anything fails, the host takes the changes back.
	Placements  []Placement
	Validations []Validation
	// Mask holds more to mask, such as earlier sensitive outputs.
	Mask []string
	// SensitiveOutputs names the outputs whose values this action's log must mask.
	SensitiveOutputs []string
	// LogOnFailure says that nobody reads the log of a success, which then need not travel.
	LogOnFailure bool
	// Timeout is 0 for none.
	Timeout       time.Duration
	Sudo, Reboots bool
	// User, if set, is the account that runs the script, whatever Sudo says.
	User string
	// Locks are held on the machine while the action runs. They keep out the
	// actions of other pools; the caller orders those of its own.
	Locks        []string
	Confirmation Confirmation
	// Title names the action to those who wait for its locks.
	Title string
	// Facts say what the run is. They stay with its receipt. The first is its own, and other runs may share the rest.
	Facts []string
	// Obsolete, if set, is the id of an earlier run in the space whose receipt nobody needs any more.
	Obsolete string
	// OnWait is told what the action waits for each time that it looks, and "" when the wait is over.
	OnWait func(obstacle string)
}

// Upload is a local file or directory and its expected hash, in hexadecimal.
type Upload struct {
	Path, SHA256 string
	// Follows is the hash of an earlier upload. Of a directory, only what differs from that travels.
	Follows string
}

// Result is how an action ended.
type Result struct {
	Outcome  Outcome
	ExitCode int
	// Outputs is the parsed CONCERTO_OUTPUT, with "next". It is not masked.
	Outputs map[string]string
	// Problem explains BadOutput, Refused and a reboot that never came.
	Problem string
	// Log is the masked tail of the output. Only the first collection has it.
	Log []byte
	// FileNotes is what the host says of the placements.
	FileNotes []FileNote
	// Earlier is set when the run id had been claimed before this call.
	Earlier bool
	// Waited is the time spent on waiting for locks.
	Waited time.Duration
	// Unconfirmed is set when it has Failed for want of its confirmation. Undone and Stuck are set when the host has run its
	// rescues: the first if they have succeeded, and the second if not.
	Unconfirmed, Undone, Stuck bool
	// LockedOut is set when the action was Refused because it did not get its locks.
	LockedOut bool
	// NoAccount is set when it was Refused because the host lacks its User.
	NoAccount bool
}

// Outcome classifies a Result. The zero value, which comes with an error, is none of them.
type Outcome int

// The outcomes.
const (
	Succeeded  Outcome = iota + 1
	Failed             // a non-zero exit code
	TimedOut           // ended by its timeout
	Lost               // no receipt, after a reboot or a killed supervisor
	Cancelled          // ended by Cancel
	BadOutput          // exit code 0, but a malformed or oversized output file
	Refused            // the script never started; the run id is still free, unless its files held it back
	NotStarted         // Collect found no claim
)

func (o Outcome) String() string {
	return [...]string{
		"unknown", "succeeded", "failed", "timed out", "lost", "cancelled", "bad output", "refused", "not started",
	}[o]
}
