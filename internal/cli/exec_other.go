//go:build !unix

package cli

import (
	"os"
	"syscall"
)

// ownProcessGroup changes nothing, since here an interrupt cannot be passed on, and has to come from the console.
func ownProcessGroup() *syscall.SysProcAttr { return nil }

func interruptGroup(leader *os.Process) error { return leader.Signal(os.Interrupt) }
