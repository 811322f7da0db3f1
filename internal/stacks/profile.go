package stacks

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/pprof/profile"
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
	Samples  []Sample
	// InUse holds a heap profile's live bytes.
	InUse []Sample
	// Timed holds the samples that have a "time" label, again.
	Timed []TimedSample
}

// AddProfile decodes a pprof profile, gzipped or not, and interns its stacks.
func (t *Table) AddProfile(data []byte) (*Profile, error) {
	p, err := profile.ParseData(data)
	if err != nil {
		return nil, fmt.Errorf("decode profile: %w", err)
	}
	value, inUse := len(p.SampleType)-1, -1
	for i, st := range p.SampleType {
		switch st.Type {
		case "alloc_space":
			value = i
		case "inuse_space":
			inUse = i
		}
	}
	out := &Profile{Start: p.TimeNanos, Duration: time.Duration(p.DurationNanos)}
	for _, s := range p.Sample {
		var id ID
		for _, loc := range slices.Backward(s.Location) {
			for _, line := range slices.Backward(loc.Line) {
				id = t.Push(id, t.InternFrame(Frame{line.Function.Name, line.Function.Filename, int(line.Line)}))
			}
		}
		out.Samples = append(out.Samples, Sample{id, s.Value[value]})
		if inUse >= 0 && s.Value[inUse] > 0 {
			out.InUse = append(out.InUse, Sample{id, s.Value[inUse]})
		}
		if at := s.NumLabel["time"]; len(at) == 1 {
			out.Timed = append(out.Timed, TimedSample{id, at[0]})
		}
	}
	return out, nil
}
