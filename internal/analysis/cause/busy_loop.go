package cause

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

// spinning is the CPU, in cores, of a goroutine that never blocks. It would be one on an idle node; a crowded one gives it less.
const spinning = 0.2

var busyLoop = detector{
	Cause: report.Cause{
		Name:  "busy-loop",
		Title: "busy loop",
		Explanation: "A goroutine loops without blocking: a select with a default, a receive from a closed watch channel, " +
			"a retry with no sleep. No pass runs and no metric moves but the CPU's.",
		Signature:  "One goroutine outside any pass uses most of the CPU, all the time, with no events behind it.",
		LookAlike:  "The burst of a start-up sync, which ends.",
		Fix:        "Make the loop block: drop the select's default, return or reconnect when the channel closes, and sleep between retries.",
		Mitigation: "Restart the pod. That helps until whatever set the loop off happens again, and it loses the evidence, so keep this capture.",
	},
	process: func(q *inquiry, p *process.Process) []*Finding {
		if p.Glimpsed() && len(p.Goroutines) < 3 || !p.Usage.Steady() || !q.Sight.Watched && len(p.Controllers) == 0 {
			return nil
		}
		if p.Split.Scant() {
			return []*Finding{q.spinsUnseen(p)}
		}
		var found []*Finding
		for _, part := range p.Split.Parts(code.Goroutine) {
			found = append(found, q.spins(p, part))
		}
		return found
	},
}

// enough reports whether some CPU is much: by itself, or for a process that a limit holds down.
func enough(p *process.Process, cores, floor float64) bool {
	return cores >= floor || p.Pinned() && cores >= 0.5*p.Cores
}

func (q *inquiry) spins(p *process.Process, part code.Part) *Finding {
	// A loop that yields or polls channels spends much of its time in the scheduler, where stacks lose their goroutine.
	share := p.Split.Share(part) / max(0.1, 1-p.Split.Share(code.Part{Kind: code.Runtime})-p.Split.Share(code.Part{Kind: code.Collector}))
	claimed := slices.ContainsFunc(q.found, func(f *Finding) bool {
		return f.Process == p && (slices.Contains(f.Parts, part) || slices.Contains(f.Parts, code.Part{Kind: code.Collector}))
	})
	if claimed || share < 0.4 || !enough(p, p.Cores*share, spinning) && !p.NeverBlocks(q.Code, part) && !pollsChannels(q.Code, p, part) {
		return nil
	}
	// Passes on a raw watch, a pass's helpers and a webhook's are goroutines too, and somebody asks for their work.
	helps := len(p.Controllers) > 0 && p.Controllers[0].Saturated() && p.Split.Share(code.Part{Kind: code.Serving}) == 0 && !p.AlwaysThere(q.Code, part)
	if p.Calls(part) && q.Load(p, nil) >= scene.SomeLoad || helps || q.Admissions(p) >= 1 && !p.AlwaysThere(q.Code, part) {
		return nil
	}
	f := newFinding(p, nil, report.High)
	f.Parts = []code.Part{part}
	f.setBurn(q.Code, p.Split.In(part))
	f.Summary = fmt.Sprintf("A goroutine spins in %s, outside any pass.", f.where())
	f.Identity = part.Function
	f.evidence("%s has %.0f%% of the CPU samples, and the CPU use does not fall", part, 100*p.Split.Share(part))
	if len(p.Goroutines) > 0 && p.AlwaysThere(q.Code, part) {
		f.evidence("it is in all %d goroutine profiles", len(p.Goroutines))
	}
	if passes, ok := p.Passes(); ok {
		f.evidence("the controllers make %s passes a second", prose.Rate(passes))
	}
	return f
}

// pollsChannels reports whether a part spends most of its CPU in channel operations. So much takes some
// hundred thousand a second, and if they blocked, the scheduler would cost more than they do.
func pollsChannels(x *code.Index, p *process.Process, part code.Part) bool {
	var nanos int64
	for _, s := range p.Split.In(part) {
		if x.Polls(s.Stack) {
			nanos += s.Value
		}
	}
	return p.Split.ShareOf(nanos) >= 0.5 && p.Cores >= process.StarvedCores
}

// spinsUnseen needs no stacks: the CPU is high while every other sign of work is flat.
func (q *inquiry) spinsUnseen(p *process.Process) *Finding {
	passes, counted := p.Passes()
	allocated := p.Meter.Sum("go_memstats_alloc_bytes_total", nil)
	// Handling events allocates some hundred megabytes for each second of CPU.
	quiet := allocated.Known() && allocated.Rate() < 5e6*p.Cores
	resting := counted && passes < 1 && p.Controllers[0].Busy < 0.1 && p.Requests(nil).Rate() < 2
	if q.explaining(p) != nil || !enough(p, p.Cores, spinning) || q.Admissions(p) >= 1 || !resting && (counted || !quiet) || !quiet && q.Events(p, nil) >= 5 {
		return nil
	}
	f := newFinding(p, nil, report.Medium)
	f.Summary = fmt.Sprintf("It uses %.2f cores outside any pass, with nothing to react to.", p.Cores)
	f.evidence("the CPU use does not fall, with %s passes and %s API requests a second", prose.Rate(passes), prose.Rate(p.Requests(nil).Rate()))
	if allocated.Known() {
		f.evidence("it allocates %.1f MB a second", allocated.Rate()/1e6)
	}
	return f
}
