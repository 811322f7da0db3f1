package scrape

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/churnctl/churnctl/agent/internal/reach"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	maxProfile  = 8 << 20
	maxUnzipped = 64 << 20
	// patience is how long a reply may take beyond the time that was asked for.
	patience = 15 * time.Second
)

var errNotProfile = errors.New("its reply is not a profile")

var (
	buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	unzips  = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

// fetchProfile returns a profile's bytes as the target sent them.
func (s *Scraper) fetchProfile(ctx context.Context, e reach.Endpoint, name, query string) ([]byte, error) {
	body, err := s.client.Get(ctx, e, "/debug/pprof/"+name, query)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return readProfile(body)
}

// readProfile does not decode, but gzip's checksum shows a cut or garbled reply.
func readProfile(body io.Reader) ([]byte, error) {
	var magic [2]byte
	if _, err := io.ReadFull(body, magic[:]); err != nil {
		return nil, err
	}
	if magic != [2]byte{0x1f, 0x8b} {
		return nil, errNotProfile
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	buffer.Write(magic[:])
	if _, err := buffer.ReadFrom(io.LimitReader(body, maxProfile)); err != nil {
		return nil, err
	}
	if buffer.Len() > maxProfile {
		return nil, fmt.Errorf("its reply is larger than %d MiB", maxProfile>>20)
	}
	unzip := unzips.Get().(*gzip.Reader)
	defer unzips.Put(unzip)
	if unzip.Reset(bytes.NewReader(buffer.Bytes())) != nil {
		return nil, errNotProfile
	}
	if n, err := io.CopyN(io.Discard, unzip, maxUnzipped); !errors.Is(err, io.EOF) || n == 0 {
		return nil, fmt.Errorf("its profile is cut or damaged, or expands past %d MiB", maxUnzipped>>20)
	}
	return bytes.Clone(buffer.Bytes()), nil
}

// profile takes one profile from pprof and records the outcome. d is zero for a snapshot.
func (s *Scraper) profile(ctx context.Context, sig signal, kind churnv1.Profile_Kind, name string, d time.Duration) *reach.Failure {
	e, ok := s.pprof.result()
	if !ok {
		return nil
	}
	var query string
	if d > 0 {
		query = "seconds=" + strconv.Itoa(int(d.Seconds()))
	}
	at := time.Now()
	limited, cancel := context.WithTimeout(ctx, d+patience)
	defer cancel()
	data, err := s.fetchProfile(limited, e, name, query)
	if err == nil {
		s.emitProfile(at, &churnv1.Profile{Kind: kind, Source: churnv1.Profile_SOURCE_PPROF, Pprof: data})
		s.note(sig, at, pprofSource(e), Problem{})
		return nil
	}
	f := reach.Classify(e, err)
	switch {
	case ctx.Err() != nil:
	case f.Kind == reach.InUse:
		s.note(sig, at, pprofSource(e), s.takenProblem())
	default:
		s.note(sig, at, pprofSource(e), s.explain("pprof", f))
	}
	return f
}

func (s *Scraper) emitProfile(at time.Time, p *churnv1.Profile) {
	s.emit(at, &churnv1.Record{Signal: &churnv1.Record_Profile{Profile: p}})
}

func (s *Scraper) goroutines(ctx context.Context) {
	_ = s.profile(ctx, goroutineSignal, churnv1.Profile_KIND_GOROUTINE, "goroutine", 0)
}

// heap does not ask for a garbage collection first: that would be our CPU in the target's profile.
func (s *Scraper) heap(ctx context.Context) {
	_ = s.profile(ctx, heapSignal, churnv1.Profile_KIND_HEAP, "heap", 0)
}

// cpu takes a CPU profile of d, in whole seconds, from the best source. It
// returns at once if there is none, and reports whether the source is sound.
func (s *Scraper) cpu(ctx context.Context, d time.Duration, burst bool) bool {
	if _, ok := s.pprof.result(); !ok {
		return s.sample(ctx, d, burst)
	}
	if s.taken() {
		return true
	}
	f := s.profile(ctx, cpuSignal, churnv1.Profile_KIND_CPU, "profile", d)
	if f != nil && f.Kind == reach.InUse {
		s.setTaken(true)
		return true
	}
	// A proxy may let the snapshots through and not the profile.
	if f != nil && s.o.Sampler != nil && (f.Kind == reach.Denied || f.Kind == reach.Absent) {
		return s.sample(ctx, d, burst)
	}
	return f == nil
}

func (s *Scraper) sample(ctx context.Context, d time.Duration, burst bool) bool {
	if s.o.Sampler == nil {
		return true
	}
	at := time.Now()
	// A restart gives the container a new ID.
	pod, err := s.o.Pod(ctx, s.Target)
	if err != nil {
		pod = s.Target.Pod
	}
	status := s.Target.StatusIn(pod)
	if status == nil {
		return false
	}
	records, err := s.o.Sampler.Profile(ctx, status, d, burst)
	switch {
	case err == nil:
		for _, r := range records {
			s.emit(time.Unix(0, r.GetTimeUnixNano()), r)
		}
		s.note(cpuSignal, at, s.o.Sampler.String(), Problem{})
	case ctx.Err() == nil:
		s.note(cpuSignal, at, s.o.Sampler.String(), Problem{"the target serves no pprof, and sampling it failed: " + s.quote(err), enablePprof})
	}
	return err == nil
}

// taken reports whether to leave Go's one CPU profiler to another collector.
// Asking again would now and then win it, and spoil the other's scrape.
func (s *Scraper) taken() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.profilerTaken
}

func (s *Scraper) setTaken(taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.profilerTaken = taken
}

func (s *Scraper) takenProblem() Problem {
	const reason = "another collector holds the process's one CPU profiler"
	if s.o.NoTrace {
		return Problem{reason, "Leave out `--no-trace`: an execution trace holds the other collector's CPU samples."}
	}
	return Problem{reason + ", so CPU samples come from execution traces", "For whole profiles, pause that collector for this pod."}
}
