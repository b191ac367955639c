//go:build !unix

package concertotest

import "math"

// CPUSeconds is not measured on this system.
func CPUSeconds() float64 { return math.NaN() }
