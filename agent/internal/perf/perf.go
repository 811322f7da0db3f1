// Package perf samples threads' call chains with Linux's perf_event_open: a
// software clock, which needs no hardware counter, and the kernel's walk of the
// frame pointers in user space. The threads are never stopped or signalled.
package perf

import (
	"encoding/binary"
	"errors"
	"time"
)

var (
	// ErrRefused is returned when the system does not allow sampling.
	ErrRefused = errors.New("the kernel refuses to sample")
	// ErrGone is returned for a thread that has ended.
	ErrGone = errors.New("the thread has ended")
)

// Options configure a Session.
type Options struct {
	// Period is the CPU time between a thread's samples.
	Period time.Duration
	// Buffer is the size of each thread's buffer in bytes, a power of two.
	Buffer int
}

// Sample is a thread caught running.
type Sample struct {
	Thread   int
	UnixNano int64
	// Chain is the current instruction, and then the return addresses that the frame pointers lead to.
	Chain []uint64

	// registers holds BP and SP on amd64, and LR on arm64. top is the stack's first words.
	registers []uint64
	top       []uint64
}

// These are from linux/perf_event.h.
const (
	recordLost, recordThrottle, recordSample = 2, 5, 9

	headerSize = 8
	// Entries of a chain from firstMarker up are no addresses.
	firstMarker = 1<<64 - 4095
	abi64       = 2
)

// words reads a record. Past its end, it gives nothing.
type words []byte

func (w *words) append(to []uint64, n uint64) []uint64 {
	for ; n > 0 && len(*w) >= 8; n-- {
		to, *w = append(to, binary.NativeEndian.Uint64(*w)), (*w)[8:]
	}
	return to
}

func (w *words) next() uint64 {
	var one [1]uint64
	w.append(one[:0], 1)
	return one[0]
}

// parse passes on the samples among whole records, and returns how many the kernel says it dropped.
// The sample is valid only during the call.
func parse(records []byte, s *Sample, visit func(*Sample)) (lost uint64) {
	for len(records) >= headerSize {
		kind, size := binary.NativeEndian.Uint32(records), int(binary.NativeEndian.Uint16(records[6:]))
		if size < headerSize || size > len(records) {
			return lost + 1
		}
		body := words(records[headerSize:size])
		records = records[size:]
		switch kind {
		case recordLost:
			body.next()
			lost += body.next()
		case recordThrottle:
			lost++
		case recordSample:
			s.read(body)
			visit(s)
		}
	}
	return lost
}

func (s *Sample) read(body words) {
	s.UnixNano = int64(body.next())
	s.Chain = body.append(s.Chain[:0], body.next())
	for len(s.Chain) > 0 && s.Chain[0] >= firstMarker {
		s.Chain = append(s.Chain[:0], s.Chain[1:]...)
	}
	s.registers, s.top = s.registers[:0], s.top[:0]
	if body.next() == abi64 {
		s.registers = body.append(s.registers, registerCount)
		s.top = body.append(s.top, body.next()/8)
		s.top = s.top[:min(uint64(len(s.top)), body.next()/8)]
	}
}
