package perf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// maxThreads bounds the descriptors and the locked memory, of which each thread takes its own.
	maxThreads = 512
	// topBytes is all of the stack that is copied: room for a frame pointer and a return address.
	topBytes = 16
)

// Session samples some threads. Set Options before its first use. It is not safe for concurrent use.
//
// Each thread has one event. Letting new threads inherit it would take one for each thread and each CPU.
type Session struct {
	Options
	// UserOnly tells that the kernel allowed no samples during system calls.
	UserOnly bool
	// CPU is the time that the threads ran, counted as their events close.
	CPU time.Duration

	// uncounted is set for kernels before 6.0, which tell of a loss only with the next sample.
	uncounted bool
	threads   map[int]*thread
	ignored   map[int]bool
	lost      uint64
	records   []byte
	sample    Sample
}

type thread struct {
	fd    int
	ring  []byte
	lost  uint64
	ended bool
}

// Follow starts to sample a thread, unless it does already. An ID may have passed to
// another process since it was listed, so ours is asked once the event is bound, and before it runs.
func (s *Session) Follow(id int, ours func() bool) error {
	if s.threads[id] != nil || s.ignored[id] {
		return nil
	}
	if id <= 0 {
		return ErrGone // To the kernel, these mean the caller and everyone.
	}
	if len(s.threads) >= maxThreads {
		return fmt.Errorf("the process has more than %d threads", maxThreads)
	}
	fd, err := s.open(id)
	if err != nil {
		return explain(err)
	}
	t := &thread{fd: fd}
	page := os.Getpagesize()
	if !ours() {
		err = ErrGone
	} else if t.ring, err = unix.Mmap(fd, 0, page+max(page, s.Buffer), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		err = fmt.Errorf("%w: it grants no memory for the samples (%w); that takes the capability IPC_LOCK", ErrRefused, err)
	} else {
		err = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0)
	}
	if err != nil {
		t.close()
		return err
	}
	if s.threads == nil {
		s.threads, s.ignored = map[int]*thread{}, map[int]bool{}
	}
	s.threads[id] = t
	return nil
}

func (s *Session) open(id int) (int, error) {
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(s.Period),
		Sample_type:      unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_CALLCHAIN | unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Sample_regs_user: registerMask, Sample_stack_user: topBytes,
		Bits:    unix.PerfBitDisabled | unix.PerfBitExcludeHv | unix.PerfBitExcludeCallchainKernel | unix.PerfBitUseClockID | unix.PerfBitWatermark,
		Clockid: unix.CLOCK_REALTIME, Wakeup: uint32(s.Buffer / 4),
	}
	attr.Size = uint32(unsafe.Sizeof(attr))
	if s.UserOnly {
		attr.Bits |= unix.PerfBitExcludeKernel
	}
	if !s.uncounted {
		attr.Read_format = unix.PERF_FORMAT_LOST
	}
	fd, err := unix.PerfEventOpen(&attr, id, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	switch {
	case errors.Is(err, unix.EINVAL) && !s.uncounted:
		s.uncounted = true
	case errors.Is(err, unix.EACCES) && !s.UserOnly && s.threads == nil:
		s.UserOnly = true
	default:
		return fd, err
	}
	return s.open(id)
}

func explain(err error) error {
	switch {
	case errors.Is(err, unix.ESRCH):
		return ErrGone
	case errors.Is(err, unix.EACCES):
		level, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
		return fmt.Errorf("%w: it takes the capability PERFMON, or SYS_ADMIN if perf_event_paranoid is above 2 (here %s), and SELinux's consent",
			ErrRefused, strings.TrimSpace(string(level)))
	case errors.Is(err, unix.EPERM):
		return fmt.Errorf("%w: the seccomp profile must allow perf_event_open", ErrRefused)
	case errors.Is(err, unix.ENOSYS), errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENODEV):
		return fmt.Errorf("%w: it has no perf events, or a sandbox or seccomp hides them", ErrRefused)
	}
	return fmt.Errorf("perf_event_open: %w", err)
}

// Ignore takes no more samples of a thread.
func (s *Session) Ignore(id int) {
	if t := s.threads[id]; t != nil {
		s.ignored[id] = true
		t.close()
		delete(s.threads, id)
	}
}

// Active reports whether any thread is being sampled.
func (s *Session) Active() bool { return len(s.threads) > 0 }

// Wait returns when a buffer is filling up or a thread has ended, or else after d.
func (s *Session) Wait(d time.Duration) {
	fds, threads := make([]unix.PollFd, 0, len(s.threads)), make([]*thread, 0, len(s.threads))
	for _, t := range s.threads {
		fds, threads = append(fds, unix.PollFd{Fd: int32(t.fd), Events: unix.POLLIN}), append(threads, t)
	}
	// An early return costs only a round.
	_, _ = unix.Poll(fds, int(max(d, 0).Milliseconds())+1)
	for i, fd := range fds {
		threads[i].ended = fd.Revents&unix.POLLHUP != 0
	}
}

// Drain passes on the samples taken so far, each valid only during the call.
func (s *Session) Drain(visit func(*Sample)) {
	for id, t := range s.threads {
		s.records, s.sample.Thread = t.take(s.records[:0]), id
		t.lost += parse(s.records, &s.sample, visit)
		if t.ended {
			s.drop(id)
		}
	}
}

// Close lets go of all threads, and returns how many samples have found their buffer full. Follow may take them on again.
func (s *Session) Close() (lost uint64) {
	for id := range s.threads {
		s.drop(id)
	}
	return s.lost
}

func (s *Session) drop(id int) {
	t := s.threads[id]
	var counts [16]byte
	_, _ = unix.Read(t.fd, counts[:]) // What it does not give stays zero.
	s.CPU += time.Duration(binary.NativeEndian.Uint64(counts[:]))
	s.lost += max(t.lost, binary.NativeEndian.Uint64(counts[8:]))
	t.close()
	delete(s.threads, id)
}

// take empties the ring into records.
func (t *thread) take(records []byte) []byte {
	control, data := (*unix.PerfEventMmapPage)(unsafe.Pointer(&t.ring[0])), t.ring[os.Getpagesize():]
	head, size := atomic.LoadUint64(&control.Data_head), uint64(len(data))
	from, n := control.Data_tail%size, min(head-control.Data_tail, size)
	first := min(n, size-from)
	records = append(append(records, data[from:from+first]...), data[:n-first]...)
	atomic.StoreUint64(&control.Data_tail, head)
	return records
}

func (t *thread) close() {
	if t.ring != nil {
		_ = unix.Munmap(t.ring)
	}
	_ = unix.Close(t.fd)
}
