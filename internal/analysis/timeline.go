package analysis

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/report"
)

// maxPoints bounds a timeline's series.
const maxPoints = 120

// timeline follows a finding's process and objects or, without one, the busiest process and all objects.
func (a *analysis) timeline(f *cause.Finding) report.Timeline {
	var t report.Timeline
	at := slices.IndexFunc(a.Processes, func(p *process.Process) bool { return f == nil || f.Process != nil && f.Process.Target == p.Target })
	if at >= 0 {
		p := a.Processes[at]
		t.Cores = rates(p.Usage)
		if len(p.Usage) > 0 && p.Usage[0].At == 0 {
			t.Cores = profiled(p)
		}
		if i := slices.IndexFunc(p.Controllers, func(c *process.Controller) bool { return f == nil || c.Name == cmp.Or(f.Controller, c.Name) }); i >= 0 {
			t.Passes = rates(p.Controllers[i].Passes)
		}
	}
	var times []int64
	for _, o := range a.History.Objects {
		if f == nil && !o.IsBookkeeping() || f != nil && concerns(f, o) {
			for _, e := range o.Events {
				if e.Timed {
					times = append(times, e.At)
				}
			}
		}
	}
	t.Changes = a.binned(times)
	return t
}

func concerns(f *cause.Finding, o *churn.Object) bool {
	if f.Churn != nil && (f.Churn.Pattern == churn.Runaway || f.Churn.Renamed) {
		return o.Kind == f.Churn.Kind()
	}
	return f.Lists(o.Key)
}

func rates(s process.Series) []report.Point {
	var points []report.Point
	step := len(s)/maxPoints + 1
	for i, next := 0, 0; i+1 < len(s); i = next {
		// Two scrapes may fall a moment apart, and a rate between them is noise.
		for next = min(i+step, len(s)-1); next+1 < len(s) && s[i:next+1].Seconds() < 0.5; {
			next++
		}
		part := s[i : next+1]
		if part.Seconds() < 0.5 && i > 0 {
			break
		}
		points = append(points, report.Point{Window: report.Between(part[0].At, part[len(part)-1].At), Value: part.Rate()})
	}
	return points
}

// profiled averages runs of profiles. Their usage counts only the time profiled, so the times come from the profiles.
func profiled(p *process.Process) []report.Point {
	var points []report.Point
	step := len(p.CPU)/maxPoints + 1
	for i := 0; i < len(p.CPU) && p.CPU[i].At != 0; i += step {
		end := min(i+step, len(p.CPU))
		last := p.CPU[end-1]
		points = append(points, report.Point{Window: report.Between(p.CPU[i].At, last.At+int64(last.V.Duration)), Value: p.Usage[i : end+1].Rate()})
	}
	return points
}

func (a *analysis) binned(times []int64) []report.Point {
	if len(times) == 0 {
		return nil
	}
	start, end := min(cmp.Or(a.Sight.Start, times[0]), slices.Min(times)), max(a.Sight.End, slices.Max(times))
	// About forty bins, of a second or more, with the remainder spread among them.
	bins := min(max((end-start)/1e9, 1), 40)
	width := (end-start)/bins + 1
	points := make([]report.Point, bins)
	for i := range points {
		points[i].Window = report.Between(start+int64(i)*width, start+int64(i+1)*width)
	}
	for _, at := range times {
		points[(at-start)/width].Value += 1e9 / float64(max(width, 1e9))
	}
	return points
}
