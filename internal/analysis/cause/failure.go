package cause

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// failingVerbs returns those of some verbs that get a fair part of the failures, or all if the counters do not tell.
func failingVerbs(p *measure.Process, failed measure.Outcome, verbs ...code.Verb) []code.Verb {
	all := p.Requests(failed, verbs...).Increase()
	return slices.DeleteFunc(slices.Clone(verbs), func(v code.Verb) bool {
		return p.Requests(failed, v).Increase() < threshold.Few*all
	})
}

// failingLine finds, among sites, the call that fails at about that rate. A failed
// reconcile returns at once, so in a trace it is the last call before the retry is queued.
func (f *Finding) failingLine(sites []*measure.Site, rate float64) match.Line {
	p := f.Process
	often := slices.DeleteFunc(slices.Clone(sites), func(s *measure.Site) bool { return p.TracedRate(s) < threshold.Few*rate })
	if len(often) > 0 {
		sites = often
	}
	last, retries := f.lastCalls()
	i := slices.IndexFunc(sites, func(s *measure.Site) bool { return float64(last[s.Stack]) >= threshold.Mostly*float64(retries) })
	if retries < threshold.Failures || i < 0 {
		return match.ByElimination(p, sites)
	}
	basis := fmt.Sprintf("the last call before %d of %d retries in the trace", last[sites[i].Stack], retries)
	return match.Line{Site: sites[i], Proven: true, Basis: basis}
}

// lastCalls counts, by site, the calls after which a worker queued a retry, and all such retries.
func (f *Finding) lastCalls() (last map[stacks.ID]int, retries int) {
	x, last := f.books.Code, map[stacks.ID]int{}
	requeuesAreRetries := f.ledger.Requeues < threshold.Few*f.ledger.Errors.Rate()
	for _, t := range f.Process.Traces {
		latest, calls := map[int64]stacks.ID{}, t.V.GetCalls()
		for _, w := range t.V.GetWakeups() {
			for ; len(calls) > 0 && calls[0].GetStartOffsetNano() < w.GetOffsetNano(); calls = calls[1:] {
				if site, ok := x.SiteOf(t.V.IDs[calls[0].GetStack()]); ok {
					latest[calls[0].GetGoroutine()] = site.Stack
				}
			}
			site := latest[w.GetGoroutine()]
			if site == 0 {
				continue
			}
			if wake := x.WakeOf(t.V.IDs[w.GetStack()]); wake == code.ByFailure || wake == code.ByRequeue && requeuesAreRetries {
				last[site]++
				retries++
				delete(latest, w.GetGoroutine())
			}
		}
	}
	return last, retries
}

// describeFailures fills in what error-retry and failing-reconcile share.
func (f *Finding) describeFailures() account.Failures {
	l, failures := f.ledger, f.ledger.Failures
	f.Objects = f.reconciled(failures.Logged)
	if l.Counted() {
		f.evidence("%.0f of %.0f reconciles failed in %.0f s", failures.Rate*l.Reconciles.Seconds(), l.Reconciles.Increase(), l.Reconciles.Seconds())
	}
	if codes := f.Process.StatusCodes(measure.Refused); failures.Refused >= 1 && len(codes) > 0 {
		f.evidence("%.0f API requests failed with %s", failures.Refused, prose.List(codes))
	} else if failures.Refused >= 1 {
		f.evidence("the audit log has %.0f of its requests refused", failures.Refused)
	}
	if keys := len(failures.Logged); keys > 0 && failures.Logged[0].Key.Name != "" {
		f.evidence("its log has %d errors for %s", measure.Lines(failures.Logged), prose.Count(keys, "key"))
	} else if keys > 0 {
		f.evidence("its log has %d errors", measure.Lines(failures.Logged))
	}
	if line := f.failedCall(); line.Site != nil {
		f.setLine(line)
	} else {
		f.setReconciler()
	}
	return failures
}

// failedCall finds the request that fails, if one does.
func (f *Finding) failedCall() match.Line {
	p, rate, text := f.Process, f.ledger.Failures.Rate, f.ledger.Failures.Text
	failed := measure.Outcome(measure.Refused)
	// Where reconciles fail and the only refusals are these, they are the failure.
	for _, status := range []string{"404", "409"} {
		fitsText := text == "" || absentOrPresent.MatchString(text)
		if p.Requests(failed).Rate() < threshold.Few*rate && p.Requests(measure.Is(status)).Rate() >= threshold.Most*rate && fitsText {
			failed = measure.Is(status)
		}
	}
	refused, verbs := p.Requests(failed), failingVerbs(p, failed, append([]code.Verb{code.Get}, measure.Writes...)...)
	byAPIServer := refused.Rate() >= threshold.Few*rate
	sites := slices.DeleteFunc(slices.Clone(p.Sites), func(s *measure.Site) bool {
		elsewhere := len(f.ledger.Parts) > 0 && !slices.Contains(f.ledger.Parts, s.Part)
		wrongVerb := !s.External && s.Verb != code.Unknown && !slices.Contains(verbs, s.Verb)
		return elsewhere || wrongVerb || refused.Known() && s.External == byAPIServer
	})
	// A status write after the failure only reports it.
	work := slices.DeleteFunc(slices.Clone(sites), func(s *measure.Site) bool { return s.WritesStatus() })
	if len(work) == 0 || strings.Contains(strings.ToLower(text), "status") {
		return f.failingLine(sites, rate)
	}
	reports := slices.DeleteFunc(sites, func(s *measure.Site) bool { return !s.WritesStatus() })
	line := f.failingLine(work, rate)
	line.Candidates, line.Proven = slices.Concat(line.Candidates, reports), line.Proven && len(reports) == 0
	return line
}

var absentOrPresent = regexp.MustCompile(`not found|could not find|already exists`)

// cures holds the API server's refusals, with what ends each. $1 and the like stand for the pattern's groups.
var cures = []struct {
	refusal *regexp.Regexp
	cure    string
}{
	{
		// An informer needs both rights, and is refused the first.
		regexp.MustCompile(`User \\?"([^"\\]+)\\?" cannot (?:list|watch) resource \\?"([^"\\]+)\\?" in API group \\?"([^"\\]*)`),
		"Grant $1 the rule `{apiGroups: [\"$3\"], resources: [$2], verbs: [list, watch]}`, or turn off the feature that needs it.",
	},
	{
		regexp.MustCompile(`User \\?"([^"\\]+)\\?" cannot (\w+) resource \\?"([^"\\]+)\\?" in API group \\?"([^"\\]*)`),
		"Grant $1 the rule `{apiGroups: [\"$4\"], resources: [$3], verbs: [$2]}`, or turn off the feature that needs it.",
	},
	{
		regexp.MustCompile(`violates PodSecurity \\?"([^"\\]+)`),
		"Give the pod template a securityContext that meets the Pod Security level $1, or relax the namespace's `pod-security.kubernetes.io/enforce` label.",
	},
	{regexp.MustCompile(`(?:exceeded|failed) quota: ([\w.-]+)`), "Raise the ResourceQuota $1, or make the objects fit it."},
	{regexp.MustCompile(`admission webhook \\?"([^"\\]+)\\?" denied`), "Change the object so that the webhook $1 admits it, or exempt it in that webhook's policy."},
	{regexp.MustCompile(`failed calling webhook \\?"([^"\\]+)`), "Bring the server of the webhook $1 back, or delete its configuration if it is left over."},
	{regexp.MustCompile(`conversion webhook for (\S+)`), "Bring back the conversion webhook for $1, which the kind's CustomResourceDefinition names."},
	{regexp.MustCompile(`could not find the requested resource|no matches for kind`), "Install the CustomResourceDefinition, in the version that the operator asks for."},
	{regexp.MustCompile(`because it is being terminated`), "Let the namespace's deletion finish, by clearing what holds it up."},
	{regexp.MustCompile(`is invalid: `), "Correct the field that the error names. An immutable one takes a new object."},
}

// cureFor returns what ends an error, if it is one of the API server's.
func cureFor(text string) string {
	for _, c := range cures {
		if groups := c.refusal.FindStringSubmatchIndex(text); groups != nil {
			return string(c.refusal.ExpandString(nil, c.cure, text, groups))
		}
	}
	return ""
}

// because ends a sentence with an error, if there is one.
func because(text string) string {
	if text == "" {
		return "."
	}
	return ": " + prose.Sentence(text)
}
