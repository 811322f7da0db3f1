package account

import (
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// drainRate returns by how many keys a second the queue shrinks.
func (l *Ledger) drainRate() float64 {
	if !l.Depth.Known() {
		return 0
	}
	return max(0, l.Depth.First()-l.Depth.Last()) / l.Depth.Seconds()
}

// DrainSeconds returns how long the queue needs to empty at its present trend, which may be for ever.
func (l *Ledger) DrainSeconds() float64 {
	switch {
	case l.Depth.Last() <= 0:
		return 0
	case l.drainRate() == 0:
		return math.Inf(1)
	}
	return l.Depth.Last() / l.drainRate()
}

// WaitSeconds returns how long a key waits: as measured, or as long as those ahead of it now will take.
func (l *Ledger) WaitSeconds() float64 {
	switch {
	case l.Depth.Last() <= 0:
		return l.Wait
	case l.Rate == 0:
		return l.Longest
	}
	return max(l.Wait, l.Depth.Last()/l.Rate)
}

// isDraining reports whether the queue holds a burst that is soon worked off, as after a restart.
func (l *Ledger) isDraining() bool {
	fewNewKeys := l.drainRate() >= threshold.Few*l.Rate
	return l.drainRate() > 0 && fewNewKeys && l.DrainSeconds() < threshold.LongDrain
}

// isBehind reports whether the workers have no time to spare.
func (l *Ledger) isBehind() bool {
	// A key that changes during its own reconcile waits without showing in the depth.
	waits := l.Depth.Mean() >= threshold.Most || !l.OnTimer() && l.Saturation() >= 1-2*threshold.TimerError
	return l.Saturation() >= threshold.Saturated && (waits || !l.Counted()) && !l.isDraining()
}

// backlog returns the symptom of a queue whose keys wait long, with no end in sight.
func (a *Account) backlog(l *Ledger) *Symptom {
	// Some queues count the keys that wait for their timer, so the workers must be seen to be busy.
	isReal := l.Occupied() || l.Wait >= threshold.LongWait || l.Longest >= threshold.LongReconcile
	stuck := l.Rate == 0 && l.Longest >= threshold.LongReconcile
	neverEmpty := l.Depth.Known() && !slices.ContainsFunc(l.Depth.Tail(), func(r measure.Reading) bool { return r.Value < 1 })
	waitsLong := l.WaitSeconds() >= threshold.LongWait && (l.Rate > 0 || stuck)
	switch {
	case isReal && neverEmpty && waitsLong && l.DrainSeconds() >= threshold.LongDrain:
		s := &Symptom{Kind: Backlog, Ledger: l, Witnesses: measure.Metrics}
		if a.Presence(l.Parts...) >= threshold.Saturated {
			s.Witnesses |= measure.Profile
		}
		return s
	case l.Saturation() >= threshold.Saturated && l.grows():
		a.doubt("falls behind: the queue of %s grew from %.0f to %.0f keys", l, l.Depth.First(), l.Depth.Last())
	case stuck && a.OwnChanges.Min < threshold.LoopRate:
		a.doubt("has been in one reconcile of %s for %.0f s, with no sign of progress", l, l.Longest)
	}
	return nil
}

// grows reports whether the queue was longer at every reading, by more than a moment's work.
func (l *Ledger) grows() bool {
	for i := 1; i < len(l.Depth); i++ {
		if l.Depth[i].Value < l.Depth[i-1].Value {
			return false
		}
	}
	return l.Depth.Last()-l.Depth.First() > max(1, threshold.Settling*l.Rate)
}
