package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/stacks"
)

// maxCandidates bounds the stacks that a finding lists as not ruled out.
const maxCandidates = 12

// Finding is a report's finding, with the facts behind it.
type Finding struct {
	report.Finding
	// Process is nil if the cause is tied to none.
	Process *process.Process
	// Churn is the loop among objects behind it, if any.
	Churn *scene.Loop
	// Follows is the finding that this one results from, if any.
	Follows *Finding
	// Parts are the uses of CPU that go away with the cause.
	Parts []code.Part
	// Wasted is the share of Cores that no earlier finding counts.
	Wasted float64
	// Identity tells it from others of its cause in the same workload, and outlasts a restart.
	Identity string

	controller *process.Controller
	victims    []*process.Process
	// priced says that the detector has set Cores itself.
	priced bool
}

func newFinding(p *process.Process, c *process.Controller, confidence report.Confidence) *Finding {
	f := &Finding{Process: p, controller: c}
	f.Confidence = confidence
	return f
}

// Involves reports whether a process is the finding's own, or one that it keeps busy.
func (f *Finding) Involves(p *process.Process) bool {
	return f.Process == p || slices.Contains(f.victims, p)
}

func (f *Finding) evidence(format string, args ...any) {
	f.Evidence = append(f.Evidence, fmt.Sprintf(format, args...))
}

func (f *Finding) addVictim(p *process.Process) {
	f.victims, f.Victims = append(f.victims, p), append(f.Victims, p.Name())
}

// atMost lowers the confidence.
func (f *Finding) atMost(c report.Confidence) {
	if f.Confidence == report.High || c == report.Low {
		f.Confidence = c
	}
}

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

func (f *Finding) complete(c report.Cause) {
	f.Cause, f.Fix, f.Mitigation = c.Name, cmp.Or(f.Fix, c.Fix), cmp.Or(f.Mitigation, c.Mitigation)
	if f.controller != nil {
		f.Controller, f.PassesPerSecond = f.controller.Name, f.controller.Rate()
	}
	if p := f.Process; p != nil {
		f.Namespace, f.Pod, f.Container = p.Target.GetNamespace(), p.Target.GetPod(), p.Pod.Container
		if w := p.Pod.Workload; w.Kind != "Pod" {
			f.Workload = w.Kind + "/" + w.Name
		}
	}
}

// rank puts root causes first, the dearest ahead, and after each what follows from it.
func rank(found []*Finding) []*Finding {
	roots := slices.DeleteFunc(slices.Clone(found), func(f *Finding) bool { return f.Follows != nil })
	// Within one process the detectors' order holds: a loop that costs little still comes before a dear pass.
	dearest := map[*process.Process]float64{}
	for _, f := range roots {
		dearest[f.Process] = max(dearest[f.Process], f.Cores)
	}
	slices.SortStableFunc(roots, func(a, b *Finding) int {
		if a.Process == b.Process && a.Churn != nil && b.Churn != nil {
			return cmp.Compare(b.Cores, a.Cores)
		}
		return cmp.Compare(dearest[b.Process], dearest[a.Process])
	})
	var ranked []*Finding
	var add func(*Finding)
	add = func(f *Finding) {
		ranked = append(ranked, f)
		for _, next := range found {
			if next.Follows == f {
				add(next)
			}
		}
	}
	for _, f := range roots {
		add(f)
	}
	return ranked
}

func objectOf(k inventory.Key) report.Object {
	return report.Object{Kind: k.Kind, Namespace: k.Namespace, Name: k.Name}
}

// list joins names for a sentence, and counts those past the first few.
func list(names []string) string {
	const shown = 3
	switch n := len(names); {
	case n > shown+1:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), n-shown)
	case n > 1:
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	}
	return strings.Join(names, "")
}

// named is how a sentence begins with a controller, which may be unknown.
func named(c *process.Controller) string {
	if c == nil {
		return "The operator"
	}
	if strings.Contains(strings.ToLower(c.Name), "controller") {
		return "`" + c.Name + "`"
	}
	return "Controller " + c.Name
}

// perSecond writes a rate with two or three digits that mean something.
func perSecond(rate float64) string {
	switch {
	case rate >= 10:
		return fmt.Sprintf("%.0f", rate)
	case rate >= 1:
		return fmt.Sprintf("%.1f", rate)
	}
	return fmt.Sprintf("%.2f", rate)
}
