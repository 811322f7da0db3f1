package cause

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// maxCandidates bounds the stacks that a finding lists as not ruled out.
const maxCandidates = 12

// setLine ends the root-cause path at a call site.
func (f *Finding) setLine(x *code.Index, line scene.Line) {
	if !line.Proven {
		f.atMost(report.Medium)
	}
	if line.Site == nil {
		return
	}
	f.RootCause, f.Call, f.Basis = x.Frames(line.Site.Stack), line.Site.Call(), line.Basis
	f.Parts = []code.Part{line.Site.Part}
	if line.Tied {
		f.setShared(x, append([]*process.Site{line.Site}, line.Candidates...))
		return
	}
	for _, site := range slices.Concat(line.Partners, line.Candidates) {
		if len(f.Candidates) < maxCandidates {
			f.Candidates = append(f.Candidates, x.Frames(site.Stack))
		}
	}
}

// setReconciler ends the root-cause path at the reconciler of the finding's controller.
func (f *Finding) setReconciler(x *code.Index) {
	p := f.Process
	seen := map[code.Part][]stacks.Sample{}
	parts := p.Split.Parts(code.Pass)
	for _, part := range parts {
		seen[part] = p.Split.In(part)
	}
	// A pass that only waits costs too little to be sampled.
	note := func(part code.Part, id stacks.ID) {
		if part.Kind == code.Pass && len(p.Split.In(part)) == 0 {
			if seen[part] = append(seen[part], stacks.Sample{Stack: id, Value: 1}); len(seen[part]) == 1 {
				parts = append(parts, part)
			}
		}
	}
	for _, site := range p.Sites {
		note(site.Part, site.Entry)
	}
	if f.controller != nil {
		if named := slices.DeleteFunc(slices.Clone(parts), func(part code.Part) bool { return !f.controller.Runs(part) }); len(named) > 0 {
			parts = named
		} else {
			parts = slices.DeleteFunc(parts, func(part code.Part) bool {
				return slices.ContainsFunc(p.Controllers, func(c *process.Controller) bool { return c.Runs(part) })
			})
		}
	}
	if len(parts) != 1 {
		f.atMost(report.Medium)
	}
	for i, part := range parts[:min(len(parts), maxCandidates)] {
		if frames := x.Frames(x.Reconciler(part, seen[part])); i > 0 {
			f.Candidates = append(f.Candidates, frames)
		} else {
			f.RootCause, f.Parts, f.Basis = frames, parts[:1], "the reconciler that these passes run"
		}
	}
}

// burning is the share of its caller's CPU that a function must have to be where the CPU burns.
const burning = 0.5

// setBurn ends the root-cause path where most of some samples are.
func (f *Finding) setBurn(x *code.Index, samples []stacks.Sample) {
	if path := x.Tree(samples).Heaviest(burning); len(path) > 0 {
		last := path[len(path)-1]
		f.RootCause = x.Frames(x.Observed(last))
		f.Basis = fmt.Sprintf("%.0f%% of the CPU samples", 100*f.Process.Split.ShareOf(last.Weight))
	}
}

// where names the end of the root-cause path.
func (f *Finding) where() string {
	if len(f.RootCause) == 0 {
		return ""
	}
	return stacks.Short(f.RootCause[len(f.RootCause)-1].Function)
}

// A hot path goes on while a function has hotStep of its caller's CPU, and hotFloor of the process's.
const hotStep, hotFloor = 0.25, 0.03

// HotPath returns the path that most of some parts' CPU takes.
func HotPath(x *code.Index, p *process.Process, parts []code.Part) []report.HotFrame {
	if p.Split.Scant() {
		return nil
	}
	var path []report.HotFrame
	for _, n := range x.Tree(p.Split.In(parts...)).Heaviest(hotStep) {
		share := p.Split.ShareOf(n.Weight)
		if share < hotFloor && len(path) > 0 {
			break
		}
		// An overload, or a call of itself, is no further step.
		if len(path) > 0 && path[len(path)-1].Function == n.Function {
			continue
		}
		path = append(path, report.HotFrame{Frame: x.Last(x.Observed(n)), Share: share})
	}
	return path
}
