// Package compare tells what changed between two analyses. It counts in cores,
// because a share rises when everything else falls. Its JSON is a public
// contract: names are added, never changed.
package compare

import (
	"fmt"
	"slices"
	"time"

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
	// Watched tells for how long a change to an object would have been seen. Nil means never.
	Watched func(report.Object) time.Duration
	// Unmasked is what Report was before masking, if it is masked. Nothing of it is shown.
	Unmasked *report.Report
}

// Diff is the result of a comparison.
type Diff struct {
	Schema  string `json:"schema"`
	Summary string `json:"summary"`
	// Verdict is that of After, but not healthy while a finding is unchecked.
	Verdict   report.Verdict `json:"verdict"`
	Before    Capture        `json:"before"`
	After     Capture        `json:"after"`
	Gone      []Finding      `json:"gone"`
	New       []Finding      `json:"new"`
	Unchanged []Finding      `json:"unchanged"`
	// Unchecked are the earlier findings that the later capture could not have shown.
	Unchecked []Finding `json:"unchecked"`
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
	// Reason says why it is unchecked. AfterCores is then unknown.
	Reason string `json:"reason,omitempty"`
}

// Worse tells whether there is a finding that was not there before.
func (d *Diff) Worse() bool { return len(d.New) > 0 }

// Run compares two analyses.
func Run(before, after Side) *Diff {
	d := &Diff{
		Schema: Schema, Verdict: after.Report.Verdict, Before: capture(before), After: capture(after),
		Gone: []Finding{}, New: []Finding{}, Unchanged: []Finding{}, Unchecked: []Finding{}, Remarks: []string{},
		Tree: flame.Differential(before.Report, after.Report, before.Detail, after.Detail),
	}
	earlier, later := distinct(before.Report), distinct(after.Report)
	// Equal fingerprints pair first, so that a likeness cannot take their place.
	partner, paired := map[string]report.Finding{}, map[string]bool{}
	for _, same := range []func(a, b report.Finding) bool{sameFingerprint, sameFault} {
		for _, f := range later {
			_, has := partner[f.Fingerprint]
			i := slices.IndexFunc(earlier, func(e report.Finding) bool { return !paired[e.Fingerprint] && same(e, f) })
			if !has && i >= 0 {
				partner[f.Fingerprint], paired[earlier[i].Fingerprint] = earlier[i], true
			}
		}
	}
	for _, f := range later {
		if e, ok := partner[f.Fingerprint]; ok {
			d.Unchanged = append(d.Unchanged, Finding{Finding: f, BeforeCores: e.Cores, AfterCores: f.Cores})
		} else {
			d.New = append(d.New, Finding{Finding: f, AfterCores: f.Cores})
		}
	}
	for _, f := range earlier {
		if paired[f.Fingerprint] {
			continue
		}
		if absent := (Finding{Finding: f, BeforeCores: f.Cores, Reason: whyUnchecked(f, before, after)}); absent.Reason == "" {
			d.Gone = append(d.Gone, absent)
		} else {
			d.Unchecked = append(d.Unchecked, absent)
		}
	}
	if len(d.Unchecked) > 0 && d.Verdict == report.Healthy {
		d.Verdict = report.Inconclusive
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

// distinct returns one finding for each fingerprint, with the cores of all its replicas.
func distinct(r *report.Report) (findings []report.Finding) {
	for _, f := range r.Findings {
		if i := slices.IndexFunc(findings, func(g report.Finding) bool { return sameFingerprint(f, g) }); i >= 0 {
			findings[i].Cores += f.Cores
		} else {
			findings = append(findings, f)
		}
	}
	return findings
}

func (d *Diff) summary() string {
	findings := fmt.Sprintf("%s gone, %d new, %d unchanged", phrase.Count(len(d.Gone), "finding"), len(d.New), len(d.Unchanged))
	switch {
	case len(d.Unchecked) > 0:
		// Nor can the CPU of the two sides be compared.
		return fmt.Sprintf("Not proven: the later capture could not have shown %s; %d gone, %d new, %d unchanged.",
			phrase.Count(len(d.Unchecked), "earlier finding"), len(d.Gone), len(d.New), len(d.Unchanged))
	case len(d.Gone)+len(d.New)+len(d.Unchanged) == 0:
		findings = "No findings on either side"
	}
	if d.After.Verdict == report.Inconclusive {
		findings += ", but the later capture is inconclusive"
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
	add(before.Cluster != "" && after.Cluster != "" && before.Cluster != after.Cluster,
		"The two sides are of different clusters.")
	add(len(d.New) > 0 && before.Verdict == report.Inconclusive,
		"The earlier capture is inconclusive, so a finding that is new may have been there already.")
	add(len(d.Gone) > 0 && slices.ContainsFunc(slices.Concat(before.Processes, after.Processes), unnamed),
		"A side does not name its pod, so it is taken to be of the same operator.")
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
