package cause

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/report"
)

var errorRetry = label{
	Cause: report.Cause{
		Name:  "error-retry",
		Title: "retries without backoff",
		Explanation: "A reconcile fails for a reason that will not go away, and comes straight back. The queue's backoff is bypassed: " +
			"by a fixed RequeueAfter, a rate limiter with a low ceiling, or an event that the failing reconcile causes itself.",
		Signature:  "Most reconciles fail, and the same key fails again within seconds, at a rate that does not fall.",
		LookAlike:  "A failure that ends by itself. Failures whose gaps double are a failing-reconcile.",
		Fix:        "Let each retry wait longer than the last, with no fixed delay, and give up on what no retry can cure. In controller-runtime, return the error or a TerminalError.",
		Mitigation: "Remove the reason for the error, or delete or pause the object that fails, which leaves it unmanaged.",
	},
	fits: func(s *account.Symptom) fit {
		if s.Kind == account.Failing {
			return comesStraightBack(s)
		}
		if s.Failure() != nil {
			return max(when(marksEachTry(s), certain), possible)
		}
		// A trace shows no replies, and without a log an error that a reconcile swallows shows nowhere.
		mayBeRefused := s.Kind == account.Rewriting && !s.IsSeenFromOutside() && !s.Account.Traffic.Refusals.Known()
		return when(mayBeRefused, possible)
	},
	describe: func(f *Finding) {
		if f.Symptom.Kind == account.Looping {
			f.describeMarkedTries()
			return
		}
		failures := f.describeFailures()
		f.Summary = fmt.Sprintf("%s fails%s and retries %s times a second, without slowing down%s",
			named(f.ledger), objectsPhrase(" on ", f.Objects), prose.Rate(failures.Rate), because(failures.Text))
		if period := f.account.RetryPeriod(f.ledger); period.Known() {
			f.evidence("one key fails every %s, and the gaps do not grow", prose.Seconds(period.Max()))
		}
		if cure := cureFor(failures.Text); cure != "" && f.inKubernetes() {
			f.Fix = cure
		} else if cure != "" {
			f.Fix = cure + " In the operator, let each retry wait longer than the last, with no fixed delay."
		}
		f.Loop = []string{"reconcile", cmp.Or(f.Call, "work"), "error", "retry"}
	},
}

// marksEachTry reports whether a loop is the mark that a failing reconcile sets as it begins, and takes back as it fails.
// The mark would be set once if the work succeeded, so the failure is the cause.
func marksEachTry(s *account.Symptom) bool {
	return s.Failure() != nil && s.Node.TakesTurnsWithItself() && len(s.Node.CoWriters) == 0
}

func (f *Finding) describeMarkedTries() {
	n, text := f.describeLoop(), f.ledger.Failures.Text
	f.Summary = fmt.Sprintf("%s keeps failing, and each try changes %s of %s, which wakes it again before any backoff%s",
		named(f.ledger), n.Fields[0], subject(n), because(text))
	f.Fix = strings.TrimSpace(cureFor(text) + fmt.Sprintf(" In the operator, leave %s as it is while the error lasts, "+
		"or let the watch ignore its changes, so that the queue backs off.", n.Fields[0]))
	inLoop, all := counts(n)
	f.evidence("%d of %d changes take %s back and forth, %s", inLoop, all, n.Fields[0], often(n))
	f.support(n)
}

// comesStraightBack says how far the data shows that failing keys are retried without backoff.
func comesStraightBack(s *account.Symptom) fit {
	if s.IsSeenFromOutside() {
		return certain // Such failures are a symptom only if they do.
	}
	rate, period := s.Ledger.Failures.Rate, s.Account.RetryPeriod(s.Ledger)
	// Under load, each real change brings a failure or two of its own.
	askedFor := threshold.WritesPerChange*s.Ledger.OutsideChanges() > rate
	mayBeAskedFor := s.Ledger.Kind == "" && threshold.WritesPerChange*s.Account.PossibleNews() > rate
	if !s.Account.Coverage.Counts() {
		// Load comes and goes, and backoff thins failures out. A pace that never moves is a timer's.
		mayBeAskedFor = !s.Account.KeptPace(s.Ledger.Failures.Counter)
	}
	switch {
	case askedFor || period.Min > threshold.TightPeriod:
		return ruledOut
	case period.Max() <= threshold.TightPeriod && !mayBeAskedFor:
		return certain
	case rate >= threshold.UncountedRetryRate && !mayBeAskedFor:
		return likely
	}
	return possible
}
