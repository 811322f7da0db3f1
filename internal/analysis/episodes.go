package analysis

import (
	"cmp"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

// sliceLength is short enough that a ten-minute loop fills one slice wherever it starts.
const sliceLength = 5 * time.Minute

// detect finds the findings of the whole capture. Averages over hours would
// hide a short loop, so a long capture is judged a slice at a time, and each
// finding is told from the slice that shows it best.
func (a *analysis) detect() []*cause.Finding {
	start, end := a.capture.Span()
	if end-start <= int64(3*sliceLength) {
		return findingsIn(a.Scene, a.capture)
	}
	var all []*cause.Finding
	for _, part := range a.capture.Slices(sliceLength) {
		for _, f := range findingsIn(scene.New(part, a.Code, a.Inventory), part) {
			i := slices.IndexFunc(all, func(o *cause.Finding) bool { return o.Fingerprint == f.Fingerprint })
			if i < 0 {
				all = append(all, f)
				continue
			}
			whole := report.Window{Start: all[i].Window.Start, End: f.Window.End}
			if compareShowing(f, all[i]) > 0 {
				all[i] = f
			}
			all[i].Window = whole
		}
	}
	if len(all) == 0 {
		// Signals that lie far apart, as loose files may, show only together.
		return findingsIn(a.Scene, a.capture)
	}
	return rerank(withoutUnlinked(all))
}

// compareShowing prefers the slice with a call path, then with more confidence, then with more CPU.
func compareShowing(a, b *cause.Finding) int {
	sure := func(f *cause.Finding) int {
		return slices.Index([]report.Confidence{report.Low, report.Medium, report.High}, f.Confidence)
	}
	return cmp.Or(cmp.Compare(min(1, len(a.RootCause)), min(1, len(b.RootCause))), cmp.Compare(sure(a), sure(b)), cmp.Compare(a.Cores, b.Cores))
}

// withoutUnlinked drops a loop that has no pod in one slice if another slice ties it to one.
func withoutUnlinked(all []*cause.Finding) []*cause.Finding {
	return slices.DeleteFunc(slices.Clone(all), func(f *cause.Finding) bool {
		return f.Process == nil && slices.ContainsFunc(all, func(o *cause.Finding) bool {
			return o.Process != nil && o.Cause == f.Cause && o.Identity == f.Identity
		})
	})
}

// rerank puts the root causes that wasted most first, and after each what follows from it.
func rerank(all []*cause.Finding) []*cause.Finding {
	waste := map[string]float64{}
	for _, f := range all {
		waste[f.Fingerprint] = f.Wasted * f.Window.End.Sub(f.Window.Start).Seconds()
	}
	root := func(f *cause.Finding) string { return cmp.Or(f.Source, f.Fingerprint) }
	slices.SortStableFunc(all, func(a, b *cause.Finding) int {
		return cmp.Or(cmp.Compare(waste[root(b)], waste[root(a)]), cmp.Compare(root(a), root(b)), cmp.Compare(a.Source, b.Source))
	})
	return all
}
