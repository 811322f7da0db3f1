package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

var gcPressure = label{
	Cause: report.Cause{
		Name:  "gc-pressure",
		Title: "garbage collection pressure",
		Explanation: "The collector runs again and again over a large heap: because some code allocates heavily, " +
			"or because the heap has grown to GOMEMLIMIT and no collection can get it below.",
		Signature:  "Garbage collection takes much of the CPU, all the time, with no loop or expensive reconcile behind it.",
		LookAlike:  "A large, steady cache, which is collected once in two minutes.",
		Fix:        "Allocate less at the named site: reuse buffers, list by index or label instead of copying whole caches, and bound what grows.",
		Mitigation: "Raise GOMEMLIMIT or GOGC together with the memory limit. That restarts the pod, and only buys time if the heap is leaking.",
	},
	fits: only(account.Collecting),
	describe: func(f *Finding) {
		p, share := f.Process, f.Symptom.Share
		f.Summary = fmt.Sprintf("Garbage collection takes %.0f%% of its CPU", 100*share)
		if p.Split.Scant() {
			f.atMost(report.Low)
			f.Summary = "Garbage collection seems to take most of its CPU"
			f.evidence("the share is estimated from the collections and the heap's size, for want of a profile")
		} else {
			f.evidence("%.0f%% of the CPU samples are the collector's, and no loop accounts for them", 100*share)
		}
		if heap := p.Heap(); heap.Known() {
			f.evidence("%s collections a second; it allocates %.0f MB a second; the heap went from %.0f to %.0f MB",
				prose.Rate(p.Collections().Rate()), p.Allocations().Rate()/1e6, heap.First()/1e6, heap.Last()/1e6)
		}
		if limit := p.HeapAtLimit(); limit > 0 {
			f.Summary += fmt.Sprintf(", with the heap at its GOMEMLIMIT of %.0f MB", limit/1e6)
		}
		f.nameAllocator()
		f.nameHolder()
		f.Summary += "."
	},
}

// nameHolder names what keeps most of the heap alive, since every collection marks that again.
func (f *Finding) nameHolder() {
	x, heaps := f.books.Code, f.Process.Heaps
	if len(heaps) == 0 {
		return
	}
	tree := x.Tree(heaps[len(heaps)-1].V.InUse)
	path := tree.Heaviest(threshold.Most)
	if len(path) == 0 || float64(path[len(path)-1].Weight) < threshold.Most*float64(tree.Weight) {
		return
	}
	site := path[len(path)-1]
	f.evidence("%.0f of the %.0f MB in use were allocated in %s", float64(site.Weight)/1e6, float64(tree.Weight)/1e6, stacks.Short(site.Function))
	if stacks.Short(site.Function) != f.where() {
		f.Candidates = append(f.Candidates, x.Frames(x.Observed(site)))
	}
}

func (f *Finding) nameAllocator() {
	x := f.books.Code
	samples, basis := f.allocations()
	tree := x.Tree(samples)
	path := tree.Heaviest(threshold.Most)
	if len(path) == 0 {
		f.atMost(report.Medium)
		return
	}
	site := path[len(path)-1]
	f.RootCause, f.Basis = x.Frames(x.Observed(site)), fmt.Sprintf("%.0f%% %s", 100*float64(site.Weight)/float64(tree.Weight), basis)
	f.Summary += "; " + f.where() + " allocates most"
}

// allocations weighs the stacks that allocate: between two heap profiles, else by the allocator's CPU, else since the start.
func (f *Finding) allocations() (samples []stacks.Sample, basis string) {
	p, weights := f.Process, map[stacks.ID]int64{}
	var allocator int64
	for _, s := range p.Split.Samples {
		if s.Part.Kind != code.Scrape && f.books.Code.Allocates(s.Stack) {
			samples, allocator = append(samples, stacks.Sample{Stack: s.Whole, Value: s.Nanos}), allocator+s.Nanos
		}
	}
	heaps := p.Heaps
	if len(heaps) == 0 || len(heaps) == 1 && !measure.TooFewSamples(allocator) {
		return samples, "of the allocator's CPU"
	}
	for _, s := range heaps[len(heaps)-1].V.Samples {
		weights[s.Stack] += s.Value
	}
	for _, s := range heaps[0].V.Samples {
		if len(heaps) > 1 {
			weights[s.Stack] -= s.Value
		}
	}
	samples = nil
	for id, bytes := range weights {
		if bytes > 0 {
			samples = append(samples, stacks.Sample{Stack: id, Value: bytes})
		}
	}
	return samples, "of the bytes allocated"
}
