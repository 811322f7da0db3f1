package cause

import (
	"cmp"
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/report"
)

var runawayCreate = label{
	Cause: report.Cause{
		Name:  "runaway-create",
		Title: "runaway creation",
		Explanation: "The operator makes a child under a generated name and does not find it again: its selector, its namespace " +
			"or its cache misses it. The new child wakes it, and it makes another.",
		Signature: "One owner's children grow without bound under fresh names, while the owner does not change.",
		LookAlike: "Jobs, rollouts and scale-ups, which have an end, and a webhook's one report for each admission.",
		Fix:       "Give the child a name that follows from its owner's, so that a second Create fails, and check the labels by which the reconcile looks for it.",
		Mitigation: "This fills etcd, so act now: scale the operator to zero, or set a ResourceQuota on the count of that kind, " +
			"which also blocks rightful ones. Then delete the surplus.",
	},
	fits: loopOf(changes.Runaway),
	describe: func(f *Finding) {
		n := f.describeLoop()
		owner := n.Members[0].Owner
		f.Summary = fmt.Sprintf("%s keeps creating %s objects under fresh names, %s", writer(n), n.Kind(), often(n))
		if owner != nil {
			f.Summary += ", for " + owner.String()
		}
		f.Summary += "."
		f.evidence("%d were created in %.0f s with no sign of an end, most are still there, and no edit of an owner asks for them", n.Count, n.Seconds())
		if owner != nil && f.books.Inventory.Get(owner.Key) == nil {
			f.atMost(report.Medium)
			f.evidence("the owner itself was not captured: if its spec asks for this many, this is a scale-up")
		}
		if isByKubernetes(n) {
			f.adviseOnBuiltInRunaway(n)
		} else {
			f.blameWebhook(n)
		}
		f.support(n)
	},
}

// adviseOnBuiltInRunaway says why one of Kubernetes' own controllers does not count the children that it made.
func (f *Finding) adviseOnBuiltInRunaway(n *graph.Node) {
	f.Mitigation = fmt.Sprintf("This fills etcd, so act now: pause or scale down the owner, or set a ResourceQuota on the count of %s objects. Then delete the surplus.", n.Kind())
	if f.blamePodFailure(n) {
		return
	}
	webhook, proven := f.blameWebhook(n)
	if proven {
		f.Summary += fmt.Sprintf(" %s changes each one, so its owner does not know it again.", webhook)
	}
	f.Fix = fmt.Sprintf("Kubernetes knows a %s by its labels and template, so something changes those as it is created. Have %s leave alone %[1]s objects that have an owner, or make the same change to the owner.",
		n.Kind(), cmp.Or(webhook, "the mutating webhook or policy that does it"))
}
