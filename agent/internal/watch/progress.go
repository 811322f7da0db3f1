package watch

import (
	"sync"
	"time"

	"github.com/churnctl/churnctl/agent/internal/watch/policy"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// progress is how far an unbroken run of watches on one collection has come. It is safe for concurrent use.
type progress struct {
	mu  sync.Mutex
	now position
}

// position is a snapshot of progress.
type position struct {
	// period runs from the list to the last event, bookmark or clean end. An open
	// stream proves nothing, since a proxy may keep it open after its source has died.
	period
	// version is the resourceVersion to resume from, and versionAt is when that was learned.
	version   string
	versionAt time.Time
	changedAt time.Time
	// objects is only a lower bound unless counted.
	objects int64
	counted bool
}

func newProgress(start present) *progress {
	now := time.Now()
	return &progress{now: position{
		period: period{now, now}, version: start.resourceVersion, versionAt: now,
		objects: start.objects, counted: start.counted,
	}}
}

// read accepts nil, which has covered nothing.
func (p *progress) read() position {
	if p == nil {
		return position{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.now
}

// confirm notes that no event before a time is missing and, unless it is empty, the version that was reached.
func (p *progress) confirm(until time.Time, version string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now.until = later(p.now.until, until)
	if version != "" && version != p.now.version {
		p.now.version, p.now.versionAt = version, until
	}
}

// count notes a change.
func (p *progress) count(e policy.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now.changedAt = e.At
	switch e.Type {
	case churnv1.Change_TYPE_ADDED:
		p.now.objects++
	case churnv1.Change_TYPE_DELETED:
		p.now.objects--
	}
}

func (p period) contains(other period) bool {
	return !p.from.After(other.from) && !p.until.Before(other.until)
}
