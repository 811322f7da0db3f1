package account

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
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
	if !a.Coverage.Counts() || !a.isSteady() || l.isDraining() || a.isMostlyCollection(l.Parts) || !isMuch {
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
	return l.Cores >= threshold.Few*min(1, l.Busy*l.Workers) || w.Each >= threshold.ThrottledCPU || a.Runnable(l.Parts...) >= threshold.Most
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

// isMostlyCollection reports whether some parts are expensive only by the collections that they set off.
// The size of the heap is then the reason, and not what they do.
func (a *Account) isMostlyCollection(parts []code.Part) bool {
	var collected float64
	for _, part := range parts {
		collected += a.CPU.Collected[part]
	}
	return collected > threshold.Mostly*a.CPU.Of(parts...) || a.HeapAtLimit() > 0 && a.collectorShare().Min >= threshold.Collecting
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

// spinning returns the symptoms of goroutines that never block, with nobody asking for their work.
func (a *Account) spinning() (found []*Symptom) {
	if !a.isSteady() || !a.Coverage.Counts() && len(a.Controllers) == 0 {
		return nil
	}
	if a.Split.Scant() {
		return []*Symptom{a.spinningUnseen()}
	}
	for _, part := range a.Split.Parts(code.Goroutine, code.Reconcile) {
		// A loop that yields or polls spends much of its time in the scheduler, where stacks lose their goroutine.
		cores := a.Cores.Min * a.Split.Share(part) / max(threshold.Few, 1-a.Split.Share(runtime)-a.Split.Share(collector))
		if cores = min(cores, a.Cores.Min); cores < threshold.StarvedCores {
			continue
		}
		if s := (&Symptom{Kind: Spinning, Parts: []code.Part{part}, Cores: cores, Witnesses: a.Cores.Witnesses}); a.spins(part, cores) {
			found = append(found, s)
		}
	}
	return found
}

func (a *Account) spins(part code.Part, cores float64) bool {
	// So much time in channel operations takes some hundred thousand a second. If they blocked, the scheduler would cost more.
	var polling, reconciling int64
	for _, s := range a.Split.In(part) {
		if a.graph.Code.Polls(s.Stack) {
			polling += s.Value
		}
		if a.graph.Code.Reconciles(s.Stack) {
			reconciling += s.Value
		}
	}
	if a.Split.ShareOf(polling) >= threshold.Most*a.Split.Share(part) {
		return true
	}
	isAskedFor := a.CPU.Unexplained < threshold.Most*a.CPU.Of(part)
	if isAskedFor || a.Split.ShareOf(reconciling) >= threshold.Most*a.Split.Share(part) || a.isMostlyCollection([]code.Part{part}) {
		return false
	}
	if a.TellsRunnable() {
		return a.Runnable(part) >= threshold.Mostly
	}
	return a.isMuch(cores, threshold.SpinningCores) && a.collectorShare().Min < threshold.Collecting
}

// spinningUnseen needs no stacks: the CPU is high while every other sign of work is flat.
func (a *Account) spinningUnseen() *Symptom {
	allocated := a.Allocations()
	buildsNothing := allocated.Known() && allocated.Rate() < threshold.SpinningBytes*a.Cores.Min
	if !a.isMuch(a.CPU.Unexplained, threshold.SpinningCores) || !buildsNothing {
		return nil
	}
	return &Symptom{Kind: Spinning, Cores: a.CPU.Unexplained, Witnesses: measure.Metrics}
}

// collecting returns the symptom of a collector that takes much of the CPU.
func (a *Account) collecting() *Symptom {
	share := a.collectorShare()
	costs := share.Min >= threshold.Collecting && a.isMuch(share.Min*a.Cores.Min, threshold.StepCores)
	if !costs || !a.Coverage.Counts() || !a.isSteady() || a.collectsRarely() {
		return nil
	}
	if a.Split.Scant() && a.HeapAtLimit() == 0 {
		a.doubt("collects garbage %s times a second, and no profile shows which code allocates it", prose.Rate(a.Collections().Rate()))
		return nil
	}
	s := &Symptom{Kind: Collecting, Share: share.Min, Cores: share.Min * a.Cores.Min, Parts: []code.Part{collector}, Witnesses: share.Witnesses}
	if a.Collections().Known() {
		s.Witnesses |= measure.Metrics
	}
	if work := a.Split.Work(); len(work) > 0 {
		// The code that allocates most goes away with it.
		most := slices.MaxFunc(work, func(x, y code.Part) int { return cmp.Compare(a.CPU.Collected[x], a.CPU.Collected[y]) })
		s.Parts, s.Cores = []code.Part{most, collector}, max(s.Cores, a.CPU.Of(most))
	}
	return s
}

// markSpeed is about how many bytes of live heap a core marks in a second.
const markSpeed = 1e9

// collectorShare returns the collector's share of the CPU: by the samples, or else estimated from the metrics.
func (a *Account) collectorShare() measure.Quantity {
	if a.Split.Scant() {
		live := a.LiveHeap()
		if live == 0 || a.Cores.Min == 0 {
			return measure.Quantity{}
		}
		return measure.Exactly(min(1, a.Collections().Rate()*live/markSpeed/a.Cores.Min), measure.Metrics)
	}
	var nanos int64
	for _, s := range a.Split.Samples {
		if s.Part.Kind != code.Scrape && a.graph.Code.Collects(s.Stack) {
			nanos += s.Nanos
		}
	}
	return measure.Exactly(a.Split.ShareOf(nanos), measure.Profile)
}
