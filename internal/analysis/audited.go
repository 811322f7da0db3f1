package analysis

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// audited says what stands out in the audit log, where no watch tells more.
func (a *analysis) audited() (lines []string) {
	const shown = 4
	if a.Coverage.Watched {
		return nil
	}
	habits := slices.DeleteFunc(slices.Clone(a.Habits), func(h *measure.Habit) bool { return !standsOut(h) })
	// Whoever pastes a few events has picked them.
	if len(habits) == 0 && len(a.Habits) <= shown {
		habits = slices.Clone(a.Habits)
	}
	// Kubernetes' own controllers mostly answer what some other client does.
	rank := func(h *measure.Habit) int {
		switch {
		case isMostlyRefused(h):
			return 0
		case convention.IsComponent(h.Manager):
			return 2
		}
		return 1
	}
	slices.SortStableFunc(habits, func(x, y *measure.Habit) int { return cmp.Compare(rank(x), rank(y)) })
	for _, h := range habits[:min(len(habits), shown)] {
		lines = append(lines, describeRequests(h))
	}
	return lines
}

func isMostlyRefused(h *measure.Habit) bool {
	return float64(h.Failed) >= threshold.Most*float64(h.Total)
}

func standsOut(h *measure.Habit) bool {
	const often = 10
	switch {
	case convention.IsBookkeeping(h.Resource):
		return false
	case isMostlyRefused(h):
		return h.Failed >= threshold.Failures || h.Verb == "list"
	}
	return h.Total >= often && (h.Writes() || h.Rate(h.Total) >= threshold.ListRate)
}

func describeRequests(h *measure.Habit) string {
	first := h.Objects[0]
	what := strings.TrimSuffix(h.Resource+"/"+h.Subresource, "/")
	switch {
	case h.Resource == "":
		what = "discovery or other paths"
	case first.Name == "":
	case len(h.Objects) > 1:
		what = fmt.Sprintf("%d %s, %d of them for %s", len(h.Objects), what, first.Total(), path.Join(first.Namespace, first.Name))
	default:
		what += " " + path.Join(first.Namespace, first.Name)
	}
	line := fmt.Sprintf("%s sent %s for %s", h.User, prose.Count(h.Total, h.Verb+" request"), what)
	if seconds := h.Span().Seconds(); seconds >= 1 {
		line += fmt.Sprintf(", %s a second", prose.Rate(h.Rate(h.Total)))
	} else if seconds > 0 {
		line += " in " + prose.Seconds(seconds)
	}
	for _, outcome := range []struct {
		count int
		text  string
	}{
		{h.Conflicts, "were refused with 409"},
		{h.Repeats, "changed nothing"},
		{h.Answered, "found that it exists already, or not at all"},
		{h.Failed, strings.TrimSuffix("were refused: "+h.Refusal(), ": ")},
	} {
		if outcome.count == 1 {
			outcome.text = strings.Replace(outcome.text, "were", "was", 1)
		}
		if outcome.count > 0 {
			line += fmt.Sprintf("; %d %s", outcome.count, outcome.text)
		}
	}
	return prose.Sentence(line)
}
