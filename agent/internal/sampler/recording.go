package sampler

import (
	"encoding/binary"

	"github.com/churnctl/churnctl/agent/internal/perf"
	"github.com/churnctl/churnctl/agent/internal/symbolize"
)

// These bound a profile: five busy cores for ten seconds of a burst, and its distinct stacks.
const (
	maxSamples    = 100_000
	maxStackBytes = 8 << 20
)

// recording gathers one profile's samples.
type recording struct {
	binary *symbolize.Binary
	// shift is how far the loader moved the program.
	shift   uint64
	samples []sample
	dropped uint64
	// monitor is the thread of the runtime's monitor, once it has been seen. Go's own profiler does not
	// time it, and it wakes so often that a clock on it costs more than on any other.
	monitor   int
	inMonitor bool

	// locations holds the places seen. Their IDs count from one.
	locations []location
	ids       map[uint64]uint64
	// stacks interns lists of location IDs, innermost first, as pprof packs them.
	stacks     map[string]string
	stackBytes int
	scratch    []byte
}

type sample struct {
	stack    string
	unixNano int64
}

type location struct {
	address uint64
	frames  []symbolize.Frame
}

// foreign stands for a stack with no Go frame, under the name that Go's profiler gives it.
var foreign = []symbolize.Frame{{Function: "runtime._ExternalCode"}}

func newRecording(b *symbolize.Binary, shift uint64) *recording {
	return &recording{binary: b, shift: shift, ids: map[uint64]uint64{}, stacks: map[string]string{}}
}

func (r *recording) add(s *perf.Sample) {
	if len(r.samples) == maxSamples || r.stackBytes > maxStackBytes {
		r.dropped++
		return
	}
	r.scratch, r.inMonitor = r.scratch[:0], false
	if r.walk(s); r.inMonitor {
		r.monitor = s.Thread
	}
	if s.Thread == r.monitor {
		return
	}
	if len(r.scratch) == 0 {
		r.push(0, foreign)
	}
	stack, ok := r.stacks[string(r.scratch)]
	if !ok {
		stack = string(r.scratch)
		r.stacks[stack], r.stackBytes = stack, r.stackBytes+len(stack)
	}
	r.samples = append(r.samples, sample{stack, s.UnixNano})
}

// walk spells a chain as Go's own profiler would.
func (r *recording) walk(s *perf.Sample) {
	if len(s.Chain) == 0 {
		return
	}
	leaf, more := r.visit(s.Chain[0])
	// A return address belongs to the line after the call, so each is taken one back.
	if caller, ok := s.SkippedCaller(leaf.StackUsed); ok && leaf.Go && more {
		_, more = r.visit(caller - 1)
	}
	for i := 1; i < len(s.Chain) && more; i++ {
		_, more = r.visit(s.Chain[i] - 1)
	}
}

// visit adds an address to the stack, and reports whether the stack goes on.
func (r *recording) visit(address uint64) (symbolize.Place, bool) {
	address -= r.shift
	p := r.binary.Lookup(address)
	if len(p.Frames) == 0 {
		return p, true
	}
	name := p.Frames[len(p.Frames)-1].Function
	if name == "runtime.goexit" {
		return p, false
	}
	r.push(address, p.Frames)
	r.inMonitor = r.inMonitor || name == "runtime.sysmon"
	// The scheduler works for no goroutine, though its frame pointer may still lead to the last one.
	return p, name != "runtime.mcall" && name != "runtime.mstart"
}

func (r *recording) push(address uint64, frames []symbolize.Frame) {
	if r.ids[address] == 0 {
		r.locations = append(r.locations, location{address, frames})
		r.ids[address] = uint64(len(r.locations))
	}
	r.scratch = binary.AppendUvarint(r.scratch, r.ids[address])
}
