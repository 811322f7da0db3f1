//go:build linux

// Command launch runs a command, and writes its wall time, CPU time and peak
// memory to descriptor 3. Linux starts a child's peak at its parent's, so the
// parent must be as small as this.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

func main() {
	runtime.LockOSThread() // The signal of a parent's death is tied to its thread.
	syscall.CloseOnExec(3)
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	start := time.Now()
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	wall, state := time.Since(start), cmd.ProcessState
	fmt.Fprintln(os.NewFile(3, "usage"), int64(wall), int64(state.UserTime()+state.SystemTime()), state.SysUsage().(*syscall.Rusage).Maxrss<<10)
}
