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
	// Binary is the base name of the first mapping's file, or empty.
	Binary string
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
	for _, s := range p.Samples {
		var id ID
		for _, location := range slices.Backward(s.Locations) {
			if l.locations[location] == nil {
				l.internLocation(t, p, location)
			}
			for _, frame := range l.locations[location] {
				id = t.Push(id, frame)
			}
		}
		l.samples.add(id, s.Values[value])
		if inUse >= 0 && s.Values[inUse] > 0 {
			l.inUse.add(id, s.Values[inUse])
		}
		for _, label := range s.Labels {
			if label.Num != 0 && p.Is(label.Key, "time") {
				out.Timed = append(out.Timed, TimedSample{id, label.Num})
				break
			}
		}
	}
	out.Samples, out.InUse = l.samples.take(), l.inUse.take()
	return out, nil
}

// loader is the memory that AddProfile needs for one profile.
type loader struct {
	decoder pprofwire.Decoder
	// locations holds each location's frames, outermost first, once a sample has used it.
	locations      [][]FrameID
	frames         []FrameID
	strings        []string
	samples, inUse sums
}

var loaders = sync.Pool{New: func() any { return new(loader) }}

func (l *loader) reset(p *pprofwire.Profile) {
	l.locations = append(l.locations[:0], make([][]FrameID, len(p.Locations))...)
	l.strings = append(l.strings[:0], make([]string, len(p.Strings))...)
	l.frames = l.frames[:0]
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

// sums adds up values by stack, in the order in which the stacks first appear.
type sums struct {
	list  []Sample
	index map[ID]int32
}

func (s *sums) add(id ID, value int64) {
	if i, ok := s.index[id]; ok {
		s.list[i].Value += value
		return
	}
	if s.index == nil {
		s.index = map[ID]int32{}
	}
	s.index[id] = int32(len(s.list))
	s.list = append(s.list, Sample{id, value})
}

// take returns the sums and starts anew.
func (s *sums) take() []Sample {
	list := append([]Sample(nil), s.list...)
	s.list = s.list[:0]
	clear(s.index)
	return list
}
