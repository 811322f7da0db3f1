package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// remarks lists what is worth knowing and accuses nobody.
func (a *analysis) remarks(summary string) []string {
	var lines []string
	if len(a.findings) == 0 {
		lines = a.shortEvidence()
	} else if !a.Coverage.Watched {
		for _, p := range a.Processes {
			lines = append(lines, admitted(p)...)
		}
	}
	lines = append(lines, a.ignoredSelectors()...)
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(summary, line) })
	lines = append(lines, a.unreported(summary)...)
	for _, p := range a.Processes {
		if throttled := p.Tallies(churnv1.LogLine_KIND_THROTTLED); len(throttled) > 0 {
			lines = append(lines, fmt.Sprintf("%s logs waits for its client's rate limiter, so it would use more CPU if it were allowed more requests.", nameOf(p)))
		}
		if p.Split.FromTrace {
			lines = append(lines, fmt.Sprintf("The CPU samples of %s come from an execution trace, since another scraper holds its profiler.", nameOf(p)))
		}
	}
	if a.Coverage.Assumed && a.Coverage.Everything {
		lines = append(lines, "The watch file has Leases in it, so it is taken as a watch on everything but Secrets.")
	}
	for _, g := range a.capture.Gaps {
		if g.GetStage() == churnv1.Gap_STAGE_MASK || g.GetStage() == churnv1.Gap_STAGE_READ {
			lines = append(lines, gapLine(g))
		}
	}
	return distinct(lines)
}

// unreported names the flows that go nowhere, or may do, and are in no finding.
func (a *analysis) unreported(summary string) (lines []string) {
	const shown = 5
	for _, n := range a.Nodes {
		reported := slices.ContainsFunc(a.findings, func(f *cause.Finding) bool { return f.Lists(n.Members[0].Key) })
		switch what := n.Describe(); {
		case reported || strings.Contains(summary, what) || len(lines) == shown:
		case slices.Contains(a.Bystanders, n):
			lines = append(lines, what+". It looks like a loop, but no captured pod is seen to write it or to be woken by it.")
		case n.Unsettled:
			lines = append(lines, what+". It may be a loop of a writer that was not captured.")
		case n.Class == graph.Doubtful:
			lines = append(lines, what+". It may be a loop, but "+n.Why+".")
		case n.Class == graph.News && n.Writer != nil && n.Pattern == changes.Flip:
			lines = append(lines, what+". It goes back and forth, but nothing shows a second writer, or that it wakes its own. It may follow something outside the cluster.")
		}
	}
	return lines
}

// repeats says what the logs and the audit log show again and again, for when they are the best there is.
func (a *analysis) repeats() []string {
	var admissions, reconciles, failures []string
	for _, p := range a.Processes {
		if p.Cores.Known() && a.Coverage.Watched {
			continue
		}
		admissions = append(admissions, admitted(p)...)
		reconciles = append(reconciles, reconciled(p)...)
		failures = append(failures, refused(p)...)
	}
	return slices.Concat(admissions, reconciles, failures, a.audited())
}
