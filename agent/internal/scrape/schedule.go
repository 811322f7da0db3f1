package scrape

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/churnctl/churnctl/agent/internal/pause"
)

// Schedule is the daemon's rhythm.
type Schedule struct {
	Metrics time.Duration
	// Profile is the mean time between routine profiles of ProfileLength.
	Profile, ProfileLength time.Duration
	// Cooldown is the least time from the end of one burst to the next.
	BurstLength, Cooldown time.Duration
	// Status is the longest time between reports of the target's status.
	Status time.Duration
}

const (
	// busyReadings in a row start a burst, so that one spike does not.
	busyReadings = 2
	// UsageEvery is how many metrics scrapes go to one reading of the node.
	UsageEvery = 4
	// restFactor is how many cool-downs a target goes unprofiled after it stopped under a profile.
	restFactor = 6
)

// Run scrapes until ctx ends. Metrics have a loop of their own, so that a hung pprof does not cost them.
func (s *Scraper) Run(ctx context.Context, schedule Schedule) {
	busy := make(chan struct{})
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { s.runProfiles(ctx, schedule, busy) })

	streak := 0
	// The first pause is random, which spreads targets that start together.
	for i, delay := 0, rand.N(schedule.Metrics); ; i, delay = i+1, schedule.Metrics {
		s.Measure(ctx, i%UsageEvery == 0)
		s.Report(schedule.Status)
		if _, isBusy := s.Activity(); !isBusy {
			streak = 0
		} else if streak++; streak >= busyReadings {
			select {
			case busy <- struct{}{}:
			default:
			}
		}
		if i == 0 {
			delay += schedule.Metrics / 2
		}
		if !pause.For(ctx, delay) {
			return
		}
	}
}

// Measure takes the cheap signals once: the target's metrics and, if outside is set, the cluster's view of it.
func (s *Scraper) Measure(ctx context.Context, outside bool) {
	s.findMetrics(ctx)
	s.scrapeMetrics(ctx)
	if outside {
		s.scrapeUsage(ctx)
	}
}

func (s *Scraper) runProfiles(ctx context.Context, schedule Schedule, busy <-chan struct{}) {
	routine := time.NewTimer(rand.N(schedule.Profile))
	defer routine.Stop()
	var cooled time.Time
	// Only a profile shows whether the sampler works for this target.
	trySampler := sync.OnceFunc(func() { routine.Reset(rand.N(min(schedule.Metrics, schedule.Profile))) })
	for {
		var again <-chan time.Time
		if s.findPprof(ctx).Reason != "" {
			again = time.After(schedule.Metrics)
			if s.o.Sampler != nil {
				trySampler()
			}
		}
		s.Report(schedule.Status)
		var died Problem
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-routine.C:
			routine.Reset(schedule.Profile*3/4 + rand.N(schedule.Profile/2+1))
			died = s.routine(ctx, schedule.ProfileLength)
		case <-busy:
			if time.Now().After(cooled) {
				died = s.Burst(ctx, schedule.BurstLength)
				cooled = time.Now().Add(schedule.Cooldown)
			}
		}
		if died.Reason != "" {
			source := "pprof"
			if _, ok := s.pprof.result(); !ok && s.o.Sampler != nil {
				source = s.o.Sampler.String()
			}
			s.note(cpuSignal, time.Now(), source, died)
			pause.For(ctx, restFactor*schedule.Cooldown)
		}
	}
}

// routine takes a short CPU profile and a goroutine profile. A target that
// does not count its work gets a trace too: nothing else would show it busy.
func (s *Scraper) routine(ctx context.Context, d time.Duration) Problem {
	if _, ok := s.pprof.result(); !ok && s.o.Sampler == nil {
		return Problem{}
	}
	start := time.Now()
	p := piece{length: max(d.Round(time.Second), time.Second)}
	if !s.CountsWork() {
		p.trace = min(firstTrace, p.length-2*traceMargin)
	}
	run := s.newRun(ctx, false)
	s.goroutines(ctx)
	run.profile(ctx, []piece{p})
	run.alive(ctx)
	return run.finish(start)
}
