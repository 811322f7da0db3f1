package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/report"
)

// judge returns the verdict on one process, and why, as the rest of a sentence that begins with its name.
// Healthy is earned: it takes no symptom, and books that leave no doubt.
func (a *analysis) judge(p *account.Account) (report.Verdict, string) {
	switch {
	case len(a.findingsOf(p.Process)) > 0:
		return report.Unhealthy, ""
	case slices.ContainsFunc(a.findings, func(f *cause.Finding) bool { return f.Involves(p.Process) }):
		return report.Inconclusive, "is caught up in another's loop"
	case len(p.Doubts) > 0:
		return report.Inconclusive, strings.TrimSuffix(p.Doubts[0], ".")
	}
	return report.Healthy, p.Occupation()
}

// verdict returns the verdict on the whole capture, and why.
func (a *analysis) verdict() (report.Verdict, string) {
	switch {
	case len(a.findings) > 0:
		return report.Unhealthy, a.findings[0].Summary
	case len(a.Unclaimed) > 0 && !a.Narrowed:
		return report.Inconclusive, a.Unclaimed[0] + ", and only its audit log can name the client."
	case len(a.Accounts) == 0 && a.Coverage.Watched:
		return report.Inconclusive, a.tooLittle("The watch saw nothing that keeps changing, and nothing was captured from an operator.")
	case len(a.Accounts) == 0:
		return report.Inconclusive, a.tooLittle("The input has no watch events and nothing from an operator.")
	}
	// One process that gave no signal, such as a sidecar, does not outweigh those that did.
	measured := slices.ContainsFunc(a.Accounts, (*account.Account).IsMeasured)
	var busiest *account.Account
	for _, p := range a.Accounts {
		switch verdict, why := a.judge(p); {
		case verdict == report.Healthy:
			if busiest == nil || p.Cores.Min > busiest.Cores.Min {
				busiest = p
			}
		case !measured:
			return verdict, a.tooLittle(nameOf(p.Process) + " " + why + ".")
		case p.IsMeasured() && !a.Coverage.Watched:
			return verdict, strings.Join(append([]string{nameOf(p.Process) + " " + why + "."}, a.hottest(p.Process)...), " ")
		case p.IsMeasured() || len(p.Logs) > 0 || p.Restarted:
			return verdict, nameOf(p.Process) + " " + why + "."
		}
	}
	if i := slices.IndexFunc(a.Nodes, func(n *graph.Node) bool { return n.Unsettled }); i >= 0 && !a.Narrowed {
		return report.Inconclusive, a.Nodes[i].Describe() + ". The captured pods are healthy, but that writer was not captured, and may be in a loop."
	}
	if a.sampledKind != "" && !a.Narrowed {
		return report.Inconclusive, "The captured pods are healthy, but so many " + a.sampledKind +
			" objects changed that only a sample was examined. One of the others may be in a loop."
	}
	if len(a.Accounts) > 1 {
		return report.Healthy, fmt.Sprintf("No loop. The busiest of %d pods, %s, %s.", len(a.Accounts), nameOf(busiest.Process), busiest.Occupation())
	}
	return report.Healthy, fmt.Sprintf("No loop. %s %s.", nameOf(busiest.Process), busiest.Occupation())
}

// tooLittle says what the input does show, when nothing in it measures an operator.
func (a *analysis) tooLittle(otherwise string) string {
	const shown = 3
	evidence := slices.Concat(a.shortEvidence(), a.ignoredSelectors())
	if len(evidence) == 0 {
		return otherwise
	}
	return strings.Join(evidence[:min(shown, len(evidence))], " ") + " The input is too little to tell whether anything loops."
}

func nameOf(p *measure.Process) string {
	if p.Target.GetPod() == "" {
		return "The process"
	}
	return p.Name()
}
