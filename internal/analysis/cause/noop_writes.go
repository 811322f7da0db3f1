package cause

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
)

var noopWrites = label{
	Cause: report.Cause{
		Name:  "noop-writes",
		Title: "writes that change nothing",
		Explanation: "The operator sends its desired state without comparing, or compares it with a live object that has the server's defaults. " +
			"The API server stores nothing and wakes nobody, but it authorises, admits and audits each request.",
		Signature:  "Several updates a second change nothing, or requests create what exists or delete what does not, and no real load accounts for them.",
		LookAlike:  "Idempotent writes under real load, or on a slow resync that leaves the client requests to spare.",
		Fix:        "Compare before writing, on the fields that the operator sets (equality.Semantic.DeepDerivative, or a hash annotation).",
		Mitigation: "Raise the operator's resync interval or lower its client QPS, if it has flags for them. Its real work gets slower too.",
	},
	fits: only(account.Rewriting),
	describe: func(f *Finding) {
		a, p := f.account, f.Process
		if a.IsMostlyMoot() {
			f.describeMootWrites()
			return
		}
		f.Objects = f.rewritten()
		f.Summary = fmt.Sprintf("%s sends %s updates a second that change nothing", named(f.ledger), prose.Rate(f.Symptom.Rate))
		if len(f.Objects) > 0 {
			f.Summary += ", to " + prose.List(kindsOf(f.Objects)) + " objects"
		} else {
			f.Objects = f.reconciled(f.ledger.Logged())
		}
		f.Summary += "."
		f.evidence("it sends %s updates a second, and at most %s changes a second are its own", prose.Rate(a.Traffic.Updates.Min), prose.Rate(a.OwnChanges.Max()))
		if p.WaitsForRateLimiter() {
			f.evidence("they use up its client's rate limit, so its real work waits too")
			f.Mitigation = "Raise the operator's resync interval, if it has a flag for that. Drift is then noticed later."
		}
		if f.books.Blind(p) {
			f.atMost(report.Medium)
			f.evidence("some may be real changes of kinds that were not watched")
		}
		f.setLine(match.ByElimination(p, p.UpdateSites()))
	},
}

func (f *Finding) describeMootWrites() {
	p := f.Process
	verb, what := code.Post, "create what exists"
	if p.Requests(measure.Is("404"), code.Delete).Rate() > p.Requests(measure.Is("409"), code.Post).Rate() {
		verb, what = code.Delete, "delete what does not exist"
	}
	if !p.Requests(nil).Known() {
		what = "create what exists, or to delete what does not"
	}
	f.Objects = f.reconciled(f.ledger.Logged())
	f.Summary = fmt.Sprintf("%s asks %s times a second to %s.", named(f.ledger), prose.Rate(f.Symptom.Rate), what)
	f.Fix = "Look the object up in the cache first, and send the request only if it would do something."
	f.evidence("the API server answers those requests with 409 or 404, and %s changes a second could have asked for them", prose.Rate(f.ledger.OutsideChanges()))
	f.setLine(match.ByElimination(p, slices.DeleteFunc(slices.Clone(p.Sites), func(s *measure.Site) bool { return s.Verb != verb })))
}

// rewritten returns the objects that the audit log shows the process to write far more often than they change.
func (f *Finding) rewritten() (objects []report.Object) {
	for _, r := range f.books.Audit.By(f.Process) {
		key := inventory.Key{Kind: f.kindOfResource(r.Resource), Namespace: r.Namespace, Name: r.Name}
		changed := 0
		if o := f.books.History.Get(key); o != nil {
			changed = o.Count
		}
		listed := slices.ContainsFunc(objects, func(o report.Object) bool { return KeyOf(o) == key })
		if r.Writes() && r.Updates() && r.Succeeded > 2*(changed+1) && !listed {
			o := objectOf(key)
			o.Writers, o.Users = []string{r.Manager}, []string{r.User}
			if objects = append(objects, o); len(objects) == maxObjects {
				break
			}
		}
	}
	return objects
}
