//go:build linux

package machines

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

//go:embed image.sh
var imageScript string

// image returns the root file system that all machines start from, and builds it if the user's cache lacks it.
var image = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "concerto-machines", fmt.Sprintf("%.6x", sha256.Sum256([]byte(imageScript))))
	// It holds setuid programs that get no updates, so no other account may reach it.
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	return dir, buildImage(dir)
})

func buildImage(dir string) error {
	fmt.Fprintf(os.Stderr, "Building the test machines' image in %s. This takes a few minutes, once.\n", dir)
	unfinished := dir + ".unfinished"
	if err := os.RemoveAll(unfinished); err != nil {
		return err
	}
	build := exec.CommandContext(context.Background(), "unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-c", imageScript, "image.sh", unfinished)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the image: %w\n%s", err, output[max(0, len(output)-4000):])
	}
	return os.Rename(unfinished, dir)
}
