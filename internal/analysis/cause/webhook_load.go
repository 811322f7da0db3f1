package cause

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var webhookLoad = label{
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
	fits: only(account.Admitting),
	describe: func(f *Finding) {
		s, hooks := f.Symptom, f.books.Inventory.Webhooks(f.Process.Pod)
		f.listAdmitted(hooks)
		f.Summary = admissions(s.Rate, cmp.Or(f.caller, "an unknown caller"))
		f.evidence("%s admissions a second, and %s real changes a second of the objects admitted", prose.Rate(s.Rate), prose.Rate(s.Share*s.Rate))
		if len(hooks) > 0 {
			f.evidence("it serves the webhook %s of %s", hooks[0].Name, hooks[0].Configuration)
		}
		if f.caller == "" {
			f.atMost(report.Medium)
		}
		f.setBurn()
	},
}

func admissions(rate float64, caller string) string {
	return fmt.Sprintf("It serves %s admission requests a second for writes by %s that lead nowhere.", prose.Rate(rate), caller)
}

// listAdmitted sets the objects and who writes them: by the webhook's log, else by the audit log.
func (f *Finding) listAdmitted(hooks []inventory.Webhook) {
	logged := f.Process.Tallies(churnv1.LogLine_KIND_ADMISSION)
	var lines []*churnv1.LogLine
	for _, t := range logged {
		lines = append(lines, t.Lines...)
	}
	var kind string
	if len(hooks) > 0 && len(hooks[0].Resources) == 1 {
		kind = f.kindOfResource(hooks[0].Resources[0])
	}
	f.Objects, f.caller = loggedKeys(logged, kind), measure.Commonest(lines, (*churnv1.LogLine).GetUser)
	for _, r := range f.books.Audit.Requests {
		admitted := slices.ContainsFunc(hooks, func(h inventory.Webhook) bool { return h.Covers(func(name string) bool { return name == r.Resource }) })
		if !admitted || !r.Writes() && !r.DryRun || cmp.Or(f.caller, r.User) != r.User || r.Total() < threshold.Failures {
			continue
		}
		if f.caller = r.User; len(logged) == 0 && len(f.Objects) < maxObjects {
			f.Objects = append(f.Objects, objectOf(inventory.Key{Kind: f.kindOfResource(r.Resource), Namespace: r.Namespace, Name: r.Name}))
		}
	}
	for i := range f.Objects {
		if f.caller != "" {
			f.Objects[i].Users = []string{f.caller}
		}
	}
}

// findCaller links a loaded webhook to the finding in the process that loads it.
func (f *Finding) findCaller(found []*Finding) {
	if f.Symptom.Kind != account.Admitting {
		return
	}
	for _, source := range found {
		if source.Process == nil || source.Process == f.Process || source.Symptom.Kind == account.Admitting {
			continue
		}
		writes := source.account.Traffic.Writes.Min + source.account.Traffic.Refusals.Min
		writesEnough := writes*threshold.AdmissionsPerChange >= f.Symptom.Rate
		if source.Process.Pod.User == f.caller && f.caller != "" || f.caller == "" && writesEnough {
			f.Follows, f.Summary = source, admissions(f.Symptom.Rate, source.Process.Name())
			if !slices.Contains(source.Victims, f.Process.Name()) {
				source.Victims = append(source.Victims, f.Process.Name())
			}
			return
		}
	}
}
