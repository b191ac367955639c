//go:build unix

package concertotest

import (
	"syscall"
	"time"
)

// CPUSeconds is the processor time that the process has used, which other load on the machine hardly changes.
func CPUSeconds() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
