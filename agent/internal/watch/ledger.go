package watch

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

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
)

const (
	// A period of coverage ends when a watch opens or fails, but lasts at least shortestPeriod.
	shortestPeriod = time.Second
	// Otherwise it lasts usualPeriod, and longer the more its record has to list.
	usualPeriod       = 10 * time.Second
	periodPerResource = 50 * time.Millisecond
)

// ledger knows which watches are open, and writes that down period by period.
// A resource counts as watched only if no event of the period can be missing.
type ledger struct {
	put             func(*churnv1.Record)
	forbiddenAdvice string

	mu      sync.Mutex
	entries map[schema.GroupResource]*entry
	broken  map[string]bool
	// The current period. start is zero before the first and after the last.
	start  time.Time
	length time.Duration
	ended  bool

	losses        losses
	lastForbidden struct {
		reason string
		at     time.Time
	}
}

type entry struct {
	*resource
	// states are by namespace, and "" is cluster-wide.
	states map[string]state
}

type state struct {
	version string
	// since is the time from which no event is missing. Zero if there is none.
	since time.Time
	// reason is empty while the watch is open.
	reason  string
	objects *atomic.Int64
}

func newLedger(put func(*churnv1.Record), forbiddenAdvice string) *ledger {
	return &ledger{put: put, forbiddenAdvice: forbiddenAdvice, entries: map[schema.GroupResource]*entry{}}
}

// begin starts the first period.
func (l *ledger) begin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.start, l.length = time.Now(), usualPeriod
	}
}

// run ends each period in its time, and the last one with ctx.
func (l *ledger) run(ctx context.Context) {
	for running := true; running; {
		running = sleep(ctx, shortestPeriod)
		l.mu.Lock()
		if now := time.Now(); !running || now.Sub(l.start) >= l.length {
			l.cut(now)
		}
		if !running {
			l.start, l.ended = time.Time{}, true
		}
		l.mu.Unlock()
	}
}

// changing ends the period before a change, or soon after it if the period has just begun.
func (l *ledger) changing() (now time.Time) {
	if now = time.Now(); now.Sub(l.start) >= shortestPeriod {
		l.cut(now)
	} else {
		l.length = shortestPeriod
	}
	return now
}

func (l *ledger) cut(now time.Time) {
	l.losses.report(l.put)
	if l.start.IsZero() {
		return
	}
	l.length = usualPeriod
	for _, c := range l.coverage() {
		c.EndUnixNano = now.UnixNano()
		l.length += time.Duration(len(c.GetWatched())+len(c.GetUnwatched())) * periodPerResource
		l.put(&churnv1.Record{TimeUnixNano: l.start.UnixNano(), Signal: &churnv1.Record_Coverage{Coverage: c}})
	}
	l.reportForbidden(now)
	l.start = now
}

// expect enters what the cluster serves.
func (l *ledger) expect(c *catalog) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !maps.Equal(l.broken, c.broken) {
		l.changing()
		l.broken = c.broken
	}
	served := map[schema.GroupResource]bool{}
	for _, r := range c.resources {
		served[r.GroupResource] = true
		if l.entries[r.GroupResource] == nil {
			l.changing()
			l.entries[r.GroupResource] = &entry{r, map[string]state{"": {reason: reasonOpening}}}
		}
		l.entries[r.GroupResource].resource = r
	}
	maps.DeleteFunc(l.entries, func(name schema.GroupResource, _ *entry) bool { return !served[name] && !c.broken[name.Group] })
}

func (l *ledger) opened(c collection, objects *atomic.Int64) { l.set(c, state{objects: objects}, true) }

// stalled notes a watch that is down but may yet resume without loss.
func (l *ledger) stalled(c collection, reason string) { l.set(c, state{reason: reason}, true) }

// closed notes a watch that cannot resume.
func (l *ledger) closed(c collection, reason string) { l.set(c, state{reason: reason}, false) }

func (l *ledger) set(c collection, s state, unbroken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[c.GroupResource]
	old, known := e.states[c.namespace]
	if known && old.reason == s.reason {
		return
	}
	now := l.changing()
	if s.version = c.version; unbroken {
		s.since = old.since
	}
	if s.reason == "" && s.since.IsZero() {
		s.since = now
	}
	e.states[c.namespace] = s
}

func (l *ledger) lost(name schema.GroupResource, from, until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.losses.add(name, from, until)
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
func (e *entry) in(namespace string) state {
	if s, ok := e.states[namespace]; ok && e.states[""].reason == reasonForbidden {
		return s
	}
	return e.states[""]
}
