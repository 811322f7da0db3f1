package account

import (
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func (a *Account) conflictRate() float64 {
	if a.Traffic.Conflicts.Known() {
		return a.Traffic.Conflicts.Min
	}
	return a.LogRate(a.Tallies(churnv1.LogLine_KIND_CONFLICT))
}

// conflicting returns the symptom of updates that keep losing the race.
func (a *Account) conflicting() *Symptom {
	rate, witnesses := a.conflictRate(), a.Traffic.Conflicts.Witnesses
	logged := a.Tallies(churnv1.LogLine_KIND_CONFLICT)
	updates := rate + a.Traffic.Updates.Min
	if !a.Traffic.Conflicts.Known() {
		// Only a trace counts the writes that succeed, so without one it takes a key that loses every second.
		if len(logged) == 0 || logged[0].Rate() < threshold.UnexplainedRate || logged[0].Seconds() < threshold.Settling {
			return nil
		}
		updates = max(rate, a.Traffic.Updates.Min)
	}
	if len(logged) > 0 {
		witnesses |= measure.Log
	}
	counter := a.Requests(measure.Conflicted, measure.Updates...)
	if rate < threshold.ConflictRate || rate*a.seconds() < threshold.ConflictCount || !counter.Steady() {
		return nil
	}
	l := a.likeliestToRetry(rate, logged)
	repeatsMost := l.Counted() && l.Rate > 0 && l.Conflicts >= threshold.Most*l.Rate
	if rate < threshold.Conflicts*updates && !repeatsMost {
		if l.Conflicts >= max(threshold.UnexplainedRate, threshold.Conflicts*l.Rate) && a.Component == "" {
			a.doubt("repeats %.0f%% of the reconciles of %s after a conflict", 100*l.Conflicts/l.Rate, l)
		}
		return nil
	}
	if a.Component != "" && !a.Coverage.Everything {
		// Kubernetes' own controllers conflict when something else keeps changing their objects.
		a.doubt("has %.0f%% of its updates refused with 409, and what causes that may lie outside what was watched", 100*rate/updates)
		return nil
	}
	return &Symptom{Kind: Conflicting, Ledger: l, Rate: rate, Share: rate / updates, Witnesses: witnesses}
}
