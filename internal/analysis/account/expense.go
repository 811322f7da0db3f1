package account

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// Work is what makes some reconciles, handlers or goroutine expensive.
type Work struct {
	// Each is the CPU seconds for one reconcile, or zero for work that is no reconcile. Reads is its read requests.
	Each, Reads float64
	// Step is the function that takes most of the CPU, if one does. Its Stack is zero otherwise.
	Step code.Step
	// Setup is set if the libraries expect that work to be done once.
	Setup code.Setup
	// Behind says that the workers have no time to spare because of it.
	Behind bool
}

// isSteady reports whether the process's CPU use is known to be a state, and no burst.
func (a *Account) isSteady() bool {
	return a.Usage.Steady() && (!a.Glimpsed() || len(a.Goroutines) >= threshold.Snapshots)
}

// comesInWaves reports whether a burst of reconciles will come again: neither a change nor a start brought it, so a resync did.
func (a *Account) comesInWaves(l *Ledger) bool {
	return a.Age().Min >= threshold.StartUp && l.Share(Timer) >= threshold.NearlyAll && !a.Glimpsed()
}

// isMuch reports whether some CPU is much: by itself, or for a process that a limit holds down.
func (a *Account) isMuch(cores, floor float64) bool {
	return cores >= floor || a.Pinned() && cores >= threshold.Most*a.Cores.Min
}

func (a *Account) workIn(parts ...code.Part) (w Work) {
	samples := a.Split.In(parts...)
	if a.Split.Scant() || len(samples) == 0 {
		return w
	}
	w.Step, _ = a.graph.Code.StepOf(samples, threshold.Most)
	if setup, found := a.graph.Code.SetupIn(samples, threshold.Most); found {
		w.Setup = setup
	}
	return w
}

// expensive returns the symptom of reconciles that each do far too much.
func (a *Account) expensive(l *Ledger) *Symptom {
	rate := max(l.Rate, 1/a.seconds())
	if !l.Counted() && l.Pace.Witnesses == 0 {
		// What it hears may have asked for work that nothing else shows.
		rate = max(rate, a.Heard().Min)
	}
	w := a.workIn(l.Parts...)
	w.Each, w.Behind = l.Cores/rate, l.isBehind()
	if l.Counted() && l.Rate >= threshold.LoopRate && l.Rate >= threshold.NearlyAll*a.Rate() {
		w.Reads = a.Traffic.Reads.Min / l.Rate
	}
	s := &Symptom{Kind: Expensive, Ledger: l, Work: w, Witnesses: a.Cores.Witnesses | l.Pace.Witnesses}
	if w.Reads >= threshold.ExpensiveReads && a.Traffic.Reads.Min >= threshold.ExpensiveReads && !l.isDraining() {
		s.Witnesses |= a.Traffic.Reads.Witnesses
		return s
	}
	// Workers that are always ready to run would use more on a node that had it to give.
	isMuch := a.isMuch(l.Cores, threshold.StepCores) || w.Behind && l.Counted() && a.Runnable(l.Parts...) >= threshold.Mostly
	if !a.Coverage.Counts() || !a.isSteady() && !a.comesInWaves(l) || l.isDraining() || a.isMostlyCollection(l.Parts) || !isMuch {
		return nil
	}
	progresses := l.Counted() && l.Rate == 0 && l.Longest < threshold.LongReconcile && a.OwnChanges.Min >= threshold.LoopRate
	isPlain := w.Behind && a.isCPUBound(l, w) && w.Each >= a.ordinaryCPU(w)
	switch {
	case progresses, a.mayConflictUnseen(l):
		return nil
	case a.Split.Scant() && !isPlain && w.Each >= threshold.ExpensiveCPU/2:
		a.doubt("takes %s of CPU for each reconcile of %s, and no profile shows on what", prose.Seconds(w.Each), l)
		return nil
	case w.Each < a.ordinaryCPU(w):
		return nil
	case a.Unseen(rate) && !a.Coverage.AllButSecrets() && l.Share(Unexplained) >= threshold.Most:
		return nil // What wakes it may be the fault.
	case isPlain && w.Setup.Name == "" && a.isHeldUpByNode(l, w):
		a.doubt("gets too little CPU from its node for %s to keep up, though a reconcile takes only %s", l, prose.Seconds(w.Each))
		return nil
	case isPlain, w.Setup.Name != "":
		return s
	case l.Cores < 2*threshold.StepCores:
		return nil
	case !l.Pace.Known() && !a.Heard().Known() && l.Cores < threshold.SpinningCores:
		return nil // With nothing to count them, it may as well be very many cheap reconciles.
	}
	// A computation that keeps up, builds nothing and has a result each time is the operator's job.
	isTheJob := l.Achieved() >= threshold.Most*rate && !a.allocatesMuch(w.Step) && l.Cores < threshold.HeavyCores
	if !w.Step.Distinct || isTheJob {
		return nil
	}
	return s
}

// ordinaryCPU returns the seconds that one of these reconciles may take without being expensive.
func (a *Account) ordinaryCPU(w Work) float64 {
	switch {
	case a.Pinned():
		return threshold.ThrottledCPU
	case w.Setup.Name != "":
		return threshold.ExpensiveCPU / 2
	}
	// An operator with many children pays for each request, and no one step is at fault.
	ordinary := threshold.ExpensiveCPU
	if rate := a.Rate(); rate > 0 {
		ordinary += threshold.RequestCPU * (a.Traffic.Reads.Min + a.Traffic.Writes.Min) / rate
	}
	if a.Split.Scant() {
		// Without a profile, the cores of the informers and the runtime cannot be set aside.
		return 2 * ordinary
	}
	return ordinary
}

// isCPUBound reports whether busy workers are computing, and not waiting for replies. A crowded node gives them little CPU for it.
func (a *Account) isCPUBound(l *Ledger, w Work) bool {
	return l.computes() || w.Each >= threshold.ThrottledCPU || a.Runnable(l.Parts...) >= threshold.Most
}

func (l *Ledger) computes() bool { return l.Cores >= threshold.Few*min(1, l.Busy*l.Workers) }

// isHeldUpByNode reports whether workers that get little CPU would have time to spare with a core of their own.
func (a *Account) isHeldUpByNode(l *Ledger, w Work) bool {
	var asked float64
	for _, e := range l.wakes {
		if e.Link != graph.Unlinked && !e.Own {
			asked += e.Rate
		}
	}
	return !l.computes() && !a.Pinned() && w.Each < threshold.ThrottledCPU && w.Each*max(asked, l.Rate) < threshold.Occupied
}

// allocatesMuch reports whether a step builds things that it throws away, as rendering, parsing and copying do.
func (a *Account) allocatesMuch(step code.Step) bool {
	var allocating int64
	for _, s := range step.Samples {
		if a.graph.Code.Allocates(s.Stack) {
			allocating += s.Value
		}
	}
	return float64(allocating) >= threshold.Allocating*float64(step.Weight)
}

// expensiveBesideQueues returns the symptoms of event handlers and periodic goroutines that take much CPU all the time.
func (a *Account) expensiveBesideQueues() (found []*Symptom) {
	if !a.Coverage.Counts() || !a.isSteady() || a.collectorShare().Min >= threshold.Collecting {
		return nil
	}
	for _, part := range slices.Concat(a.Split.Parts(code.Handler), a.CPU.Background) {
		cores := a.CPU.Of(part)
		if cores < threshold.SpinningCores || a.CPU.Unexplained < threshold.Most*cores {
			continue
		}
		if w := a.workIn(part); w.Step.Stack != 0 {
			found = append(found, &Symptom{Kind: Expensive, Parts: []code.Part{part}, Cores: cores, Work: w, Witnesses: measure.Profile})
		}
	}
	return found
}
