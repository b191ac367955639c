package host

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// upload makes sure that the space has a copy of the file. It returns the
// space's entry for it, and the copy's path, which keeps the file's name.
func (m *Machine) upload(ctx context.Context, l *link, space string, u Upload) (entry, path string, err error) {
	hash := strings.ToLower(u.SHA256)
	if raw, err := hex.DecodeString(hash); err != nil || len(raw) != sha256.Size {
		return "", "", refuse("sha256 is not 64 hexadecimal digits")
	}
	entry = "upload." + hash
	dir := space + "/" + entry
	path = dir + "/" + filepath.Base(u.Path)
	m.mu.Lock()
	if m.uploads[path] == nil {
		m.uploads[path] = make(gate, 1)
	}
	turn := m.uploads[path]
	m.mu.Unlock()
	if err := turn.enter(ctx); err != nil {
		return "", "", err
	}
	defer turn.leave()
	// The same content may be there under another name, as for a revert to a file that has since been renamed.
	relink := "(for f in " + quote(dir) + `/*; do [ -f "$f" ] && exec ln "$f" ` + quote(path) + "; done; false)"
	// A copy that is there already may have been made before the file got its execute bit.
	permit := func(string) string { return "" }
	if info, err := os.Stat(u.Path); err == nil && info.Mode()&0o111 != 0 {
		permit = func(copied string) string { return " && " + words("chmod 700", copied) }
	}
	present, err := l.call(ctx, words("test -f", path)+" || "+relink+permit(path))
	if err != nil || present.status == 0 {
		return entry, path, err
	}
	file, err := os.Open(u.Path)
	if err != nil {
		return "", "", unreadable(err)
	}
	defer func() { _ = file.Close() }()
	// The copy gets its name only when it is whole and its hash is right.
	draft, digest := space+"/work."+randomName(), sha256.New()
	defer func() { _, _ = l.send(ctx, words("rm -rf", draft)) }()
	if err := m.transfer(ctx, l, draft, "part", io.TeeReader(file, digest)); err != nil {
		return "", "", err
	}
	if hex.EncodeToString(digest.Sum(nil)) != hash {
		return "", "", refuse("the file does not have the planned SHA-256 hash; it may have changed since the plan")
	}
	moved, err := l.call(ctx, words("mkdir -p", dir)+permit(draft+"/part")+" && "+words("mv -f", draft+"/part", path))
	if err == nil && moved.status != 0 {
		err = refuse("the host could not store the file: %s", moved.text())
	}
	return entry, path, err
}

// unreadable leaves out the path, which is a parameter's value.
func unreadable(err error) error {
	var failure *fs.PathError
	if errors.As(err, &failure) {
		err = failure.Err
	}
	return refuse("the local file cannot be read: %s", err)
}

// transfer streams content into a private file, through a shell of its own.
func (m *Machine) transfer(ctx context.Context, l *link, dir, name string, content io.Reader) error {
	if err := m.transfers.enter(ctx); err != nil {
		return err
	}
	defer m.transfers.leave()
	opening, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	sh, err := m.openShell(opening)
	if err != nil {
		return fmt.Errorf("%w: %s", errLinkLost, err.Error())
	}
	defer sh.close()
	done := make(chan error, 1)
	go func() { done <- feed(sh, dir, name, content) }()
	select {
	case err := <-done:
		return err
	case <-l.life.Done():
		return l.lost()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func feed(sh *shell, dir, name string, content io.Reader) error {
	go func() { _, _ = io.Copy(io.Discard, sh.stderr) }()
	mark, path := randomName(), quote(dir+"/"+name)
	// After a failure the rest is swallowed, so that the shell never reads content as commands.
	_, _ = fmt.Fprintf(sh.stdin, firstLine+"{ exec 2>&1; umask 077; echo %[1]s; "+
		"%[2]s && cat >%[3]s && echo %[1]s $(wc -c <%[3]s) || { cat >/dev/null; echo %[1]s failed; }; exit; }\n",
		mark, words("mkdir -p", dir), path)
	answers := bufio.NewReader(sh.stdout)
	next := func() (before, after string, err error) {
		for {
			line, err := answers.ReadString('\n')
			if err != nil {
				return "", "", fmt.Errorf("%w while copying a file", errLinkLost)
			}
			if _, rest, found := strings.Cut(line, mark); found {
				return strings.TrimSpace(before), strings.TrimSpace(rest), nil
			}
			before += line
		}
	}
	// The shell reads ahead, so content must wait until it has parsed the command.
	if _, _, err := next(); err != nil {
		return err
	}
	sent, err := io.Copy(sh.stdin, content)
	var failure *fs.PathError
	if errors.As(err, &failure) && failure.Op == "read" {
		return unreadable(err)
	}
	_ = sh.stdin.Close()
	complaint, stored, lost := next()
	if lost != nil {
		return lost
	}
	if err != nil || stored != fmt.Sprint(sent) {
		return refuse("the host could not store a file; is the disk full? %s", complaint)
	}
	return nil
}
