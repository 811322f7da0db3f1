package cause

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// maxCandidates bounds the stacks that a finding lists as not ruled out.
const maxCandidates = 12

// setLine ends the root-cause path at a call site.
func (f *Finding) setLine(line match.Line) {
	if !line.Proven {
		f.atMost(report.Medium)
	}
	if line.Site == nil {
		return
	}
	x := f.books.Code
	f.RootCause, f.Call, f.Basis = x.Frames(line.Site.Stack), line.Site.Call(), line.Basis
	f.HotPath = HotPath(x, f.Process, f.Process.Split.In(line.Site.Part))
	if line.Ambiguous {
		f.setShared(x, append([]*measure.Site{line.Site}, line.Candidates...))
		return
	}
	for _, site := range slices.Concat(line.Partners, line.Candidates) {
		if len(f.Candidates) < maxCandidates {
			f.Candidates = append(f.Candidates, x.Frames(site.Stack))
		}
	}
}

// setReconciler ends the root-cause path at the reconciler of the finding's workers.
func (f *Finding) setReconciler() {
	x, p, parts := f.books.Code, f.Process, f.ledger.Parts
	if len(parts) != 1 {
		f.atMost(report.Medium)
	}
	for _, part := range parts[:min(len(parts), maxCandidates)] {
		samples := p.Split.In(part)
		// A reconcile that only waits costs too little to be sampled.
		for _, site := range p.Sites {
			if site.Part == part {
				samples = append(samples, stacks.Sample{Stack: site.Entry, Value: 1})
			}
		}
		if frames := x.Frames(x.Reconciler(part, samples)); f.RootCause == nil {
			f.RootCause, f.Basis = frames, "the reconciler that these workers run"
		} else if len(frames) > 0 {
			f.Candidates = append(f.Candidates, frames)
		}
	}
}

// setBurn ends the root-cause path where most of the symptom's CPU is.
func (f *Finding) setBurn() {
	x := f.books.Code
	if path := x.Tree(f.Process.Split.In(f.Symptom.Parts...)).Heaviest(threshold.Most); len(path) > 0 {
		last := path[len(path)-1]
		f.setSampled(x.Observed(last), last.Weight)
	}
}

func (f *Finding) setSampled(stack stacks.ID, nanos int64) {
	f.RootCause, f.Basis = f.books.Code.Frames(stack), fmt.Sprintf("%.0f%% of the CPU samples", 100*f.Process.Split.ShareOf(nanos))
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

// HotPath returns the path that most of some samples of a process take.
func HotPath(x *code.Index, p *measure.Process, samples []stacks.Sample) []report.HotFrame {
	if p.Split.Scant() {
		return nil
	}
	var path []report.HotFrame
	for _, n := range x.Tree(samples).Heaviest(hotStep) {
		share := p.Split.ShareOf(n.Weight)
		if share < hotFloor && len(path) > 0 {
			break
		}
		// A recursion is no further step.
		if !slices.ContainsFunc(path, func(h report.HotFrame) bool { return h.Function == n.Function }) {
			path = append(path, report.HotFrame{Frame: x.Last(x.Observed(n)), Share: share})
		}
	}
	return path
}
