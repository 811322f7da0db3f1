package account

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// goesNowhere reports whether a flow is another's noise, or a part of another's loop.
func (a *Account) goesNowhere(e *graph.Wake) bool {
	root := e.Root()
	mayBeOwn := e.Own && root.Class != graph.Loop || root.Writes(a.Process) || slices.Contains(root.Candidates, a.Process)
	return (root.Class == graph.Noise || root.Class == graph.Loop) && !mayBeOwn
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
		case !a.goesNowhere(e) || a.ignores(e) || !l.isMaterial():
		case e.Members[0].IsBookkeeping():
			// Every cluster has Leases, so only a trace can link them to the workers.
			if a.EventWakes() > 0 && a.hearsMostly(e) {
				e.Reasons = []string{"they are most of the events that its trace shows it taking in"}
				a.wake(l, e, l.fanOut())
			}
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
	return a.hearsMostly(e) || a.ownsMostChanges(e, all) && a.Coverage.AllButSecrets()
}

// hearsMostly reports whether a trace shows a flow to be most of what the process takes in, and notes that witness.
func (a *Account) hearsMostly(e *graph.Wake) bool {
	hears := e.Rate >= threshold.Most*a.Heard().Min && a.graph.Hears(a.Process, e.Node)
	if hears {
		e.Witnesses |= measure.Trace
	}
	return hears
}
