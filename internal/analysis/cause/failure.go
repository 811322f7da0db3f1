package cause

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// failing returns the controller with most failed passes, else the busiest, else nil.
func failing(p *process.Process) *process.Controller {
	if len(p.Controllers) == 0 {
		return nil
	}
	return slices.MaxFunc(p.Controllers, func(a, b *process.Controller) int { return cmp.Compare(a.Errors.Rate(), b.Errors.Rate()) })
}

// failingVerbs returns those of some verbs that get a fair part of the failures, or all if the counters do not tell.
func (q *inquiry) failingVerbs(p *process.Process, failed func(status string) bool, verbs ...code.Verb) []code.Verb {
	all := p.Requests(failed, verbs...).Increase()
	return slices.DeleteFunc(slices.Clone(verbs), func(v code.Verb) bool { return p.Requests(failed, v).Increase() < 0.25*all })
}

// failingLine finds, among sites, the call that fails at about that rate. A
// failed pass returns at once, so in a trace it is the last call before the retry is queued.
func (q *inquiry) failingLine(p *process.Process, sites []*process.Site, rate float64) scene.Line {
	if traced := slices.DeleteFunc(slices.Clone(sites), func(s *process.Site) bool {
		return p.TracedRate([]*process.Site{s}) < 0.25*rate
	}); len(traced) > 0 {
		sites = traced
	}
	last, retries := q.lastCalls(p)
	i := slices.IndexFunc(sites, func(s *process.Site) bool { return 10*last[s.Stack] >= 7*retries })
	if retries < 3 || i < 0 {
		return scene.ByElimination(p, sites)
	}
	return scene.Line{Site: sites[i], Proven: true, Basis: fmt.Sprintf("the last call before %d of %d retries in the trace", last[sites[i].Stack], retries)}
}

// lastCalls counts, by site, the calls after which a worker queued a retry, and all such retries.
func (q *inquiry) lastCalls(p *process.Process) (last map[stacks.ID]int, retries int) {
	last = map[stacks.ID]int{}
	isRetry := func(w code.Wake) bool {
		c := failing(p)
		return w == code.ByFailure || w == code.ByRequeue && c != nil && c.Requeues < 0.2*c.Errors.Rate()
	}
	for _, t := range p.Traces {
		latest := map[int64]stacks.ID{}
		calls := t.V.GetCalls()
		for _, w := range t.V.GetWakeups() {
			for ; len(calls) > 0 && calls[0].GetStartOffsetNano() < w.GetOffsetNano(); calls = calls[1:] {
				if site, ok := q.Code.SiteOf(t.V.IDs[calls[0].GetStack()]); ok {
					latest[calls[0].GetGoroutine()] = site.Stack
				}
			}
			if site := latest[w.GetGoroutine()]; site != 0 && isRetry(q.Code.WakeOf(t.V.IDs[w.GetStack()])) {
				last[site]++
				retries++
				delete(latest, w.GetGoroutine())
			}
		}
	}
	return last, retries
}

// noteFailures adds a controller's commonest error to the evidence, if most of its passes fail.
func (f *Finding) noteFailures(p *process.Process, c *process.Controller, lead string) {
	if logged := p.Tallies(churnv1.LogLine_KIND_ERROR); c != nil && len(logged) > 0 && c.Failing() {
		f.evidence("%s: %s", lead, process.Commonest(logged[0].Lines, process.ErrorText))
	}
}
