package cause

import (
	"fmt"
	"math"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/report"
)

var backlog = label{
	Cause: report.Cause{
		Name:  "backlog",
		Title: "a queue that does not keep up",
		Explanation: "Keys come faster than the workers finish them, or so many wait that the end is far off. No one step's CPU is the reason: " +
			"the workers wait for the client's rate limiter, for the API server or for something outside, or there are too few of them.",
		Signature:  "Keys wait long, and at its present trend the queue takes many minutes to drain, or never does.",
		LookAlike:  "The burst after a restart, which is soon worked off.",
		Fix:        "Raise the number of workers, and take what they wait for out of the reconcile: requeue instead of sleeping, and give calls a timeout.",
		Mitigation: "Raise the operator's workers and client QPS if it has flags for them, which restarts it and refills the queue, or send it fewer changes. Until then its objects lag.",
	},
	fits: func(s *account.Symptom) fit {
		// Without a profile, nothing shows that one step takes the CPU.
		unprofiled := s.Kind == account.Expensive && s.Work.Behind && s.Account.Split.Scant()
		return max(when(s.Kind == account.Backlog, certain), when(unprofiled, possible))
	},
	describe: func(f *Finding) {
		l := f.ledger
		f.Objects = f.reconciled(l.Logged())
		f.Summary = fmt.Sprintf("%s does not keep up: %s.", named(l), queuePhrase(l))
		f.evidence("its queue went from %.0f to %.0f keys, at %s reconciles a second", l.Depth.First(), l.Depth.Last(), prose.Rate(l.Rate))
		if l.Rate > 0 {
			f.evidence("a reconcile takes %s, of which %s is CPU, and it has %s", prose.Seconds(l.Duration()), prose.Seconds(l.Cores/l.Rate),
				prose.Count(int(math.Ceil(l.Workers)), "worker"))
		} else {
			f.evidence("no reconcile ended, and the oldest has run for %s", prose.Seconds(l.Longest))
		}
		if f.Process.WaitsForRateLimiter() {
			f.evidence("its requests wait for the client's own rate limiter")
			f.Fix = "Raise the client's QPS and burst, or send fewer requests in each reconcile: read from the cache, and skip writes that change nothing."
		}
		if stack, share := f.Process.WaitingAt(l.Parts...); share >= threshold.Most {
			f.RootCause, f.Basis = f.books.Code.Frames(stack), fmt.Sprintf("%.0f%% of its workers in the goroutine profiles are here", 100*share)
			f.Summary += " Its workers spend their time in " + f.where() + "."
		} else {
			f.setReconciler()
		}
	},
}

// queuePhrase says how long a queue's keys wait, and when that ends.
func queuePhrase(l *account.Ledger) string {
	end := "the queue is not shrinking"
	if drain := l.DrainSeconds(); !math.IsInf(drain, 1) {
		end = "the queue needs " + prose.Seconds(drain) + " to drain"
	}
	return fmt.Sprintf("%s wait %s each, and %s", prose.Count(int(l.Depth.Last()), "key"), prose.Seconds(l.WaitSeconds()), end)
}
