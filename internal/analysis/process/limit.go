package process

const (
	// throttledShare is the share of the scheduler's periods that must end in throttling. Bursts leave far fewer.
	throttledShare = 0.5
	// Without counters, use must be this near the limit. Well above it, the limit is not enforced.
	atLimit, overLimit = 0.85, 1.1
)

// Throttling counts the scheduler's periods in which the process was stopped at its limit, and all in which it ran.
func (p *Process) Throttling() (throttled, periods Series) {
	return p.Meter.Sum("container_cpu_cfs_throttled_periods_total", nil), p.Meter.Sum("container_cpu_cfs_periods_total", nil)
}

// Pinned reports whether the process stays at its CPU limit.
func (p *Process) Pinned() bool {
	if throttled, periods := p.Throttling(); periods.Known() {
		// Periods in which the container sleeps are not counted, and there are ten a second.
		return throttled.Increase() >= throttledShare*max(periods.Increase(), 5*periods.Seconds()) && throttled.Steady()
	}
	limit := p.Pod.LimitCores
	return limit > 0 && p.Usage.Known() && p.Usage.Rate() >= atLimit*limit && p.Usage.Rate() <= overLimit*limit && p.Usage.Steady()
}
