// Package markdown writes a report as a bug report to paste into an issue.
package markdown

import (
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/safetext"
	"github.com/churnctl/churnctl/internal/version"
)

// maxBytes leaves the reporter room for their own words under GitHub's 65,536 characters.
const maxBytes = 60000

// sizes are tried in turn. The last is small enough for any report.
var sizes = []limits{
	{findings: 8, items: 20, text: 4000, block: 16000},
	{findings: 5, items: 10, text: 2000, block: 6000},
	{findings: 3, items: 6, text: 800, block: 2500},
	{findings: 1, items: 4, text: 400, block: 1500},
	{findings: 1, items: 2, text: 120, block: 500},
}

// Write writes the bug report. flameFile names the flame graph that lies beside
// it, and command is how the capture was made; both may be empty.
func Write(w io.Writer, r *report.Report, detail *report.Detail, flameFile string, command []string) error {
	var d *document
	for _, l := range sizes {
		d = &document{limits: l}
		d.findingsOf(r, detail, flameFile)
		d.accounts(r)
		d.environment(r)
		d.capture(r, command)
		if d.Len() <= maxBytes {
			break
		}
	}
	_, err := io.WriteString(w, strings.TrimSuffix(d.String(), "\n"))
	return err
}

func (d *document) findingsOf(r *report.Report, detail *report.Detail, flameFile string) {
	var picture string
	if flameFile != "" {
		picture = "![Flame graph](" + strings.ReplaceAll(url.QueryEscape(clip(flameFile, 1000)), "+", "%20") + ")"
	}
	if len(r.Findings) == 0 {
		d.markup("## Verdict: " + d.prose(string(r.Verdict)))
		d.paragraph(r.Summary)
		d.markup(picture)
		if len(r.Processes) > 0 {
			d.hotPath(r.Processes[0].HotPath)
		}
		var churn []string
		for _, c := range r.Churn {
			churn = append(churn, phrase.Join(", ", phrase.Object(c.Object), phrase.Activity(c), phrase.Write(c.Object)))
		}
		d.list("### What changed most", churn)
	}
	for i, f := range first(r.Findings, d.findings) {
		var manifests []report.Manifest
		if detail != nil && i < len(detail.Manifests) {
			manifests = detail.Manifests[i]
		}
		d.finding(r, f, picture)
		d.manifests(manifests)
		picture = ""
	}
	var rest []string
	for _, f := range r.Findings[min(d.findings, len(r.Findings)):] {
		rest = append(rest, phrase.Headline(f))
	}
	d.list("## Further findings", rest)
}

func (d *document) accounts(r *report.Report) {
	for _, p := range first(r.Processes, d.findings) {
		d.list("## The work of "+d.code(phrase.Process(p, r.Processes)), phrase.Account(p))
	}
}

func (d *document) environment(r *report.Report) {
	if len(r.Processes) > 0 {
		d.markup("## Environment")
	}
	for _, p := range first(r.Processes, d.items) {
		role := phrase.Join(", ", string(p.Verdict), phrase.Mark(p))
		d.markup(d.code(phrase.Process(p, r.Processes)) + " " + d.prose("("+role+")"))
		d.facts(
			[2]string{"Image", d.code(p.Image)},
			[2]string{"Digest", d.code(p.ImageDigest)},
			[2]string{"Versions", d.prose(phrase.Versions(p))},
			[2]string{"Use", d.prose(phrase.Join("; ", phrase.Use(p), phrase.Split(p.Split, 0.05)))},
			[2]string{"Captured", d.prose(strings.Join(p.Signals, ", "))},
		)
	}
	if more := len(r.Processes) - d.items; more > 0 {
		d.markup("And " + phrase.Count(more, "more pod") + ".")
	}
}

func (d *document) capture(r *report.Report, command []string) {
	d.markup("## How it was captured")
	d.facts(
		[2]string{"Tool", "churnctl " + d.code(version.String())},
		[2]string{"Command", d.code(safetext.Shell(command...))},
		[2]string{"Window", phrase.Window(r.Window)},
	)
	// The remark on what was masked may come last, so the end of a long list is kept.
	remarks := r.Remarks
	if more := len(remarks) - d.items; more > 0 {
		remarks = remarks[more:]
		d.markup(fmt.Sprintf("_%s left out._", phrase.Count(more, "remark")))
	}
	d.list("### Remarks", remarks)
	d.list("### What is missing", r.Missing)
}
