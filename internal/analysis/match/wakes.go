package match

import (
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/measure"
)

// WakesWith reports whether a process's wake-ups follow some events, which are in order, beyond chance.
// For a process with no queue that a trace shows, the starts of its requests stand in.
func (m *Matcher) WakesWith(events []int64, p *measure.Process) bool {
	byRequests := p.EventWakes() == 0 && len(p.Controllers) == 0
	fit := align(p, events, func(t *capture.Trace) (offsets []int64) {
		isEvent := map[uint32]bool{}
		for _, w := range t.GetWakeups() {
			if _, known := isEvent[w.GetStack()]; !known {
				isEvent[w.GetStack()] = m.Code.WakeOf(t.IDs[w.GetStack()]).IsEvent()
			}
			if isEvent[w.GetStack()] {
				offsets = append(offsets, w.GetOffsetNano())
			}
		}
		for _, call := range t.GetCalls() {
			if _, ok := m.Code.SiteOf(t.IDs[call.GetStack()]); ok && byRequests {
				offsets = append(offsets, call.GetStartOffsetNano())
			}
		}
		return offsets
	})
	return fit.Score >= correlated
}

// Hears reports whether a process's trace shows it taking in some events, which are in order, beyond chance.
// Whether they then pass its predicates is another matter.
func Hears(events []int64, p *measure.Process) bool {
	return align(p, events, func(t *capture.Trace) []int64 { return t.GetWatchEventOffsetsNano() }).Score >= correlated
}
