package compare

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/fixture"
	"github.com/churnctl/churnctl/internal/testutil/golden"
)

func side(r *report.Report, d *report.Detail) Side {
	return Side{Label: "capture", Report: r, Detail: d, Watched: func(report.Object) time.Duration { return time.Minute }}
}

// burning is a healthy operator that also runs these stacks for so many cores.
func burning(cores map[string]float64) Side {
	r, d := fixture.Healthy()
	for frames, c := range cores {
		fixture.Add(d, report.NoFinding, "widget", frames, c)
	}
	return side(r, d)
}

func describe(paths []Path) []string {
	var out []string
	for _, p := range paths {
		text := fmt.Sprintf("%+.2f", p.DeltaCores)
		for _, s := range p.Steps {
			text += " " + stacks.Short(s.Function)
		}
		out = append(out, text)
	}
	return out
}

func TestJSON(t *testing.T) {
	out, err := json.MarshalIndent(Run(side(fixture.Loop()), side(fixture.Healthy())), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	golden.Check(t, "fixed.json", string(out)+"\n")
}

func TestFindingsAreMatchedByFingerprint(t *testing.T) {
	after := side(fixture.Loop())
	after.Report.Findings[0].Pod, after.Report.Findings[0].Cores = "widgets-c", 0.2
	if d := Run(side(fixture.Loop()), after); d.Worse() || len(d.Gone) > 0 || d.Unchanged[0].BeforeCores != 0.48 || d.Unchanged[0].AfterCores != 0.2 {
		t.Errorf("a loop that moved to another pod: %+v", d)
	}
	after.Report.Findings[1].Fingerprint, after.Report.Findings[1].Cause = "f3", "busy-loop"
	if d := Run(side(fixture.Loop()), after); !d.Worse() || len(d.New) != 1 || len(d.Unchanged) != 1 {
		t.Errorf("another finding: %s", d.Summary)
	}
}

func TestTheCostOfBeingScrapedIsNoChange(t *testing.T) {
	after := burning(nil)
	fixture.Add(after.Detail, report.NoFinding, report.CapturePart, "http.serve pprof.writeGoroutine", 0.3)
	if d := Run(burning(nil), after); len(d.Grew) > 0 {
		t.Errorf("grew %q", describe(d.Grew))
	}
}

func TestPaths(t *testing.T) {
	for name, c := range map[string]struct {
		before, after map[string]float64
		grew, shrank  []string
	}{
		"moved lines and renamed plumbing": {
			before: map[string]float64{"controller.Start.func1:1 shop.Sync:10 shop.render:20": 0.3},
			after:  map[string]float64{"controller.Start.func2:1 shop.Sync:14 shop.render:29": 0.3},
		},
		"a share that rose because the rest fell": {
			before: map[string]float64{"shop.A": 0.1, "shop.B": 0.8},
			after:  map[string]float64{"shop.A": 0.1},
			shrank: []string{"-0.80 shop.B"},
		},
		"sampling noise": {
			before: map[string]float64{"shop.A": 0.010},
			after:  map[string]float64{"shop.A": 0.016},
		},
		"a render inside a retry": {
			before: map[string]float64{"shop.Sync shop.render fmt.Fprintf": 0.02},
			after:  map[string]float64{"shop.Sync client.Retry shop.Sync.func1 shop.render fmt.Fprintf runtime.memmove": 0.5},
			grew:   []string{"+0.50 shop.Sync shop.Sync.func1 shop.render fmt.Fprintf"},
			shrank: []string{"-0.02 shop.Sync shop.render fmt.Fprintf"},
		},
		"changes that cancel out": {
			before: map[string]float64{"shop.Sync shop.A": 0.3},
			after:  map[string]float64{"shop.Sync shop.B": 0.3},
			grew:   []string{"+0.30 shop.Sync shop.B"}, shrank: []string{"-0.30 shop.Sync shop.A"},
		},
	} {
		d := Run(burning(c.before), burning(c.after))
		if grew, shrank := describe(d.Grew), describe(d.Shrank); !slices.Equal(grew, c.grew) || !slices.Equal(shrank, c.shrank) {
			t.Errorf("%s: grew %q and shrank %q, want %q and %q", name, grew, shrank, c.grew, c.shrank)
		}
	}
}

func TestLongerCaptureIsNotGrowth(t *testing.T) {
	after := burning(map[string]float64{"shop.A": 0.9})
	after.Detail.Profiled[0] *= 3
	if d := Run(burning(map[string]float64{"shop.A": 0.3}), after); len(d.Grew) > 0 {
		t.Errorf("grew: %q", describe(d.Grew))
	}
}

func TestBlindCaptureShowsNoShrinkage(t *testing.T) {
	d := Run(side(fixture.Loop()), side(fixture.Inconclusive()))
	if len(d.Shrank) > 0 || !strings.Contains(strings.Join(d.Remarks, " "), "CPU profile on both sides") {
		t.Errorf("shrank %q, remarks %q", describe(d.Shrank), d.Remarks)
	}
}
