package account

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// Trigger is what asks for a reconcile.
type Trigger int

const (
	// Outside is somebody else's real change.
	Outside Trigger = iota
	// Self is a change that the process made, or an echo of its loop.
	Self
	// Noise is somebody else's change that goes nowhere.
	Noise
	// Timer is a requeue or a resync.
	Timer
	// Retry follows a failure or a conflict.
	Retry
	// Unexplained is the remainder.
	Unexplained
)

// timed is how many flows are held against a process's trace, for each question. The search is costly.
const timed = 6

// findTriggers spends each ledger's reconciles on their reasons, the best evidence first.
func (a *Account) findTriggers() {
	for _, l := range a.Ledgers {
		a.assumeRate(l)
		l.Triggers[Unexplained] = l.Rate
	}
	steps := []func(*Ledger){
		a.spendOnOwnLoops, a.spendOnProvenNoise, a.spendOnEdits, a.spendOnRetries, a.spendOnLinkedNews, a.spendOnFanOut,
		a.spendOnHeardNews, a.spendOnTimers, a.spendOnLikelyNoise, a.spendOnEarlierChanges, a.spendOnResyncs,
		a.spendOnHandedOn,
	}
	for _, step := range steps {
		for _, l := range a.Ledgers {
			if l.left() > 0 {
				step(l)
			}
		}
	}
	for _, l := range a.Ledgers {
		slices.SortStableFunc(l.Wakers, func(x, y Waker) int { return cmp.Compare(y.Reconciles, x.Reconciles) })
	}
}

// assumeRate gives workers that nothing counts one reconcile for each write of their loops and each
// failure or, if they are seen at work, for each change that concerns them.
func (a *Account) assumeRate(l *Ledger) {
	if l.Counted() {
		return
	}
	var own float64
	for _, e := range l.wakes {
		if w := e.WriterIn(a.Process); w != nil && w.Controller == l.Controller {
			own = max(own, e.Rate*ownShare(e, a.Process))
		}
	}
	if l.Rate = max(l.Rate, own, l.Failures.Rate, l.Conflicts); l.Rate == 0 && len(l.Parts) > 0 {
		l.Rate = l.OutsideChanges()
	}
}

func (l *Ledger) left() float64 { return l.Triggers[Unexplained] }

// isMaterial reports whether what is left could change the verdict or a finding.
func (l *Ledger) isMaterial() bool { return l.left() >= max(threshold.LoopRate, threshold.Few*l.Rate) }

func (l *Ledger) spend(t Trigger, most float64) float64 {
	rate := max(0, min(most, l.left()))
	l.Triggers[t], l.Triggers[Unexplained] = l.Triggers[t]+rate, l.left()-rate
	return rate
}

// wake lets a flow explain up to so many reconciles for each change. A change is spent once among
// the controllers that do not each watch it.
func (a *Account) wake(l *Ledger, e *graph.Wake, each float64) {
	trigger := Noise
	switch {
	case e.Own || e.Root().Writes(a.Process):
		trigger = Self
	case e.Class == graph.News:
		trigger = Outside
	}
	i := slices.IndexFunc(l.Wakers, func(w Waker) bool { return w.Wake == e })
	shared := e.Link != graph.Watched && e.Root().Class != graph.Loop
	var spent float64
	if shared {
		spent = a.spent[e.Node]
	} else if i >= 0 {
		spent = l.Wakers[i].Reconciles
	}
	rate := l.spend(trigger, each*e.Rate-spent)
	if rate == 0 {
		return
	}
	if shared {
		a.spent[e.Node] += rate
	}
	if i < 0 {
		i, l.Wakers = len(l.Wakers), append(l.Wakers, Waker{Wake: e, Trigger: trigger})
	}
	l.Wakers[i].Reconciles += rate
}

// isOwnLoop reports whether a flow belongs to a loop of the process, and reaches these workers.
func (a *Account) isOwnLoop(l *Ledger, e *graph.Wake) bool {
	w := e.WriterIn(a.Process)
	reaches := e.Link != graph.Unlinked || w != nil && w.Controller == l.Controller
	return e.Root().Class == graph.Loop && !e.Root().OnTimer && e.Root().Writes(a.Process) && reaches
}

func (a *Account) spendOnOwnLoops(l *Ledger) {
	for _, e := range l.wakes {
		// That the process manages an object does not say which of its controllers watches it.
		w := e.Root().WriterIn(a.Process)
		if a.isOwnLoop(l, e) && (e.Link > graph.Managed || w.Controller == l.Controller) {
			a.wake(l, e, 1)
		}
	}
}

// Observes reports whether a queue of Kubernetes' own takes every event by design.
func (a *Account) Observes(l *Ledger) bool {
	return a.Component != "" && convention.SeesEverything(l.Name)
}

func (a *Account) spendOnRetries(l *Ledger) { l.spend(Retry, l.Failures.Rate+l.Conflicts) }

// fanOut returns how many reconciles one event may bring, through a mapped watch.
func (l *Ledger) fanOut() float64 {
	return max(threshold.ReconcilesPerChange, min(l.Period.Max()*l.Rate, threshold.KeysPerChange))
}

// spendOnFanOut lets the flows that are known to wake the workers bring more than one reconcile each.
func (a *Account) spendOnFanOut(l *Ledger) {
	for _, e := range l.wakes {
		switch {
		case a.isOwnLoop(l, e):
			a.wake(l, e, threshold.ReconcilesPerChange)
		case e.Witnesses&measure.Trace != 0:
			a.wake(l, e, l.fanOut())
		}
	}
}
