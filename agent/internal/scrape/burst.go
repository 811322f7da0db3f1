package scrape

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/churnctl/churnctl/agent/internal/pause"
	"github.com/churnctl/churnctl/agent/internal/podlog"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	goroutineProfiles = 12
	metricsPeriod     = 3 * time.Second
	// usagePeriod is about how often cAdvisor and metrics.k8s.io have news.
	usagePeriod = 15 * time.Second
	// lastWord is what an interrupted burst may spend on its closing requests.
	lastWord = 4 * time.Second
)

// Burst collects everything for d, from the ports that Find found. If ctx ends
// first, it emits what it has. It returns what stopped the process meanwhile, if anything did.
func (s *Scraper) Burst(ctx context.Context, d time.Duration) Problem {
	start := time.Now()
	if s.o.OnBurst != nil {
		s.o.OnBurst()
	}
	run := s.newRun(ctx, true)
	// The side work lasts as long as the profiles, which run a little over d.
	side, stopSide := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() { s.followLogs(side) })
	wg.Go(func() { every(side, min(metricsPeriod, d/3), s.scrapeMetrics) })
	wg.Go(func() { every(side, usagePeriod, s.scrapeUsage) })
	profiling, stopProfiling := context.WithCancel(side)
	wg.Go(func() {
		s.heap(profiling)
		s.scatterGoroutines(profiling, start, d)
	})

	run.profile(ctx, plan(d))
	if run.died.Reason != "" {
		stopProfiling()
	}
	if !run.now.gone {
		pause.For(ctx, time.Until(start.Add(d)))
	}
	stopProfiling()
	stopSide()
	wg.Wait()

	closing, cancel := graceful(ctx, func() time.Duration { return lastWord })
	defer cancel()
	if !run.now.gone {
		wg.Go(func() { s.scrapeMetrics(closing) })
		wg.Go(func() { s.scrapeUsage(closing) })
	}
	if run.alive(closing) && ctx.Err() == nil {
		s.heap(ctx)
	}
	wg.Wait()
	return run.finish(start)
}

// graceful returns a context that outlives ctx by what grace returns when ctx ends.
func graceful(ctx context.Context, grace func() time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		pause.For(longer, grace())
		cancel()
	})
	return longer, func() { stop(); cancel() }
}

// every calls f now, and then after each pause.
func every(ctx context.Context, interval time.Duration, f func(context.Context)) {
	for ok := true; ok; ok = pause.For(ctx, interval) {
		f(ctx)
	}
}

// scatterGoroutines picks a random moment in each slot, so that the profiles do not fall in step with a loop.
func (s *Scraper) scatterGoroutines(ctx context.Context, start time.Time, d time.Duration) {
	slot := max(d/goroutineProfiles, time.Millisecond)
	for i := range time.Duration(goroutineProfiles) {
		if !pause.For(ctx, time.Until(start.Add(i*slot+rand.N(slot)))) {
			return
		}
		s.goroutines(ctx)
	}
}

func (s *Scraper) emitLogs(at time.Time, lines *churnv1.Logs) {
	s.emit(at, &churnv1.Record{Signal: &churnv1.Record_Logs{Logs: lines}})
}

// unlessFlood passes on the error that ended a log, unless it is only the log's size.
func (s *Scraper) unlessFlood(err error) error {
	if errors.Is(err, podlog.ErrTooMuch) {
		s.gap(time.Now(), Problem{Reason: "the process logs so much that only the first part was read"})
		return nil
	}
	return err
}

func (s *Scraper) followLogs(ctx context.Context) {
	if s.Target.IsLocal {
		s.followLogFile(ctx)
		return
	}
	if s.o.Logs == nil {
		return
	}
	start := time.Now()
	var p Problem
	switch err := s.unlessFlood(podlog.Follow(ctx, s.o.Logs, s.Target, s.o.Redactor, s.emitLogs)); {
	case apierrors.IsForbidden(err):
		p = Problem{"reading the pod's log is forbidden", "Ask for get on `pods/log` in namespace " + s.Target.Pod.Namespace + "."}
	case err != nil:
		p = Problem{"the pod's log could not be read: " + s.quote(err), "Check that `kubectl logs` works for this pod."}
	}
	s.note(logsSignal, start, "pods/log", p)
}
