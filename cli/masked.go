package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/files/mask"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// keptLines tell the user what an export gives away, so that they need not read it.
func keptLines(kept mask.Result, exported *report.Report, anonymized bool) []string {
	lines := []string{"Everything is masked but " + mask.Structure + ", and these:"}
	for _, row := range []struct {
		label string
		items []string
	}{
		{"Pods", kept.Pods},
		{"Images", kept.Images},
		{"Namespaces", kept.Namespaces},
		{"Objects", kept.Objects},
		{"Managers", kept.Managers},
		{"Revealed", kept.Revealed},
	} {
		if len(row.items) > 0 {
			lines = append(lines, fmt.Sprintf("  %-10s  %s", row.label, phrase.Few(row.items, 20)))
		}
	}
	if !anonymized {
		lines = append(lines, "--anonymize keeps only the operator's name and image. --reveal keeps more.")
	}
	if slices.ContainsFunc(exported.Findings, func(f report.Finding) bool { return len(f.Defects) > 0 }) {
		lines = append(lines, "The file quotes lines of the checkout, which are not masked.")
	}
	if len(kept.Revealed) > 0 {
		lines = append(lines, "What you revealed may hold credentials: read it before you post the file.")
	}
	for _, field := range kept.Unmatched {
		lines = append(lines, "--reveal "+field+" revealed nothing: no object involved was captured with that field.")
	}
	if was, is := causesOf(kept.Source), causesOf(exported); was != is {
		lines = append(lines, "Masking changed the diagnosis from "+was+" to "+is+". Say so where you post it.")
	}
	return lines
}

// causesOf names the causes in a report, or else its verdict.
func causesOf(r *report.Report) string {
	var causes []string
	for _, f := range r.Findings {
		causes = append(causes, f.Cause)
	}
	if len(causes) == 0 {
		return string(r.Verdict)
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(causes))), " and ")
}
