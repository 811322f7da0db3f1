package analysis

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/report"
)

func (a *analysis) detail() *report.Detail {
	d := &report.Detail{Stacks: a.capture.Stacks}
	for i, p := range a.Accounts {
		d.Profiled = append(d.Profiled, p.Split.Profiled)
		owners, names := a.owners(p.Process), map[code.Part]string{}
		for part := range owners {
			names[part] = p.PartName(part)
		}
		d.Samples = slices.Grow(d.Samples, len(p.Split.Samples))
		for _, run := range p.Split.Runs {
			sample := report.Sample{Process: i, Finding: owners[run.Part], Part: names[run.Part]}
			for _, s := range run.Samples {
				sample.Stack, sample.Whole, sample.Nanos = s.Stack, s.Whole, s.Nanos
				d.Samples = append(d.Samples, sample)
			}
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
func (a *analysis) owners(p *measure.Process) map[code.Part]int {
	owners := map[code.Part]int{}
	for _, part := range p.Split.Parts() {
		owners[part] = slices.IndexFunc(a.findings, func(f *cause.Finding) bool {
			takesOverhead := !part.IsWork() && part.Kind != code.Scrape && f.Wasted >= threshold.NearlyAll*p.Cores.Min
			return f.IsIn(p) && (slices.Contains(f.Symptom.Parts, part) || takesOverhead)
		})
	}
	return owners
}

func (a *analysis) manifests(f *cause.Finding) []report.Manifest {
	i := slices.IndexFunc(f.Objects, func(o report.Object) bool { return a.Inventory.Get(cause.KeyOf(o)) != nil })
	keys := []inventory.Key{}
	if i >= 0 {
		keys = append(keys, cause.KeyOf(f.Objects[i]))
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
