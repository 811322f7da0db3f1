package proc

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// UsageOf returns the CPU time and the memory of a running process.
func UsageOf(pid int) (Usage, error) {
	// This is clock_getcpuclockid, which counts nanoseconds where /proc counts ticks.
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &cpu); err != nil {
		return Usage{}, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return Usage{}, err
	}
	u := Usage{CPU: time.Duration(cpu.Nano())}
	for name, into := range map[string]*int64{"VmHWM:": &u.PeakBytes, "RssAnon:": &u.HeapBytes} {
		_, rest, _ := strings.Cut(string(status), name)
		if _, err := fmt.Sscan(rest, into); err != nil {
			return Usage{}, fmt.Errorf("read %s %w", name, err)
		}
		*into <<= 10
	}
	return u, nil
}

// DiskBytes returns the size of the disk blocks that a file uses.
func DiskBytes(path string) (int64, error) {
	var st unix.Stat_t
	err := unix.Stat(path, &st)
	return st.Blocks * 512, err
}
