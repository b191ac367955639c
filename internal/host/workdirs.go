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
	mu sync.Mutex
	// spare lists unused directories of one space. The next batch is twice the last.
	space string
	spare []string
	batch int
	spent []string
}

// newWorkDir names a directory in a space. If making it ahead fails, c_prepare tries again and says why.
func (l *link) newWorkDir(ctx context.Context, space string) string {
	d := &l.dirs
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.space != space {
		l.dropSpares()
		d.space, d.batch = space, 1
		return "work." + randomName()
	}
	if len(d.spare) == 0 {
		d.batch = min(2*d.batch, maxStock)
		var dirs, fifos []string
		for range d.batch {
			name := "work." + randomName()
			dir := space + "/" + name
			d.spare, dirs = append(d.spare, name), append(dirs, dir)
			fifos = append(fifos, dir+"/alive", dir+"/stop", dir+"/pipe")
		}
		_, _ = l.send(ctx, "(umask 077; "+words("mkdir -p", dirs...)+" && "+words("exec mkfifo", fifos...)+")")
	}
	name := d.spare[0]
	d.spare = d.spare[1:]
	return name
}

// dropSpares marks the unused directories for removal. The caller holds mu.
func (l *link) dropSpares() {
	for _, name := range l.dirs.spare {
		l.dirs.spent = append(l.dirs.spent, l.dirs.space+"/"+name)
	}
	l.dirs.spare = nil
}

// retire removes a directory soon.
func (l *link) retire(dir string) {
	l.dirs.mu.Lock()
	defer l.dirs.mu.Unlock()
	l.dirs.spent = append(l.dirs.spent, dir)
	time.AfterFunc(sweepDelay, func() {
		l.dirs.mu.Lock()
		defer l.dirs.mu.Unlock()
		l.removeSpent()
	})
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
	l.dropSpares()
	l.removeSpent()
}
