package cause

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

const (
	// noopRate is where needless writes, a second, begin to matter: it is most of client-go's default budget of five.
	noopRate = 4
	// slowResync is, in seconds, the period of a key from which rewriting it is routine.
	slowResync = 12
	// writesPerChange is how many idempotent writes one real change may fairly bring: a few passes of a few writes.
	writesPerChange = 25
)

var noopWrites = detector{
	Cause: report.Cause{
		Name:  "noop-writes",
		Title: "writes that change nothing",
		Explanation: "The operator sends its desired state without comparing, or compares it with a live object that has the server's defaults. " +
			"The API server stores nothing and wakes nobody, but it authorises, admits and audits each request.",
		Signature:  "Four or more updates a second succeed and change nothing, and no real load accounts for them.",
		LookAlike:  "Idempotent writes under real load, or on a slow resync.",
		Fix:        "Compare before writing, on the fields that the operator sets (equality.Semantic.DeepDerivative, or a hash annotation).",
		Mitigation: "Raise the operator's resync interval or lower its client QPS, if it has flags for them. Its real work gets slower too.",
	},
	process: func(q *inquiry, p *process.Process) []*Finding {
		sites := p.Updates()
		sent, changed := q.updatesOf(p, sites), q.OwnChanges(p)
		c, source := p.Busiest(), q.explaining(p)
		if !q.Sight.Watched || sent-changed < noopRate || sent < 2*changed ||
			source == nil && (q.resyncsSlowly(p, c, sent) || sent < 5*changed || sent < writesPerChange*q.Load(p, c) || q.Blind() && !q.wakesNobody(p, c, sites)) {
			return nil
		}
		f := newFinding(p, c, report.High)
		f.Follows, f.Objects = source, q.rewritten(p, c)
		f.Summary = fmt.Sprintf("%s sends %s updates a second that change nothing", named(c), prose.Rate(sent-changed))
		if q.Audit.Known() && len(f.Objects) > 0 {
			f.Summary += ", to " + prose.List(kindsOf(f.Objects)) + " objects"
		}
		f.Summary += "."
		f.evidence("it sends %s updates a second, and at most %s changes a second are its own", prose.Rate(sent), prose.Rate(changed))
		if !p.Requests(nil).Known() && !q.Audit.Known() {
			f.atMost(report.Medium)
			f.evidence("a trace does not show the replies: if the updates are refused, this is an error-retry")
		}
		if q.Blind() {
			f.atMost(report.Medium)
			f.evidence("some may be real changes of kinds that were not watched")
		}
		f.setLine(q.Code, idleLine(p, sites, source))
		if source != nil {
			f.priced = true
			for _, s := range sites {
				f.Cores += p.Cores * p.Split.ShareOf(s.Nanos) * (sent - changed) / sent
			}
		}
		return []*Finding{f}
	},
}

// resyncsSlowly reports whether a controller's keys wait long between their passes, or may do.
func (q *inquiry) resyncsSlowly(p *process.Process, c *process.Controller, sent float64) bool {
	logged := process.LinesOf(c, p.Reconciled())
	keys, _ := q.Keys(c, logged)
	if c == nil {
		// Without a log to count the passes, each write may be one.
		return float64(keys)/cmp.Or(process.TotalRate(logged), sent) > slowResync
	}
	if c.Rate() == 0 || c.Saturated() && !c.OnTimer() {
		return false
	}
	unknown := keys == 0 && c.OnTimer() && !slices.ContainsFunc(q.Audit.By(p), func(w *scene.Writes) bool {
		return float64(w.Succeeded) > q.Audit.Seconds/slowResync+1
	})
	return c.Busy < neverResting && (unknown || float64(keys)/c.Rate() > slowResync)
}

// updatesOf returns the successful updates and patches a second, from the best signal that counts them.
func (q *inquiry) updatesOf(p *process.Process, sites []*process.Site) float64 {
	if sent := p.Requests(process.Succeeded, code.Put, code.Patch); sent.Known() {
		if !sent.Steady() {
			return 0
		}
		return sent.Rate()
	}
	var rate float64
	for _, w := range q.Audit.By(p) {
		if w.Verb == "update" || w.Verb == "patch" {
			rate += float64(w.Succeeded) / q.Audit.Seconds
		}
	}
	return cmp.Or(rate, p.TracedRate(sites))
}

// wakesNobody reports whether a loop on objects out of sight can be ruled out as the reason for the writes.
func (q *inquiry) wakesNobody(p *process.Process, c *process.Controller, sites []*process.Site) bool {
	if c != nil && !q.Unseen(p, c.Rate()) || c == nil && !q.Unseen(p, 1) {
		return true
	}
	// A Secret has no status, and a generated client names its resource.
	if q.Sight.Wide() && len(sites) > 0 && !slices.ContainsFunc(sites, func(s *process.Site) bool {
		return s.Reach != code.Status && (s.Resource == "" || s.Resource == "secrets")
	}) {
		return true
	}
	keys, _ := q.Keys(c, process.LinesOf(c, p.Reconciled()))
	return c != nil && timerExplains(p, c, paceOf(p, c, nil), keys)
}

// idleLine picks the busiest update that is not known to change something.
func idleLine(p *process.Process, sites []*process.Site, source *Finding) scene.Line {
	if source != nil && source.Churn != nil && source.Churn.Writer != nil {
		t := source.Churn.Writer
		if t.Tied {
			// Any of them may be the one that does change something.
			return scene.ByElimination(p, sites).Undecided(p)
		}
		if t.Site != nil && t.Proven && t.Fit.Marks < 2*t.Fit.Events {
			sites = slices.DeleteFunc(slices.Clone(sites), func(s *process.Site) bool { return s == t.Site })
		}
	}
	return scene.ByElimination(p, sites)
}

// rewritten returns the objects that a process keeps writing: by the audit log, else those that it reconciles.
func (q *inquiry) rewritten(p *process.Process, c *process.Controller) []report.Object {
	changes := map[inventory.Key]int{}
	for _, o := range q.History.Objects {
		changes[o.Key] = len(o.Events)
	}
	var objects []report.Object
	for _, w := range q.Audit.By(p) {
		key := inventory.Key{Kind: q.kindOfResource(w.Resource), Namespace: w.Namespace, Name: w.Name}
		listed := slices.ContainsFunc(objects, func(o report.Object) bool { return KeyOf(o) == key })
		if (w.Verb == "update" || w.Verb == "patch") && w.Succeeded > 2*changes[key]+2 && !listed && len(objects) < maxObjects {
			o := objectOf(key)
			o.Writers, o.Users = []string{w.Manager}, []string{w.User}
			objects = append(objects, o)
		}
	}
	if len(objects) == 0 && q.explaining(p) == nil {
		return q.reconciled(p, c, process.LinesOf(c, p.Reconciled()))
	}
	return objects
}
