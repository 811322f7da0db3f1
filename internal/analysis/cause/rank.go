package cause

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// rank puts root causes first, the most expensive ahead, and after each what follows from it.
func rank(found []*Finding) []*Finding {
	roots := slices.DeleteFunc(slices.Clone(found), func(f *Finding) bool { return f.Follows != nil })
	// Within one process a loop that costs little still comes first, since it may be what drives the rest.
	most := map[*measure.Process]float64{}
	for _, f := range roots {
		most[f.Process] = max(most[f.Process], f.cost())
	}
	weight := func(f *Finding) float64 {
		if f.Process != nil && f.Symptom.Kind == account.Looping {
			return most[f.Process]
		}
		return f.cost()
	}
	slices.SortStableFunc(roots, func(a, b *Finding) int {
		return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(a.Symptom.Kind, b.Symptom.Kind), cmp.Compare(b.cost(), a.cost()))
	})
	var ranked []*Finding
	for _, root := range roots {
		ranked = append(ranked, root)
		for _, f := range found {
			if f.Follows == root {
				ranked = append(ranked, f)
			}
		}
	}
	return ranked
}

// cost is the finding's cores or, for a loop whose writer was not captured, what its changes cost all who watch them.
func (f *Finding) cost() float64 {
	if f.Process != nil || f.Symptom.Node == nil {
		return f.Cores
	}
	rate := f.ChangesPerSecond
	for _, echo := range f.Symptom.Node.Echoes {
		rate += echo.Rate()
	}
	return rate * threshold.EventCPU
}

// divideWaste gives each finding the cores that no earlier one counts. A limit holds CPU back, and wastes none.
func divideWaste(found []*Finding) {
	taken := map[*measure.Process]float64{}
	for _, f := range found {
		if kind := f.Symptom.Kind; f.Process != nil && kind != account.Throttled && kind != account.Backlog {
			f.Wasted = max(0, min(f.Cores, f.Process.Cores.Min-taken[f.Process]))
			taken[f.Process] += f.Wasted
		}
	}
}
