//go:build unix

package operate

import (
	"os"
	"syscall"
)

// markWriters locks a file for as long as any process that inherits it has it open.
func markWriters(file *os.File) error { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX) }

// awaitWriters waits until all those have ended.
func awaitWriters(file *os.File) error { return syscall.Flock(int(file.Fd()), syscall.LOCK_SH) }
