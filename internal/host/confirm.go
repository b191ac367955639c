package host

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"
	"time"

	"terraform-provider-concerto/internal/phrase"
)

// Confirmation guards an action that could lock its runner out. It needs no runner once the action has started.
type Confirmation struct {
	// Within is how long the host waits, from the end of the script, for a log-in on a new connection. Zero asks for none.
	Within time.Duration
	// Rescues run on the host one after the other, unless the script has succeeded and been confirmed.
	Rescues []Action
}

const (
	// lookPatience is how long a link may take to say whether the script has ended, before a new connection is asked.
	lookPatience = 2 * time.Second
	// settleTime passes between the script and the log-in, since a server takes a moment to act on a reload.
	settleTime = time.Second
	// refusalPause keeps OpenSSH from blocking this address for its failed log-ins, also after the rescue.
	refusalPause = 6 * time.Second
	// rescueGrace is how long the rescues may take to let the runner back in.
	rescueGrace = 30 * time.Second
)

// A receipt says how the rescues went in one of these words of confirm.sh.
const undone, stuck = "undone", "stuck"

// confirmationFiles returns what makes the supervisor in dir that of an action to confirm, or of a rescue.
func (r *run) confirmationFiles(dir string) map[string]string {
	if r.action.Confirmation.Within == 0 && r.rescues == "" {
		return nil
	}
	return map[string]string{"confirm": fmt.Sprintf("c_main=%s c_ahead=%s c_window=%.0f\n%s",
		phrase.ShellWord(cmp.Or(r.rescues, dir)), phrase.ShellWord(r.ahead), math.Ceil(r.action.Confirmation.Within.Seconds()), confirming())}
}

// armRescues starts their supervisors within the action's work directory. They end when that is removed.
func (r *run) armRescues(ctx context.Context, l *link, work string) error {
	ahead := ""
	for i, a := range r.action.Confirmation.Rescues {
		// A rescue waits for no lock. The action keeps its own until the rescues have ended.
		a.Space, a.ID, a.Locks = r.action.Space+"/"+work+"/rescue", fmt.Sprint(i), nil
		rescue := &run{machine: r.machine, action: a, rescues: l.space(r.action.Space) + "/" + work, ahead: ahead}
		err := rescue.start(ctx, l, ":")
		if refused, certain := errors.AsType[*refusal](err); certain {
			return refuse("its undo could not be armed: %s", refused.problem)
		} else if err != nil {
			return err
		}
		ahead = l.space(a.Space) + "/" + rescue.works[0]
	}
	return nil
}

// completeConfirmed is complete for an action that is to be confirmed. It outwaits a lock-out.
func (r *run) completeConfirmed(ctx context.Context) (Result, error) {
	confirming, stop := context.WithCancel(ctx)
	defer stop()
	refusal := make(chan error, 1)
	go func() { refusal <- r.machine.confirm(confirming, r.action) }()
	result, err := r.complete(ctx)
	for end := time.Now().Add(r.action.Confirmation.Within + rescueGrace); err != nil && r.claimed && time.Now().Before(end); {
		if pause(ctx, pauseAfter(err)) != nil {
			return Result{}, ctx.Err()
		}
		if err = r.machine.Probe(ctx, lookPatience); err == nil {
			result, err = r.complete(ctx)
		}
	}
	stop()
	if cause := <-refusal; result.Unconfirmed && cause != nil {
		result.Problem += " (" + r.machine.named(cause).Error() + ")"
	}
	return result, err
}

func pauseAfter(err error) time.Duration {
	if errors.Is(err, ErrUnreachable) || errors.Is(err, errLinkLost) {
		return lookPatience / 4
	}
	return refusalPause
}

// confirm waits for the end of an action's script, and then logs in until the host has heard it. It returns why the last log-in that failed did.
// A connection that was made before the script ended shows nothing, so the confirming one is never that which saw the end.
func (m *Machine) confirm(ctx context.Context, a Action) (failure error) {
	var root string
	waits := func() string {
		space := phrase.ShellWord(root + "/spaces/" + a.Space)
		return fmt.Sprintf(`{ read -r c_name c_rest <%s/%s; } 2>/dev/null && [ -e %[1]s/"$c_name"/waiting ]`, space, phrase.ShellWord(a.ID+".run"))
	}
	attempt := func(command string) (held bool) {
		held, err := m.askAfresh(ctx, command, min(attemptPatience, max(lookPatience, a.Confirmation.Within/3)))
		if err != nil && ctx.Err() == nil {
			failure = err
			_ = pause(ctx, pauseAfter(err))
		}
		return held
	}
	for ended, delay := false, 10*time.Millisecond; !ended; delay = min(2*delay, lookPatience/10) {
		if pause(ctx, delay) != nil {
			return failure
		}
		answered := false
		if l := m.current(); l != nil {
			looking, cancel := context.WithTimeout(ctx, lookPatience)
			root = l.root
			answer, err := l.call(looking, waits())
			cancel()
			answered, ended = err == nil, err == nil && answer.status == 0
		}
		// The script may have cut the old connection off, and yet let new ones in.
		if !answered && root != "" {
			ended = attempt(waits())
		}
	}
	_ = pause(ctx, min(settleTime, a.Confirmation.Within/4))
	tell := fmt.Sprintf(`echo confirmed 1<>%s/"$c_name"/stop`, phrase.ShellWord(root+"/spaces/"+a.Space))
	for told := false; !told && ctx.Err() == nil; {
		told = attempt(waits() + " && " + tell + " || :")
	}
	return failure
}

// askAfresh runs a command on a connection that shares nothing with the others, and reports whether it has succeeded.
func (m *Machine) askAfresh(ctx context.Context, command string, patience time.Duration) (bool, error) {
	transport := m.transport.Afresh()
	defer transport.Close()
	sh, err := transport.Shell(ctx, patience)
	if err != nil {
		return false, err
	}
	defer sh.Close()
	defer context.AfterFunc(ctx, func() { sh.Close(); transport.Close() })()
	go func() { _, _ = io.Copy(io.Discard, sh.Stderr) }()
	mark := randomName()
	_, _ = fmt.Fprintf(sh.Stdin, "%s{ %s; echo \"%s=$?\"; exit; }\n", firstLine, command, mark)
	for lines := bufio.NewScanner(sh.Stdout); lines.Scan(); {
		if _, status, found := strings.Cut(lines.Text(), mark+"="); found {
			return strings.TrimSpace(status) == "0", nil
		}
	}
	return false, UnfinishedLogIn(errors.New("/bin/sh did not answer after log-in"))
}

var endOfRescueLog = regexp.MustCompile(`<end of work\.[a-z0-9]+>`)

// addRescueLogs appends what the rescues have printed to the log of an action, if they have run.
func (l *link) addRescueLogs(ctx context.Context, a Action, found *report) {
	if found.rescue == "" {
		return
	}
	// The receipt says all that counts.
	answer, _ := l.call(ctx, "cat "+phrase.ShellWord(l.space(a.Space)+"/"+found.work)+"/rescue/work.*/log 2>/dev/null")
	if text := endOfRescueLog.ReplaceAll(answer.output, nil); len(text) > 0 {
		found.log = fmt.Appendf(found.log, "[from the undo:]\n%s", text)
	}
}

// noteRescue adds to a result what has become of its confirmation.
func (r *Result) noteRescue(a Action, found report) {
	r.Undone, r.Stuck = found.rescue == undone, found.rescue == stuck
	if found.ending == "unconfirmed" {
		r.Outcome, r.Unconfirmed = Failed, true
		r.Problem = "no new log-in confirmed it within " + a.Confirmation.Within.String()
	}
}
