package account

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// CPU is the ledger of a process's cores.
type CPU struct {
	// Parts holds the cores of each use, with the collector's charged to the code that allocates.
	// It is empty without a profile.
	Parts map[code.Part]float64
	// Collected holds, for each use, how much of that is the collector's.
	Collected map[code.Part]float64
	// Background are the goroutines that work on no object, the largest first.
	Background []code.Part
	// Unexplained is the cores that no change, timer or request accounts for.
	Unexplained float64
}

var (
	collector = code.Part{Kind: code.Collector}
	runtime   = code.Part{Kind: code.Runtime}
)

// Of returns the cores of some uses.
func (c CPU) Of(parts ...code.Part) (cores float64) {
	for _, part := range parts {
		cores += c.Parts[part]
	}
	return cores
}

func (c CPU) ofKind(kinds ...code.Kind) (cores float64) {
	for part, n := range c.Parts {
		if slices.Contains(kinds, part.Kind) {
			cores += n
		}
	}
	return cores
}

func (a *Account) divideCPU() {
	if a.Split.Scant() {
		a.divideByMetrics()
		return
	}
	a.chargeParts()
	workers := a.Workers()
	a.CPU.Background = slices.DeleteFunc(a.Split.Parts(code.Goroutine), func(part code.Part) bool { return slices.Contains(workers, part) })
	for _, part := range workers {
		// Controllers that share a part divide it by their time in reconciles.
		var all float64
		users := slices.DeleteFunc(slices.Clone(a.Ledgers), func(l *Ledger) bool { return !slices.Contains(l.Parts, part) })
		for _, l := range users {
			all += l.weight()
		}
		for _, l := range users {
			l.Cores += a.CPU.Parts[part] * l.weight() / all
		}
	}
	// Events and requests follow the reconciles, and the scheduler follows the CPU.
	traffic, system := a.CPU.ofKind(code.Informers, code.Client, code.Handler), a.CPU.ofKind(code.Runtime, code.Cut, code.Collector)
	for _, l := range a.Ledgers {
		if l.Rate > 0 && !a.Observes(l) {
			l.Overhead = traffic * l.Rate / a.Rate()
		}
		if rest := a.Cores.Min - system; rest > 0 {
			l.Overhead += system * (l.Cores + l.Overhead) / rest
		}
	}
	a.CPU.Unexplained = a.unexplainedCores()
}

// weight is about the seconds that the workers spend in reconciles each second, and never zero.
func (l *Ledger) weight() float64 { return l.Busy*l.Workers + l.Rate*1e-4 + 1e-9 }

func (a *Account) chargeParts() {
	a.CPU.Parts, a.CPU.Collected = map[code.Part]float64{}, map[code.Part]float64{}
	allocated := map[code.Part]float64{}
	var allocations float64
	for _, part := range a.Split.Parts() {
		if part.Kind != code.Scrape {
			a.CPU.Parts[part] = a.Cores.Min * a.Split.Share(part)
		}
	}
	for _, run := range a.Split.Runs {
		nanos := float64(run.Nanos(func(s measure.Sample) bool { return a.graph.Code.Allocates(s.Stack) }))
		if nanos != 0 && run.Part.Kind != code.Scrape {
			allocated[run.Part], allocations = allocated[run.Part]+nanos, allocations+nanos
		}
	}
	if allocations == 0 || a.collectsRarely() {
		return
	}
	collecting := a.CPU.Parts[collector]
	delete(a.CPU.Parts, collector)
	for part, nanos := range allocated {
		a.CPU.Collected[part] = collecting * nanos / allocations
		a.CPU.Parts[part] += a.CPU.Collected[part]
	}
}

// collectsRarely reports whether the window holds only the collections that Go forces from time to time.
func (a *Account) collectsRarely() bool {
	cycles := a.Collections()
	return cycles.Known() && cycles.Increase() < threshold.Collections
}

// divideByMetrics stands in for a profile. Workers cannot use much more CPU than the time that they work.
func (a *Account) divideByMetrics() {
	var working float64
	for _, l := range a.Ledgers {
		working += l.weight()
	}
	explained := a.eventCores() + a.admissionCores()
	for _, l := range a.Ledgers {
		l.Cores = a.Cores.Min * l.weight() / working
		if l.Busy > 0 {
			l.Cores = min(l.Cores, 2*l.weight()+l.Rate*threshold.EventCPU)
		} else if l.Rate == 0 {
			l.Cores = 0
		}
		explained += l.Cores - a.unexplainedIn(l)
	}
	a.CPU.Unexplained = max(0, a.Cores.Min-explained)
}

func (a *Account) unexplainedCores() float64 {
	var unexplained, waiting float64
	for _, l := range a.Ledgers {
		unexplained += a.unexplainedIn(l)
		if l.Counted() {
			waiting += max(0, l.Busy*l.Workers-l.Cores) * (1 - l.Share(Unexplained))
		}
	}
	// A reconcile may hand its work to a pool of goroutines, and wait.
	unexplained += max(0, a.CPU.Of(a.CPU.Background...)-min(waiting, a.Rate()*threshold.OrdinaryCPU))
	unexplained += max(0, a.CPU.ofKind(code.Serving)-a.admissionCores())
	unexplained += max(0, a.CPU.ofKind(code.Informers, code.Client, code.Handler)-a.eventCores())
	if !a.collectsRarely() {
		unexplained += max(0, a.CPU.ofKind(code.Collector, code.Runtime, code.Cut)-threshold.Most*a.Cores.Min)
	}
	return unexplained
}

// unexplainedIn returns the cores of a ledger's workers that its triggers leave open.
func (a *Account) unexplainedIn(l *Ledger) float64 {
	switch {
	case l.Counted() && l.Rate == 0 && a.OwnChanges.Min >= threshold.LoopRate:
		return 0 // One long reconcile that reports its progress.
	case l.Counted() && l.Rate > 0:
		return l.Cores * l.Share(Unexplained)
	}
	return max(0, l.Cores-(l.Rate-l.left())*threshold.OrdinaryCPU)
}

// eventCores returns what the informers and the client may fairly use for the real changes and the reconciles.
func (a *Account) eventCores() float64 {
	news := a.unwatchedNews()
	for _, e := range a.Ledgers[0].wakes {
		if isOwnReport := e.Own && e.Members[0].IsBookkeeping(); e.Class == graph.News && !isOwnReport {
			news += e.Rate
		}
	}
	if heard := a.Heard(); heard.Known() {
		news = min(news, heard.Max()+a.watched)
	}
	return threshold.EventCPU * (news + a.Rate() + a.Traffic.Reads.Min/threshold.ExpensiveReads + a.Traffic.Writes.Min)
}

func (a *Account) admissionCores() float64 {
	return a.graph.Admissions(a.Process).Min * threshold.OrdinaryCPU
}
