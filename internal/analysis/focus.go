package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// focus puts first what was asked for, and leaves out the findings and processes that have
// no part in it. It returns the incident that was asked for if no finding is that incident's.
func (a *analysis) focus() (unshown *churnv1.Incident) {
	asked := a.capture.Focus
	if asked == (capture.Focus{}) {
		return nil
	}
	var leading []*cause.Finding
	if in := asked.Incident; in != nil {
		asked.Namespace, asked.Workload = in.GetNamespace(), capture.WorkloadOrPod(in.GetWorkload(), in.GetPod())
		if own := a.findingOf(in); own != nil {
			leading = a.withRelated(own)
		} else {
			unshown = in
		}
	}
	a.keepProcesses(func(p *measure.Process) bool {
		isAsked := p.Target.GetNamespace() == asked.Namespace && capture.WorkloadOrPod(p.Pod.WorkloadName(), p.Target.GetPod()) == asked.Workload
		return isAsked || slices.ContainsFunc(leading, func(f *cause.Finding) bool { return f.Involves(p) })
	})
	// The verdict on a process that stays rests on every finding that involves it.
	for _, concerns := range []func(*cause.Finding, *measure.Process) bool{(*cause.Finding).IsIn, (*cause.Finding).Involves} {
		for _, f := range a.findings {
			stays := slices.ContainsFunc(a.Accounts, func(p *account.Account) bool { return concerns(f, p.Process) })
			if stays && !slices.Contains(leading, f) {
				leading = append(leading, f)
			}
		}
	}
	a.findings = leading
	if unshown != nil {
		for _, p := range a.Accounts {
			p.Doubts = append(p.Doubts, "has an incident that this evidence does not show")
		}
	}
	return unshown
}

// findingOf returns an incident's finding, or nil. A reader who sees less than the server
// did may not find the same culprit or objects, and so not the same fingerprint.
func (a *analysis) findingOf(in *churnv1.Incident) *cause.Finding {
	sameFingerprint := func(f *cause.Finding) bool { return strings.HasPrefix(in.GetFingerprint(), f.Fingerprint) }
	sameObject := func(f *cause.Finding) bool {
		return slices.ContainsFunc(in.GetObjects(), func(ref *churnv1.ObjectRef) bool {
			return slices.ContainsFunc(f.Objects, func(o report.Object) bool {
				return o.Kind == ref.GetKind() && o.Namespace == ref.GetNamespace() && o.Name == ref.GetName()
			})
		})
	}
	sameCulprit := func(f *cause.Finding) bool {
		sameWorkload := capture.WorkloadOrPod(f.Workload, f.Pod) == capture.WorkloadOrPod(in.GetWorkload(), in.GetPod())
		return f.Pod != "" && f.Namespace == in.GetNamespace() && sameWorkload
	}
	for _, same := range []func(*cause.Finding) bool{sameFingerprint, sameObject, sameCulprit} {
		for _, f := range a.findings {
			if f.Cause == in.GetCause() && same(f) {
				return f
			}
		}
	}
	return nil
}

// withRelated returns a finding, then the one that it follows from, and those that follow from it.
func (a *analysis) withRelated(own *cause.Finding) []*cause.Finding {
	related := []*cause.Finding{own}
	for _, f := range a.findings {
		if f != own && (f.Fingerprint == own.Source || f.Source == own.Fingerprint) {
			related = append(related, f)
		}
	}
	return related
}

// keepProcesses drops the other processes, and with them the advice on what they lack.
func (a *analysis) keepProcesses(keep func(*measure.Process) bool) {
	dropped := map[string]bool{}
	for _, p := range a.Processes {
		dropped[p.Target.GetPod()] = true
	}
	a.Accounts = slices.DeleteFunc(a.Accounts, func(p *account.Account) bool { return !keep(p.Process) })
	a.Processes = slices.DeleteFunc(slices.Clone(a.Processes), func(p *measure.Process) bool { return !keep(p) })
	for _, p := range a.Processes {
		delete(dropped, p.Target.GetPod())
	}
	// The caller's capture stays whole.
	narrowed := *a.capture
	narrowed.Gaps = slices.DeleteFunc(slices.Clone(narrowed.Gaps), func(g capture.Gap) bool { return g.Pod != "" && dropped[g.Pod] })
	a.capture = &narrowed
}

// answerIncident says so when the evidence does not show the incident that was asked for, which may be nil.
func (a *analysis) answerIncident(r *report.Report, unshown *churnv1.Incident) {
	if unshown == nil {
		return
	}
	answer := fmt.Sprintf("The server found %s with %s confidence, but the part of its evidence that was read does not show it.",
		unshown.GetCause(), unshown.GetConfidence())
	if len(r.Findings) == 0 {
		r.Verdict, r.Summary = report.Inconclusive, answer
	} else {
		r.Remarks = append([]string{answer}, r.Remarks...)
	}
}
