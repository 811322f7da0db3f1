package cause

import (
	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/report"
)

var failingReconcile = label{
	Cause: report.Cause{
		Name:  "failing-reconcile",
		Title: "work that keeps failing",
		Explanation: "Most of a controller's reconciles fail, or an informer may not list what it watches. The retries back off, " +
			"so it costs little CPU, but the work is not done.",
		Signature:  "Most reconciles fail and have not recovered, or an informer's list keeps being refused.",
		LookAlike:  "A failure that ends by itself, and a few objects that fail among many that succeed.",
		Fix:        "Remove the reason for the error. Where no retry can cure it, say so in the object's status and stop retrying, as controller-runtime does for a TerminalError.",
		Mitigation: "A restart only resets the backoff. Until the error is gone, the objects that fail are not managed.",
	},
	fits: func(s *account.Symptom) fit {
		switch {
		case s.Kind == account.FailingInformer:
			return certain
		case s.Kind != account.Failing:
			return ruledOut
		}
		return map[fit]fit{certain: ruledOut, likely: possible, possible: likely, ruledOut: certain}[comesStraightBack(s)]
	},
	describe: func(f *Finding) {
		if f.Symptom.Kind == account.FailingInformer {
			f.describeInformer()
			return
		}
		failures := f.describeFailures()
		f.Summary = named(f.ledger) + " keeps failing" + objectsPhrase(" on ", f.Objects) + because(failures.Text)
		if f.Fix = cureFor(failures.Text); f.inKubernetes() {
			f.Mitigation = "It backs off, so the cluster is in no danger. The objects that fail stay as they are until the error is gone."
		}
	},
}

func (f *Finding) describeInformer() {
	s := f.Symptom
	f.Summary, f.Fix, f.Identity = "An informer cannot list what it watches"+because(s.Error), cureFor(s.Error), "informer"
	for _, w := range []struct {
		witness measure.Witness
		text    string
	}{
		{measure.Log, "its log has the informer's error, and the informer backs off between its tries"},
		{measure.AuditLog, "the audit log has its lists refused"},
		{measure.Metrics, "its reads are refused"},
		{measure.Profile, "it waits for its caches in every goroutine profile, so its workers have not started"},
	} {
		if s.Witnesses&w.witness != 0 {
			f.evidence("%s", w.text)
		}
	}
	f.Mitigation = "Until the list succeeds, the operator does not see these objects, and may do no work at all. It recovers without a restart."
}
