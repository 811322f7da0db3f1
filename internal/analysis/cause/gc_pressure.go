package cause

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

const (
	// collectorShare: Go aims at a quarter of the CPU while it collects, and operators in a loop measure 15 to 25%.
	collectorShare, collectorCores = 0.4, 0.05
	// markSpeed is about how many bytes of live heap a core marks in a second.
	markSpeed = 1e9
)

var gcPressure = detector{
	Cause: report.Cause{
		Name:  "gc-pressure",
		Title: "garbage collection pressure",
		Explanation: "The collector runs again and again over a large heap: because some code allocates heavily, " +
			"or because the heap has grown to GOMEMLIMIT and no collection can get it below.",
		Signature:  "Garbage collection takes 40% or more of the CPU, all the time, with no loop behind it.",
		LookAlike:  "A large, steady cache, which is collected once in two minutes.",
		Fix:        "Allocate less at the named site: reuse buffers, list by index or label instead of copying whole caches, and bound what grows.",
		Mitigation: "Raise GOMEMLIMIT or GOGC together with the memory limit. That restarts the pod, and only buys time if the heap is leaking.",
	},
	process: func(q *inquiry, p *process.Process) []*Finding {
		share, measured := q.collectorShareOf(p)
		// An estimate gives way to a controller that is seen to be behind.
		if c := p.Busiest(); !measured && c != nil && c.Busy >= neverResting && c.Depth.Mean() >= 1 {
			return nil
		}
		cycles := p.Meter.Sum("go_gc_duration_seconds_count", nil)
		if share < collectorShare || !enough(p, share*p.Cores, collectorCores) || q.explaining(p) != nil || !q.Sight.Watched ||
			p.Glimpsed() || !p.Usage.Steady() || cycles.Known() && cycles.Increase() < 3 {
			return nil
		}
		f := newFinding(p, nil, report.High)
		f.Summary = fmt.Sprintf("Garbage collection takes %.0f%% of its CPU", 100*share)
		if measured {
			f.evidence("%.0f%% of the CPU samples are the collector's, and no loop accounts for them", 100*share)
		} else {
			f.atMost(report.Low)
			f.Summary = "Garbage collection seems to take most of its CPU"
			f.evidence("the share is estimated from the collections and the heap's size, for want of a profile")
		}
		f.heap(p, cycles)
		f.allocator(q.Code, share)
		f.holder(q.Code)
		f.Summary += "."
		return []*Finding{f}
	},
}

func (q *inquiry) collectorShareOf(p *process.Process) (share float64, measured bool) {
	if p.Split.Scant() {
		heap, goal := p.Meter.Sum("go_memstats_heap_alloc_bytes", nil), p.Meter.Sum("go_memstats_next_gc_bytes", nil)
		if !heap.Known() || p.Cores == 0 {
			return 0, false
		}
		// By default the goal is twice the live heap. Under a memory limit or a low GOGC it is little more.
		live := slices.MinFunc(heap, func(a, b process.Reading) int { return int(a.Value - b.Value) }).Value
		if limit := p.Meter.Sum("go_gc_gomemlimit_bytes", nil).Last(); limit == 0 || goal.Last() < 0.7*limit {
			percent := p.Meter.Sum("go_gc_gogc_percent", nil).Last()
			live = min(live, goal.Mean()/(1+cmp.Or(max(percent, 0), 100)/100))
		}
		return min(0.9, p.Meter.Sum("go_gc_duration_seconds_count", nil).Rate()*live/markSpeed/p.Cores), false
	}
	for _, s := range p.Split.Samples {
		if s.Part.Kind != code.Scrape && q.Code.Collects(s.Stack) {
			share += p.Split.ShareOf(s.Nanos)
		}
	}
	return share, true
}

// heap adds what the metrics say of the heap.
func (f *Finding) heap(p *process.Process, cycles process.Series) {
	heap := p.Meter.Sum("go_memstats_heap_alloc_bytes", nil)
	if !heap.Known() {
		return
	}
	f.evidence("%s collections a second; it allocates %.0f MB a second; the heap went from %.0f to %.0f MB",
		prose.Rate(cycles.Rate()), p.Meter.Sum("go_memstats_alloc_bytes_total", nil).Rate()/1e6, heap.First()/1e6, heap.Last()/1e6)
	if limit := p.Meter.Sum("go_gc_gomemlimit_bytes", nil).Last(); limit > 0 && heap.Mean() > 0.7*limit {
		f.Summary += fmt.Sprintf(", with the heap at its GOMEMLIMIT of %.0f MB", limit/1e6)
	}
}

// holder names what keeps most of the heap alive, since every collection marks that again.
func (f *Finding) holder(x *code.Index) {
	heaps := f.Process.Heaps
	if len(heaps) == 0 {
		return
	}
	tree := x.Tree(heaps[len(heaps)-1].V.InUse)
	path := tree.Heaviest(burning)
	if len(path) == 0 || float64(path[len(path)-1].Weight) < burning*float64(tree.Weight) {
		return
	}
	site := path[len(path)-1]
	f.evidence("%.0f of the %.0f MB in use were allocated in %s", float64(site.Weight)/1e6, float64(tree.Weight)/1e6, stacks.Short(site.Function))
	if stacks.Short(site.Function) != f.where() {
		f.Candidates = append(f.Candidates, x.Frames(x.Observed(site)))
	}
}

// allocator names the site that allocates most: between two heap profiles, else by the allocator's CPU, else since the start.
func (f *Finding) allocator(x *code.Index, share float64) {
	p := f.Process
	bytes := map[stacks.ID]int64{}
	basis := "of the bytes allocated"
	for _, s := range p.Split.Samples {
		if len(p.Heaps) < 2 && s.Part.Kind != code.Scrape && x.Allocates(s.Stack) {
			bytes[s.Whole] += s.Nanos
			basis = "of the allocator's CPU"
		}
	}
	if n := len(p.Heaps); n > 0 && (n > 1 || len(bytes) < 3) {
		clear(bytes)
		for _, s := range p.Heaps[n-1].V.Samples {
			bytes[s.Stack] += s.Value
		}
		for _, s := range p.Heaps[0].V.Samples {
			if n > 1 {
				bytes[s.Stack] -= s.Value
			}
		}
		basis = "of the bytes allocated"
	}
	var samples []stacks.Sample
	for _, id := range slices.Sorted(maps.Keys(bytes)) {
		if bytes[id] > 0 {
			samples = append(samples, stacks.Sample{Stack: id, Value: bytes[id]})
		}
	}
	f.priced, f.Cores, f.Parts = true, p.Cores*share, []code.Part{{Kind: code.Collector}}
	tree := x.Tree(samples)
	path := tree.Heaviest(burning)
	if len(path) == 0 {
		f.atMost(report.Medium)
		return
	}
	site := path[len(path)-1]
	f.RootCause, f.Basis = x.Frames(x.Observed(site)), fmt.Sprintf("%.0f%% %s", 100*float64(site.Weight)/float64(tree.Weight), basis)
	f.Summary += "; " + f.where() + " allocates most"
	f.Parts = slices.Insert(f.Parts, 0, p.Split.Work()[:min(1, len(p.Split.Work()))]...)
	for _, s := range p.Split.Samples {
		if x.Allocates(s.Stack) && !x.Collects(s.Stack) && s.Part.Kind != code.Scrape {
			f.Cores += p.Cores * p.Split.ShareOf(s.Nanos)
		}
	}
}
