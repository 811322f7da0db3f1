package stacks

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
)

// Sample is a stack and its weight.
type Sample struct {
	Stack ID
	// Value is nanoseconds of CPU, a count of goroutines, or bytes allocated.
	Value int64
}

// TimedSample is a CPU sample that knows when it was taken.
type TimedSample struct {
	Stack    ID
	UnixNano int64
}

// Profile is a pprof profile whose stacks are in a Table.
type Profile struct {
	// Start is in Unix nanoseconds of the process's own clock, or zero.
	Start    int64
	Duration time.Duration
	// File is the first mapping's, or empty, and Binary its base name.
	File, Binary string
	// Samples holds each stack once.
	Samples []Sample
	// InUse holds a heap profile's live bytes.
	InUse []Sample
	// Timed holds the samples that have a "time" label, again.
	Timed []TimedSample
}

// AddProfile decodes a pprof profile, gzipped or not, and interns its stacks.
// A location without a symbol becomes a frame that is named by its address.
func (t *Table) AddProfile(data []byte) (*Profile, error) {
	l := loaders.Get().(*loader)
	defer loaders.Put(l)
	p, err := l.decoder.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("decode profile: %w", err)
	}
	out := &Profile{Start: p.TimeNanos, Duration: time.Duration(p.DurationNanos)}
	if len(p.Mappings) > 0 {
		file := p.Strings[p.Mappings[0].File]
		out.File = t.internString(file)
		out.Binary = t.internString(file[bytes.LastIndexAny(file, `/\`)+1:])
	}
	value, inUse := len(p.SampleTypes)-1, -1
	if value < 0 {
		return out, nil
	}
	for i, st := range p.SampleTypes {
		switch {
		case p.Is(st.Type, "alloc_space"):
			value = i
		case p.Is(st.Type, "inuse_space"):
			inUse = i
		}
	}
	l.reset(p)
	t.expect(len(p.Samples), len(p.Locations), len(p.Strings))
	for _, s := range p.Samples {
		id := l.internStack(t, p, s.Locations)
		l.samples.Add(id, s.Values[value])
		if inUse >= 0 && s.Values[inUse] > 0 {
			l.inUse.Add(id, s.Values[inUse])
		}
		for _, label := range s.Labels {
			if label.Num != 0 && p.Is(label.Key, "time") {
				out.Timed = append(out.Timed, TimedSample{id, label.Num})
				break
			}
		}
	}
	out.Samples, out.InUse = l.samples.Take(), l.inUse.Take()
	return out, nil
}

// loader is the memory that AddProfile needs for one profile.
type loader struct {
	decoder pprofwire.Decoder
	// locations holds each location's frames, outermost first, once a sample has used it.
	locations      [][]FrameID
	frames         []FrameID
	strings        []string
	samples, inUse Sums
	// path is the last sample's stack, outermost first.
	path []step
}

// step is a location, and the stack that ends in it.
type step struct {
	location uint32
	stack    ID
}

var loaders = sync.Pool{New: func() any { return new(loader) }}

func (l *loader) reset(p *pprofwire.Profile) {
	l.locations = append(l.locations[:0], make([][]FrameID, len(p.Locations))...)
	l.strings = append(l.strings[:0], make([]string, len(p.Strings))...)
	l.frames, l.path = l.frames[:0], l.path[:0]
	l.samples.expect(len(p.Samples))
}

// internStack looks up only the frames in which a stack differs from the last. A server sorts them so that those are few.
func (l *loader) internStack(t *Table, p *pprofwire.Profile, locations []uint32) (id ID) {
	shared, last := 0, len(locations)-1
	for ; shared < min(len(l.path), len(locations)) && l.path[shared].location == locations[last-shared]; shared++ {
		id = l.path[shared].stack
	}
	l.path = l.path[:shared]
	for i := last - shared; i >= 0; i-- {
		location := locations[i]
		if l.locations[location] == nil {
			l.internLocation(t, p, location)
		}
		for _, frame := range l.locations[location] {
			id = t.Push(id, frame)
		}
		l.path = append(l.path, step{location, id})
	}
	return id
}

func (l *loader) internLocation(t *Table, p *pprofwire.Profile, index uint32) {
	text := func(s pprofwire.String) string {
		if l.strings[s] == "" {
			l.strings[s] = t.internString(p.Strings[s])
		}
		return l.strings[s]
	}
	location, first := p.Locations[index], len(l.frames)
	for _, line := range slices.Backward(location.Lines) {
		f := p.Functions[line.Function]
		frame := Frame{cmp.Or(text(f.Name), text(f.SystemName)), text(f.File), int(line.Line)}
		if frame.Function == "" {
			frame.Function = hex(location.Address)
		}
		l.frames = append(l.frames, t.InternFrame(frame))
	}
	if len(location.Lines) == 0 {
		l.frames = append(l.frames, t.InternFrame(Frame{Function: hex(location.Address)}))
	}
	l.locations[index] = l.frames[first:]
}

func hex(address uint64) string { return "0x" + strconv.FormatUint(address, 16) }
