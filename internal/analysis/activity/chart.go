package activity

import (
	"maps"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/report"
)

// Chart follows an operator, with all its pods. It has no point where nothing is known.
type Chart struct {
	Namespace, Workload string
	// Changes are those that the operator's field manager made.
	Cores, Reconciles, Changes []report.Point
}

type operator struct {
	Chart
	pods []inventory.Pod
	// cells has the rows of its containers.
	cells map[Quantity][][]cell
	// sums has a value for each step, which is NaN where nothing is known.
	sums map[Quantity][]float64
}

// Charts returns one for each operator, in order. The objects tell under which names those write.
func (t *Table) Charts(objects *inventory.Inventory) []Chart {
	var operators []*operator
	for _, r := range slices.SortedFunc(maps.Keys(t.rows), row.compare) {
		if r.Pod == "" {
			continue
		}
		if last := len(operators) - 1; last < 0 || operators[last].Namespace != r.Namespace || operators[last].Workload != r.Operator() {
			operators = append(operators, &operator{
				Chart: Chart{Namespace: r.Namespace, Workload: r.Operator()}, cells: map[Quantity][][]cell{}, sums: map[Quantity][]float64{},
			})
		}
		operators[len(operators)-1].add(t, r, objects)
	}
	for _, o := range operators {
		o.sum(t)
	}
	t.giveChanges(operators)
	var charts []Chart
	for _, o := range operators {
		o.Cores, o.Reconciles, o.Changes = t.points(o.sums[cores]), t.points(o.sums[reconciles]), t.points(o.sums[changes])
		charts = append(charts, o.Chart)
	}
	return charts
}

func (o *operator) add(t *Table, r row, objects *inventory.Inventory) {
	if r.Quantity == cores || len(o.pods) == 0 {
		o.pods = append(o.pods, objects.Pod(r.Target()))
	}
	o.cells[r.Quantity] = append(o.cells[r.Quantity], t.rows[r])
}

// sum adds up the pods. One that takes another's place within a step does not double that step.
func (o *operator) sum(t *Table) {
	for q, pods := range o.cells {
		step := make([]cell, len(pods))
		for i := range t.Steps {
			for pod, cells := range pods {
				step[pod] = cells[i]
			}
			o.series(q, t.Steps)[i] = t.value(q, together(step))
		}
	}
}

func (o *operator) series(q Quantity, steps int) []float64 {
	if o.sums[q] == nil {
		o.sums[q] = slices.Repeat([]float64{math.NaN()}, steps)
	}
	return o.sums[q]
}

func known(value float64) float64 { return orElse(value, 0) }

// giveChanges gives each manager's changes to the operators that go by its name. Several divide them by the writes that they send.
func (t *Table) giveChanges(operators []*operator) {
	byManager, sums := map[string][]*operator{}, map[*operator][]float64{}
	for _, o := range operators {
		sums[o] = make([]float64, t.Steps)
	}
	watchedShare := make([]float64, t.Steps)
	for r, cells := range t.rows {
		for i := 0; r.Quantity == watched && i < t.Steps; i++ {
			watchedShare[i] = max(watchedShare[i], known(t.value(watched, cells[i])))
		}
		if r.Quantity != changes || r.Manager == "" {
			continue
		}
		if _, asked := byManager[r.Manager]; !asked {
			byManager[r.Manager] = slices.DeleteFunc(slices.Clone(operators), func(o *operator) bool { return !o.writesAs(r.Manager) })
		}
		writers := slices.DeleteFunc(slices.Clone(byManager[r.Manager]), func(o *operator) bool { return o.Namespace != r.Namespace })
		if len(writers) == 0 {
			writers = byManager[r.Manager]
		}
		for i, c := range cells {
			var all float64
			for _, o := range writers {
				all += o.claim(i, t.Steps)
			}
			for j := 0; all > 0 && j < len(writers); j++ {
				sums[writers[j]][i] += known(t.value(changes, c)) * writers[j].claim(i, t.Steps) / all
			}
		}
	}
	for _, o := range operators {
		for i, sum := range sums[o] {
			if writes := o.series(successfulWrites, t.Steps)[i]; watchedShare[i] > 0 && o.isPresent(i) {
				// Another program may have the same name, and nobody makes more changes than writes.
				o.series(changes, t.Steps)[i] = min(sum/watchedShare[i], orElse(writes, math.Inf(1)))
			}
		}
	}
}

func orElse(value, otherwise float64) float64 {
	if math.IsNaN(value) {
		return otherwise
	}
	return value
}

func (o *operator) writesAs(manager string) bool {
	return slices.ContainsFunc(o.pods, func(pod inventory.Pod) bool { return match.FitsSpec(manager, pod) })
}

func (o *operator) isPresent(step int) bool {
	return slices.ContainsFunc([]Quantity{cores, reconciles, requests}, func(q Quantity) bool {
		return o.sums[q] != nil && !math.IsNaN(o.sums[q][step])
	})
}

// claim weighs the operator against others of the same name.
func (o *operator) claim(step, steps int) float64 {
	if !o.isPresent(step) {
		return 0
	}
	return orElse(o.series(successfulWrites, steps)[step], 1)
}

func (t *Table) points(values []float64) (points []report.Point) {
	for i, value := range values {
		if !math.IsNaN(value) {
			points = append(points, report.Point{Window: report.Between(t.timeOf(i), t.timeOf(i+1)), Value: value})
		}
	}
	return points
}
