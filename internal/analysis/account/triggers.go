package account

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/match"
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
	return e.Root().Class == graph.Loop && e.Root().Writes(a.Process) && (e.Link != graph.Unlinked || w != nil && w.Controller == l.Controller)
}

// goesNowhere reports whether a flow is another's noise, or a part of another's loop.
func (a *Account) goesNowhere(e *graph.Wake) bool {
	root := e.Root()
	mayBeOwn := e.Own && root.Class != graph.Loop || root.Writes(a.Process) || slices.Contains(root.Candidates, a.Process)
	return (root.Class == graph.Noise || root.Class == graph.Loop) && !mayBeOwn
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

// spendOnProvenNoise takes the flows that a trace shows to wake the workers, or that they keep step with.
func (a *Account) spendOnProvenNoise(l *Ledger) {
	searches := 0
	for _, e := range l.wakes {
		if a.Observes(l) {
			a.wake(l, e, 1)
			continue
		}
		if !a.goesNowhere(e) || e.Rate < threshold.LoopRate || !l.isMaterial() || a.ignores(e) {
			continue
		}
		if searches < timed && (e.Link != graph.Unlinked || l == a.likeliestFor(e)) {
			searches++
			a.correlate(e)
		}
		keepsStep := match.InStep(l.Rate, e.Rate) || l.Saturation() >= threshold.Occupied && e.Rate >= l.Rate
		if e.Witnesses&measure.Trace != 0 || e.Link >= graph.Logged && keepsStep {
			a.wake(l, e, 1)
		}
	}
}

func (a *Account) correlate(e *graph.Wake) bool {
	if e.Witnesses&measure.Trace == 0 && a.graph.Correlated(a.Process, e.Node) {
		e.Witnesses |= measure.Trace
		e.Reasons = append(slices.Clip(e.Reasons), "its trace shows it waking as they arrive")
	}
	return e.Witnesses&measure.Trace != 0
}

// likeliestFor returns the workers that a flow wakes, if it wakes any and nothing says which.
// A trace does not tell the queues of a process apart.
func (a *Account) likeliestFor(e *graph.Wake) *Ledger {
	if i := slices.IndexFunc(a.Ledgers, func(l *Ledger) bool { return match.InStep(l.Rate, e.Rate) && !a.Observes(l) }); i >= 0 {
		return a.Ledgers[i]
	}
	if a.Component != "" {
		return nil // Its garbage collector wakes for everything.
	}
	return slices.MaxFunc(a.Ledgers, func(x, y *Ledger) int { return cmp.Compare(x.left(), y.left()) })
}

// ignores reports whether a trace shows that the process takes in too few events to be watching a flow.
func (a *Account) ignores(e *graph.Wake) bool { return a.Heard().Max() < threshold.Few*e.Rate }

// spendOnEdits gives each real change of the workers' own objects its reconcile, whether that then fails or not.
func (a *Account) spendOnEdits(l *Ledger) {
	for _, e := range l.wakes {
		if e.Link >= graph.Logged && e.Class == graph.News && !e.Own && e.InContent() {
			a.wake(l, e, 1)
		}
	}
}

func (a *Account) spendOnRetries(l *Ledger) { l.spend(Retry, l.Failures.Rate+l.Conflicts) }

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
	if unspent := min(heard.Min, news) - a.watched; heard.Known() && onlyNews && l == a.Busiest() && (a.EventWakes() > 0 || l.Occupied()) {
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

// spendOnLikelyNoise takes the flows that go nowhere and fit what is left, though no trace shows it.
func (a *Account) spendOnLikelyNoise(l *Ledger) {
	var all float64
	for _, e := range l.wakes {
		if !e.Members[0].IsBookkeeping() {
			all += e.Rate
		}
	}
	for _, e := range l.wakes {
		isLoop := e.Root().Class == graph.Loop
		switch {
		case e.Own && e.Class == graph.Noise && e.Link != graph.Unlinked:
			a.wake(l, e, threshold.ReconcilesPerEcho)
		case isLoop && e.Root().Writes(a.Process) && a.ownsMostChanges(e, all):
			a.wake(l, e, l.fanOut())
		case !a.goesNowhere(e) || e.Members[0].IsBookkeeping() || a.ignores(e) || !l.isMaterial():
		case e.Link != graph.Unlinked && isLoop:
			a.wake(l, e, math.Inf(1))
		case e.Link != graph.Unlinked:
			a.wake(l, e, l.fanOut())
		case match.InStep(l.left(), e.Rate) && e.Rate >= threshold.QuickLoopRate:
			e.Reasons = []string{fmt.Sprintf("it reconciles %.3g times a second for %.3g changes", l.left(), e.Rate)}
			a.wake(l, e, 1+threshold.InStep)
		case a.isOnlyChange(l, e, all):
			e.Reasons = []string{fmt.Sprintf("it reconciles %.3g times a second, and nothing else that it watches changes", l.left())}
			a.wake(l, e, l.fanOut())
		}
	}
}

// ownsMostChanges reports whether a flow's loop makes nearly all the changes in the cluster.
func (a *Account) ownsMostChanges(e *graph.Wake, all float64) bool {
	var rate float64
	for _, other := range a.Ledgers[0].wakes {
		if other.Root() == e.Root() && !other.Members[0].IsBookkeeping() {
			rate += other.Rate
		}
	}
	return rate >= threshold.NearlyAll*all
}

// isOnlyChange reports whether a flow is all that could wake workers that cannot be waking themselves.
func (a *Account) isOnlyChange(l *Ledger, e *graph.Wake, all float64) bool {
	keepsUp := l.left() >= threshold.Few*e.Rate || l.Occupied()
	if e.Rate < threshold.LoopRate || !keepsUp {
		return false
	}
	// A trace shows what it watches. Without one, any change in the cluster may be what wakes it.
	if heard := a.Heard().Min; e.Rate >= threshold.Most*heard && a.graph.Hears(a.Process, e.Node) {
		e.Witnesses |= measure.Trace
		return true
	}
	return a.ownsMostChanges(e, all) && a.Coverage.AllButSecrets()
}

// spendOnEarlierChanges takes the keys that were in the queue already.
func (a *Account) spendOnEarlierChanges(l *Ledger) {
	earlier := l.drainRate()
	if l.Adds.Known() {
		earlier = max(earlier, l.Rate-l.Adds.Rate())
	}
	l.spend(Outside, earlier)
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
		case e.Members[0].IsBookkeeping() || e.Own:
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
