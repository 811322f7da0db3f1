//go:build !linux

package proc

import "errors"

var errNotLinux = errors.New("the benchmarks measure only on Linux")

// UsageOf returns the CPU time and the memory of a running process.
func UsageOf(int) (Usage, error) { return Usage{}, errNotLinux }

// DiskBytes returns the size of the disk blocks that a file uses.
func DiskBytes(string) (int64, error) { return 0, errNotLinux }
