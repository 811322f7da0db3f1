package process

// TracedSeconds returns the length of all traces.
func (p *Process) TracedSeconds() float64 {
	var seconds float64
	for _, t := range p.Traces {
		seconds += t.V.Duration().Seconds()
	}
	return seconds
}

// TracedRate returns the traced calls a second of some sites.
func (p *Process) TracedRate(sites []*Site) float64 {
	var rate float64
	for _, s := range sites {
		if s.Calls > 0 {
			rate += float64(s.Calls) / p.TracedSeconds()
		}
	}
	return rate
}

// Heard returns the watch events a second that the process took in, and
// whether a trace tells: one taken while it did nothing does not.
func (p *Process) Heard() (rate float64, known bool) {
	for _, t := range p.Traces {
		rate += float64(t.V.GetWatchEvents()) / max(p.TracedSeconds(), 0.1)
		known = known || len(t.V.GetCalls())+len(t.V.GetWakeups())+len(t.V.GetSamples()) >= 10
	}
	return rate, known && !p.deaf
}

// EventWakes counts the traced wake-ups that a watch event caused.
func (p *Process) EventWakes() int {
	n := 0
	for wake, count := range p.Wakes {
		if wake.IsEvent() {
			n += count
		}
	}
	return n
}
