package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// sampleNanos is the weight of a CPU sample in a trace.
const sampleNanos = int64(10 * time.Millisecond)

// Sample is the CPU time of one stack.
type Sample struct {
	// Stack is as observed, and Whole has its root grafted back, and its creator's stack if it is a helper goroutine's.
	Stack, Whole stacks.ID
	Part         code.Part
	Nanos        int64
}

// CPU is a process's CPU samples.
type CPU struct {
	Samples []Sample
	// Runs divides the samples where the part changes, for whoever adds them up by part.
	Runs     []Run
	Profiled time.Duration
	// FromTrace says that the samples come from traces, for want of a profile.
	FromTrace bool
	// Total leaves out the cost of being scraped.
	Total  int64
	byPart map[code.Part]int64
}

// Run is some samples of one part.
type Run struct {
	Part    code.Part
	Samples []Sample
}

// Nanos returns the CPU time of those samples that meet a condition.
func (r Run) Nanos(is func(Sample) bool) (nanos int64) {
	for _, s := range r.Samples {
		if is(s) {
			nanos += s.Nanos
		}
	}
	return nanos
}

// snapshotsRead bounds the goroutine profiles that are searched for whole stacks.
const snapshotsRead = 12

// PartOf returns the use of a stack, with a helper goroutine's counted as its creator's.
func (p *Process) PartOf(id stacks.ID) code.Part { return p.code.PartOf(p.creators.Adopt(id)) }

func (p *Process) splitCPU() {
	x := p.code
	cpu := CPU{byPart: map[code.Part]int64{}}
	var lists [][]stacks.Sample
	for _, profile := range p.CPU {
		cpu.Profiled, lists = cpu.Profiled+profile.V.Duration, append(lists, profile.V.Samples)
	}
	for _, t := range p.Traces {
		if len(p.CPU) == 0 && len(t.V.GetSamples()) > 0 {
			cpu.Profiled, cpu.FromTrace = cpu.Profiled+t.V.Duration(), true
			var sums stacks.Sums
			for _, s := range t.V.GetSamples() {
				sums.Add(t.V.IDs[s.GetStack()], sampleNanos)
			}
			lists = append(lists, sums.Take())
		}
	}
	samples := stacks.Merge(lists)
	ids := make([]stacks.ID, len(samples))
	for i, s := range samples {
		ids[i] = s.Stack
	}
	var deeper []stacks.ID
	for _, profile := range slices.Concat(p.Heaps[max(0, len(p.Heaps)-1):], p.Goroutines[:min(len(p.Goroutines), snapshotsRead)]) {
		for _, s := range profile.V.Samples {
			deeper = append(deeper, s.Stack)
		}
	}
	whole := x.Graft(ids, deeper)
	p.creators = x.Creators(slices.Concat(deeper, ids))
	cpu.Samples = slices.Grow(cpu.Samples, len(ids))
	for i, id := range ids {
		s := Sample{Stack: id, Whole: p.creators.Adopt(cmp.Or(whole[id], id)), Nanos: samples[i].Value}
		s.Part = x.PartOf(s.Whole)
		cpu.Samples = append(cpu.Samples, s)
	}
	cpu.addUp()
	p.Split = cpu
}

func (c *CPU) addUp() {
	for start, end := 0, 0; start < len(c.Samples); start = end {
		run := Run{Part: c.Samples[start].Part}
		var nanos int64
		for ; end < len(c.Samples) && c.Samples[end].Part == run.Part; end++ {
			nanos += c.Samples[end].Nanos
		}
		run.Samples = c.Samples[start:end]
		c.Runs = append(c.Runs, run)
		if c.byPart[run.Part] += nanos; run.Part.Kind != code.Scrape {
			c.Total += nanos
		}
	}
}

// Share returns a part's share of the total.
func (c CPU) Share(part code.Part) float64 { return c.ShareOf(c.byPart[part]) }

// ShareOf returns some nanoseconds' share of the total.
func (c CPU) ShareOf(nanos int64) float64 { return float64(nanos) / float64(max(c.Total, 1)) }

// Parts returns the parts of those kinds, or all, largest first.
func (c CPU) Parts(kinds ...code.Kind) []code.Part {
	var parts []code.Part
	for part := range c.byPart {
		if len(kinds) == 0 || slices.Contains(kinds, part.Kind) {
			parts = append(parts, part)
		}
	}
	slices.SortFunc(parts, func(a, b code.Part) int {
		return cmp.Or(cmp.Compare(c.byPart[b], c.byPart[a]), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Function, b.Function))
	})
	return parts
}

// Work returns the parts that are work of their own, largest first.
func (c CPU) Work() []code.Part {
	return c.Parts(code.Reconcile, code.Goroutine, code.Handler, code.Serving)
}

// In returns the whole stacks of some parts.
func (c CPU) In(parts ...code.Part) []stacks.Sample {
	runs := slices.DeleteFunc(slices.Clone(c.Runs), func(r Run) bool { return !slices.Contains(parts, r.Part) })
	count := 0
	for _, r := range runs {
		count += len(r.Samples)
	}
	samples := make([]stacks.Sample, 0, count)
	for _, r := range runs {
		for _, s := range r.Samples {
			samples = append(samples, stacks.Sample{Stack: s.Whole, Value: s.Nanos})
		}
	}
	return samples
}

// Scant reports whether there are too few samples to take shares of.
func (c CPU) Scant() bool { return TooFewSamples(c.Total) }

// TooFewSamples reports the same of some nanoseconds.
func TooFewSamples(nanos int64) bool { return nanos < threshold.Samples*sampleNanos }
