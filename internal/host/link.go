package host

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"terraform-provider-concerto/internal/phrase"
)

var (
	errLinkLost    = errors.New("the connection was lost")
	errLostWaiting = fmt.Errorf("%w during the action", errLinkLost)
)

const (
	requestTimeout = 5 * time.Minute
	leaveTimeout   = 500 * time.Millisecond
	// maxReplyBytes keeps a shell that prints without end from using up our memory.
	maxReplyBytes = 64 << 20
	// Statuses of the functions in control.sh.
	statusNo          = 100
	statusSudoRefused = 101
	statusMisjudged   = 102
	statusPassed      = 103
)

// link is a machine's long-lived shell.
type link struct {
	shell *Shell
	// nonce marks the protocol's lines. Unlike token, it is never written on the host.
	nonce, token string
	root, boot   string
	// isRoot is set if the login user is.
	isRoot   bool
	life     context.Context
	fail     context.CancelCauseFunc
	requests chan request
	dirs     workDirs
	facts    sentFacts
	// parted is set while the shell has nothing left to do or to free.
	parted atomic.Bool

	mu      sync.Mutex
	pending []chan reply
	events  map[string]chan event
	noise   string
	// foreseen is the command of a survey that was sent with the first request, and surveyed brings its answer.
	foreseen string
	surveyed <-chan reply
}

// A request without text ends the shell's input.
type request struct {
	text  string
	reply chan reply
}

type reply struct {
	output []byte
	status int
}

func (r reply) text() string { return strings.TrimSpace(string(r.output)) }

func (m *Machine) openLink(ctx context.Context, patience time.Duration) (*link, error) {
	sh, err := m.transport.Shell(ctx, patience)
	if err != nil {
		return nil, err
	}
	root := `${HOME:-$PWD}/.concerto`
	if sh.Root != "" {
		root = phrase.ShellWord(sh.Root)
	}
	l := &link{
		shell: sh, nonce: rand.Text(), token: randomName(),
		requests: make(chan request, 64), events: map[string]chan event{}, dirs: workDirs{stocks: map[string]*stock{}},
	}
	l.life, l.fail = context.WithCancelCause(context.Background())
	context.AfterFunc(l.life, sh.Close)
	go l.writeRequests(firstLine + fmt.Sprintf("{\nc_nonce=%s c_token=%s c_root=%s\n%sc_supervise=%s\n}\n",
		l.nonce, l.token, root, library(), phrase.ShellWord(supervising())))
	go l.readReplies()
	go l.readEvents()
	// What rc files print comes before the token.
	greeted, err := l.send(ctx, `printf '%s' "$c_token $c_boot $c_uid $c_root"`)
	if survey := m.foreseen.Swap(nil); err == nil && survey != nil {
		l.foreseen = m.surveyCommand(*survey)
		l.surveyed, err = l.send(ctx, l.foreseen)
	}
	var hello reply
	if err == nil {
		hello, err = l.await(ctx, greeted)
	}
	if err != nil {
		l.fail(err)
		l.mu.Lock()
		defer l.mu.Unlock()
		return nil, UnfinishedLogIn(fmt.Errorf("/bin/sh did not answer after log-in: %w%s", err, l.noise))
	}
	_, facts, _ := strings.Cut(string(hello.output), l.token+" ")
	l.boot, facts, _ = strings.Cut(facts, " ")
	uid, directory, _ := strings.Cut(facts, " ")
	l.isRoot, l.root = uid == "0", directory
	if !strings.HasPrefix(l.root, "/") {
		err := errors.New("the account's HOME is not an absolute path")
		l.fail(err)
		return nil, err
	}
	return l, nil
}

// send queues a command as one brace group, so that half of one never runs.
func (l *link) send(ctx context.Context, command string) (<-chan reply, error) {
	r := request{"{ {\n" + command + "\n} </dev/null 2>&1; printf '\\n%s\\n' \"$c_nonce=$?\"; }\n", make(chan reply, 1)}
	l.parted.Store(false)
	select {
	case l.requests <- r:
		return r.reply, nil
	case <-l.life.Done():
		return nil, l.lost()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *link) call(ctx context.Context, command string) (reply, error) {
	defer l.watchdog().Stop()
	answer, err := l.send(ctx, command)
	if err != nil {
		return reply{}, err
	}
	return l.await(ctx, answer)
}

func (l *link) watchdog() *time.Timer {
	return time.AfterFunc(requestTimeout, func() { l.fail(errors.New("the shell stopped answering")) })
}

func (l *link) await(ctx context.Context, answer <-chan reply) (reply, error) {
	select {
	case r := <-answer:
		return r, nil
	case <-l.life.Done():
		return reply{}, l.lost()
	case <-ctx.Done():
		return reply{}, ctx.Err()
	}
}

// output is call for a command that must succeed.
func (l *link) output(ctx context.Context, command string) (string, error) {
	r, err := l.call(ctx, command)
	if err != nil {
		return "", err
	}
	return string(r.output), l.failure(ctx, r)
}

func (l *link) do(ctx context.Context, command string) error {
	_, err := l.output(ctx, command)
	return err
}

func (l *link) lost() error {
	return fmt.Errorf("%w: %s", errLinkLost, context.Cause(l.life).Error())
}

// leave lets the shell finish its requests and free its locks, if it is quick.
func (l *link) leave() {
	timer := time.AfterFunc(leaveTimeout, func() { l.fail(errClosed) })
	defer timer.Stop()
	if l.clearWorkDirs(); l.parted.Load() {
		l.fail(errClosed)
	}
	select {
	case l.requests <- request{}:
	case <-l.life.Done():
	}
	<-l.life.Done()
}

func (l *link) writeRequests(first string) {
	// A failed write shows as the end of the replies, after the shell's last words.
	_, _ = io.WriteString(l.shell.Stdin, first)
	for {
		select {
		case <-l.life.Done():
			return
		case r := <-l.requests:
			if r.text == "" {
				_ = l.shell.Stdin.Close()
				return
			}
			l.mu.Lock()
			l.pending = append(l.pending, r.reply)
			l.mu.Unlock()
			_, _ = io.WriteString(l.shell.Stdin, r.text)
		}
	}
}

func (l *link) readReplies() {
	budget := &io.LimitedReader{R: l.shell.Stdout, N: maxReplyBytes}
	lines, trailer := bufio.NewReader(budget), []byte(l.nonce+"=")
	var output []byte
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			l.overhear(string(output[max(0, len(output)-300):]))
			l.fail(errors.New("the shell ended"))
			return
		}
		digits, last := bytes.CutPrefix(line, trailer)
		if !last {
			output = append(output, line...)
			continue
		}
		status, _ := strconv.Atoi(string(bytes.TrimSpace(digits)))
		l.mu.Lock()
		if len(l.pending) > 0 {
			l.pending[0] <- reply{bytes.TrimSuffix(output, []byte("\n")), status}
			l.pending = l.pending[1:]
		}
		l.mu.Unlock()
		output, budget.N = nil, maxReplyBytes
	}
}

// overhear keeps the last words from outside the protocol, which explain a refused shell.
func (l *link) overhear(text string) {
	if text = strings.TrimSpace(text); text != "" {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.noise = "; the host said: " + text
	}
}

func (l *link) space(name string) string { return l.root + "/spaces/" + name }

// words makes a command from a program and arguments that stay text.
func words(program string, arguments ...string) string {
	var command strings.Builder
	command.WriteString(program)
	for _, argument := range arguments {
		command.WriteString(" " + phrase.ShellWord(argument))
	}
	return command.String()
}

func randomName() string { return strings.ToLower(rand.Text()[:16]) }

// fullDisk looks for the cause of a failure that has happened. It returns "" unless the host has no room for our files.
func (l *link) fullDisk(ctx context.Context) string {
	answer, _ := l.call(ctx, "c_room")
	switch said := strings.ToLower(answer.text()); {
	case strings.Contains(said, "no space left"):
		return fmt.Sprintf("the disk that holds %s is full", l.root)
	case strings.Contains(said, "quota exceeded"):
		return fmt.Sprintf("the account's quota on the disk that holds %s is used up", l.root)
	}
	return ""
}

// failure is the error of a command that must succeed, or nil.
func (l *link) failure(ctx context.Context, r reply) error {
	if r.status == 0 {
		return nil
	}
	if cause := l.fullDisk(ctx); cause != "" {
		return fmt.Errorf("%s: %s", cause, r.text())
	}
	return fmt.Errorf("a command on the host ended with status %d: %s", r.status, r.text())
}
