package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/report"
)

var costlyReconcile = label{
	Cause: report.Cause{
		Name:        "costly-reconcile",
		Title:       "costly reconcile",
		Explanation: "The reconciles are asked for, but each does too much: it lists and copies a whole kind, renders a chart, parses a schema or discovers the whole API. An event handler or a periodic goroutine can do the same.",
		Signature:   "One step takes most of the CPU of an expensive reconcile, or each reconcile makes dozens of reads.",
		LookAlike:   "The burst after a restart, whose queue drains, and a computation that keeps up and has a new result each time.",
		Fix:         "Do the named work once and keep the result, or skip it when its inputs have not changed.",
		Mitigation:  "Give the operator more CPU, which may restart it, or send it fewer changes. Until then its objects lag.",
	},
	fits: func(s *account.Symptom) fit { return when(s.Kind == account.Expensive, likely) },
	describe: func(f *Finding) {
		work := f.Symptom.Work
		if step := work.Step; step.Stack != 0 {
			f.setSampled(step.Stack, step.Weight)
			f.HotPath = HotPath(f.books.Code, f.Process, step.Samples)
		}
		if f.ledger != nil {
			f.describeExpensiveReconcile(work)
		} else {
			part := f.Symptom.Parts[0]
			f.Summary, f.Identity = fmt.Sprintf("%s takes %.2f cores outside any reconcile", part, f.Cores), part.Function
			f.evidence("it has %.0f%% of the CPU samples, which is more than the changes that were seen account for", 100*f.Process.Split.Share(part))
		}
		if f.where() != "" && work.Step.Distinct {
			f.Summary += ", most of it in " + f.where()
		}
		if work.Setup.Name != "" {
			f.Summary += ", on " + work.Setup.Name
		}
		f.Summary += "."
		if !f.inKubernetes() {
			f.Fix = work.Setup.Fix
		}
		// Work that is on time, and that no library expects to be done once, may be needed.
		if !work.Behind && work.Setup.Name == "" || !work.Step.Distinct {
			f.atMost(report.Medium)
		}
	},
}

func (f *Finding) describeExpensiveReconcile(work account.Work) {
	l := f.ledger
	cost := prose.Seconds(work.Each) + " of CPU"
	if work.Reads >= threshold.ExpensiveReads {
		cost = fmt.Sprintf("%.0f read requests and %s", work.Reads, cost)
	}
	switch {
	case !l.Counted():
		f.Summary = fmt.Sprintf("%s spends %.2f cores on its reconciles", named(l), l.Cores)
		f.evidence("no metric counts its reconciles, but that is %s for each change or request that was seen", cost)
	case l.Rate == 0:
		f.Summary = fmt.Sprintf("%s spends %.2f cores on a reconcile that does not end", named(l), l.Cores)
	case work.Behind:
		f.Summary = fmt.Sprintf("%s cannot keep up: a reconcile takes %s", named(l), cost)
	default:
		f.Summary = fmt.Sprintf("%s takes %s for each reconcile", named(l), cost)
		f.Mitigation = "Have it reconcile less often, if it has a flag for its interval. Drift is then noticed later."
	}
	if discovery := f.account.Traffic.Discovery.Min; discovery >= threshold.Most*f.account.Traffic.Reads.Min && discovery > 0 {
		f.evidence("%s of its requests a second are for API discovery", prose.Rate(discovery))
	}
	f.evidence("its workers are busy %.0f%% of the time, and it makes %s real changes a second", 100*l.Saturation(), prose.Rate(l.Achieved()))
	if !f.Process.Usage.Steady() {
		f.evidence("the reconciles come in a wave that no change or restart brings, as those of a resync do")
	}
	if l.Depth.Mean() > 0 {
		f.evidence("its queue went from %.0f to %.0f keys", l.Depth.First(), l.Depth.Last())
	}
	for _, w := range l.Wakers {
		for _, m := range w.Members {
			if m.Kind == l.Kind && !w.Own && !f.Lists(m.Key) && len(f.Objects) < maxObjects {
				f.Objects = append(f.Objects, Changed(m.Object, f.books.Audit))
			}
		}
	}
	if len(f.Objects) == 0 {
		f.Objects = f.reconciled(l.Logged())
	}
}
