package measure

import "github.com/churnctl/churnctl/internal/analysis/threshold"

// periodsPerSecond is how often the kernel renews a container's CPU quota.
const periodsPerSecond = 10

// Throttling counts the scheduler's periods in which the process was stopped at its limit, and all in which it ran.
func (p *Process) Throttling() (throttled, periods Series) {
	return p.Meter.Sum("container_cpu_cfs_throttled_periods_total", nil), p.Meter.Sum("container_cpu_cfs_periods_total", nil)
}

// Pinned reports whether the process stays at its CPU limit.
func (p *Process) Pinned() bool {
	if throttled, periods := p.Throttling(); periods.Known() {
		// Periods in which the container sleeps are not counted, so a rare burst can fill all that are.
		awake := max(periods.Increase(), threshold.Most*periodsPerSecond*periods.Seconds())
		return throttled.Increase() >= threshold.Most*awake && throttled.Steady()
	}
	if p.Pod.LimitCores == 0 || !p.Usage.Known() {
		return false
	}
	used := p.Usage.Rate() / p.Pod.LimitCores
	return used >= threshold.AtLimit && used <= threshold.OverLimit && p.Usage.Steady()
}
