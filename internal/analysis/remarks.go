package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// remarks lists what is worth knowing and accuses nobody.
func (a *analysis) remarks(summary string) []string {
	var lines []string
	if len(a.findings) == 0 {
		lines = slices.DeleteFunc(a.repeats(), func(line string) bool { return strings.Contains(summary, line) })
	}
	for _, l := range a.Loops {
		reported := slices.ContainsFunc(a.findings, func(f *cause.Finding) bool { return f.Churn != nil && f.Churn.Members[0].Key == l.Members[0].Key })
		if l.Alive && !reported {
			lines = append(lines, fmt.Sprintf("%s changes in a loop (%s, %d times), but no captured pod writes it or is woken by it.",
				l.Members[0], prose.List(slices.Concat(l.Fields, l.Writers())), len(l.Steps)))
		}
		if flip := l.Unexplained(); flip != "" && !reported {
			lines = append(lines, flip)
		}
	}
	for _, p := range a.Processes {
		if throttled := p.Tallies(churnv1.LogLine_KIND_THROTTLED); len(throttled) > 0 {
			lines = append(lines, fmt.Sprintf("%s logs waits for its client's rate limiter, so it would use more CPU if it were allowed more requests.", nameOf(p)))
		}
		if p.Split.FromTrace {
			lines = append(lines, fmt.Sprintf("The CPU samples of %s come from an execution trace, since another scraper holds its profiler.", nameOf(p)))
		}
	}
	if a.Sight.Assumed && a.Sight.Everything {
		lines = append(lines, "The watch file has Leases in it, so it is taken as a watch on everything but Secrets.")
	}
	for _, g := range a.capture.Gaps {
		if g.GetStage() == churnv1.Gap_STAGE_MASK || g.GetStage() == churnv1.Gap_STAGE_READ {
			lines = append(lines, gapLine(g))
		}
	}
	return distinct(lines)
}

// repeats says what the logs and the audit log show again and again, for when they are the best there is.
func (a *analysis) repeats() []string {
	var passes, admissions []string
	for _, p := range a.Processes {
		if p.HasCores && a.Sight.Watched {
			continue
		}
		// Lines pasted without a prefix may come from several pods.
		name := func(role string) string { return cmp.Or(p.Name(), role) }
		if keys, rate := repeating(p.Reconciled()); len(keys) > 0 {
			passes = append(passes, fmt.Sprintf("%s reconciles %s over and over%s.", name("An operator"), prose.List(keys), rate))
		}
		admitted := p.Tallies(churnv1.LogLine_KIND_ADMISSION)
		if keys, rate := repeating(admitted); len(keys) > 0 {
			var all []*churnv1.LogLine
			for _, t := range admitted {
				all = append(all, t.Lines...)
			}
			caller := cmp.Or(process.Commonest(all, (*churnv1.LogLine).GetUser), "an unknown caller")
			admissions = append(admissions, fmt.Sprintf("%s is loaded by %s, who keeps writing %s%s.", name("A webhook"), caller, prose.List(keys), rate))
		}
	}
	return slices.Concat(passes, admissions, a.audited())
}

// audited names the most frequent writes, where no watch tells more.
func (a *analysis) audited() []string {
	const shown, often = 3, 10
	var lines []string
	for _, w := range a.Audit.Writes {
		if a.Sight.Watched || w.Total() < often || len(lines) == shown || w.Resource == "leases" {
			continue
		}
		what := inventory.Key{Kind: strings.TrimSuffix(w.Resource+"/"+w.Subresource, "/"), Namespace: w.Namespace, Name: w.Name}
		line := fmt.Sprintf("%s sent %d %s requests for %s, %.1f a second", w.User, w.Total(), w.Verb, what, float64(w.Total())/a.Audit.Seconds)
		if w.Conflicts > 0 {
			line += fmt.Sprintf("; %d were refused with 409", w.Conflicts)
		}
		if w.Repeats > 0 {
			line += fmt.Sprintf("; %d changed nothing", w.Repeats)
		}
		lines = append(lines, line+".")
	}
	return lines
}

// repeating returns the keys that come up more than once, and a phrase for their rate together.
func repeating(tallies []process.Tally) (keys []string, rate string) {
	var all process.Tally
	for _, t := range tallies {
		if len(t.Lines) > 1 && t.Key.Name != "" {
			keys, all.Lines = append(keys, t.Key.String()), append(all.Lines, t.Lines...)
		}
	}
	slices.SortFunc(all.Lines, func(a, b *churnv1.LogLine) int { return cmp.Compare(a.GetTimeUnixNano(), b.GetTimeUnixNano()) })
	if len(keys) > 0 && all.Rate() > 0 {
		rate = fmt.Sprintf(", %.1f times a second", all.Rate())
	}
	return keys, rate
}
