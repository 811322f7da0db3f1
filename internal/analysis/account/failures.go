package account

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Failures are a ledger's reconciles that ended in an error other than a conflict.
type Failures struct {
	// Rate and Count are those of the best witness, and Witnesses all that show failures.
	Rate, Count float64
	Witnesses   measure.Witness
	// Counter is the metric that shows them, if one does.
	Counter measure.Series
	// Refused counts the API requests that failed, and Logged holds the log's errors by key.
	Refused float64
	Logged  []measure.Tally
	// Text is the commonest error, from the log or else the audit log.
	Text string
	// Swallowed is the rate of errors after which the reconcile reported success.
	Swallowed float64
}

// findFailures gives the conflicts, refusals and logged errors of the process to the workers whose retries they fit.
func (a *Account) findFailures() {
	// A few conflicts do not tell which of several controllers met them.
	if rate := a.conflictRate(); rate > 0 && (len(a.Ledgers) == 1 || rate >= threshold.ConflictRate) {
		l := a.likeliestToRetry(rate, a.Tallies(churnv1.LogLine_KIND_CONFLICT))
		if l.Conflicts = rate; l.Counted() {
			// Conflicts that a reconcile retries by itself bring no further reconcile.
			l.Conflicts = min(rate, l.Errors.Rate()+l.Requeues)
		}
	}
	var unsigned []measure.Tally
	for _, t := range a.Tallies(churnv1.LogLine_KIND_ERROR) {
		t.Lines = slices.DeleteFunc(slices.Clone(t.Lines), isInformerError)
		if i := slices.IndexFunc(a.Ledgers, func(l *Ledger) bool { return len(t.Lines) > 0 && l.Wrote(t) }); i >= 0 {
			a.Ledgers[i].Failures.Logged = append(a.Ledgers[i].Failures.Logged, t)
		} else if len(t.Lines) > 0 {
			unsigned = append(unsigned, t)
		}
	}
	if f := &a.likeliestToRetry(a.LogRate(unsigned), nil).Failures; len(f.Logged) == 0 {
		f.Logged = unsigned
	}
	refusals := a.Traffic.Refusals
	a.likeliestToRetry(refusals.Min, nil).Failures.Refused = refusals.Min * a.seconds()
	for _, l := range a.Ledgers {
		a.countFailures(l)
	}
}

func (a *Account) seconds() float64 { return max(1, a.Life.Seconds()) }

// likeliestToRetry returns the ledger that the log names, or else whose retries, or reconciles, are nearest to a rate.
func (a *Account) likeliestToRetry(rate float64, logged []measure.Tally) *Ledger {
	if i := slices.IndexFunc(a.Ledgers, func(l *Ledger) bool { return len(logged) > 0 && l.Wrote(logged[0]) }); i >= 0 {
		return a.Ledgers[i]
	}
	likeness := func(other float64) float64 { return min(rate, other) / max(rate, other, 1e-9) }
	return slices.MaxFunc(a.Ledgers, func(x, y *Ledger) int {
		return cmp.Or(
			cmp.Compare(likeness(x.Errors.Rate()), likeness(y.Errors.Rate())),
			cmp.Compare(likeness(x.Requeues), likeness(y.Requeues)),
			cmp.Compare(likeness(x.Rate), likeness(y.Rate)))
	})
}

func (a *Account) countFailures(l *Ledger) {
	f := &l.Failures
	logged, refused := float64(measure.Lines(f.Logged))/max(1, cmp.Or(a.LogSeconds(), a.seconds())), f.Refused/a.seconds()
	if logged > 0 {
		f.Witnesses, f.Text = measure.Log, commonestError(f.Logged)
	}
	if refused > 0 {
		f.Witnesses, f.Text = f.Witnesses|a.Traffic.Refusals.Witnesses, cmp.Or(f.Text, a.auditedRefusal(false))
	}
	returned := max(0, l.Errors.Rate()-l.Conflicts)
	seen := max(logged, refused)
	switch {
	case returned > 0 && returned >= min(seen, l.Requeues):
		f.Rate, f.Counter, f.Witnesses = returned, l.Errors, f.Witnesses|measure.Metrics
	case l.Counted():
		// An operator may swallow the error and ask for a requeue, or not even that.
		f.Rate = min(l.Rate, max(min(seen, l.Requeues-l.Conflicts), min(logged, refused)))
		f.Swallowed = max(0, min(seen, l.Rate)-f.Rate)
	case refused > 0 || len(f.Logged) > 0 && f.Logged[0].Key.Name != "" || logged >= threshold.UnexplainedRate:
		f.Rate = seen
	}
	if f.Counter == nil && refused > 0 {
		f.Counter = a.Requests(measure.Refused)
	}
	f.Count = f.Rate * a.seconds()
}

// commonestError returns an error of the commonest sort. Names and numbers differ from one key to the next.
func commonestError(tallies []measure.Tally) string {
	var lines []*churnv1.LogLine
	for _, t := range tallies {
		lines = append(lines, t.Lines...)
	}
	sortOf := func(l *churnv1.LogLine) string { return particulars.ReplaceAllString(measure.ErrorText(l), "") }
	commonest := measure.Commonest(lines, sortOf)
	return measure.ErrorText(lines[max(0, slices.IndexFunc(lines, func(l *churnv1.LogLine) bool { return sortOf(l) == commonest }))])
}

var particulars = regexp.MustCompile(`"[^"]*"|\d+`)

// auditedRefusal returns the message of the process's most frequent refusal: of its lists and watches, or of any request.
func (a *Account) auditedRefusal(ofLists bool) string {
	refused := slices.DeleteFunc(a.graph.Audit.By(a.Process), func(r *measure.Requests) bool {
		return r.Failed == 0 || ofLists && r.Verb != "list" && r.Verb != "watch"
	})
	if len(refused) == 0 {
		return ""
	}
	return slices.MaxFunc(refused, func(x, y *measure.Requests) int { return cmp.Compare(x.Failed, y.Failed) }).Refusal
}

// failing returns the symptom of workers whose reconciles mostly fail, and have not recovered.
func (a *Account) failing(l *Ledger) *Symptom {
	f := l.Failures
	if f.Swallowed >= max(threshold.Most*l.Rate, threshold.Failures/a.seconds()) {
		a.doubt("meets an error in most reconciles of %s, though they report success%s", l, quoted(f.Text))
	}
	if f.Rate == 0 || f.Rate < threshold.Most*l.Rate || a.hasRecovered(l) {
		return nil
	}
	// Nothing counts the successes of such workers, so it takes one key that keeps failing, or two witnesses.
	repeats := len(f.Logged) > 0 && len(f.Logged[0].Lines) >= threshold.Failures
	isSure := repeats || f.Witnesses.Count() > 1 || f.Rate >= threshold.UnexplainedRate
	isRule := l.Counted() || isSure && f.areOfReconciles() && f.Rate >= threshold.Most*a.PossibleNews()
	// After minutes of backoff a window holds a failure or two, but a missing right does not come by itself.
	enough := f.Count+0.5 >= threshold.Failures || l.Counted() && lasting.MatchString(f.Text)
	if !isRule || !enough || l.mayHaveRecovered() || !l.Counted() && a.fellSilent(l) {
		a.doubt("has failures in %s, and too little shows whether they are the rule%s", l, quoted(f.Text))
		return nil
	}
	return &Symptom{Kind: Failing, Ledger: l, Witnesses: f.Witnesses}
}

// hasRecovered reports whether the workers have succeeded since their last failure, as often as there were keys that failed.
func (a *Account) hasRecovered(l *Ledger) bool {
	last := max(l.Failures.Counter.LastRise(), l.Failures.loggedSpan().End)
	if !l.Counted() {
		// A key that still failed would have been retried by the time it has failed for once more.
		return last != 0 && float64(a.Life.End-last)/1e9 > max(threshold.Lasting, float64(last-a.Life.Start)/1e9)
	}
	i := slices.IndexFunc(l.Reconciles, func(r measure.Reading) bool { return r.At >= last })
	if last != 0 && i >= 0 && l.Reconciles[i:].Increase() >= l.Failures.keys() {
		return true
	}
	return l.mayHaveRecovered() && a.fellSilent(l)
}

// fellSilent reports whether the log's errors began and ended in the window. Backoff only doubles the
// gaps, so a key that still failed would have broken a silence of twice their span.
func (a *Account) fellSilent(l *Ledger) bool {
	logged := l.Failures.loggedSpan()
	wereRetried := measure.Lines(l.Failures.Logged) > len(l.Failures.Logged)
	return logged.Start > a.Life.Start && wereRetried && float64(a.Life.End-logged.End)/1e9 > 2*logged.Seconds()
}

// mayHaveRecovered reports whether the failures have stopped, and enough successes fell between the
// same two scrapes as the last of them. The metrics do not tell which came first.
func (l *Ledger) mayHaveRecovered() bool {
	last := l.Errors.LastRise()
	since := func(s measure.Series) float64 {
		return s[max(0, slices.IndexFunc(s, func(r measure.Reading) bool { return r.At >= last })-1):].Increase()
	}
	return last != 0 && last < l.Errors.Span().End && since(l.Reconciles)-since(l.Errors) >= l.Failures.keys()
}

// areOfReconciles reports whether anything ties the failures to a controller's work. Any server logs errors.
func (f Failures) areOfReconciles() bool {
	return f.Refused > 0 || slices.ContainsFunc(f.Logged, func(t measure.Tally) bool {
		return t.Key.Name != "" || slices.ContainsFunc(t.Lines, func(l *churnv1.LogLine) bool {
			return l.GetId() != "" || controllersWork.MatchString(l.GetMessage()+" "+l.GetError()) || lasting.MatchString(measure.ErrorText(l))
		})
	})
}

// keys returns how many keys are known to have failed.
func (f Failures) keys() float64 { return float64(max(1, len(f.Logged))) }

func (f Failures) loggedSpan() (span capture.Span) {
	for _, t := range f.Logged {
		span.Add(t.Lines[0].GetTimeUnixNano(), t.Lines[len(t.Lines)-1].GetTimeUnixNano())
	}
	return span
}

func quoted(text string) string {
	if text == "" {
		return ""
	}
	return ": " + text
}

var (
	// informerError is how client-go and controller-runtime report an informer that cannot fill its cache.
	informerError = regexp.MustCompile(`(?i)failed to (list|watch) \*|^failed to watch$|failed to get informer|if kind is a CRD`)
	// controllersWork are the words in which controllers log a pass.
	controllersWork = regexp.MustCompile(`(?i)reconcil|\bsync|requeu`)
	// lasting are the API server's refusals that no retry cures.
	lasting = regexp.MustCompile(`is forbidden|could not find the requested resource|no matches for kind|Unauthorized`)
)

// RetryPeriod returns the seconds between two failures of one key. With backoff it soon is long.
func (a *Account) RetryPeriod(l *Ledger) measure.Quantity {
	f := l.Failures
	if len(f.Logged) > 0 && f.Logged[0].Key.Name != "" {
		lines := f.Logged[0].Lines
		// With gaps that double, the last is as long as all the others together.
		later := measure.Tally{Lines: lines[len(lines)/2:]}
		earlier := measure.Tally{Lines: lines[:len(lines)/2+1]}
		silence := float64(a.Life.End-lines[len(lines)-1].GetTimeUnixNano()) / 1e9
		slows := later.Seconds() > earlier.Seconds()/threshold.Few || silence > later.Seconds()+threshold.TightPeriod
		if len(lines) < threshold.Retries || later.Rate() == 0 || slows {
			return measure.AtLeast(2*threshold.TightPeriod, measure.Log)
		}
		return measure.Exactly(1/later.Rate(), measure.Log)
	}
	if f.Count < threshold.Retries || !f.Counter.Steady() || !f.Counter.Even() {
		// Keys that back off together fail in waves.
		return measure.AtLeast(2*threshold.TightPeriod, measure.Metrics)
	}
	return l.Period
}
