package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/report"
)

// controllers describes the ledgers of a process's workers that did anything, the busiest first.
func controllers(a *account.Account) (all []report.Controller) {
	ledgers := slices.DeleteFunc(slices.Clone(a.Ledgers), func(l *account.Ledger) bool {
		isGuess := !l.Counted() && l.Rate < threshold.UnexplainedRate && l.Cores < threshold.Cores && !l.Occupied()
		return isGuess || l.Rate == 0 && !l.Occupied()
	})
	slices.SortStableFunc(ledgers, func(x, y *account.Ledger) int { return cmp.Compare(y.Cores, x.Cores) })
	for _, l := range ledgers {
		c := report.Controller{
			Name: controllerName(a, l), PassesPerSecond: l.Rate, Estimated: !l.Counted(), Cores: l.Cores,
			Triggers: triggers(l), WokenBy: l.WokenBy(),
			Outcomes: outcomes(a, l), Queue: queue(l), Requests: requests(a, l),
		}
		all = append(all, c)
	}
	return all
}

func controllerName(a *account.Account, l *account.Ledger) string {
	if l.Name == "" && len(l.Parts) > 0 {
		return a.PartName(l.Parts[0])
	}
	return cmp.Or(l.Name, "workers")
}

func triggers(l *account.Ledger) report.Triggers {
	t := report.Triggers{
		Outside: l.Share(account.Outside), Self: l.Share(account.Self), Noise: l.Share(account.Noise),
		Timer: l.Share(account.Timer), Retry: l.Share(account.Retry),
	}
	t.Unexplained = remainder(&t.Outside, &t.Self, &t.Noise, &t.Timer, &t.Retry)
	return t
}

// remainder rounds some shares down, and returns what they lack of 1.
func remainder(shares ...*float64) float64 {
	const whole = 1e4
	left := whole
	for _, share := range shares {
		parts := min(left, math.Floor(*share*whole+1e-6))
		*share, left = parts/whole, left-parts
	}
	return left / whole
}

func outcomes(a *account.Account, l *account.Ledger) *report.Outcomes {
	if l.Rate == 0 || !a.Coverage.Watched || a.Observes(l) {
		return nil
	}
	o := &report.Outcomes{Failed: l.Failures.Rate / l.Rate, Conflict: l.Conflicts / l.Rate, Changed: l.Changes() / l.Rate, Error: l.Failures.Text}
	if rest := remainder(&o.Failed, &o.Conflict, &o.Changed); a.Unseen(l.Rate) && a.Traffic.Writes.Max() > a.OwnChanges.Max() {
		o.Unknown = rest
	} else {
		o.Unchanged = rest
	}
	return o
}

func queue(l *account.Ledger) *report.Queue {
	if !l.Depth.Known() {
		return nil
	}
	q := &report.Queue{Depth: max(0, l.Depth.Last()), WaitSeconds: l.WaitSeconds(), Trend: (l.Depth.Last() - l.Depth.First()) / l.Depth.Seconds()}
	if drain := l.DrainSeconds(); !math.IsInf(drain, 1) {
		q.DrainSeconds = drain
	}
	return q
}

// requests are those of the whole process, so they are given only for workers that do nearly all its reconciles.
func requests(a *account.Account, l *account.Ledger) *report.Requests {
	t := a.Traffic
	// A trace of a few seconds may fall between the requests of slow reconciles.
	isTooBrief := t.Writes.Witnesses == measure.Trace && l.Rate*a.TracedSeconds() < threshold.Samples
	if !t.Writes.Known() || isTooBrief || l.Rate == 0 || l.Rate < threshold.NearlyAll*a.Rate() || a.Observes(l) {
		return nil
	}
	return &report.Requests{
		Reads: t.Reads.Min / l.Rate, Discovery: t.Discovery.Min / l.Rate, Writes: t.Writes.Min / l.Rate,
		Conflicts: t.Conflicts.Min / l.Rate, Refused: t.Refusals.Min / l.Rate,
	}
}
