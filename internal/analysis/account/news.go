package account

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// spendOnEdits gives each real change of the workers' own objects its reconcile, whether that then fails or not.
func (a *Account) spendOnEdits(l *Ledger) {
	for _, e := range l.wakes {
		if e.Link >= graph.Logged && e.Class == graph.News && !e.Own && e.InContent() {
			a.wake(l, e, 1)
		}
	}
}

func (a *Account) spendOnLinkedNews(l *Ledger) {
	// Each change first gets one reconcile, so that the largest flow does not take them all.
	for _, each := range []float64{1, threshold.ReconcilesPerChange} {
		for _, e := range l.wakes {
			if e.Link != graph.Unlinked && e.Class == graph.News && !e.Own {
				a.wake(l, e, each)
			}
		}
		for _, e := range l.wakes {
			if e.Link != graph.Unlinked && e.Class == graph.News && e.Own {
				a.wake(l, e, min(each, threshold.ReconcilesPerEcho))
			}
		}
	}
}

// spendOnHeardNews takes the real changes that only a trace links to the workers.
func (a *Account) spendOnHeardNews(l *Ledger) {
	var news, other float64
	var unlinked []*graph.Wake
	for _, e := range l.wakes {
		switch {
		case e.Members[0].IsBookkeeping():
		case e.Class != graph.News:
			other += e.Rate
		case !e.Own:
			news, unlinked = news+e.Rate, append(unlinked, e)
		}
	}
	for _, e := range unlinked[:min(len(unlinked), timed)] {
		if l.isMaterial() && e.Rate >= threshold.LoopRate && (e.Link != graph.Unlinked || l == a.likeliestFor(e)) {
			if a.correlate(e) {
				a.wake(l, e, l.fanOut())
			} else if l.Requeues < threshold.Most*l.Rate && a.graph.Hears(a.Process, e.Node) {
				a.wake(l, e, threshold.ReconcilesPerChange)
			}
		}
	}
	// If all that it can be hearing is news, that is what wakes it.
	heard := a.Heard()
	news += a.unwatchedNews()
	onlyNews := other < threshold.Few*heard.Min && news >= threshold.Most*heard.Min && !a.hasBlindWrites()
	isWoken := l == a.Busiest() && (a.EventWakes() > 0 || l.Occupied())
	if unspent := min(heard.Min, news) - a.watched; heard.Known() && onlyNews && isWoken {
		l.spend(Outside, threshold.ReconcilesPerChange*unspent)
	}
}

// unwatchedNews returns the rate of other clients' writes to unwatched resources, by the audit log.
func (a *Account) unwatchedNews() float64 {
	if !a.graph.Audit.Witnesses(a.Process) || a.hasBlindWrites() {
		return 0
	}
	return a.graph.UnwatchedWrites(a.Process)
}

// hasBlindWrites reports whether the process may itself be writing what was not watched.
func (a *Account) hasBlindWrites() bool {
	if !a.graph.Blind(a.Process) {
		return false
	}
	if !a.graph.Audit.Witnesses(a.Process) {
		return a.Traffic.Writes.Max()-a.OwnChanges.Min >= threshold.Few*a.Rate()
	}
	return slices.ContainsFunc(a.graph.Audit.By(a.Process), func(r *measure.Requests) bool {
		return r.Writes() && r.Succeeded-r.Repeats >= threshold.Repeats && !a.Coverage.Covers(r.Resource, r.Namespace)
	})
}

// spendOnEarlierChanges takes the keys that were in the queue already.
func (a *Account) spendOnEarlierChanges(l *Ledger) {
	earlier := l.drainRate()
	if l.Adds.Known() {
		earlier = max(earlier, l.Rate-l.Adds.Rate())
	}
	l.spend(Outside, earlier)
}

// spendOnHandedOn takes the work of goroutines beside counted queues. A reconcile hands its requests to
// such helpers, so what accounts for the reconciles accounts for as many of those.
func (a *Account) spendOnHandedOn(l *Ledger) {
	if l.Counted() {
		return
	}
	for _, queue := range a.Ledgers {
		if queue.Counted() && !a.Observes(queue) {
			l.spend(Outside, queue.Triggers[Outside])
		}
	}
}
