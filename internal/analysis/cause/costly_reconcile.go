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

const (
	// dearPass is CPU seconds a pass. One that reads a cache and writes a few objects takes about a hundredth.
	dearPass = 0.05
	// dearCores is the least that a controller which cannot keep up must use for CPU to be the reason.
	dearCores = 0.15
	// neverResting is the share of time in passes from which a queue does not keep up.
	neverResting = 0.8
)

var costlyReconcile = detector{
	Cause: report.Cause{
		Name:  "costly-reconcile",
		Title: "costly reconcile",
		Explanation: "The passes are asked for, but each does too much: it lists and copies a whole kind, renders a chart or parses a schema. " +
			"New keys come faster than the workers finish them.",
		Signature:  "A pass takes 50 ms of CPU or more, one call path has most of it, and the workers never rest.",
		LookAlike:  "The burst after a restart, whose queue drains.",
		Fix:        "Do the named work once and keep the result, or skip it when its inputs have not changed. List through an index.",
		Mitigation: "Give the operator more CPU and workers, which restarts it, or send it fewer changes. Until then its objects lag.",
	},
	process: func(q *inquiry, p *process.Process) []*Finding {
		var found []*Finding
		for _, c := range p.Controllers {
			// A key that changes during its own pass waits without showing in the depth.
			behind := c.Busy >= neverResting && c.Depth.Mean() >= 0.5 || q.Busy(p, c) >= 0.95 && !c.OnTimer()
			if behind && !c.Draining() && p.Usage.Steady() && (c.Rate() > 0 || c.Longest > 60) {
				found = append(found, q.dear(p, c, c.Rate()))
			}
		}
		// Without metrics, real changes stand for the passes, and goroutine profiles for the workers.
		if passes := p.Split.Parts(code.Pass); len(p.Controllers) == 0 && len(passes) > 0 && len(p.Goroutines) > 2 && p.Usage.Steady() {
			if load := q.Load(p, nil); load > 0.2 && p.AlwaysThere(q.Code, passes[0]) {
				found = append(found, q.dear(p, nil, load))
			}
		}
		return found
	},
}

func (q *inquiry) dear(p *process.Process, c *process.Controller, rate float64) *Finding {
	if source := q.driving(p, c); source != nil && (source.Churn == nil || source.Process != p) {
		return nil
	}
	f := newFinding(p, c, report.High)
	f.Follows = q.driving(p, c)
	f.setReconciler(q.Code)
	cores := p.Cores * shareOf(f, []*Finding{f})
	// Under a tight limit a modest pass takes long, and the limit is the cause.
	floor := dearPass
	if p.Pinned() {
		floor *= 5
	}
	starved := c != nil && c.Depth.Mean() >= 1 && (cores >= 4*dearPass*rate && rate > 0 && cores >= dearCores/3 || len(f.Parts) > 0 && p.NeverBlocks(q.Code, f.Parts[0]))
	if cores < dearCores && !starved || cores < floor*rate || f.Follows != nil && cores < 10*dearPass*rate || f.Follows == nil && q.Blind() && !q.Sight.Wide() && q.Load(p, c) < scene.Unprompted*rate {
		return nil
	}
	f.Candidates = nil
	f.setBurn(q.Code, p.Split.In(f.Parts...))
	f.Summary = fmt.Sprintf("%s cannot keep up: a pass takes %.2f s of CPU", named(c), cores/max(rate, 1/q.History.Seconds()))
	if len(f.RootCause) > 0 {
		f.Summary += ", most of it in " + f.where()
	}
	f.Summary += "."
	if c == nil {
		f.atMost(report.Medium)
		f.evidence("it is in a pass in all %d goroutine profiles, for %s real changes a second", len(p.Goroutines), prose.Rate(rate))
	} else {
		f.evidence("its workers are busy %.0f%% of the time", 100*min(1, q.Busy(p, c)))
	}
	if c != nil && c.Depth.Mean() > 0 {
		f.evidence("its queue went from %.0f to %.0f keys", c.Depth.First(), c.Depth.Last())
	}
	if f.Follows == nil {
		kind := q.KindOf(c)
		for _, o := range q.Concerning(p, c) {
			if o.Kind == kind && len(f.Objects) < maxObjects {
				f.Objects = append(f.Objects, Changed(o, q.Audit))
			}
		}
		slices.SortStableFunc(f.Objects, func(a, b report.Object) int { return b.Changes - a.Changes })
		if len(f.Objects) == 0 {
			f.Objects = q.reconciled(p, c, process.LinesOf(c, p.Reconciled()))
		}
	}
	return f
}
