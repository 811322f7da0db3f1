package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
)

var misappliedLimit = label{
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
	fits: only(account.MisplacedLimit),
	describe: func(f *Finding) {
		m := f.Symptom.Limit
		source := objectOf(m.Subscription.Key())
		source.Fields = []string{"spec.config.resources", "spec.config.selector"}
		f.Objects, f.Identity, f.Namespace = []report.Object{source}, m.Subscription.Key().String(), source.Namespace
		var names []string
		for _, d := range m.Deployments {
			hit := objectOf(d.Key())
			hit.Fields = []string{"spec.template.spec.containers[*].resources"}
			f.Objects, names = append(f.Objects, hit), append(names, d.Meta.Name)
		}
		f.Summary = fmt.Sprintf("The limits of %s (%s) reached Deployment %s, which its selector excludes.", m.Subscription.Key(), m.Limits, prose.List(names))
		f.evidence("the selector is `%s`; it picks %d Deployments and excludes %d, whose containers all have its limits", m.Selector, m.Selected, len(m.Deployments))
	},
}
