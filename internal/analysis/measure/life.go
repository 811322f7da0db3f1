package measure

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// chooseLife keeps the signals of the container's busiest life. After a crash, an average with the
// successor, which may only be waiting for the Lease, would hide what led to it.
func (p *Process) chooseLife() {
	p.Process, p.Life = p.Whole, p.Whole.Span()
	restarts := restartsOf(p.Whole.Metrics)
	// The kubelet gives the time in whole seconds.
	if exit := p.Pod.LastExit + int64(time.Second); len(restarts) == 0 && p.Pod.LastExit > p.Life.Start && p.Life.Holds(p.Pod.LastExit) {
		restarts = []int64{exit}
	}
	if p.Restarted = len(restarts) > 0; !p.Restarted {
		return
	}
	start, most := int64(0), -1.0
	for _, end := range append(restarts, math.MaxInt64) {
		life := p.Whole.Within(capture.Span{Start: start, End: end})
		if used := cpuSeconds(life); used > most {
			p.Process, p.Life, most = life, life.Span(), used
			p.Life.End = min(p.Life.End, end)
		}
		start = end
	}
}

// restartsOf returns, for each restart, the first moment after the last scrape of the old process.
func restartsOf(m Meter) (moments []int64) {
	cpu, started := m.Sum("process_cpu_seconds_total", nil), m.Sum("process_start_time_seconds", nil)
	for i := 1; i < len(cpu); i++ {
		if cpu[i].Value < cpu[i-1].Value {
			moments = append(moments, cpu[i-1].At+1)
		}
	}
	for i := 1; i < len(started); i++ {
		// The start time is worked out from the node's uptime, and may move by a second.
		if started[i].Value-started[i-1].Value > 2 {
			moments = append(moments, started[i-1].At+1)
		}
	}
	slices.Sort(moments)
	return slices.Compact(moments)
}

// Age returns for how many seconds the process had run when it was first observed.
func (p *Process) Age() Quantity {
	started := cmp.Or(p.Meter.Sum("process_start_time_seconds", nil).First(), float64(p.Pod.Started)/1e9)
	if started == 0 {
		return Quantity{}
	}
	return Exactly(float64(p.Life.Start)/1e9-started, Metrics)
}

// KeptPace reports whether a counter has risen at its present rate ever since the process started, long ago.
func (p *Process) KeptPace(counter Series) bool {
	started := p.Meter.Sum("process_start_time_seconds", nil).Last()
	if started == 0 || !counter.Known() {
		return false
	}
	age := float64(counter[0].At)/1e9 - started
	return age >= threshold.LongestBackoff && math.Abs(counter.First()/age-counter.Rate()) <= threshold.InStep*counter.Rate()
}

func cpuSeconds(life *capture.Process) float64 {
	var sampled int64
	for _, profile := range life.CPU {
		for _, s := range profile.V.Samples {
			sampled += s.Value
		}
	}
	return max(float64(sampled)/1e9, Meter(life.Metrics).Sum("process_cpu_seconds_total", nil).Increase())
}
