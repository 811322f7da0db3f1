package files

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/internal/files/internal/limit"
	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var profileFormat = &format{head: isProfile, read: readProfile, ofProcess: true}

func isProfile(head []byte) bool { return !plaintext.Is(head) && pprofwire.Recognizes(head) }

// profileScratch is the memory that one profile after another is read in.
type profileScratch struct {
	buf     bytes.Buffer
	decoder pprofwire.Decoder
}

var profileScratches = sync.Pool{New: func() any { return new(profileScratch) }}

// readProfile passes a profile on uncompressed, so that nobody inflates it twice.
func readProfile(j *job) error {
	s := profileScratches.Get().(*profileScratch)
	defer profileScratches.Put(s)
	s.buf.Reset()
	if _, err := s.buf.ReadFrom(io.LimitReader(j.in, pprofwire.MaxBytes+1)); err != nil {
		return err
	}
	data := s.buf.Bytes()
	if len(data) > pprofwire.MaxBytes {
		return limit.Exceeded("collect a shorter one", "the profile is larger than the limit of %d MiB", pprofwire.MaxBytes>>20)
	}
	o, err := s.decoder.Outline(data)
	kind := profileKind(o.SampleTypes)
	if err == nil && slices.Equal(o.SampleTypes, []string{"samples"}) {
		if timed, ok := withCPUTime(data); ok {
			kind, data = churnv1.Profile_KIND_CPU, timed
		}
	}
	switch {
	case err != nil:
		j.note("it starts as a pprof profile does, but is cut short or damaged", "Copy or collect it again.")
	case kind == churnv1.Profile_KIND_UNSPECIFIED:
		j.note("it is a profile, but not of CPU, goroutines or the heap", "Collect /debug/pprof/profile.")
	case o.Samples > 0 && o.Functions == 0:
		j.note("the profile has addresses and no function names", "Add them with go tool pprof -proto BINARY PROFILE.")
	default:
		j.digest = strconv.FormatUint(xxhash.Sum64(data), 16)
		j.exported = o.Exported
		j.keepProfile(kind, j.timeOr(max(0, o.TimeNanos)), bytes.Clone(data))
	}
	return nil
}

// withCPUTime converts a CPU profile that only counts its samples, as those of eBPF profilers do.
// Without a period the counts give shares and no cores, so the profile loses its duration.
func withCPUTime(data []byte) ([]byte, bool) {
	p, err := profile.ParseData(data)
	if err != nil || p.PeriodType == nil || p.PeriodType.Type != "cpu" {
		return nil, false
	}
	if p.Period <= 0 || p.PeriodType.Unit != "nanoseconds" {
		p.Period, p.DurationNanos = int64(10*time.Millisecond), 0
	}
	p.SampleType, p.DefaultSampleType = []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}}, ""
	for _, s := range p.Sample {
		s.Value[0] *= p.Period
	}
	var buf bytes.Buffer
	err = p.WriteUncompressed(&buf)
	return buf.Bytes(), err == nil
}

func (j *job) keepProfile(kind churnv1.Profile_Kind, at int64, data []byte) {
	p := &churnv1.Profile{Kind: kind, Source: churnv1.Profile_SOURCE_PPROF, Pprof: data}
	j.keep(&churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Profile{Profile: p}})
}

func profileKind(sampleTypes []string) churnv1.Profile_Kind {
	has := func(name string) bool { return slices.Contains(sampleTypes, name) }
	switch {
	case has("cpu"):
		return churnv1.Profile_KIND_CPU
	case has("goroutine"), has("goroutines"):
		return churnv1.Profile_KIND_GOROUTINE
	case has("alloc_space"), has("inuse_space"):
		return churnv1.Profile_KIND_HEAP
	}
	return churnv1.Profile_KIND_UNSPECIFIED
}
