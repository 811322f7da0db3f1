package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/report"
)

var tightRequeue = label{
	Cause: report.Cause{
		Name:  "tight-requeue",
		Title: "tight requeue",
		Explanation: "The operator polls: each reconcile asks for the next after a moment, or an informer resyncs that often. " +
			"A RequeueAfter without its unit, so in nanoseconds, is the classic.",
		Signature:  "Each key is reconciled every few seconds or sooner, with no event and no error behind it.",
		LookAlike:  "Many objects on a long period.",
		Fix:        "Watch what the reconcile is waiting for instead of polling, and keep requeues and resync periods at minutes. Check the duration's unit.",
		Mitigation: "Raise the operator's requeue or resync interval if it has a flag for that, or settle what the objects wait for. Drift is then noticed later.",
	},
	fits: only(account.Polling),
	describe: func(f *Finding) {
		l, rate := f.ledger, f.Symptom.Rate
		f.PassesPerSecond, f.Objects = l.Rate, f.reconciled(l.Logged())
		f.setReconciler()
		f.Summary = fmt.Sprintf("%s reconciles%s %s times a second, with nothing to react to.", named(l), objectsPhrase(" ", f.Objects), prose.Rate(rate))
		if f.Loop = []string{"reconcile", "requeue timer"}; l.Requeues >= threshold.Most*rate {
			f.evidence("%.0f%% of its reconciles ask for the next", 100*min(1, l.Requeues/l.Rate))
		} else {
			f.Loop[1] = "resync"
			f.evidence("its reconciles ask for no requeue, so a resync or a channel brings them")
			if !f.Process.Heard().Known() {
				f.atMost(report.Medium)
			}
		}
		f.evidence("%s changes a second could have woken it", prose.Rate(l.OutsideChanges()))
		if l.Period.Max() <= threshold.TightPeriod {
			f.evidence("each key is reconciled every %s or sooner", prose.Seconds(max(l.Period.Max(), 0.001)))
		} else {
			f.atMost(report.Medium)
			f.evidence("the number of keys is unknown: with over %.0f, this would be an ordinary resync", threshold.TightPeriod*rate)
		}
		if l.Counted() && len(f.Process.Logs) == 0 && !f.account.Traffic.Refusals.Known() {
			f.atMost(report.Medium)
			f.evidence("neither a log nor request counters show whether it is an error that makes it come back")
		}
	},
}
