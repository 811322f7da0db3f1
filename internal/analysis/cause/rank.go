package cause

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/process"
)

// rank puts root causes first, the dearest ahead, and after each what follows from it.
func rank(found []*Finding) []*Finding {
	roots := slices.DeleteFunc(slices.Clone(found), func(f *Finding) bool { return f.Follows != nil })
	// Within one process the detectors' order holds: a loop that costs little still comes before a dear pass.
	dearest := map[*process.Process]float64{}
	for _, f := range roots {
		dearest[f.Process] = max(dearest[f.Process], f.Cores)
	}
	slices.SortStableFunc(roots, func(a, b *Finding) int {
		if a.Process == b.Process && a.Churn != nil && b.Churn != nil {
			return cmp.Compare(b.Cores, a.Cores)
		}
		return cmp.Compare(dearest[b.Process], dearest[a.Process])
	})
	var ranked []*Finding
	var add func(*Finding)
	add = func(f *Finding) {
		ranked = append(ranked, f)
		for _, next := range found {
			if next.Follows == f {
				add(next)
			}
		}
	}
	for _, f := range roots {
		add(f)
	}
	return ranked
}
