package measure

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// Collections counts the garbage collector's cycles.
func (p *Process) Collections() Series { return p.Meter.Sum("go_gc_duration_seconds_count", nil) }

// Allocations counts the bytes allocated.
func (p *Process) Allocations() Series { return p.Meter.Sum("go_memstats_alloc_bytes_total", nil) }

// Heap follows the heap's size in bytes.
func (p *Process) Heap() Series { return p.Meter.Sum("go_memstats_heap_alloc_bytes", nil) }

// HeapAtLimit returns GOMEMLIMIT in bytes if the heap has grown to it, and zero otherwise.
func (p *Process) HeapAtLimit() float64 {
	limit := p.Meter.Sum("go_gc_gomemlimit_bytes", nil).Last()
	if p.Heap().Mean() < threshold.HeapAtLimit*limit {
		return 0
	}
	return limit
}

// LiveHeap estimates the bytes that each collection marks, or returns zero.
func (p *Process) LiveHeap() float64 {
	heap := p.Heap()
	if !heap.Known() {
		return 0
	}
	live := slices.MinFunc(heap, func(a, b Reading) int { return cmp.Compare(a.Value, b.Value) }).Value
	if p.HeapAtLimit() > 0 {
		return live
	}
	// The collector's goal is the live heap and GOGC percent more.
	percent := cmp.Or(max(p.Meter.Sum("go_gc_gogc_percent", nil).Last(), 0), 100)
	return min(live, p.Meter.Sum("go_memstats_next_gc_bytes", nil).Mean()/(1+percent/100))
}
