package scrape

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/churnctl/churnctl/agent/internal/podlog"
	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// maxSearchPause caps the growing pause between searches for a port.
const maxSearchPause = 10 * time.Minute

// search is the hunt for one signal's endpoint.
type search struct {
	mu       sync.Mutex
	endpoint reach.Endpoint
	problem  Problem
	// announced holds the ports that the target's log named.
	announced []target.Port
	// A target that has just started soon opens its ports, and one that never
	// will should be left in peace: so each pause is as long as all before it.
	first, next time.Time
}

// result returns the endpoint, if it has been found.
func (h *search) result() (reach.Endpoint, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.endpoint, h.endpoint.Port != 0
}

// search seeks an endpoint, unless it is known or a pause is on.
func (s *Scraper) search(ctx context.Context, h *search, what string, ports []target.Port, probe reach.Probe) (ran bool, p Problem) {
	h.mu.Lock()
	skip := h.endpoint.Port != 0 || time.Now().Before(h.next)
	p = h.problem
	h.mu.Unlock()
	if skip {
		return false, p
	}
	e, f := s.client.Find(ctx, ports, what == "metrics", probe)
	// Without a tunnel, no other port would answer either.
	if h == &s.pprof && f != nil && f.Kind < reach.NoTunnel {
		if more := s.announcedPprof(ctx); len(more) > 0 {
			ports = slices.Concat(ports, more)
			if other, g := s.client.Find(ctx, more, false, probe); g == nil || g.MoreTelling(f) {
				e, f = other, g
			}
		}
	}
	if ctx.Err() != nil {
		return false, p
	}
	if f != nil {
		e, p = reach.Endpoint{}, s.explainSearch(ctx, what, ports, f)
	} else {
		p = Problem{}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.first.IsZero() {
		h.first = time.Now()
	}
	h.endpoint, h.problem, h.next = e, p, time.Now().Add(min(time.Since(h.first), maxSearchPause))
	return true, p
}

// announcedPprof returns the ports that the container's log adds to those of its spec.
// A program announces them as it starts, so the log is read only in the first minutes of the search.
func (s *Scraper) announcedPprof(ctx context.Context) []target.Port {
	h := &s.pprof
	h.mu.Lock()
	ports, isEarly := h.announced, h.first.IsZero() || time.Since(h.first) < maxSearchPause
	h.mu.Unlock()
	if len(ports) > 0 || !isEarly || s.o.Logs == nil || !s.Target.PprofMayBeAnnounced {
		return ports
	}
	head, err := podlog.Head(ctx, s.o.Logs, s.Target)
	if err != nil {
		return nil // A burst reports a log that cannot be read.
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.announced = s.Target.AnnouncedPprof(head)
	return h.announced
}

// probePprof asks for profiles, since the index page is often not mounted. The goroutine profile costs least,
// but a careful program serves only the CPU's, which gives no memory away.
func (s *Scraper) probePprof(ctx context.Context, e reach.Endpoint) error {
	data, err := s.fetchProfile(ctx, e, "goroutine", "")
	if err != nil && reach.Classify(e, err).Kind == reach.Absent {
		if cpu, cpuErr := s.fetchProfile(ctx, e, "profile", "seconds=1"); cpuErr == nil || reach.Classify(e, cpuErr).Kind == reach.InUse {
			data, err = cpu, nil
		}
	}
	isShared := slices.ContainsFunc(s.Target.Pprof, func(p target.Port) bool { return p.Number == e.Port && p.Shared })
	if err == nil && isShared && !s.Target.Runs(binaryOf(data)) {
		return &reach.Failure{Kind: reach.Absent, Err: errors.New("it is another container's")}
	}
	return err
}

// binaryOf returns the name of the program that a profile is from, or nothing.
func binaryOf(data []byte) string {
	profile, err := stacks.NewTable().AddProfile(data)
	if err != nil {
		return ""
	}
	return profile.Binary
}

func (s *Scraper) findPprof(ctx context.Context) Problem {
	at := time.Now()
	ran, p := s.search(ctx, &s.pprof, "pprof", s.Target.Pprof, s.probePprof)
	if !ran {
		return p
	}
	source := "pprof"
	if e, ok := s.pprof.result(); ok {
		source = pprofSource(e)
	}
	// Where the sampler stands in, the lack of pprof is no problem, unless the sampler fails too.
	if p.Reason == "" || s.o.Sampler == nil {
		s.note(goroutineSignal, at, source, p)
		s.note(cpuSignal, at, source, p)
	}
	return p
}

func (s *Scraper) findMetrics(ctx context.Context) Problem {
	at := time.Now()
	ran, p := s.search(ctx, &s.metrics, "metrics", s.Target.Metrics, func(ctx context.Context, e reach.Endpoint) error {
		_, err := s.fetchMetrics(ctx, e)
		return err
	})
	if ran {
		source := "metrics"
		if e, ok := s.metrics.result(); ok {
			source = metricsSource(e)
		}
		s.note(metricsSignal, at, source, p)
	}
	return p
}

func pprofSource(e reach.Endpoint) string   { return "pprof on " + e.String() }
func metricsSource(e reach.Endpoint) string { return "metrics on " + e.String() }

// Find seeks the target's pprof and metrics ports, and says why it lacks either.
func (s *Scraper) Find(ctx context.Context) (pprof, metrics Problem) {
	var wg sync.WaitGroup
	wg.Go(func() { pprof = s.findPprof(ctx) })
	metrics = s.findMetrics(ctx)
	wg.Wait()
	return pprof, metrics
}

// HasPort reports whether pprof or metrics have been found.
func (s *Scraper) HasPort() bool {
	_, pprof := s.pprof.result()
	_, metrics := s.metrics.result()
	return pprof || metrics
}
