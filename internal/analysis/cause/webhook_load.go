package cause

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// admissionRate is the fewest needless admissions a second worth a report.
	admissionRate = 2
	// admissionsPerChange allows for a mutating and a validating call, and for a dry run or a retry.
	admissionsPerChange = 4
)

var webhookLoad = detector{
	Cause: report.Cause{
		Name:  "webhook-load",
		Title: "webhook loaded by another's writes",
		Explanation: "The API server calls admission webhooks for every write, also for one that changes nothing. " +
			"A webhook server so pays for another process's loop, and may never see the objects that churn.",
		Signature:  "Admission requests far outnumber the real changes of the objects admitted.",
		LookAlike:  "Admission of real changes.",
		Fix:        "Fix the caller, so that it writes only on a change. In the webhook, a matchCondition of `object != oldObject` skips such requests.",
		Mitigation: "Exclude the caller or its namespace from the webhook, by matchConditions or a selector. Its writes then go unchecked.",
	},
	process: func(q *inquiry, p *process.Process) []*Finding {
		rate, logged := q.Admissions(p), p.Tallies(churnv1.LogLine_KIND_ADMISSION)
		if rate < admissionRate || !q.Sight.Watched {
			return nil
		}
		hooks := q.Inventory.Webhooks(p.Pod)
		admitted := q.admitted(hooks, logged)
		real := 0.0
		for _, o := range admitted {
			for _, e := range o.Events {
				if e.IsProgress() {
					real += 1 / q.History.Seconds()
				}
			}
		}
		if rate < admissionsPerChange*real || q.admitsUnseen(hooks, logged) {
			return nil
		}
		f := newFinding(p, nil, report.High)
		f.Objects, f.Parts = loggedKeys(logged, ""), slices.DeleteFunc(p.Split.Work(), func(part code.Part) bool { return part.Kind == code.Pass })
		for i, o := range f.Objects {
			if o.Kind == "" && len(hooks) > 0 && len(hooks[0].Resources) == 1 {
				f.Objects[i].Kind = q.kindOfResource(hooks[0].Resources[0])
			}
		}
		caller := q.callerOf(f, hooks, logged, rate)
		if f.Follows != nil && f.Follows.Process == p {
			return nil
		}
		f.Summary = fmt.Sprintf("It serves %s admission requests a second for writes by %s that lead nowhere.", prose.Rate(rate), cmp.Or(caller, "an unknown caller"))
		f.evidence("%s admissions a second, and %s real changes a second of the objects admitted", prose.Rate(rate), prose.Rate(real))
		if len(hooks) > 0 {
			f.evidence("it serves the webhook %s of %s", hooks[0].Name, hooks[0].Configuration)
		}
		if caller == "" {
			f.atMost(report.Medium)
		}
		f.setBurn(q.Code, p.Split.In(f.Parts...))
		return []*Finding{f}
	},
}

func covers(hooks []inventory.Webhook, is func(resource string) bool) bool {
	return slices.ContainsFunc(hooks, func(h inventory.Webhook) bool {
		return slices.ContainsFunc(h.Resources, func(r string) bool { return r == "*" || is(r) })
	})
}

// admitted returns the changed objects that may have passed through a webhook server: by its log, else by its rules.
func (q *inquiry) admitted(hooks []inventory.Webhook, logged []process.Tally) []*churn.Object {
	names := map[inventory.Key]bool{}
	for _, t := range logged {
		names[t.Key] = true
	}
	return slices.DeleteFunc(slices.Clone(q.History.Objects), func(o *churn.Object) bool {
		if len(logged) > 0 {
			// An object with a generated name is admitted before it has one.
			return !names[o.Key] && !names[inventory.Key{Namespace: o.Namespace, Name: o.Name}] && !names[inventory.Key{Kind: o.Kind, Namespace: o.Namespace}] && !names[inventory.Key{}]
		}
		return len(hooks) > 0 && !covers(hooks, func(r string) bool { return r == o.Ref.GetResource() || inventory.IsResourceOf(r, o.Kind) })
	})
}

// admitsUnseen reports whether the admissions may be for real changes that were out of sight.
func (q *inquiry) admitsUnseen(hooks []inventory.Webhook, logged []process.Tally) bool {
	switch {
	case !q.Blind():
		return false
	case len(logged) > 0 && logged[0].Key.Kind != "":
		key := logged[0].Key
		outside := len(q.Sight.Namespaces) > 0 && !slices.Contains(q.Sight.Namespaces, key.Namespace)
		return outside || !q.Sight.Everything && !slices.Contains(q.Sight.Kinds, key.Kind) ||
			slices.ContainsFunc(q.Sight.Unwatched, func(r *churnv1.Coverage_Resource) bool { return inventory.IsResourceOf(r.GetResource(), key.Kind) })
	}
	return !q.Sight.Wide() || len(hooks) == 0 || covers(hooks, func(r string) bool { return r == "secrets" })
}

// callerOf names who loads a webhook server, and ties the finding to that process's own.
func (q *inquiry) callerOf(f *Finding, hooks []inventory.Webhook, logged []process.Tally, rate float64) string {
	var lines []*churnv1.LogLine
	for _, t := range logged {
		lines = append(lines, t.Lines...)
	}
	user := process.Commonest(lines, (*churnv1.LogLine).GetUser)
	for _, w := range q.Audit.Writes {
		if !covers(hooks, func(r string) bool { return r == w.Resource }) || user != "" && user != w.User || w.Total() < 3 {
			continue
		}
		if user = w.User; len(logged) == 0 && len(f.Objects) < maxObjects {
			f.Objects = append(f.Objects, objectOf(inventory.Key{Kind: q.kindOfResource(w.Resource), Namespace: w.Namespace, Name: w.Name}))
		}
	}
	for i := range f.Objects {
		if user != "" {
			f.Objects[i].Users = []string{user}
		}
	}
	for _, source := range q.found {
		p := source.Process
		if p == nil || user != "" && p.Pod.User != user || user == "" && p.Requests(nil, process.Writes...).Rate() < rate/admissionsPerChange {
			continue
		}
		if f.Follows = source; user == "" {
			f.atMost(report.Medium)
		}
		if p != f.Process {
			source.addVictim(f.Process)
		}
		return p.Name()
	}
	return user
}
