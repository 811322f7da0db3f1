package scrape

import (
	"context"
	"sync"
	"time"

	"github.com/churnctl/churnctl/agent/internal/pause"
	"github.com/churnctl/churnctl/agent/internal/reach"
)

const (
	// smallTrace is a first trace that leaves room for a longer second one.
	smallTrace = maxTrace * 3 / 8
	// traceBudget bounds a run's traces, which come in every piece while the profiler is taken.
	traceBudget = 3 * maxTrace
	// nearlyDone is how much of a profile is worth waiting for after an interrupt.
	nearlyDone = time.Second
)

// run is a series of CPU profiles and their traces, which ends if the process does.
type run struct {
	*Scraper
	burst       bool
	before, now health
	died        Problem
	traceBytes  int
	digests     sync.WaitGroup
}

func (s *Scraper) newRun(ctx context.Context, burst bool) *run {
	h := s.healthIn(s.Target.Pod)
	if !s.live() {
		// The daemon's scraper outlives restarts that are none of its doing.
		h = s.health(ctx, h)
	}
	if s.o.NoTrace {
		// No trace will ever show that the profiler is free again.
		s.setTaken(false)
	}
	return &run{Scraper: s, burst: burst, before: h, now: h}
}

func (r *run) alive(ctx context.Context) bool {
	if r.died.Reason != "" {
		return false
	}
	r.now = r.health(ctx, r.now)
	if r.died = r.death(r.before, r.now); r.died.Reason != "" && r.o.OnDeath != nil {
		r.o.OnDeath(r.Target, r.died)
	}
	return r.died.Reason == ""
}

func (r *run) profile(ctx context.Context, pieces []piece) {
	if _, ok := r.pprof.result(); !ok && r.o.Sampler == nil {
		return
	}
	due := time.Now()
	for _, p := range pieces {
		// A slow target loses pieces: it does not stretch the run.
		if due = due.Add(p.length); time.Until(due) < -nearlyDone {
			continue
		}
		if ctx.Err() != nil || !r.alive(ctx) {
			return
		}
		end := time.Now().Add(p.length)
		sound := r.piece(ctx, p, end)
		// A broken profile is often the first sign of a crash, which the status shows a little later.
		for time.Until(end) > traceMargin && pause.For(ctx, min(time.Second, time.Until(end))) {
			if !sound && !r.alive(ctx) {
				return
			}
		}
	}
}

// piece takes one CPU profile and its trace, and reports whether the profile's source is sound.
func (r *run) piece(ctx context.Context, p piece, end time.Time) bool {
	var tracing sync.WaitGroup
	defer tracing.Wait()
	tracing.Go(func() {
		if pause.For(ctx, traceMargin) {
			r.trace(ctx, p)
		}
	})
	longer, cancel := graceful(ctx, func() time.Duration {
		if time.Until(end) < nearlyDone {
			return lastWord
		}
		return 0
	})
	defer cancel()
	return r.cpu(longer, p.length, r.burst)
}

func (r *run) trace(ctx context.Context, p piece) {
	e, ok := r.pprof.result()
	d := p.trace
	switch {
	case !ok || r.o.NoTrace || r.traceBytes >= traceBudget:
		return
	case r.taken():
		d = min(max(d, firstTrace), p.length-2*traceMargin)
	case d == 0 || r.traceBytes > smallTrace:
		return
	}
	if unfit := r.unfitForTrace(r.now.ready); unfit.Reason != "" {
		r.note(traceSignal, time.Now(), pprofSource(e), unfit)
		return
	}
	d = r.fit(d)
	raw := r.fetchTrace(ctx, e, d)
	for raw.err != nil && r.shorten(reach.Classify(e, raw.err), d) {
		d = r.fit(d)
		raw = r.fetchTrace(ctx, e, d)
	}
	r.traceBytes += len(raw.data)
	interrupted := ctx.Err() != nil
	r.digests.Go(func() { r.digest(raw, interrupted) })
}

// finish waits for the digests, and records the process's end if it came.
func (r *run) finish(start time.Time) Problem {
	r.digests.Wait()
	if r.died.Reason != "" {
		if r.now.deleted || r.Target.IsLocal {
			r.markGone()
		}
		r.blame(start, r.died)
		r.gap(time.Now(), r.died)
	}
	return r.died
}
