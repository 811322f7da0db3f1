package analysis

import (
	"cmp"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// SliceLength is short enough that a ten-minute loop fills one slice wherever it starts.
const SliceLength = 5 * time.Minute

// examine keeps the books of the whole capture, and finds its findings. Averages over hours would
// hide a short fault, so a long capture is judged a slice at a time, and each finding is told from
// the slice that shows it best.
func (a *analysis) examine() {
	if a.capture.Overview == nil && a.capture.Span().Seconds() <= 3*SliceLength.Seconds() {
		a.Books, a.findings = a.keepBooks(a.capture, a.capture.Summarize())
		a.doubtSample(a.Books)
		return
	}
	var all []*cause.Finding
	whole, doubts := summary.Summary{}, map[*churnv1.Target][]string{}
	for _, part := range a.capture.Slices(SliceLength) {
		s := part.Summarize()
		whole.Merge(s)
		books, found := a.keepBooks(part, s)
		a.doubtSample(books)
		all = mergeFindings(all, found)
		for _, p := range books.Accounts {
			// A sliver at the edge of a capture shows too little to doubt anything by.
			if len(p.Doubts) > 0 && p.IsMeasured() && p.Coverage.Watched && p.Life.Seconds() >= SliceLength.Seconds()/2 {
				doubts[p.Target] = append(doubts[p.Target], p.Doubts[0]+", from "+window(p.Life).Start.Format(time.DateTime)+" UTC")
			}
		}
	}
	// Signals that lie far apart, as loose files may, show only together.
	if a.Books, a.findings = a.keepBooks(a.capture.Whole(whole)); len(all) > 0 {
		a.findings = rerank(withoutUnlinked(all))
	}
	for _, p := range a.Accounts {
		p.Doubts = append(p.Doubts, doubts[p.Target][:min(1, len(doubts[p.Target]))]...)
		if at, found := a.unexamined(p.Target); found {
			p.Doubts = append(p.Doubts, "was not examined from "+at+" UTC, when it did something else than in the times that were: ask for a shorter period")
		}
	}
}

// unexamined returns the first time that stood out for a process, and that a server had no room to send.
func (a *analysis) unexamined(t *churnv1.Target) (string, bool) {
	if a.capture.Overview == nil {
		return "", false
	}
	for _, s := range a.capture.Overview.Unexamined {
		isOwn := s.Target.GetNamespace() == t.GetNamespace() && s.Target.GetPod() == t.GetPod()
		if isOwn || s.Target == nil && !a.Narrowed {
			return window(s.Span).Start.Format(time.DateTime), true
		}
	}
	return "", false
}

func mergeFindings(all, later []*cause.Finding) []*cause.Finding {
	for _, f := range later {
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
	return all
}

// compareShowing prefers the slice with a call path, then with more confidence, then with more CPU.
func compareShowing(a, b *cause.Finding) int {
	sure := func(f *cause.Finding) int {
		return slices.Index([]report.Confidence{report.Low, report.Medium, report.High}, f.Confidence)
	}
	return cmp.Or(cmp.Compare(min(1, len(a.RootCause)), min(1, len(b.RootCause))), cmp.Compare(sure(a), sure(b)), cmp.Compare(a.Cores, b.Cores))
}

// withoutUnlinked drops a loop that has no pod in one slice if another slice links it to one.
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
