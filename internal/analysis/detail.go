package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/report"
)

// maxPoints bounds a timeline's series.
const maxPoints = 120

func (a *analysis) detail() *report.Detail {
	d := &report.Detail{Stacks: a.capture.Stacks}
	for i, p := range a.Processes {
		d.Profiled = append(d.Profiled, p.Split.Profiled)
		owners, names := a.owners(p), map[code.Part]string{}
		for part := range owners {
			names[part] = p.PartName(part)
		}
		for _, s := range p.Split.Samples {
			d.Samples = append(d.Samples, report.Sample{Process: i, Finding: owners[s.Part], Part: names[s.Part], Stack: s.Stack, Whole: s.Whole, Nanos: s.Nanos})
		}
	}
	for _, f := range a.findings {
		d.Timelines, d.Manifests = append(d.Timelines, a.timeline(f)), append(d.Manifests, a.manifests(f))
	}
	if len(a.findings) == 0 {
		d.Timelines = []report.Timeline{a.timeline(nil)}
	}
	return d
}

// owners gives each part of a process's CPU to the first finding that claims
// it. The overhead goes to a finding that accounts for nearly all the CPU.
func (a *analysis) owners(p *process.Process) map[code.Part]int {
	owners := map[code.Part]int{}
	for _, part := range p.Split.Parts() {
		owners[part] = slices.IndexFunc(a.findings, func(f *cause.Finding) bool {
			return f.Process != nil && f.Process.Target == p.Target &&
				(slices.Contains(f.Parts, part) || !part.IsWork() && part.Kind != code.Scrape && f.Wasted >= 0.8*p.Cores)
		})
	}
	return owners
}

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
	if f.Churn != nil && f.Churn.Pattern == churn.Runaway {
		return o.Kind == f.Churn.Kind()
	}
	return slices.ContainsFunc(f.Objects, func(x report.Object) bool { return x.Kind == o.Kind && x.Namespace == o.Namespace && x.Name == o.Name })
}

func rates(s process.Series) []report.Point {
	var points []report.Point
	step := len(s)/maxPoints + 1
	for i := 0; i+1 < len(s); i += step {
		part := s[i:min(i+step+1, len(s))]
		points = append(points, report.Point{Window: window(part[0].At, part[len(part)-1].At), Value: part.Rate()})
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
		points = append(points, report.Point{Window: window(p.CPU[i].At, last.At+int64(last.V.Duration)), Value: p.Usage[i : end+1].Rate()})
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
		points[i].Window = window(start+int64(i)*width, start+int64(i+1)*width)
	}
	for _, at := range times {
		points[(at-start)/width].Value += 1e9 / float64(max(width, 1e9))
	}
	return points
}

func (a *analysis) manifests(f *cause.Finding) []report.Manifest {
	i := slices.IndexFunc(f.Objects, func(o report.Object) bool { return a.Inventory.Get(keyOf(o)) != nil })
	keys := []inventory.Key{}
	if i >= 0 {
		keys = append(keys, keyOf(f.Objects[i]))
	}
	if len(f.Objects) > 0 {
		o := f.Objects[max(i, 0)]
		kind, name, _ := strings.Cut(o.Owner, "/")
		keys = append(keys, inventory.Key{Kind: kind, Namespace: o.Namespace, Name: name})
	}
	var manifests []report.Manifest
	for _, key := range keys {
		if o := a.Inventory.Get(key); o != nil {
			manifests = append(manifests, report.Manifest{Kind: key.Kind, Namespace: o.Meta.Namespace, Name: key.Name, JSON: o.GetJson()})
		}
	}
	return manifests
}

func keyOf(o report.Object) inventory.Key {
	return inventory.Key{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}
