package measure

import (
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/analysis/timing"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func (p *Process) countWakes() {
	p.Wakes = map[code.Wake]int{}
	for _, t := range p.Traces {
		reasons := map[uint32]code.Wake{}
		for _, w := range t.V.GetWakeups() {
			if _, known := reasons[w.GetStack()]; !known {
				reasons[w.GetStack()] = p.code.WakeOf(t.V.IDs[w.GetStack()])
			}
			p.Wakes[reasons[w.GetStack()]]++
		}
	}
}

// TracedSeconds returns the length of all traces.
func (p *Process) TracedSeconds() (seconds float64) {
	for _, t := range p.Traces {
		seconds += t.V.Duration().Seconds()
	}
	return seconds
}

// TracedRate returns the traced calls a second of some sites.
func (p *Process) TracedRate(sites ...*Site) (rate float64) {
	for _, s := range sites {
		if s.Calls > 0 {
			rate += float64(s.Calls) / p.TracedSeconds()
		}
	}
	return rate
}

// Heard returns the watch events a second that the process took in. A trace does not tell if it
// was taken while the process did nothing, or if the process reads its watches without client-go.
func (p *Process) Heard() Quantity {
	var events, activity int
	for _, t := range p.Traces {
		events += int(t.V.GetWatchEvents())
		activity += len(t.V.GetCalls()) + len(t.V.GetWakeups()) + len(t.V.GetSamples())
	}
	if p.TracedSeconds() == 0 {
		return Quantity{}
	}
	rate := float64(events) / p.TracedSeconds()
	callsClientGo := slices.ContainsFunc(p.Sites, func(s *Site) bool { return !s.External })
	usesClientGo := len(p.Goroutines) == 0 || p.snapshotsWith(p.code.Listens) > 0 || callsClientGo
	if activity+events < threshold.Samples || !usesClientGo {
		return AtLeast(rate, Trace)
	}
	return Exactly(rate, Trace)
}

// EventWakes counts the traced wake-ups that a watch event caused.
func (p *Process) EventWakes() (n int) {
	for wake, count := range p.Wakes {
		if wake.IsEvent() {
			n += count
		}
	}
	return n
}

// WaitsForRateLimiter reports whether its requests spend most of their time in the client's own rate limiter.
func (p *Process) WaitsForRateLimiter() bool {
	var throttled, sent int64
	for _, t := range p.Traces {
		for _, call := range t.V.GetCalls() {
			throttled, sent = throttled+call.GetThrottledNano(), sent+call.GetEndOffsetNano()-call.GetStartOffsetNano()
		}
	}
	return throttled > sent || len(p.Tallies(churnv1.LogLine_KIND_THROTTLED)) > 0
}

// TimerPeriod returns the seconds from a requeue to the reconcile that it asks for, if a trace
// holds both ends of many and they are all alike. With many keys on a long period, it holds only one end.
func (p *Process) TimerPeriod() (seconds float64, found bool) {
	for _, t := range p.Traces {
		if lag, ok := timing.CommonLag(p.timerMoments(t.V)); ok && lag <= threshold.TightPeriod*time.Second {
			return lag.Seconds(), true
		}
	}
	return 0, false
}

// timerMoments returns when workers set a timer, and when one fired or, for want of that, a request began.
func (p *Process) timerMoments(t *capture.Trace) (set, fired []int64) {
	for _, w := range t.GetWakeups() {
		id := t.IDs[w.GetStack()]
		if wake := p.code.WakeOf(id); wake != code.ByTimer && wake != code.ByRequeue {
			continue
		}
		if p.code.Reconciles(id) {
			set = append(set, w.GetOffsetNano())
		} else {
			fired = append(fired, w.GetOffsetNano())
		}
	}
	if len(fired) == 0 {
		for _, call := range t.GetCalls() {
			fired = append(fired, call.GetStartOffsetNano())
		}
	}
	slices.Sort(set)
	slices.Sort(fired)
	return set, fired
}
