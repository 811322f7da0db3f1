package analysis

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// remarks lists what is worth knowing and accuses nobody.
func (a *analysis) remarks(summary string) []string {
	var lines []string
	if len(a.findings) == 0 {
		lines = a.shortEvidence()
		for _, requests := range a.Unclaimed {
			if !strings.Contains(summary, requests) && !a.Narrowed {
				lines = append(lines, requests+".")
			}
		}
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
	lines = append(lines, a.slowWaste(summary)...)
	if a.Coverage.Assumed && a.Coverage.Everything {
		lines = append(lines, "The watch file has Leases in it, so it is taken as a watch on everything but Secrets.")
	}
	lines = append(lines, a.shortcuts()...)
	for _, g := range a.capture.Gaps {
		if g.GetStage() == churnv1.Gap_STAGE_MASK || g.GetStage() == churnv1.Gap_STAGE_READ {
			lines = append(lines, gapLine(g))
		}
	}
	return distinct(lines)
}

// slowWaste names the healthy processes whose timers bring updates that change nothing. An audit log shows those, and people wonder.
func (a *analysis) slowWaste(summary string) (lines []string) {
	for _, p := range a.Accounts {
		isTimed := p.Busiest().Share(account.Timer) >= threshold.Most
		if !isTimed || p.NeedlessUpdates() < threshold.LoopRate || strings.Contains(summary, "change nothing") {
			continue
		}
		if verdict, _ := a.judge(p); verdict != report.Healthy {
			continue
		}
		var where string
		if sites := p.UpdateSites(); len(sites) > 0 {
			at := a.Code.Last(sites[0].Stack)
			where = fmt.Sprintf(", most often in %s (%s:%d)", stacks.Short(at.Function), path.Base(at.File), at.Line)
		}
		lines = append(lines, fmt.Sprintf("%s sends %s updates a second that change nothing%s. That is too few for a finding; see `churnctl explain noop-writes`.",
			nameOf(p.Process), prose.Rate(p.NeedlessUpdates()), where))
	}
	return lines
}

// shortcuts says what a server's summaries left out.
func (a *analysis) shortcuts() (lines []string) {
	if o := a.capture.Overview; o != nil && len(o.Examined) > 0 {
		line := fmt.Sprintf("The counts are of the whole period. Findings come from %d stretches of it, which stand for those that are like them.", len(o.Examined))
		if len(o.Unexamined) > 0 {
			line += fmt.Sprintf(" Others are like none of these, the first from %s UTC: ask for a shorter period.", window(o.Unexamined[0].Span).Start.Format(time.DateTime))
		}
		lines = append(lines, line)
	}
	var sampled []string
	for _, o := range a.History.Objects {
		if o.Others.Objects > 0 && !o.IsBookkeeping() && !slices.Contains(sampled, o.Kind) {
			sampled = append(sampled, o.Kind)
		}
	}
	if len(sampled) > 0 {
		lines = append(lines, fmt.Sprintf("So many %s objects changed that a sample of them stands for the rest.", prose.List(sampled)))
	}
	return lines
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
	var admissions, reconciles, failures, waits []string
	for _, p := range a.Processes {
		if p.Cores.Known() && a.Coverage.Watched {
			continue
		}
		admissions = append(admissions, admitted(p)...)
		reconciles = append(reconciles, reconciled(p)...)
		failures = append(failures, refused(p)...)
		waits = append(waits, throttled(p)...)
	}
	return slices.Concat(admissions, reconciles, failures, a.audited(), waits)
}
