package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

var runawayCreate = detector{
	Cause: report.Cause{
		Name:  "runaway-create",
		Title: "runaway creation",
		Explanation: "The operator makes a child under a generated name and does not find it again: its selector, its namespace " +
			"or its cache misses it. The new child wakes it, and it makes another.",
		Signature: "One owner's children grow without bound under fresh names, while the owner does not change.",
		LookAlike: "Jobs, rollouts and scale-ups, which have an end, and a webhook's one report for each admission.",
		Fix:       "Give the child a name that follows from its owner's, so that a second Create fails, and check the labels by which the pass looks for it.",
		Mitigation: "This fills etcd, so act now: scale the operator to zero, or set a ResourceQuota on the count of that kind, " +
			"which also blocks rightful ones. Then delete the surplus.",
	},
	loop: func(q *inquiry, l *scene.Loop) *Finding {
		f := q.writeLoop(l, churn.Runaway)
		if f == nil {
			return nil
		}
		f.Summary = fmt.Sprintf("%s keeps creating %s objects under fresh names, %s a second", writer(l), l.Kind(), prose.Rate(l.TotalRate()))
		if owner := l.Members[0].Owner; owner != nil {
			f.Summary += ", for " + owner.String()
		}
		f.Summary += "."
		f.evidence("%d were created in %.0f s with no sign of an end, most are still there, and no edit of an owner asks for them", len(l.Steps), l.Seconds())
		if owner := l.Members[0].Owner; owner != nil && q.Inventory.Get(owner.Key) == nil {
			f.atMost(report.Medium)
			f.evidence("the owner itself was not captured: if its spec asks for this many, this is a scale-up")
		}
		return f.support(l)
	},
}
