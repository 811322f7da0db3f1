package scrape

import (
	"sync"
	"time"

	"github.com/churnctl/churnctl/agent/internal/usage"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// What makes a target worth a closer look. These only choose the moment and
// accuse nobody, so they are low: an idle operator is far below each.
const (
	busyCores = 0.1
	// busyLimitShare catches a container pinned at a limit below busyCores.
	busyLimitShare = 0.8
	busyReconciles = 1.0
	// busyRequests is above leader election's read and write every two seconds.
	busyRequests = 1.5
)

// Activity is how hard a target works: cores, and reconciles and writes a second.
type Activity struct{ Cores, Reconciles, Writes float64 }

// counter turns readings into a rate.
type counter struct {
	at          time.Time
	value, rate float64
}

func (c *counter) read(at time.Time, value float64) {
	if !at.After(c.at) {
		return
	}
	c.rate = 0
	if !c.at.IsZero() && value > c.value {
		c.rate = (value - c.value) / at.Sub(c.at).Seconds()
	}
	c.at, c.value = at, value
}

// meter keeps the latest rates from every source.
type meter struct {
	mu                              sync.Mutex
	cpu, reconciles, writes, cgroup counter
	// sampledCores is metrics.k8s.io's.
	sampledCores float64
	memoryBytes  float64
	// trace stands in for counters that the target lacks.
	trace Activity
}

func (m *meter) scraped(at time.Time, page *churnv1.Metrics) {
	sums := map[string]float64{}
	for _, s := range page.GetSeries() {
		if method := s.GetLabels()["method"]; s.GetName() == "rest_client_requests_total" && method == "GET" {
			continue
		}
		sums[s.GetName()] += s.GetValue()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if v, ok := sums["process_cpu_seconds_total"]; ok {
		m.cpu.read(at, v)
	}
	if v, ok := sums["process_resident_memory_bytes"]; ok {
		m.memoryBytes = v
	}
	if v, ok := sums["rest_client_requests_total"]; ok {
		m.writes.read(at, v)
	}
	for _, name := range []string{"workqueue_adds_total", "controller_runtime_reconcile_total"} {
		if v, ok := sums[name]; ok {
			m.reconciles.read(at, v)
			break
		}
	}
}

func (m *meter) accounted(at time.Time, series []*churnv1.Metrics_Series) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range series {
		if s.GetName() == "container_cpu_usage_seconds_total" {
			if s.GetTimeUnixNano() != 0 {
				at = time.Unix(0, s.GetTimeUnixNano())
			}
			m.cgroup.read(at, s.GetValue())
		}
	}
}

func (m *meter) sampled(s usage.Sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sampledCores, m.memoryBytes = s.Cores, s.MemoryBytes
}

// traced counts every call as a write, since the digest does not tell verbs.
func (m *meter) traced(t *churnv1.Trace) {
	const secondsPerSample = 0.01
	seconds := time.Duration(t.GetDurationNano()).Seconds()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trace = Activity{Cores: float64(len(t.GetSamples())) * secondsPerSample / seconds, Writes: float64(len(t.GetCalls())) / seconds}
}

func (m *meter) memory() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.memoryBytes
}

func (m *meter) countsCPU() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.cpu.at.IsZero()
}

// countsWork reports whether the target's own metrics would show a loop that burns no CPU.
func (m *meter) countsWork() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.reconciles.at.IsZero() || !m.writes.at.IsZero()
}

func (m *meter) activity() Activity {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := Activity{m.cpu.rate, m.reconciles.rate, m.writes.rate}
	if m.cpu.at.IsZero() {
		a.Cores = max(m.cgroup.rate, m.sampledCores, m.trace.Cores)
	}
	if m.reconciles.at.IsZero() && m.writes.at.IsZero() {
		a.Writes = m.trace.Writes
	}
	return a
}

// Activity returns the target's latest rates, and whether they make it busy.
func (s *Scraper) Activity() (Activity, bool) {
	a, limit := s.meter.activity(), s.Target.CPULimit()
	nearLimit := limit > 0 && a.Cores >= busyLimitShare*limit
	working := a.Reconciles >= busyReconciles || a.Writes >= busyRequests
	return a, a.Cores >= busyCores || nearLimit || working
}

// CountsWork reports whether the target's metrics count its reconciles or its writes.
func (s *Scraper) CountsWork() bool { return s.meter.countsWork() }
