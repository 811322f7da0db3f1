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
	// maxProfile and maxUnzipped keep a broken or hostile pod from filling the agent's memory.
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
	body, err := s.client.Get(ctx, e, s.Target.PprofPage(name), query)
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
	case ctx.Err() != nil, f.Kind == reach.TooLong && d > time.Second:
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
