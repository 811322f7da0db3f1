package account

import (
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// periodOf measures how often one key is reconciled. Witnesses of single keys come before counts of
// objects, since a few keys that spin can hide among many that rest.
func (a *Account) periodOf(l *Ledger) measure.Quantity {
	if l.Rate == 0 {
		return measure.Quantity{}
	}
	var period measure.Quantity
	if a.LogRate(l.logged) >= threshold.Few*l.Rate {
		period = periodOfKeys(lineCounts(l.logged), a.LogSeconds(), measure.Log)
	}
	if l.OnTimer() {
		if seconds, found := a.TimerPeriod(); found {
			period = period.And(measure.Exactly(seconds+l.Duration(), measure.Trace))
		}
	}
	return period.And(a.watchedPeriod(l)).And(a.auditedPeriod(l)).And(a.countedPeriod(l))
}

// watchedPeriod goes by a field that the workers change in every reconcile, such as a time.
func (a *Account) watchedPeriod(l *Ledger) measure.Quantity {
	for _, n := range a.graph.Nodes {
		if w := n.WriterIn(a.Process); w != nil && w.Controller == l.Controller && match.InStep(l.Rate, n.Rate()) {
			return measure.Exactly(n.Period(), measure.Watch)
		}
	}
	return measure.Quantity{}
}

func lineCounts(tallies []measure.Tally) (counts []int) {
	for _, t := range tallies {
		counts = append(counts, len(t.Lines))
	}
	return counts
}

// periodOfKeys takes how often each key came up in some seconds, most frequent first, and goes by the key of the median one.
func periodOfKeys(counts []int, seconds float64, by measure.Witness) measure.Quantity {
	total := 0
	for _, n := range counts {
		total += n
	}
	sum := 0
	for _, n := range counts {
		if sum += n; 2*sum < total {
			continue
		}
		if showsPeriod := n > 2; !showsPeriod {
			return measure.AtLeast(seconds/float64(n+1), by)
		}
		return measure.Between(seconds/float64(n+1), seconds/float64(n-1), by)
	}
	return measure.Quantity{}
}

// auditedPeriod goes by how often the only busy controller writes each object.
func (a *Account) auditedPeriod(l *Ledger) measure.Quantity {
	audit := a.graph.Audit
	if !audit.Witnesses(a.Process) || l.Rate < threshold.NearlyAll*a.ReconcileRate() {
		return measure.Quantity{}
	}
	var counts []int
	total := 0
	for _, r := range audit.By(a.Process) {
		if r.Writes() && r.Name != "" && r.Resource != "leases" {
			counts, total = append(counts, r.Total()), total+r.Total()
		}
	}
	if float64(total)/audit.Seconds() < threshold.Most*l.Rate {
		return measure.Quantity{}
	}
	return periodOfKeys(counts, audit.Seconds(), measure.AuditLog)
}

// countedPeriod goes by the number of objects. Loose files hold only some of them.
func (a *Account) countedPeriod(l *Ledger) measure.Quantity {
	if n := a.Coverage.Census[l.Kind]; n > 0 {
		return measure.Exactly(float64(n)/l.Rate, measure.Watch)
	}
	atHand := max(float64(len(a.graph.Inventory.Kinds()[l.Kind])), float64(len(l.logged)), l.Depth.Mean())
	if custom := a.Coverage.CustomObjects; l.Kind == "" && custom.Known() && a.Component == "" {
		// Whatever its kind is, it is likely one of the custom kinds.
		return measure.Between(max(atHand, custom.Min)/l.Rate, custom.Max()/l.Rate, measure.Watch)
	}
	return measure.AtLeast(atHand/l.Rate, measure.Manifest)
}
