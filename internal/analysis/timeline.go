package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/report"
)

// maxPoints bounds a timeline's series.
const maxPoints = 120

// timeline follows a finding's process and objects or, without one, the busiest process and all objects.
func (a *analysis) timeline(f *cause.Finding) report.Timeline {
	var t report.Timeline
	at := slices.IndexFunc(a.Accounts, func(p *account.Account) bool { return f == nil || f.IsIn(p.Process) })
	if at >= 0 {
		p := a.Accounts[at].Process
		t.Cores = rates(p.Usage)
		if len(p.Usage) > 0 && p.Usage[0].At == 0 {
			t.Cores = profiled(p)
		}
		if i := slices.IndexFunc(p.Controllers, func(c *measure.Controller) bool { return f == nil || c.Name == cmp.Or(f.Controller, c.Name) }); i >= 0 {
			t.Reconciles = rates(p.Controllers[i].Reconciles)
		}
	}
	objects := a.History.Objects
	if f != nil {
		objects = slices.Collect(maps.Keys(a.objectsOf(f)))
	}
	t.Changes = a.binned(slices.DeleteFunc(slices.Clone(objects), func(o *changes.Object) bool {
		return o == nil || !o.Timed || f == nil && o.IsBookkeeping()
	}))
	return t
}

// objectsOf returns all the changed objects of a finding, which may be nil.
func (a *analysis) objectsOf(f *cause.Finding) map[*changes.Object]bool {
	objects := map[*changes.Object]bool{}
	if f == nil {
		return objects
	}
	for _, o := range f.Objects {
		objects[a.History.Get(cause.KeyOf(o))] = true
	}
	if n := f.Symptom.Node; n != nil {
		for _, m := range n.Members {
			objects[a.History.Get(m.Key)] = true
		}
	}
	return objects
}

func rates(s measure.Series) []report.Point {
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
func profiled(p *measure.Process) []report.Point {
	var points []report.Point
	step := len(p.CPU)/maxPoints + 1
	for i := 0; i < len(p.CPU) && p.CPU[i].At != 0; i += step {
		end := min(i+step, len(p.CPU))
		last := p.CPU[end-1]
		points = append(points, report.Point{Window: report.Between(p.CPU[i].At, last.At+int64(last.V.Duration)), Value: p.Usage[i : end+1].Rate()})
	}
	return points
}

func (a *analysis) binned(objects []*changes.Object) []report.Point {
	if len(objects) == 0 {
		return nil
	}
	start, end := a.History.Window.Start, a.History.Window.End
	// About forty bins, of a second or more, with the remainder spread among them.
	bins := min(max((end-start)/1e9, 1), 40)
	width := (end-start)/bins + 1
	points := make([]report.Point, bins)
	for i := range points {
		points[i].Window = report.Between(start+int64(i)*width, start+int64(i+1)*width)
	}
	slices.SortFunc(objects, func(x, y *changes.Object) int { return x.Compare(y.Key) })
	for _, o := range objects {
		for _, e := range o.Events {
			bin := min(max((e.At-start)/width, 0), bins-1)
			points[bin].Value += o.Scale() * float64(1+e.Skipped) * 1e9 / float64(max(width, 1e9))
		}
	}
	return points
}
