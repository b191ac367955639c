package host

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"terraform-provider-concerto/internal/phrase"
)

const blockBytes = 1 << 20

// spot is where content goes: into a private file, after so many blocks.
type spot struct {
	dir, name string
	blocks    int64
}

// transfer streams content through a shell of its own.
func (m *Machine) transfer(ctx context.Context, l *link, to spot, content io.Reader) error {
	return m.withShell(ctx, l, func(sh *Shell) error { return feed(sh, to, content) })
}

func (m *Machine) withShell(ctx context.Context, l *link, work func(*Shell) error) error {
	if err := m.transfers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.transfers.Release(1)
	opening, cancel := context.WithTimeout(ctx, m.logInTime+2*attemptPatience)
	defer cancel()
	sh, err := m.transport.Shell(opening, attemptPatience)
	if err != nil {
		return fmt.Errorf("%w: %s", errLinkLost, err.Error())
	}
	defer sh.Close()
	done := make(chan error, 1)
	go func() { _, _ = io.Copy(io.Discard, sh.Stderr) }()
	go func() { done <- work(sh) }()
	select {
	case err := <-done:
		return err
	case <-l.life.Done():
		return l.lost()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func feed(sh *Shell, to spot, content io.Reader) error {
	mark, path := randomName(), phrase.ShellWord(to.dir+"/"+to.name)
	store := "cat"
	if to.blocks > 0 {
		// dd only moves the position in the file.
		store = fmt.Sprintf("{ dd bs=%d seek=%d count=0 conv=notrunc 2>/dev/null && cat; }", blockBytes, to.blocks)
	}
	// After a failure the rest is swallowed, so that the shell never reads content as commands.
	_, _ = fmt.Fprintf(sh.Stdin, firstLine+"{ exec 2>&1; umask 077; echo %[1]s; "+
		"%[2]s && %[4]s 1<>%[3]s && echo %[1]s $(wc -c <%[3]s) || { cat >/dev/null; echo %[1]s failed; }; exit; }\n",
		mark, words("mkdir -p", to.dir), path, store)
	answers := bufio.NewReader(sh.Stdout)
	// The shell reads ahead, so content must wait until it has parsed the command.
	if _, err := readUntil(answers, mark, func(string) {}); err != nil {
		return err
	}
	sent, err := io.Copy(sh.Stdin, content)
	if isLocalRead(err) {
		return unreadable(err)
	}
	_ = sh.Stdin.Close()
	var complaint string
	stored, lost := readUntil(answers, mark, func(line string) { complaint += " " + line })
	if lost != nil {
		return lost
	}
	if size, unsaid := strconv.ParseInt(stored, 10, 64); err != nil || unsaid != nil || size < to.blocks*blockBytes+sent {
		return refuse("the host could not store a file; is the disk full?%s", complaint)
	}
	return nil
}

// readUntil passes on the lines before the one with a mark, and returns what follows the mark.
func readUntil(answers *bufio.Reader, mark string, take func(line string)) (string, error) {
	for {
		line, err := answers.ReadString('\n')
		if err != nil {
			return "", fmt.Errorf("%w while copying a file", errLinkLost)
		}
		if _, rest, found := strings.Cut(line, mark); found {
			return strings.TrimSpace(rest), nil
		}
		take(strings.TrimSuffix(line, "\n"))
	}
}

func isLocalRead(err error) bool {
	failure, ours := errors.AsType[*fs.PathError](err)
	return ours && failure.Op == "read"
}
