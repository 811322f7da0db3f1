package cluster

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// childAttributes ties a child's life to its parent's, and keeps it out of the
// terminal's process group so that Ctrl-C lets the parent stop things in order.
func childAttributes() (*syscall.SysProcAttr, error) {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}, nil
}

func lockFile(path string) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX); err != nil {
		f.Close()
		return nil, err
	}
	return func() { f.Close() }, nil
}

// cpuTime reads a process's CPU clock, which is finer than /proc's ticks.
func cpuTime(pid int) (time.Duration, error) {
	var ts unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &ts) // clock_getcpuclockid(3)
	return time.Duration(ts.Nano()), err
}

var stopSignal, continueSignal os.Signal = syscall.SIGSTOP, syscall.SIGCONT
