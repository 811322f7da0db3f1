package scrape

import (
	"cmp"
	"context"
	"time"

	"github.com/churnctl/churnctl/agent/internal/reach"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// cpu takes a CPU profile of d, in whole seconds, from the best source. It
// returns at once if there is none, and reports whether the source is sound.
func (s *Scraper) cpu(ctx context.Context, d time.Duration, burst bool) bool {
	if _, ok := s.pprof.result(); !ok {
		return s.sample(ctx, d, burst)
	}
	if s.taken() {
		return true
	}
	f := s.profileCPU(ctx, d)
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

// profileCPU covers d with as few of pprof's profiles as the target allows.
func (s *Scraper) profileCPU(ctx context.Context, d time.Duration) *reach.Failure {
	for d > 0 {
		part := s.fit(d)
		if f := s.profile(ctx, cpuSignal, churnv1.Profile_KIND_CPU, "profile", part); f == nil {
			d -= part
		} else if !s.shorten(f, part) {
			return f
		}
	}
	return nil
}

// fit returns as much of d as the target is not known to refuse.
func (s *Scraper) fit(d time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return min(d, cmp.Or(s.longest, d))
}

// shorten reports whether a request for d that has failed is worth repeating for less.
func (s *Scraper) shorten(f *reach.Failure, d time.Duration) bool {
	if f.Kind != reach.TooLong || d <= time.Second {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A refusal costs nothing, so the next whole second down is tried.
	s.longest = min((d - 1).Truncate(time.Second), cmp.Or(s.longest, d))
	return true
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
		s.note(cpuSignal, at, s.o.Sampler.String(), Problem{"the target serves no pprof, and sampling it failed: " + s.quote(err), s.enable("pprof")})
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
		return Problem{reason, "Do without " + s.setting("--no-trace") + ": an execution trace holds the other collector's CPU samples."}
	}
	return Problem{reason + ", so CPU samples come from execution traces", "For whole profiles, pause that collector for this pod."}
}
