// Package activity follows a few numbers of each process and each writer through time, in a form
// that merges. They make a long period's charts, and tell which parts of it are worth examining.
package activity

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Quantity is what a row follows.
type Quantity = churnv1.Activity_Quantity

// The message explains them.
const (
	cores            = churnv1.Activity_QUANTITY_CORES
	reconciles       = churnv1.Activity_QUANTITY_RECONCILES
	failedReconciles = churnv1.Activity_QUANTITY_FAILED_RECONCILES
	queueDepth       = churnv1.Activity_QUANTITY_QUEUE_DEPTH
	throttled        = churnv1.Activity_QUANTITY_THROTTLED
	requests         = churnv1.Activity_QUANTITY_REQUESTS
	successfulWrites = churnv1.Activity_QUANTITY_SUCCESSFUL_WRITES
	failedRequests   = churnv1.Activity_QUANTITY_FAILED_REQUESTS
	traces           = churnv1.Activity_QUANTITY_TRACES
	changes          = churnv1.Activity_QUANTITY_CHANGES
	futileChanges    = churnv1.Activity_QUANTITY_FUTILE_CHANGES
	watched          = churnv1.Activity_QUANTITY_WATCHED
)

// isCounted reports whether a minute without a value had none of the quantity. Of the others it tells nothing.
func isCounted(q Quantity) bool {
	return q == traces || q == changes || q == futileChanges || q == watched
}

// Everywhere stands for the namespace in the row that tells when the cluster was watched. Every reader may see that.
const Everywhere = "*"

// Source is a process, a manager's changes of one kind, or neither.
type Source struct {
	Namespace                       string
	Workload, Pod, Container, Image string
	Kind, Manager                   string
}

// SourceOf returns a process's.
func SourceOf(t *churnv1.Target) Source {
	return Source{Namespace: t.GetNamespace(), Workload: t.GetWorkload(), Pod: t.GetPod(), Container: t.GetContainer(), Image: t.GetImage()}
}

// Target returns nil unless the source is a process.
func (s Source) Target() *churnv1.Target {
	if s.Pod == "" {
		return nil
	}
	return &churnv1.Target{Namespace: s.Namespace, Workload: s.Workload, Pod: s.Pod, Container: s.Container, Image: s.Image}
}

// Operator names the process's workload, or else its pod as one.
func (s Source) Operator() string { return capture.WorkloadOrPod(s.Workload, s.Pod) }

func (s Source) compare(o Source) int {
	parts := func(s Source) []string {
		return []string{s.Namespace, s.Workload, s.Pod, s.Container, s.Image, s.Kind, s.Manager}
	}
	return slices.Compare(parts(s), parts(o))
}

type row struct {
	Source
	Quantity
}

func (r row) compare(o row) int {
	return cmp.Or(r.Source.compare(o.Source), cmp.Compare(r.Quantity, o.Quantity))
}

// cell adds up values by the minutes for which each held.
type cell struct {
	sum, minutes float32
	// The values lie from one minute of the step up to another.
	from, to int32
}

// together adds up the cells of several pods in one step, and reorders them. The time that they share counts once.
func together(cells []cell) (all cell) {
	slices.SortFunc(cells, func(a, b cell) int { return cmp.Compare(a.from, b.from) })
	var lives, union int32
	for _, c := range cells {
		lives, union = lives+c.to-c.from, union+max(0, c.to-max(c.from, all.to))
		all.sum, all.minutes, all.to = all.sum+c.sum, all.minutes+c.minutes, max(all.to, c.to)
	}
	// Minutes without a value are mostly the same for all pods.
	all.minutes *= float32(union) / float32(max(lives, 1))
	return all
}

// Table holds a period in equal steps of whole minutes.
type Table struct {
	Start int64
	Step  time.Duration
	Steps int

	rows map[row][]cell
}

// NewTable returns an empty table. Its start is in Unix nanoseconds.
func NewTable(start int64, step time.Duration, steps int) *Table {
	return &Table{start, step, steps, map[row][]cell{}}
}

// add takes a value that held from a moment on, for no longer than a step. One outside the table is left out.
func (t *Table) add(r row, at int64, length time.Duration, value float64) {
	i := (at - t.Start) / int64(t.Step)
	if at < t.Start || i >= int64(t.Steps) || math.IsNaN(value) {
		return
	}
	cells := t.rows[r]
	if cells == nil {
		cells = make([]cell, t.Steps)
		t.rows[r] = cells
	}
	c, minutes := &cells[i], length.Minutes()
	from := int32((at - t.timeOf(int(i))) / int64(time.Minute))
	if c.minutes == 0 {
		c.from = from
	}
	c.sum, c.minutes = c.sum+float32(value*minutes), c.minutes+float32(minutes)
	c.from, c.to = min(c.from, from), max(c.to, from+int32(math.Ceil(minutes)))
}

// value returns a step's average, or NaN.
func (t *Table) value(q Quantity, c cell) float64 {
	switch {
	case c.minutes == 0:
		return math.NaN()
	case isCounted(q):
		return float64(c.sum) / t.Step.Minutes()
	}
	return float64(c.sum) / min(float64(c.minutes), t.Step.Minutes())
}

func (t *Table) timeOf(step int) int64 { return t.Start + int64(step)*int64(t.Step) }

// Add takes in one namespace's message of a period, whose steps must be no longer than the table's.
func (t *Table) Add(namespace string, start int64, length time.Duration, in *churnv1.Activity) {
	for _, r := range in.GetRows() {
		source := SourceOf(r.GetTarget())
		source.Namespace, source.Kind, source.Manager = namespace, r.GetKind(), r.GetManager()
		for _, s := range r.GetSeries() {
			for i, value := range s.GetValues() {
				step := length / time.Duration(len(s.GetValues()))
				t.add(row{source, s.GetQuantity()}, start+int64(i)*int64(step), step, float64(value))
			}
		}
	}
}

// Encode returns a message for each namespace.
func (t *Table) Encode() map[string]*churnv1.Activity {
	out := map[string]*churnv1.Activity{}
	var source Source
	var last *churnv1.Activity_Row
	for _, r := range slices.SortedFunc(maps.Keys(t.rows), row.compare) {
		if last == nil || r.Source != source {
			source, last = r.Source, &churnv1.Activity_Row{Target: r.Target(), Kind: r.Kind, Manager: r.Manager}
			out[r.Namespace] = cmp.Or(out[r.Namespace], &churnv1.Activity{})
			out[r.Namespace].Rows = append(out[r.Namespace].Rows, last)
		}
		series := &churnv1.Activity_Series{Quantity: r.Quantity}
		for _, c := range t.rows[r] {
			series.Values = append(series.Values, float32(t.value(r.Quantity, c)))
		}
		last.Series = append(last.Series, series)
	}
	return out
}
