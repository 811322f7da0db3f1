// Package analysis joins CPU stacks with reconcile triggers and names the root
// cause. It does no I/O, and the same capture gives the same report.
//
// Its packages are its steps. capture gathers the records, summary counts the changes, and measure
// says what each process did. graph works out what causes what, with changes and match. account
// keeps the books and finds the symptoms, which decide the verdict, and cause labels them.
package analysis

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// Causes lists every cause that a finding can have.
func Causes() []report.Cause { return cause.All() }

// Run analyses a capture. It may add stacks to the capture's table.
func Run(c *capture.Capture) (*report.Report, *report.Detail) {
	if c.Code == nil {
		c.Code = code.NewIndex(c.Stacks, parked(c))
	}
	a := &analysis{capture: c, index: c.Code, objects: inventory.New(c.Objects)}
	a.examine()
	unshown := a.focus()
	r := &report.Report{Schema: report.Schema, Cluster: c.Cluster, Window: window(c.Span())}
	for _, f := range a.findings {
		f.Helpers = a.helpers(f)
		r.Findings = append(r.Findings, f.Finding)
	}
	r.Processes, r.Churn, r.Clients = a.processes(), a.churn(), a.clients()
	r.Verdict, r.Summary = a.verdict()
	r.Missing, r.Remarks = a.missing(r), a.remarks(r.Summary)
	a.answerSubjects(r)
	a.answerIncident(r, unshown)
	tidy(r)
	return r, a.detail()
}

// analysis is one run. Its books are those of the whole capture.
type analysis struct {
	*account.Books
	capture  *capture.Capture
	index    *code.Index
	objects  *inventory.Inventory
	findings []*cause.Finding
	// sampledKind is one of which some objects were not examined, or "".
	sampledKind string
}

func window(s capture.Span) report.Window { return report.Between(s.Start, s.End) }

func parked(c *capture.Capture) []stacks.ID {
	var ids []stacks.ID
	for _, p := range c.Processes {
		for _, profile := range p.Goroutines {
			for _, s := range profile.V.Samples {
				ids = append(ids, s.Stack)
			}
		}
	}
	return ids
}

// keepBooks returns the books and the findings of the capture, or of a slice of it.
func (a *analysis) keepBooks(c *capture.Capture, s summary.Summary) (*account.Books, []*cause.Finding) {
	books := account.New(graph.New(c, s, a.index, a.objects))
	found := cause.Label(books, c.Cluster)
	for _, f := range found {
		if f.Window.Start.IsZero() && f.Process != nil {
			f.Window = window(f.Process.Life)
		}
		if f.Window.Start.IsZero() {
			f.Window = window(c.Span())
		}
	}
	return books, found
}

func (a *analysis) findingsOf(p *measure.Process) []*cause.Finding {
	return slices.DeleteFunc(slices.Clone(a.findings), func(f *cause.Finding) bool { return !f.IsIn(p) })
}
