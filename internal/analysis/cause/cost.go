package cause

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/scene"
)

// price gives each finding its CPU.
func (q *inquiry) price() {
	for _, p := range q.Processes {
		own := slices.DeleteFunc(slices.Clone(q.found), func(f *Finding) bool { return f.Process != p })
		left := p.Cores
		for _, f := range own {
			if len(f.Loop) > 0 && q.isOnlyWork(f, own) {
				f.Parts = append(f.Parts, slices.DeleteFunc(p.Split.Work(), func(part code.Part) bool {
					return slices.Contains(f.Parts, part) || part.Kind == code.Goroutine && p.Split.Share(part) > 0.25
				})...)
			}
			if !f.priced {
				f.Cores = p.Cores * shareOf(f, own)
			}
			if !f.limit && (f.Follows == nil || f.Follows.Process != p) {
				f.Wasted = min(f.Cores, left)
			}
			left -= f.Wasted
			if f.PassesPerSecond > 0 && !f.priced {
				f.SecondsPerPass = f.Cores / f.PassesPerSecond
			}
			if len(f.Parts) > 0 {
				f.HotPath = HotPath(q.Code, p, f.Parts[:1])
			}
		}
	}
}

// isOnlyWork reports whether a loop is the only reason that its process has to
// work. Then the other controllers that it wakes are part of its cost.
func (q *inquiry) isOnlyWork(f *Finding, own []*Finding) bool {
	if slices.ContainsFunc(own, func(o *Finding) bool { return o != f && o.Follows == nil }) {
		return false
	}
	return !slices.ContainsFunc(f.Process.Controllers, func(c *process.Controller) bool {
		return c != f.controller && c.Busy > 0.02 && (c.OnTimer() || q.Load(f.Process, c) > scene.Unprompted*c.Rate())
	}) && (len(f.Process.Controllers) > 0 || len(f.Process.Split.Parts(code.Pass)) <= 1)
}

// shareOf returns a finding's share of its process's CPU: its own work, and the overhead that follows from it.
func shareOf(f *Finding, own []*Finding) float64 {
	p := f.Process
	if p.Split.Scant() || len(f.Parts) == 0 {
		return shareByMetrics(f, own)
	}
	sharing := func(part code.Part) float64 {
		n := 0.0
		for _, o := range own {
			if o == f || o.Follows == nil && f.Follows == nil && slices.Contains(o.Parts, part) {
				n++
			}
		}
		return n
	}
	var work, mine float64
	for _, part := range p.Split.Work() {
		if work += p.Split.Share(part); slices.Contains(f.Parts, part) {
			mine += p.Split.Share(part) / sharing(part)
		}
	}
	// Events and requests come from loops; collection and scheduling follow the CPU.
	var loops, traffic float64
	for _, o := range own {
		if o.Churn != nil {
			loops += o.ChangesPerSecond
		}
	}
	if loops > 0 {
		traffic = p.Split.Share(code.Part{Kind: code.Informers}) + p.Split.Share(code.Part{Kind: code.Client})
	}
	if f.Churn != nil && loops > 0 {
		mine += traffic * f.ChangesPerSecond / loops
	}
	if work+traffic == 0 {
		return shareByMetrics(f, own)
	}
	return mine / (work + traffic)
}

// shareByMetrics goes by the time that controllers spend in passes.
func shareByMetrics(f *Finding, own []*Finding) float64 {
	var busy, peers float64
	for _, c := range f.Process.Controllers {
		if c == f.controller || c.OnTimer() || slices.ContainsFunc(own, func(o *Finding) bool { return o.controller == c }) {
			busy += c.Busy
		}
	}
	for _, o := range own {
		if o == f || o.Follows == nil && f.Follows == nil && o.controller == f.controller {
			peers++
		}
	}
	if f.controller == nil || busy == 0 {
		return 1 / peers
	}
	return f.controller.Busy / busy / peers
}
