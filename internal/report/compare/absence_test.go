package compare

import (
	"strings"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/fixture"
)

// oneLoop is the fixture's loop without its victim.
func oneLoop() Side {
	s := side(fixture.Loop())
	s.Report.Findings = s.Report.Findings[:1]
	s.Report.Findings[0].Workload = "Deployment/widgets"
	return s
}

func withoutCulprit(s *Side) {
	f := &s.Report.Findings[0]
	f.Fingerprint, f.Namespace, f.Pod, f.Workload = "unlinked", "", "", ""
}

func withOtherFault(s *Side) {
	s.Report.Verdict, s.Report.Processes[0].Verdict = report.Unhealthy, report.Unhealthy
	s.Report.Findings = []report.Finding{{Cause: "noop-writes", Fingerprint: "f9", Namespace: "shop", Pod: "widgets-a"}}
}

func TestAFindingIsGoneOnlyWhereItCouldHaveShown(t *testing.T) {
	for name, c := range map[string]struct {
		change func(before, after *Side)
		reason string
	}{
		"fixed":        {func(_, _ *Side) {}, ""},
		"in a new pod": {func(_, a *Side) { a.Report.Processes[0].Pod = "widgets-z" }, ""},
		"inconclusive": {func(_, a *Side) { *a = side(fixture.Inconclusive()) }, "inconclusive about widgets-a"},
		"another operator": {
			func(_, a *Side) { a.Report.Processes[0].Workload = "Deployment/gadgets" }, "nothing from shop/Deployment/widgets",
		},
		"another tenant's install": {func(_, a *Side) { a.Report.Processes[0].Namespace = "bank" }, "nothing from"},
		"another pod, by its name alone": {
			func(_, a *Side) { a.Report.Processes[0].Workload, a.Report.Processes[0].Pod = "", "gadgets-a" }, "nothing from",
		},
		"a new pod, by its name alone": {func(b, a *Side) {
			b.Report.Findings[0].Pod = "widgets-7d9c5b6f48-m4rwq"
			a.Report.Processes[0].Workload, a.Report.Processes[0].Pod = "", "widgets-5c6d7f8b9d-t8kzp"
		}, ""},
		"a standby replica":   {func(_, a *Side) { a.Report.Processes[0].Leader = false }, "leader's Lease"},
		"too short":           {func(b, _ *Side) { b.Report.Findings[0].ChangesPerSecond = 1.0 / 60 }, "3m1s or more"},
		"deaf to its trigger": {func(b, a *Side) { a.Report.Churn = b.Report.Churn }, ""},
		"another fault, and still changing": {
			func(b, a *Side) { withOtherFault(a); a.Report.Churn = b.Report.Churn }, "still keep changing",
		},
		"another fault": {func(_, a *Side) { withOtherFault(a) }, ""},
		"another fault, and still changing behind a mask": {func(b, a *Side) {
			withOtherFault(a)
			a.Unmasked = &report.Report{Churn: b.Report.Churn}
		}, "still keep changing"},
		"another fault, and no watch": {
			func(_, a *Side) { withOtherFault(a); a.Watched = nil }, "did not watch Widget shop/blue",
		},
		"another fault, and no profile": {func(b, a *Side) {
			withOtherFault(a)
			b.Report.Findings[0].Objects, a.Report.Processes[0].Signals = nil, []string{"1 trace"}
		}, "no CPU profile"},
		"no culprit, and a watch": {func(b, a *Side) { withoutCulprit(b); a.Report.Processes = nil }, ""},
		"no culprit, and no changes": {
			func(b, _ *Side) { withoutCulprit(b); b.Report.Findings[0].Objects[0].Changes = 0 }, "culprit is unknown",
		},
		"no culprit, and a blind watch": {func(b, a *Side) {
			withoutCulprit(b)
			a.Watched = func(report.Object) time.Duration { return 0 }
		}, "did not watch"},
	} {
		before, after := oneLoop(), side(fixture.Healthy())
		c.change(&before, &after)
		after.Detail.Samples = nil
		d := Run(before, after)
		if c.reason == "" {
			if len(d.Gone) != 1 || len(d.Unchecked) > 0 || d.Verdict != after.Report.Verdict {
				t.Errorf("%s: %s %+v", name, d.Summary, d.Unchecked)
			}
			continue
		}
		if len(d.Gone) > 0 || len(d.Unchecked) != 1 || !strings.Contains(d.Unchecked[0].Reason, c.reason) {
			t.Errorf("%s: %s %+v, want the reason %q", name, d.Summary, d.Unchecked, c.reason)
		}
		if d.Verdict == report.Healthy || !strings.HasPrefix(d.Summary, "Not proven") || strings.Contains(d.Summary, "CPU") {
			t.Errorf("%s: %s, %q", name, d.Verdict, d.Summary)
		}
	}
}

func TestALoopUnderAnotherFingerprintIsUnchanged(t *testing.T) {
	for name, change := range map[string]func(*Side){
		"its culprit was not captured": withoutCulprit,
		"its cluster has a name":       func(s *Side) { s.Report.Cluster, s.Report.Findings[0].Fingerprint = "east", "f7" },
	} {
		after := oneLoop()
		change(&after)
		if d := Run(oneLoop(), after); len(d.Unchanged) != 1 || len(d.Gone)+len(d.New)+len(d.Unchecked) > 0 {
			t.Errorf("%s: %s", name, d.Summary)
		}
	}
}
