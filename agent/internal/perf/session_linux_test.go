package perf

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestRecordsThatWrapAroundTheRingComeWhole(t *testing.T) {
	page := os.Getpagesize()
	// Words, so that the counters are aligned as in a mapping.
	memory := make([]uint64, 2*page/8)
	th := &thread{ring: unsafe.Slice((*byte)(unsafe.Pointer(&memory[0])), 2*page)}
	control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&memory[0]))
	// Short of the end, across it, nothing, a full ring, up to the very end, and from the start.
	for round, n := range []int{page - 16, 48, 0, page, page - 32, 8} {
		want := make([]byte, n)
		for i := range want {
			want[i] = byte((i + round) % 251)
			th.ring[page+int(control.Data_head)%page] = want[i]
			control.Data_head++
		}
		if got := th.take(nil); !bytes.Equal(got, want) || control.Data_tail != control.Data_head {
			t.Fatalf("round %d: %d bytes differ from the %d written, or tail %d is not at head %d", round, len(got), n, control.Data_tail, control.Data_head)
		}
	}
}

func TestARefusalSaysWhatWouldLiftIt(t *testing.T) {
	for errno, want := range map[unix.Errno]string{unix.EACCES: "PERFMON", unix.EPERM: "seccomp", unix.ENOSYS: "no perf events"} {
		if err := explain(errno); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want a refusal that names %s", errno, err, want)
		}
	}
	// Tests skip on a refusal, so a fault of ours must not pass for one.
	for _, errno := range []unix.Errno{unix.EINVAL, unix.EMFILE, unix.ESRCH} {
		if err := explain(errno); errors.Is(err, ErrRefused) {
			t.Errorf("%v is taken for a refusal: %v", errno, err)
		}
	}
}

func TestEventsAreClosed(t *testing.T) {
	held := func() int {
		fds, _ := os.ReadDir("/proc/self/fd")
		n := 0
		for _, fd := range fds {
			if target, _ := os.Readlink("/proc/self/fd/" + fd.Name()); strings.Contains(target, "perf_event") {
				n++
			}
		}
		maps, _ := os.ReadFile("/proc/self/maps")
		return n + bytes.Count(maps, []byte("perf_event"))
	}
	child := exec.Command("/bin/sleep", "600")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	s := &Session{Options: Options{Period: 1e7, Buffer: os.Getpagesize()}}
	defer s.Close()
	err := s.Follow(child.Process.Pid, func() bool { return false })
	if errors.Is(err, ErrRefused) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if !errors.Is(err, ErrGone) || held() != 0 {
		t.Fatalf("a thread that is not ours: %v, %d held", err, held())
	}
	if err := s.Follow(child.Process.Pid, func() bool { return true }); err != nil || held() != 2 {
		t.Fatalf("%v, %d held, want a descriptor and a mapping", err, held())
	}
	if s.Close(); held() != 0 {
		t.Errorf("%d held after Close", held())
	}
}
