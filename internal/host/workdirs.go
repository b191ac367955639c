package host

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	maxStock = 16
	// sweepDelay is how long a spent directory waits for others to be removed with.
	sweepDelay = 200 * time.Millisecond
	// maxRemovals keeps a command line short.
	maxRemovals = 100
)

// workDirs makes and removes the directories of actions in batches, since the
// programs for that cost a short action a third of its time. Its requests are
// queued under mu, so that they reach the shell before those of their users.
type workDirs struct {
	mu     sync.Mutex
	stocks map[string]*stock
	spent  []string
}

// stock holds the unused directories of one space. The next batch is twice the last.
type stock struct {
	spare []string
	batch int
}

// newWorkDir names a directory in a space. If making it ahead fails, c_prepare tries again and says why.
func (l *link) newWorkDir(ctx context.Context, space string) string {
	l.dirs.mu.Lock()
	defer l.dirs.mu.Unlock()
	s := l.dirs.stocks[space]
	if s == nil {
		l.dirs.stocks[space] = &stock{batch: 1}
		return "work." + randomName()
	}
	if len(s.spare) == 0 {
		s.batch = min(2*s.batch, maxStock)
		var dirs, fifos []string
		for range s.batch {
			name := "work." + randomName()
			dir := space + "/" + name
			s.spare, dirs = append(s.spare, name), append(dirs, dir)
			fifos = append(fifos, dir+"/alive", dir+"/stop", dir+"/pipe")
		}
		_, _ = l.send(ctx, "(umask 077; "+words("mkdir -p", dirs...)+" && "+words("exec mkfifo", fifos...)+")")
	}
	name := s.spare[0]
	s.spare = s.spare[1:]
	return name
}

// retire removes files and directories soon.
func (l *link) retire(paths ...string) {
	l.dirs.mu.Lock()
	defer l.dirs.mu.Unlock()
	if len(l.dirs.spent) == 0 {
		time.AfterFunc(sweepDelay, func() {
			l.dirs.mu.Lock()
			defer l.dirs.mu.Unlock()
			l.removeSpent()
		})
	}
	l.dirs.spent = append(l.dirs.spent, paths...)
}

// removeSpent does not wait for the removal, since later requests queue behind it. The caller holds mu.
func (l *link) removeSpent() {
	for batch := range slices.Chunk(l.dirs.spent, maxRemovals) {
		_, _ = l.send(l.life, words("LC_ALL=C rm -rf", batch...))
	}
	l.dirs.spent = nil
}

// clearWorkDirs removes every directory that is spare or spent.
func (l *link) clearWorkDirs() {
	l.dirs.mu.Lock()
	defer l.dirs.mu.Unlock()
	for space, s := range l.dirs.stocks {
		for _, name := range s.spare {
			l.dirs.spent = append(l.dirs.spent, space+"/"+name)
		}
		s.spare = nil
	}
	l.removeSpent()
}
