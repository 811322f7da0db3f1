package cause

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
)

var misappliedLimit = detector{
	Cause: report.Cause{
		Name:  "misapplied-limit",
		Title: "limit on the wrong workload",
		Explanation: "OLM copies a Subscription's spec.config.resources to every container of every Deployment that the operator installs. " +
			"It does not apply spec.config.selector, so Deployments that the selector excludes get the limits too.",
		Signature:  "A Deployment has a Subscription's limits in place of its own, though the selector excludes it.",
		LookAlike:  "A Subscription without a selector, which is meant for all.",
		Fix:        "Do not rely on spec.config.selector: set each Deployment's resources in the ClusterServiceVersion, or choose values that suit them all.",
		Mitigation: "Remove spec.config.resources from the Subscription, or set values that suit every Deployment. Either restarts all the operator's pods.",
	},
	cluster: func(q *inquiry) []*Finding {
		var found []*Finding
		for _, m := range q.Inventory.MisappliedLimits() {
			near := func(p *process.Process) bool { return p.Target.GetNamespace() == m.Subscription.Meta.Namespace }
			if !q.Narrowed || slices.ContainsFunc(q.Processes, near) {
				found = append(found, q.misapplied(m))
			}
		}
		return found
	},
}

func (q *inquiry) misapplied(m inventory.Misapplied) *Finding {
	f := newFinding(nil, nil, report.High)
	source := objectOf(m.Subscription.Key())
	source.Fields = []string{"spec.config.resources", "spec.config.selector"}
	f.Objects, f.Identity, f.priced, f.limit = []report.Object{source}, m.Subscription.Key().String(), true, true
	var names []string
	for _, d := range m.Deployments {
		hit := objectOf(d.Key())
		hit.Fields = []string{"spec.template.spec.containers[*].resources"}
		f.Objects, names = append(f.Objects, hit), append(names, d.Meta.Name)
		for _, p := range q.Processes {
			if p.Pod.Workload == d.Key() && f.Process == nil {
				f.Process = p
			}
		}
	}
	f.Namespace = source.Namespace
	f.Summary = fmt.Sprintf("The limits of %s (%s) reached Deployment %s, which its selector excludes.", m.Subscription.Key(), m.Limits, prose.List(names))
	f.evidence("the selector is `%s`; it picks %d Deployments and excludes %d, whose containers all have its limits", m.Selector, m.Selected, len(m.Deployments))
	return f
}
