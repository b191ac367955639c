package report

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// KeptRuns is how many runs of an assembly stay in the work directory.
const KeptRuns = 20

const (
	runsDir    = "runs"
	eventsFile = "events.jsonl"
	reportFile = "report.html"
	cancelFile = "cancel"
	lockFile   = "lock"
)

// Dir is the directory of one run. Other processes follow and cancel the run through it.
type Dir string

func (d Dir) file(name string) string { return filepath.Join(string(d), filepath.FromSlash(name)) }

// fileName makes a name safe as one element of a path.
func fileName(name string) string {
	if strings.Trim(name, ".") == "" {
		return "_"
	}
	return shorten(strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '-' || c == '.' {
			return c
		}
		return '_'
	}, name), 220)
}

func subdirectories(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Assemblies lists those that have run in a work directory.
func Assemblies(workDir string) ([]string, error) {
	return subdirectories(filepath.Join(workDir, runsDir))
}

// History lists an assembly's runs, oldest first.
func History(workDir, assembly string) ([]Dir, error) {
	parent := filepath.Join(workDir, runsDir, fileName(assembly))
	names, err := subdirectories(parent)
	var dirs []Dir
	for _, name := range names {
		dir := Dir(filepath.Join(parent, name))
		// The events file is made after the lock is taken, so a listed run is never taken for dead while it starts.
		if _, err := os.Stat(dir.file(eventsFile)); err == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

func newDir(workDir, assembly string, now time.Time) (Dir, error) {
	parent, err := filepath.Abs(filepath.Join(workDir, runsDir, fileName(assembly)))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	path, err := os.MkdirTemp(parent, now.UTC().Format("20060102-150405.000000-"))
	if err != nil {
		return "", err
	}
	return Dir(path), os.Mkdir(filepath.Join(path, "logs"), 0o700)
}

func prune(workDir, assembly string) error {
	dirs, err := History(workDir, assembly)
	for _, dir := range dirs[:max(0, len(dirs)-KeptRuns)] {
		if !dir.Running() {
			err = errors.Join(err, os.RemoveAll(string(dir)))
		}
	}
	return err
}

// Running reports whether the run's process is alive and has not ended it.
func (d Dir) Running() bool {
	lock := flock.New(d.file(lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// RequestCancel asks the run to stop.
func (d Dir) RequestCancel() error { return os.WriteFile(d.file(cancelFile), nil, 0o600) }

// ReportPath is where the run's HTML report is once it has ended.
func (d Dir) ReportPath() string { return d.file(reportFile) }

// ReadLog returns the output of the action that an event finished.
func (d Dir) ReadLog(e Event) ([]byte, error) {
	if e.Log == "" {
		return nil, nil
	}
	log, err := os.ReadFile(d.file(e.Log))
	if errors.Is(err, fs.ErrNotExist) && e.Attempt > KeptAttempts {
		return []byte("[this log was not kept, because many attempts followed]\n"), nil
	}
	return log, err
}

// Events returns the whole events from a byte offset on, and the offset after them.
func (d Dir) Events(offset int64) ([]Event, int64, error) {
	file, err := os.Open(d.file(eventsFile))
	if err != nil {
		return nil, offset, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, offset, err
	}
	var events []Event
	for reader := bufio.NewReader(file); ; {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return events, offset, nil
		}
		var e Event
		if err == nil {
			err = json.Unmarshal(line, &e)
		}
		if err != nil {
			return events, offset, fmt.Errorf("reading %s at byte %d: %w", file.Name(), offset, err)
		}
		events, offset = append(events, e), offset+int64(len(line))
	}
}
