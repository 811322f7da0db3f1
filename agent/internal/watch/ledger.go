package watch

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/churnctl/churnctl/agent/internal/pause"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Why a resource was not watched.
const (
	reasonForbidden   = "forbidden"
	reasonCapped      = "over the cap on watches"
	reasonOpening     = "not yet open"
	reasonInterrupted = "interrupted"
	reasonThrottled   = "throttled"
	reasonUnavailable = "unavailable"
	reasonSilent      = "the watch fell silent"
)

const (
	// Coverage is written every usualPeriod, and less often the more its records have to list.
	usualPeriod       = 10 * time.Second
	periodPerResource = 50 * time.Millisecond
	// longestLag is how long a period's record waits for a quiet watch. A sound one ends within watchTimeout.
	longestLag = watchTimeout + 10*time.Second
	// busyLag is the silence up to which a resource that changes is reported ahead of the quiet ones.
	busyLag = 5 * time.Second
)

// ledger knows how far each watch is confirmed, and writes that down period by
// period. A resource counts as watched only if no event of the period can be missing.
type ledger struct {
	put             func(*churnv1.Record)
	forbiddenAdvice string

	mu      sync.Mutex
	entries map[schema.GroupResource]*entry
	broken  map[string]bool
	// start is that of the first period not yet written. It is zero until coverage begins.
	start time.Time
	// busyUntil is the end of the last record on the resources that change.
	busyUntil time.Time

	losses        []loss
	lastForbidden struct {
		reason string
		at     time.Time
	}
}

type entry struct {
	*resource
	// states are by namespace, and "" is cluster-wide.
	states map[string]*state
}

type state struct {
	version string
	// reason is empty while the watch is open.
	reason string
	// progress is nil unless the watch is open or may yet resume without loss.
	progress *progress
	// written is the time up to which its coverage is in a record.
	written time.Time
}

// period is a span of time.
type period struct{ from, until time.Time }

func newLedger(put func(*churnv1.Record), forbiddenAdvice string) *ledger {
	return &ledger{put: put, forbiddenAdvice: forbiddenAdvice, entries: map[schema.GroupResource]*entry{}}
}

// begin starts the first period.
func (l *ledger) begin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start = time.Now()
	for _, e := range l.entries {
		for _, s := range e.states {
			s.written = l.start
		}
	}
}

// run writes down what has been confirmed, until ctx ends.
func (l *ledger) run(ctx context.Context) {
	for listed := 0; pause.For(ctx, usualPeriod+time.Duration(listed)*periodPerResource); {
		l.mu.Lock()
		now := time.Now()
		listed = l.write(l.confirmedByAll(now))
		l.writeBusy(now.Add(-busyLag))
		l.mu.Unlock()
	}
}

// finish writes the last period. Call it when every watch has ended.
func (l *ledger) finish(end time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write(end)
}

// confirmedByAll returns the time up to which every watch that is worth waiting for is confirmed.
func (l *ledger) confirmedByAll(now time.Time) time.Time {
	until := now
	for _, e := range l.entries {
		for _, s := range e.states {
			if confirmed := s.progress.read().until; now.Sub(confirmed) < longestLag {
				until = earlier(until, confirmed)
			}
		}
	}
	return until
}

// expect enters what the cluster serves.
func (l *ledger) expect(c *catalog) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.broken = c.broken
	served := map[schema.GroupResource]bool{}
	for _, r := range c.resources {
		served[r.GroupResource] = true
		if l.entries[r.GroupResource] == nil {
			l.entries[r.GroupResource] = &entry{r, map[string]*state{"": {reason: reasonOpening}}}
		}
		l.entries[r.GroupResource].resource = r
	}
	for name, e := range l.entries {
		if served[name] || c.broken[name.Group] {
			continue
		}
		for namespace := range e.states {
			l.writeAlone(e, namespace, time.Now())
		}
		delete(l.entries, name)
	}
}

// opened notes a watch that is open.
func (l *ledger) opened(c collection, p *progress) {
	l.update(c, func(_ *entry, s *state) { s.reason, s.progress = "", p })
}

// stalled notes a watch that is down but may yet resume without loss.
func (l *ledger) stalled(c collection, reason string) {
	l.update(c, func(_ *entry, s *state) { s.reason = reason })
}

// closed notes a watch that cannot resume.
func (l *ledger) closed(c collection, reason string) {
	l.update(c, func(e *entry, s *state) {
		l.writeAlone(e, c.namespace, time.Now())
		s.reason, s.progress = reason, nil
	})
}

func (l *ledger) update(c collection, change func(*entry, *state)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[c.GroupResource]
	if e.states[c.namespace] == nil {
		e.states[c.namespace] = &state{}
	}
	s := e.states[c.namespace]
	s.version = c.version
	change(e, s)
}

// lost notes a period whose events can no longer be had.
func (l *ledger) lost(c collection, p period) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.losses = append(l.losses, loss{c, p})
}

// watchedAt returns the API version on which a collection is watched, else its
// preferred one, or nothing if it is forbidden.
func (l *ledger) watchedAt(c collection) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[c.GroupResource]
	if e == nil {
		return ""
	}
	switch s := e.in(c.namespace); {
	case s.reason == reasonForbidden:
		return ""
	case s.version != "":
		return s.version
	}
	return c.versions[0]
}

// in returns the state of the watch that covers a namespace.
func (e *entry) in(namespace string) *state {
	if s, ok := e.states[namespace]; ok && e.states[""].reason == reasonForbidden {
		return s
	}
	return e.states[""]
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
