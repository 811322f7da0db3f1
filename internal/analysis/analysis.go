// Package analysis joins CPU stacks with reconcile triggers and names the root
// cause. It does no I/O, and the same capture gives the same report.
//
// Its packages are its steps: churn finds the loops among objects, process
// measures each process, scene joins the two, and cause draws the findings.
package analysis

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// Causes lists every cause that a finding can have.
func Causes() []report.Cause { return cause.All() }

// Run analyses a capture. It may add stacks to the capture's table.
func Run(c *capture.Capture) (*report.Report, *report.Detail) {
	a := &analysis{capture: c}
	x, inv := code.NewIndex(c.Stacks, parked(c)), inventory.New(c.Objects)
	a.Scene = scene.New(c, x, inv)
	a.findings = a.detect()
	r := &report.Report{Schema: report.Schema, Cluster: c.Cluster, Window: report.Between(c.Span())}
	for _, f := range a.findings {
		r.Findings = append(r.Findings, f.Finding)
	}
	r.Processes, r.Churn = a.processes(), a.churn()
	r.Verdict, r.Summary = a.verdict(r.Processes)
	r.Missing, r.Remarks = a.missing(r), a.remarks(r.Summary)
	tidy(r)
	return r, a.detail()
}

// analysis is one run. Its scene is that of the whole capture.
type analysis struct {
	*scene.Scene
	capture  *capture.Capture
	findings []*cause.Finding
}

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

// findingsIn returns a scene's findings, with their fingerprints.
func findingsIn(s *scene.Scene, c *capture.Capture) []*cause.Finding {
	found := cause.Detect(s)
	seen := map[string]int{}
	for _, f := range found {
		// Replicas share a fingerprint. Two controllers of one process that have the same fault do not.
		key := strings.Join([]string{c.Cluster, f.Cause, f.Namespace, cmp.Or(f.Workload, f.Pod), f.Container, f.Identity}, "\x00")
		if seen[key+f.Pod]++; seen[key+f.Pod] > 1 {
			key += "\x00" + f.Controller + "\x00" + f.Call
		}
		sum := sha256.Sum256([]byte(key))
		f.Fingerprint = hex.EncodeToString(sum[:6])
		if f.Window.Start.IsZero() && f.Process != nil {
			f.Window = report.Between(f.Process.Span())
		}
		if f.Window.Start.IsZero() {
			f.Window = report.Between(c.Span())
		}
		if f.Follows != nil {
			f.Source = f.Follows.Fingerprint
		}
	}
	return found
}

// findingsOf returns the findings in a process. One from a slice of the capture has that slice's process.
func (a *analysis) findingsOf(p *capture.Process) []*cause.Finding {
	return slices.DeleteFunc(slices.Clone(a.findings), func(f *cause.Finding) bool { return f.Process == nil || f.Process.Target != p.Target })
}
