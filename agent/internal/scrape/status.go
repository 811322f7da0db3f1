package scrape

import (
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type signal = churnv1.TargetStatus_Signal

const (
	cpuSignal       = churnv1.TargetStatus_SIGNAL_CPU
	goroutineSignal = churnv1.TargetStatus_SIGNAL_GOROUTINE
	heapSignal      = churnv1.TargetStatus_SIGNAL_HEAP
	traceSignal     = churnv1.TargetStatus_SIGNAL_TRACE
	metricsSignal   = churnv1.TargetStatus_SIGNAL_METRICS
	logsSignal      = churnv1.TargetStatus_SIGNAL_LOGS
)

// board holds the latest outcome for each signal.
type board struct {
	mu              sync.Mutex
	scrapes         [logsSignal + 1]*churnv1.TargetStatus_Scrape
	leader          bool
	permittedWriter bool
	gone            bool
	// changed says that more than a time has moved since the last report.
	changed  bool
	reported time.Time
}

// note records an attempt. The zero Problem is success.
func (s *Scraper) note(sig signal, at time.Time, source string, p Problem) {
	if s.o.Observe != nil {
		s.o.Observe(sig, p.Reason == "")
	}
	b := &s.status
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.scrapes[sig]
	b.changed = b.changed || old == nil || old.Error != p.Reason || old.Source != source
	b.scrapes[sig] = &churnv1.TargetStatus_Scrape{Signal: sig, TimeUnixNano: at.UnixNano(), Source: source, Error: p.Reason, Advice: p.Advice}
}

// blame gives every failure since a time its real cause.
func (s *Scraper) blame(since time.Time, p Problem) {
	b := &s.status
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, scrape := range b.scrapes {
		if scrape.GetError() != "" && scrape.GetTimeUnixNano() >= since.UnixNano() {
			scrape.Error, scrape.Advice, b.changed = p.Reason, p.Advice, true
		}
	}
}

// SetLeader tells whether the target's pod holds a leader Lease.
func (s *Scraper) SetLeader(leader bool) {
	b := &s.status
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leader, b.changed = leader, b.changed || leader != b.leader
}

// SetPermittedWriter tells whether the target's roles allow the writes that led to it.
func (s *Scraper) SetPermittedWriter(permitted bool) {
	s.status.mu.Lock()
	defer s.status.mu.Unlock()
	s.status.permittedWriter = permitted
}

func (s *Scraper) markGone() {
	s.status.mu.Lock()
	defer s.status.mu.Unlock()
	s.status.gone, s.status.changed = true, true
}

// Report emits the target's status if it has changed, or was last emitted at least maxAge ago.
func (s *Scraper) Report(maxAge time.Duration) {
	b := &s.status
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.changed && time.Since(b.reported) < maxAge {
		return
	}
	b.changed, b.reported = false, time.Now()
	status := &churnv1.TargetStatus{Leader: b.leader, PermittedWriter: b.permittedWriter, Gone: b.gone}
	for _, scrape := range b.scrapes {
		if scrape != nil {
			status.Scrapes = append(status.Scrapes, proto.CloneOf(scrape))
		}
	}
	s.emit(b.reported, &churnv1.Record{Signal: &churnv1.Record_Status{Status: status}})
}
