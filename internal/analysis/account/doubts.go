package account

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

func (a *Account) doubt(format string, args ...any) {
	a.Doubts = append(a.Doubts, fmt.Sprintf(format, args...))
}

// String names the workers in a sentence.
func (l *Ledger) String() string {
	if l.Name == "" {
		return "its workers"
	}
	return "controller " + l.Name
}

// findDoubts adds what keeps the books from closing, beyond the near misses of symptoms.
func (a *Account) findDoubts() {
	nearMisses := a.Doubts
	a.Doubts = nil
	a.doubtLife()
	switch {
	case !a.IsMeasured():
		a.doubt("has neither a CPU profile nor two dated scrapes of its metrics")
	case a.Coverage.Broken:
		a.doubt("uses %.2f cores, and the watch missed too much of that time to tell what wakes it", a.Cores.Min)
	case !a.Coverage.Watched && a.AtRest():
		a.doubt("is idle, but without watch events nothing tells whether objects are looping")
	case !a.Coverage.Watched:
		a.doubt("uses %.2f cores, and without watch events nothing tells what wakes it", a.Cores.Min)
	}
	a.Doubts = append(a.Doubts, nearMisses...)
	a.doubtChanges()
	a.doubtRemainders()
	a.doubtStarved()
	a.doubtCoverage()
	if a.WritesUncounted() {
		a.doubt("is not at rest, and nothing counts its requests: writes that change nothing would look like this")
	}
	if a.listsUncounted() {
		a.doubt("is seen to list or to open a watch outside any informer, and nothing counts how often")
	}
	if a.worksUnseen() {
		a.doubt("uses %.2f cores, and neither a profile nor a counter of its reconciles or requests shows on what", a.Cores.Min)
	}
	if a.FailuresUnseen() {
		a.doubt("has neither metrics nor a log, so nothing would show that its reconciles fail")
	}
}

// doubtCoverage adds a watch that left out what the process works on. A slow fight there costs it next to nothing.
func (a *Account) doubtCoverage() {
	if !a.Coverage.Counts() {
		return
	}
	if !a.Coverage.Everything {
		a.doubt("shows no loop in %s, but the watch covered no other kind", prose.List(a.Coverage.Kinds))
		return
	}
	for _, l := range a.Ledgers {
		if l.Kind != "" && l.Kind != "Secret" && l.Rate > 0 && !a.Coverage.CoversKind(l.Kind, "") {
			a.doubt("reconciles %s objects, which were not watched", l.Kind)
		}
	}
}

// listsUncounted reports whether profiles catch a goroutine in a request that may be part of a storm.
func (a *Account) listsUncounted() bool {
	return !a.Traffic.Reads.Known() && slices.ContainsFunc(a.Sites, func(s *measure.Site) bool {
		return s.Part.Kind == code.Goroutine && (s.Read == "list" || s.Read == "watch")
	})
}

// worksUnseen reports whether the process is at work, and only its CPU time tells. Real changes could take that much, and so could a fault.
func (a *Account) worksUnseen() bool {
	return a.Cores.Min >= threshold.Cores && a.Split.Profiled == 0 && len(a.Controllers) == 0 && !a.Traffic.Writes.Known()
}

// FailuresUnseen reports whether nothing would show that the process fails. With backoff, that costs no CPU.
func (a *Account) FailuresUnseen() bool {
	return len(a.Metrics)+len(a.Logs) == 0 && !a.Traffic.Refusals.Known()
}

func (a *Account) doubtLife() {
	window := a.graph.History.Window
	switch {
	case a.Restarted && a.Pod.ExitReason != "":
		a.doubt("was restarted during the capture (%s)", a.Pod.ExitReason)
	case a.Restarted:
		a.doubt("was restarted during the capture")
	case a.Exited():
		a.doubt("ended during the capture")
	case a.Interrupted && a.Life.Seconds() < threshold.Glimpse && window.End-a.Life.End > a.Life.End-a.Life.Start:
		a.doubt("gave signals for only the first seconds of the capture")
	}
	isLeader := func(p *measure.Process) bool { return p.Pod.Workload == a.Pod.Workload && !p.AwaitsLease() }
	if a.AwaitsLease() && !slices.ContainsFunc(a.graph.Processes, isLeader) {
		a.doubt("waits for the Lease, and the leader that does the work was not captured")
	} else if a.AwaitsCaches() && a.Rate() == 0 && a.Life.Seconds() >= threshold.Glimpse {
		a.doubt("waits for its informers to sync, so it does no work")
	}
}

// doubtChanges adds the flows that may be a loop of the process's.
func (a *Account) doubtChanges() {
	for _, e := range a.Ledgers[0].wakes {
		involved := e.Own || e.Writes(a.Process) || slices.Contains(e.Candidates, a.Process)
		matters := e.Rate >= threshold.UnexplainedRate || e.Pattern <= changes.Flip && e.InContent() || e.Count >= threshold.LongRun
		switch {
		case e.Class == graph.Doubtful && involved && matters:
			a.doubt("may be in a loop: %s, but %s", e.Describe(), e.Why)
		case e.Class == graph.Loop && e.Source == nil && !e.Writes(a.Process) && involved:
			a.doubt("may be the writer of a loop: %s", e.Describe())
		}
	}
}

// hasRemainder reports whether more of the work is unexplained than a healthy process may leave.
func (a *Account) hasRemainder() bool {
	return a.unexplainedNow() >= threshold.UnexplainedCores || slices.ContainsFunc(a.Ledgers, a.isUnexplained)
}

func (a *Account) isUnexplained(l *Ledger) bool {
	// A burst that has ended needs no reason, unless it may be a loop out of sight that has only paused.
	hasEnded := !l.Reconciles.Steady() && !a.Unseen(l.Rate)
	return l.left() >= max(threshold.UnexplainedRate, threshold.Few*l.Rate) && !hasEnded && !a.Observes(l)
}

// mayBeWokenByLeases reports whether a trace shows renewals to be most of what busy workers hear, whatever else fits their rate.
func (a *Account) mayBeWokenByLeases(l *Ledger) bool {
	return l.Rate >= threshold.QuickLoopRate && slices.ContainsFunc(l.wakes, func(e *graph.Wake) bool {
		return e.Members[0].IsBookkeeping() && e.Witnesses&measure.Trace != 0
	})
}

// mayBeBehindUncounted reports whether workers whose queue no metric shows are seen to work, and not seen to rest.
func (a *Account) mayBeBehindUncounted(l *Ledger) bool {
	var nanos int64
	for _, s := range a.Split.In(l.Parts...) {
		if a.graph.Code.Reconciles(s.Stack) {
			nanos += s.Value
		}
	}
	rests := len(a.Goroutines) >= threshold.Snapshots && l.Busy < threshold.Saturated
	hasQueueMetrics := l.Depth.Known() || l.Adds.Known()
	return !hasQueueMetrics && !rests && (l.Busy > 0 || !measure.TooFewSamples(nanos)) && a.Usage.Steady()
}

// unexplainedNow leaves out a burst of CPU that has ended, unless it was heavy, and long after the process's start.
func (a *Account) unexplainedNow() float64 {
	mayRecur := a.Age().Min >= threshold.StartUp && a.CPU.Unexplained >= threshold.SpinningCores
	if a.Usage.Steady() || mayRecur {
		return a.CPU.Unexplained
	}
	return min(a.CPU.Unexplained, a.Usage.Tail().Rate())
}

func (a *Account) doubtRemainders() {
	for _, l := range a.Ledgers {
		switch isExplained := !a.isUnexplained(l); {
		case isExplained && a.mayBeBehindUncounted(l):
			a.doubt("is at work, and no metric shows whether its queue keeps up or its reconciles fail")
		case isExplained && a.mayBeWokenByLeases(l):
			a.doubt("takes in little but renewals of Leases, which may be what wakes %s %s times a second", l, prose.Rate(l.Rate))
		case isExplained:
		case a.Unseen(l.left()):
			a.doubt("is busy, and what wakes %s %s times a second may lie outside what was watched", l, prose.Rate(l.left()))
		case l.Pace.Witnesses == measure.Trace:
			a.doubt("sends %s requests a second, and no change or timer accounts for them", prose.Rate(a.TracedRate(a.Sites...)))
		default:
			a.doubt("is busy, and no change or timer accounts for %s reconciles a second of %s", prose.Rate(l.left()), l)
		}
	}
	if cores := a.unexplainedNow(); cores >= threshold.UnexplainedCores {
		var where string
		if parts := a.CPU.Background; len(parts) > 0 && a.CPU.Of(parts[0]) >= threshold.Most*cores {
			where = ", most of it in " + parts[0].String()
		}
		a.doubt("uses %.2f cores that no change, timer or request accounts for%s", cores, where)
	}
	if a.Component == convention.APIServer && a.Cores.Min >= threshold.UnexplainedCores {
		a.doubt("uses %.2f cores for its clients' requests, and a watch does not show those that only read", a.Cores.Min)
	}
	requests := a.Traffic.Reads.Min + a.Traffic.Writes.Min + a.Traffic.Refusals.Min - a.OwnChanges.Min
	allowed := threshold.RequestRate + a.Rate()*(threshold.ExpensiveReads+threshold.UpdatesPerChange)
	inOneReconcile := a.hasOneLongReconcile()
	if requests >= allowed && !inOneReconcile && a.Requests(nil).Steady() && a.graph.Admissions(a.Process).Min == 0 {
		a.doubt("sends %s requests a second outside any reconcile", prose.Rate(requests))
	}
	if a.Rate() == 0 && !inOneReconcile && a.Writing() >= threshold.NearlyAll {
		a.doubt("is sending writes all the time, and no change accounts for them")
	}
}

// hasOneLongReconcile reports whether counted workers are at work, however few of their reconciles end.
func (a *Account) hasOneLongReconcile() bool {
	return slices.ContainsFunc(a.Ledgers, func(l *Ledger) bool { return l.Counted() && l.Occupied() })
}

// doubtStarved adds a goroutine that never waits, however little CPU its node leaves it.
func (a *Account) doubtStarved() {
	for _, part := range a.Split.Parts(code.Goroutine) {
		if a.Runnable(part) == 1 && a.Usage.Steady() && !slices.Contains(a.Workers(), part) {
			a.doubt("has a goroutine, %s, that never waits, and may be a busy loop that gets little CPU", part)
		}
	}
}

// IsMeasured reports whether anything shows how much the process does.
func (a *Account) IsMeasured() bool { return a.Cores.Known() || len(a.Controllers) > 0 }

// AtRest reports whether the process is known to do next to nothing.
func (a *Account) AtRest() bool {
	requestsKnown := a.Traffic.Writes.Known() || len(a.Controllers) > 0
	return a.Cores.Max() < threshold.Cores && requestsKnown && a.Rate() < threshold.UnexplainedRate &&
		a.Traffic.Writes.Min < threshold.UnexplainedRate
}

// WritesUncounted reports whether the process may send needless writes that nothing would show. They cost it next to no CPU.
func (a *Account) WritesUncounted() bool {
	if a.Traffic.Writes.Known() || len(a.Controllers) > 0 || !a.Cores.Known() || a.OwnChanges.Min >= threshold.UnexplainedRate {
		return false
	}
	if a.Split.Profiled > 0 && a.Coverage.AllButSecrets() {
		return len(a.UpdateSites()) > 0
	}
	return a.Cores.Min >= threshold.RestingCores || a.Rate() >= threshold.LoopRate || !a.Coverage.AllButSecrets()
}

// mayWrite reports whether the process is busy enough to be a writer that the data could not match to a loop.
func (a *Account) mayWrite(n *graph.Node) bool {
	traced := slices.ContainsFunc(a.Sites, func(s *measure.Site) bool { return s.Calls > 0 })
	return !a.AtRest() && !traced && slices.ContainsFunc(n.Sides(), func(side changes.Side) bool {
		return match.MayBeOwn(side.Writer, a.Process) && match.CanKeepUp(a.Process, n.Flow, side)
	})
}

// Occupation says what a process with no symptom and no doubt is busy with. It continues a sentence that begins with its name.
func (a *Account) Occupation() string {
	l := slices.MaxFunc(a.Ledgers, func(x, y *Ledger) int {
		if a.Observes(x) != a.Observes(y) {
			return map[bool]int{true: -1, false: 1}[a.Observes(x)]
		}
		return cmp.Or(cmp.Compare(x.Cores, y.Cores), cmp.Compare(x.Rate, y.Rate))
	})
	most := Trigger(slices.Index(l.Triggers[:], slices.Max(l.Triggers[:])))
	switch {
	case !a.Usage.Steady() && a.Cores.Min >= threshold.UnexplainedCores:
		return "had a burst of work that has ended"
	case l.isDraining():
		return "is working off a queue that will be empty in " + prose.Seconds(l.DrainSeconds())
	case l.Counted() && l.Rate == 0 && l.Occupied():
		return "is in one long reconcile"
	case a.graph.Admissions(a.Process).Min >= threshold.UnexplainedRate:
		return "admits real changes"
	case a.Rate() < threshold.UnexplainedRate && a.Cores.Min < threshold.UnexplainedCores:
		return "is idle"
	case most == Timer && a.NeedlessUpdates() >= threshold.RequestRate:
		return "runs on a slow timer, though " + prose.Rate(a.NeedlessUpdates()) + " of its updates a second change nothing"
	case most == Timer:
		return "runs on a timer"
	case most == Outside || most == Self && l.Achieved() > 0:
		return "is busy with real changes"
	}
	return "does little, and nothing loops"
}
