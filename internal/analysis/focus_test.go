package analysis

import (
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// crowded has a loop, a webhook that pays for it, an unrelated loop, and a quiet operator without a profile.
func crowded(t *testing.T, focus capture.Focus) (*report.Report, *report.Detail) {
	w := sim.New(t)
	find(t, "a webhook pays for them").build(w)
	other := w.Pod("other", "other", 0.9).Reconciles("gadget", "success", 10, 0.9).Requests("PUT", "200", 10)
	w.Every(10, func(_ int, at float64) {
		w.Write(at, "Gadget/g", "other", sim.Fields{"status.at": w.Now(at)})
		other.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
	})
	w.Pod("quiet", "quiet", 0.001).Reconciles("thing", "success", 0, 0)
	c := w.Capture()
	for _, p := range c.Processes {
		if p.Target.GetPod() == "quiet-0" {
			p.CPU, p.Traces = nil, nil
		}
	}
	c.Focus = focus
	return Run(c)
}

func TestAReportLeadsWithWhatWasAskedFor(t *testing.T) {
	whole, _ := crowded(t, capture.Focus{})
	if len(whole.Findings) != 3 || !strings.Contains(strings.Join(whole.Missing, " "), "quiet-0") {
		t.Fatalf("unfocused, it finds %s and misses %q", answer(whole), whole.Missing)
	}
	incidentOf := func(cause string) *churnv1.Incident {
		f := whole.Findings[slices.IndexFunc(whole.Findings, func(f report.Finding) bool { return f.Cause == cause })]
		return &churnv1.Incident{Fingerprint: f.Fingerprint, Cause: cause, Namespace: f.Namespace, Workload: f.Workload, Pod: f.Pod}
	}
	renamed := incidentOf("self-changing-value")
	renamed.Fingerprint = "another"
	hidden := &churnv1.Incident{Fingerprint: "x", Cause: "field-fight", Namespace: "ops", Workload: "Deployment/quiet", Pod: "quiet-0"}
	for name, c := range map[string]struct {
		focus capture.Focus
		want  string
		pods  int
	}{
		"a root cause":          {capture.Focus{Incident: incidentOf("noop-writes")}, "noop-writes webhook-load", 2},
		"its result":            {capture.Focus{Incident: incidentOf("webhook-load")}, "webhook-load noop-writes", 2},
		"another fingerprint":   {capture.Focus{Incident: renamed}, "self-changing-value", 1},
		"one that is not shown": {capture.Focus{Incident: hidden}, "inconclusive", 1},
		"a quiet workload":      {capture.Focus{Namespace: "ops", Workload: "Deployment/quiet"}, "healthy", 1},
		"no such workload":      {capture.Focus{Namespace: "ops", Workload: "Deployment/typo"}, "inconclusive", 0},
	} {
		r, d := crowded(t, c.focus)
		if answer(r) != c.want || len(r.Processes) != c.pods || len(d.Profiled) != c.pods {
			t.Errorf("%s: got %q with %d pods, want %q with %d: %s", name, answer(r), len(r.Processes), c.want, c.pods, r.Summary)
		}
		if missing := strings.Join(r.Missing, " "); len(r.Findings) > 0 && strings.Contains(missing, "quiet-0") {
			t.Errorf("%s: it advises on an uninvolved pod: %s", name, missing)
		}
		if c.focus.Incident == hidden && (r.Processes[0].Verdict == report.Healthy || !strings.Contains(r.Summary, "field-fight")) {
			t.Errorf("%s: the pod is %s, and the summary %q", name, r.Processes[0].Verdict, r.Summary)
		}
	}
}
