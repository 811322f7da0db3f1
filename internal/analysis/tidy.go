package analysis

import (
	"math"

	"github.com/churnctl/churnctl/internal/report"
)

// tidy makes a report fit for scripts: a list is never null, and a number has no more digits than mean something.
func tidy(r *report.Report) {
	fill(&r.Findings)
	fill(&r.Processes)
	fill(&r.Churn)
	fill(&r.Missing, &r.Remarks)
	for i := range r.Findings {
		f := &r.Findings[i]
		round(&f.Cores, &f.PassesPerSecond, &f.SecondsPerPass, &f.ChangesPerSecond)
		fill(&f.Objects)
		fill(&f.RootCause)
		fill(&f.Candidates)
		fill(&f.HotPath)
		fill(&f.Evidence)
		for j := range f.Objects {
			fill(&f.Objects[j].Fields, &f.Objects[j].Writers)
		}
		roundShares(f.HotPath)
	}
	for i := range r.Clients {
		c := &r.Clients[i]
		round(&c.RequestsPerSecond, &c.WritesPerSecond, &c.ChangesPerSecond, &c.BytesPerSecond)
	}
	for i := range r.Processes {
		p := &r.Processes[i]
		round(&p.Cores, &p.WastedCores, &p.PassesPerSecond, &p.UnexplainedCores)
		fill(&p.Controllers)
		for j := range p.Controllers {
			roundAccount(&p.Controllers[j])
		}
		fill(&p.Signals)
		roundShares(p.HotPath)
		for j := range p.Split {
			round(&p.Split[j].Share)
		}
	}
	for i := range r.Churn {
		round(&r.Churn[i].ChangesPerSecond, &r.Churn[i].BytesPerSecond, &r.Churn[i].RequestsPerSecond)
		fill(&r.Churn[i].Fields, &r.Churn[i].Writers)
	}
}

func roundAccount(c *report.Controller) {
	t := &c.Triggers
	round(&c.PassesPerSecond, &c.Cores, &t.Outside, &t.Self, &t.Noise, &t.Timer, &t.Retry, &t.Unexplained)
	if o := c.Outcomes; o != nil {
		round(&o.Changed, &o.Unchanged, &o.Conflict, &o.Failed, &o.Unknown)
	}
	if r := c.Requests; r != nil {
		round(&r.Reads, &r.Discovery, &r.Writes, &r.Conflicts, &r.Refused)
	}
	if q := c.Queue; q != nil {
		round(&q.Depth, &q.WaitSeconds, &q.Trend, &q.DrainSeconds)
	}
}

func fill[T any](lists ...*[]T) {
	for _, list := range lists {
		if *list == nil {
			*list = []T{}
		}
	}
}

// round also clears what JSON cannot hold, which a metric of NaN would bring.
func round(numbers ...*float64) {
	for _, n := range numbers {
		if *n = math.Round(*n*1e4) / 1e4; math.IsNaN(*n) || math.IsInf(*n, 0) {
			*n = 0
		}
	}
}

func roundShares(path []report.HotFrame) {
	for i := range path {
		round(&path[i].Share)
	}
}
