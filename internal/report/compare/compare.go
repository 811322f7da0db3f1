// Package compare tells what changed between two analyses. It counts in cores,
// because a share rises when everything else falls. Its JSON is a public
// contract: names are added, never changed.
package compare

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/flame"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// Schema names this version of the JSON.
const Schema = "churnctl.diff.v1"

// Side is one of the two analyses. Label is what the user called it.
type Side struct {
	Label  string
	Report *report.Report
	Detail *report.Detail
}

// Diff is the result of a comparison.
type Diff struct {
	Schema  string  `json:"schema"`
	Summary string  `json:"summary"`
	Before  Capture `json:"before"`
	After   Capture `json:"after"`
	// Findings are matched by fingerprint.
	Gone      []Finding `json:"gone"`
	New       []Finding `json:"new"`
	Unchanged []Finding `json:"unchanged"`
	// Grew and Shrank come largest change first.
	Grew   []Path `json:"grew"`
	Shrank []Path `json:"shrank"`
	// Remarks say what the comparison cannot tell.
	Remarks []string `json:"remarks"`
	// Tree is nil unless both sides were profiled.
	Tree *flame.Tree `json:"-"`
}

// Capture sums up one side.
type Capture struct {
	Label   string         `json:"label"`
	Verdict report.Verdict `json:"verdict"`
	Window  report.Window  `json:"window,omitzero"`
	// Cores is the CPU of all its processes, or zero when unknown.
	Cores  float64  `json:"cores"`
	Images []string `json:"images,omitempty"`
}

// Finding is a finding as last seen, with its cores on each side.
type Finding struct {
	report.Finding
	BeforeCores float64 `json:"beforeCores"`
	AfterCores  float64 `json:"afterCores"`
}

// Worse tells whether there is a finding that was not there before.
func (d *Diff) Worse() bool { return len(d.New) > 0 }

// Run compares two analyses.
func Run(before, after Side) *Diff {
	d := &Diff{
		Schema: Schema, Before: capture(before), After: capture(after),
		Gone: []Finding{}, New: []Finding{}, Unchanged: []Finding{}, Remarks: []string{},
		Tree: flame.Differential(before.Report, after.Report, before.Detail, after.Detail),
	}
	earlier, later := coresByFingerprint(before.Report), coresByFingerprint(after.Report)
	listed := map[string]bool{}
	for _, f := range slices.Concat(after.Report.Findings, before.Report.Findings) {
		if listed[f.Fingerprint] {
			continue
		}
		listed[f.Fingerprint] = true
		beforeCores, was := earlier[f.Fingerprint]
		afterCores, is := later[f.Fingerprint]
		list := &d.Unchanged
		if !was {
			list = &d.New
		} else if !is {
			list = &d.Gone
		}
		*list = append(*list, Finding{f, beforeCores, afterCores})
	}
	d.Grew, d.Shrank = paths(d.Tree, +1), paths(d.Tree, -1)
	d.Summary = d.summary()
	d.remark(before.Report, after.Report)
	return d
}

func capture(s Side) Capture {
	c := Capture{Label: s.Label, Verdict: s.Report.Verdict, Window: s.Report.Window}
	for i, p := range s.Report.Processes {
		c.Cores += p.Cores * flame.Presence(s.Report, i)
		if p.Image != "" && !slices.Contains(c.Images, p.Image) {
			c.Images = append(c.Images, p.Image)
		}
	}
	return c
}

func coresByFingerprint(r *report.Report) map[string]float64 {
	cores := map[string]float64{}
	for _, f := range r.Findings {
		cores[f.Fingerprint] += f.Cores
	}
	return cores
}

func (d *Diff) summary() string {
	findings := "No findings on either side"
	if len(d.Gone)+len(d.New)+len(d.Unchanged) > 0 {
		findings = fmt.Sprintf("%s gone, %d new, %d unchanged", phrase.Count(len(d.Gone), "finding"), len(d.New), len(d.Unchanged))
	}
	if d.Before.Cores == 0 || d.After.Cores == 0 {
		return findings + "."
	}
	return fmt.Sprintf("%s; CPU went from %s to %s.", findings, phrase.CoreCount(d.Before.Cores), phrase.Cores(d.After.Cores))
}

func (d *Diff) remark(before, after *report.Report) {
	add := func(applies bool, text string) {
		if applies {
			d.Remarks = append(d.Remarks, text)
		}
	}
	add(len(d.Gone) > 0 && after.Verdict == report.Inconclusive,
		"The later capture is inconclusive, so a finding that is gone may only be unseen.")
	add(len(d.New) > 0 && before.Verdict == report.Inconclusive,
		"The earlier capture is inconclusive, so a finding that is new may have been there already.")
	add(d.Tree == nil, "Call paths are not compared: that takes a CPU profile on both sides.")
	add(!shareWorkload(before, after), "The two sides have no workload in common.")
}

// shareWorkload gives a side that does not name its workloads the benefit of the doubt.
func shareWorkload(before, after *report.Report) bool {
	for _, p := range before.Processes {
		for _, q := range after.Processes {
			if p.Workload == "" || q.Workload == "" || p.Workload == q.Workload {
				return true
			}
		}
	}
	return len(before.Processes) == 0 || len(after.Processes) == 0
}
