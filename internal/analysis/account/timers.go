package account

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// spendOnTimers believes the requeues, less the wake-ups by events that nothing explains. Many
// reconciles end with a long RequeueAfter that never gets to fire.
func (a *Account) spendOnTimers(l *Ledger) {
	requeues := l.Requeues
	if !l.Errors.Known() {
		requeues -= l.Triggers[Retry] // A plain queue counts both together.
	}
	neverRests := l.BusyWith(l.Keys()) >= threshold.Saturated || l.BusyWith(l.Keys()) >= threshold.Occupied && l.Depth.Mean() >= 1
	if neverRests && a.Unseen(l.Rate) && a.hasBlindWrites() {
		return
	}
	byEvents := a.unexplainedWakes()
	if byEvents < threshold.Few*l.Rate {
		byEvents = 0
	}
	l.spend(Timer, min(requeues, l.left()-byEvents))
}

// unexplainedWakes returns the rate of traced wake-ups by events beyond those that the ledgers have spent.
func (a *Account) unexplainedWakes() float64 {
	// A resync goes through the same handlers, but is not heard.
	if a.EventWakes() == 0 || a.Heard().Max() == 0 {
		return 0
	}
	rate := float64(a.EventWakes()) / a.TracedSeconds()
	for _, l := range a.Ledgers {
		rate -= l.Triggers[Outside] + l.Triggers[Self] + l.Triggers[Noise]
	}
	return max(0, rate)
}

// spendOnResyncs takes the rest if no change can be behind it: an informer's resync or a channel then is.
func (a *Account) spendOnResyncs(l *Ledger) {
	counted := l.Counted() || l.Pace.Witnesses&measure.Log != 0
	if !counted || !a.Coverage.Counts() || a.Unseen(l.left()) {
		return
	}
	// One event of a kind that was not watched may wake any number of keys.
	if !a.Coverage.AllButSecrets() && a.Heard().Max()-a.watched >= threshold.UnexplainedRate {
		return
	}
	var linked, unlinked float64
	for _, e := range l.wakes {
		mayWake := e.Class == graph.Doubtful || slices.Contains(e.Root().Candidates, a.Process)
		if mayWake && (e.Link != graph.Unlinked || e.Own) && e.Rate >= threshold.Few*l.left() {
			return
		}
		switch {
		case e.Members[0].IsBookkeeping() && !e.ByReplicas || e.Own:
		case e.Link == graph.Unlinked:
			unlinked += e.Rate
		default:
			linked += e.Rate
		}
	}
	if linked*l.fanOut() >= l.left() {
		return
	}
	// One event may wake many keys, so hearing any that wake it rules a resync out.
	events := min(unlinked, max(0, a.Heard().Max()-a.watched))
	if events <= threshold.Few*l.left() && (a.EventWakes() == 0 || events < threshold.LoopRate) {
		l.spend(Timer, l.left())
	}
}
