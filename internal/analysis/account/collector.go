package account

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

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

// isMostlyCollection reports whether some parts are expensive only by the collections that they set off.
// The size of the heap is then the reason, and not what they do.
func (a *Account) isMostlyCollection(parts []code.Part) bool {
	var collected float64
	for _, part := range parts {
		collected += a.CPU.Collected[part]
	}
	return collected > threshold.Mostly*a.CPU.Of(parts...) || a.HeapAtLimit() > 0 && a.collectorShare().Min >= threshold.Collecting
}
