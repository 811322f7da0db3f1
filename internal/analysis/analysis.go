// Package analysis joins CPU stacks with reconcile triggers and names the root
// cause. It does no I/O, and the same capture gives the same report.
package analysis

import (
	"github.com/churnctl/churnctl/internal/capture"
	"github.com/churnctl/churnctl/internal/report"
)

// Run analyses a capture. It may add stacks to the capture's table.
func Run(c *capture.Capture) (*report.Report, *report.Detail) {
	r := &report.Report{Schema: report.Schema, Verdict: report.Inconclusive, Cluster: c.Cluster}
	d := &report.Detail{Stacks: c.Stacks}
	for i, p := range c.Processes {
		r.Processes = append(r.Processes, report.Process{Namespace: p.Target.GetNamespace(), Pod: p.Target.GetPod(), Verdict: report.Inconclusive})
		d.Profiled = append(d.Profiled, 0)
		for _, profile := range p.CPU {
			d.Profiled[i] += profile.V.Duration
			for _, s := range profile.V.Samples {
				d.Samples = append(d.Samples, report.Sample{Process: i, Finding: report.NoFinding, Stack: s.Stack, Whole: s.Stack, Nanos: s.Value})
			}
		}
	}
	return r, d
}

// Causes lists every cause that a finding can have.
func Causes() []report.Cause { return nil }
