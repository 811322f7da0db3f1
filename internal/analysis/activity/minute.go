package activity

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// A minute's rates reach back to the scrapes before it: by a default period and a little, or else by up to LookBack.
const (
	usualLookBack = 20 * time.Second
	LookBack      = 2 * time.Minute
)

// OfUsage returns what the processes did in the minute from start. The capture holds their metrics
// from LookBack before, their traces and the coverage.
func OfUsage(start int64, c *capture.Capture) *Table {
	t, minute := NewTable(start, time.Minute, 1), capture.Span{Start: start, End: start + int64(time.Minute)}
	for _, whole := range c.Processes {
		add := func(q Quantity, value float64) { t.add(row{SourceOf(whole.Target), q}, start, time.Minute, value) }
		own := whole.Within(minute)
		if own.Target.GetPod() == "" {
			continue
		}
		if len(own.Traces) > 0 {
			add(traces, float64(len(own.Traces))/time.Minute.Seconds())
		}
		if len(own.Metrics) == 0 {
			continue
		}
		p := measure.Metered(whole.Within(capture.Span{Start: start - int64(usualLookBack), End: minute.End}))
		if !p.Cores.Known() {
			p = measure.Metered(whole.Within(capture.Span{End: minute.End}))
		}
		measureProcess(p, add)
	}
	for _, coverage := range c.Coverage {
		if minute.Overlap(capture.Span{Start: coverage.At, End: coverage.V.GetEndUnixNano()}) > 0 {
			t.add(row{Source{Namespace: Everywhere}, watched}, start, time.Minute, 1)
			break
		}
	}
	return t
}

func measureProcess(p *measure.Process, add func(Quantity, float64)) {
	if p.Cores.Known() {
		add(cores, p.Cores.Min)
	}
	if len(p.Controllers) > 0 {
		var failures, depth float64
		for _, c := range p.Controllers {
			failures, depth = failures+c.Errors.Rate(), depth+c.Depth.Mean()
		}
		add(reconciles, p.ReconcileRate())
		add(failedReconciles, failures)
		add(queueDepth, depth)
	}
	if all := p.Requests(nil); all.Known() {
		add(requests, all.Rate())
		add(successfulWrites, p.Requests(measure.Succeeded, measure.Writes...).Rate())
		add(failedRequests, p.Requests(measure.Refused).Rate()+p.Requests(measure.Conflicted).Rate())
	}
	if stopped, periods := p.Throttling(); periods.Increase() > 0 {
		add(throttled, stopped.Increase()/periods.Increase())
	}
}

// maxWriters bounds a namespace's rows. The quietest writers share one without a name.
const maxWriters = 32

// OfChanges returns who changed what in the minute from start, of which so much has passed.
func OfChanges(start int64, passed time.Duration, summaries summary.Namespaces) *Table {
	t := NewTable(start, time.Minute, 1)
	for namespace, s := range summaries {
		t.add(row{Source{Namespace: namespace}, watched}, start, time.Minute, 1)
		tallies := tallyWriters(namespace, s)
		busiest := func(a, b Source) int {
			return cmp.Or(cmp.Compare(tallies[b].changes, tallies[a].changes), a.compare(b))
		}
		for i, source := range slices.SortedFunc(maps.Keys(tallies), busiest) {
			own := tallies[source]
			if i >= maxWriters {
				source = Source{Namespace: namespace}
			}
			t.add(row{source, changes}, start, time.Minute, own.changes/passed.Seconds())
			if own.futile > 0 {
				t.add(row{source, futileChanges}, start, time.Minute, own.futile/passed.Seconds())
			}
		}
	}
	return t
}

type tally struct{ changes, futile float64 }

func tallyWriters(namespace string, s summary.Summary) map[Source]tally {
	tallies := map[Source]tally{}
	for key, o := range s {
		futile := futileShare(o)
		for _, w := range o.Writes {
			source, n := Source{Namespace: namespace, Kind: key.Kind, Manager: w.Writer}, o.Scale()*float64(w.Count)
			tallies[source] = tally{tallies[source].changes + n, tallies[source].futile + futile*n}
		}
	}
	return tallies
}

// futileShare returns about how many of an object's changes go nowhere. A few of those come with any real change.
func futileShare(o *summary.Object) float64 {
	if o.Count < threshold.Repeats {
		return 0
	}
	futile := 2 * (o.Lives - 1)
	for _, f := range o.Fields {
		futile = max(futile, f.Returns, f.Reorders, f.Clocks)
	}
	return min(1, float64(futile)/float64(o.Count))
}
