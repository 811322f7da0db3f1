package analysis

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/report"
)

// maxChurn bounds the list of objects that change most.
const maxChurn = 20

// churn lists the objects that changed most, those in a finding first.
func (a *analysis) churn() []report.Churn {
	objects := slices.DeleteFunc(slices.Clone(a.History.Objects), func(o *changes.Object) bool { return o.Count < 3 || o.IsBookkeeping() })
	accused := map[inventory.Key]int{}
	for _, f := range a.findings {
		for _, o := range f.Objects {
			accused[cause.KeyOf(o)] = 1
		}
	}
	slices.SortStableFunc(objects, func(x, y *changes.Object) int {
		return cmp.Or(cmp.Compare(accused[y.Key], accused[x.Key]), cmp.Compare(y.Count, x.Count))
	})
	var all []report.Churn
	for _, o := range objects[:min(len(objects), maxChurn)] {
		out := report.Churn{Object: cause.Changed(o, a.Audit)}
		if o.Timed {
			out.ChangesPerSecond = float64(o.Count) / max(1, a.History.Window.Seconds())
			out.BytesPerSecond = out.ChangesPerSecond * float64(o.Bytes)
		}
		for _, f := range slices.Backward(a.findings) {
			if i := slices.IndexFunc(f.Objects, func(x report.Object) bool { return cause.KeyOf(x) == o.Key }); i >= 0 && f.Follows == nil {
				out.Cause, out.Writers = f.Cause, f.Objects[i].Writers
			}
		}
		all = append(all, out)
	}
	return all
}
