package workdir

import (
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/gofrs/flock"
)

// Rounds gives the one `operate` of this workspace an empty directory for its saved plans, which may hold secrets.
// What a killed one has left there is removed.
func (d Dir) Rounds() (dir string, release func(), err error) {
	if err := d.Create(); err != nil {
		return "", nil, err
	}
	dir = d.path("operate", url.PathEscape(workspace()))
	lock := flock.New(dir + ".lock")
	if err := os.MkdirAll(d.path("operate"), 0o700); err != nil {
		return "", nil, err
	}
	if locked, err := lock.TryLock(); err != nil {
		return "", nil, err
	} else if !locked {
		return "", nil, fmt.Errorf("another `operate` is running on this workspace: it holds %s", lock.Path())
	}
	release = func() { _ = errors.Join(os.RemoveAll(dir), lock.Unlock()) }
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		release()
		return "", nil, err
	}
	return dir, release, nil
}
