package cause

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var recreateLoop = label{
	Cause: report.Cause{
		Name:        "recreate-loop",
		Title:       "re-creation loop",
		Explanation: "The operator deletes an object that differs from what it wants, and makes it again. A default, a webhook or another controller then changes the new one in the same way. Or somebody else deletes what a controller rightly keeps replacing.",
		Signature:   "One name has a new UID each time, or an owner's children keep being replaced as soon as they exist, and the owner does not change.",
		LookAlike:   "One re-creation after each outside edit of the owner, and Jobs on a schedule.",
		Fix:         "Compare only the fields that the operator sets, and update the object rather than replace it.",
		Mitigation: "Whatever uses the object keeps losing it. Scale the operator to zero while the object exists, " +
			"which leaves its other objects unmanaged.",
	},
	fits: loopOf(changes.Recreate),
	describe: func(f *Finding) {
		n := f.describeLoop()
		creations, editor := 0, ""
		var deletions changes.Side
		for _, side := range n.Sides() {
			switch side.Type() {
			case churnv1.Change_TYPE_ADDED:
				creations += side.Count
			case churnv1.Change_TYPE_MODIFIED:
				editor = side.Writer
			default:
				deletions = side
			}
		}
		f.Summary = recreations(n, creations)
		if editor != "" && !isByKubernetes(n) {
			f.Summary += fmt.Sprintf(", each time after `%s` sets %s", editor, prose.List(n.Fields))
			f.Fix = fmt.Sprintf("Tolerate what others put in %s: compare only the fields that the operator sets, and update rather than replace.", prose.List(n.Fields))
		}
		f.Summary += "."
		f.evidence("%d creations, and no edit of the owner to account for them", creations)
		if n.Renamed() && !isByKubernetes(n) {
			// A child that lives for a moment may still have done its work.
			f.atMost(report.Medium)
			f.Fix = "Have the code that makes them and the code that deletes them agree on how many there should be, " +
				"and on which of them count. Those that are not ready, or not yet in the cache, are often missed."
		}
		if !f.blamePodFailure(n) && !f.blameDisruption(n) && !f.blameDeleter(n, deletions) {
			f.blameWebhook(n)
		}
		f.support(n)
	},
}

func recreations(n *graph.Node, creations int) string {
	switch {
	case n.Renamed() && n.Members[0].Owner != nil:
		return fmt.Sprintf("The %s objects of %s are deleted and made again under fresh names, %d times in %.0f s", n.Kind(), n.Members[0].Owner, creations, n.Seconds())
	case len(n.Members) > 1:
		return fmt.Sprintf("%s are deleted and made again, %d times in all", subject(n), creations)
	case n.Rate() == 0:
		return fmt.Sprintf("%s was deleted and made again %d times", subject(n), creations)
	}
	return fmt.Sprintf("%s is deleted and made again %s times a second", subject(n), prose.Rate(float64(creations)/n.Seconds()))
}

// isByKubernetes reports whether one of Kubernetes' own controllers creates a flow's objects.
func isByKubernetes(n *graph.Node) bool {
	return slices.ContainsFunc(n.Managers(), convention.IsComponent)
}

// blamePodFailure says why the flow's Pods fail, and reports whether they do.
func (f *Finding) blamePodFailure(n *graph.Node) bool {
	failure := f.books.PodFailure(n)
	if failure == "" {
		return false
	}
	f.Summary += " The Pods fail" + because(failure)
	f.Fix = "Remove the reason for which the Pods fail. If the kubelet refuses them, correct the pod template's nodeName, requests, tolerations or security settings."
	f.Mitigation = "Scale the owner to zero, or keep its Pods off the node that refuses them. Then delete the failed Pods."
	return true
}

// blameDisruption says why Kubernetes itself evicts the flow's Pods, and reports whether it does.
func (f *Finding) blameDisruption(n *graph.Node) bool {
	for _, m := range n.Members {
		for path, field := range m.Fields {
			for _, d := range convention.Disruptions {
				if n.Kind() == "Pod" && strings.HasPrefix(path, "status") && strings.Contains(field.Latest, d.Reason) {
					f.Summary += " Kubernetes removes each because " + d.Why + "."
					f.Fix, f.Mitigation = d.Cure, "Scale the owner to zero until then. Its Pods do not get to run in any case."
					return true
				}
			}
		}
	}
	return false
}

// blameDeleter advises on objects that their creator only replaces, and reports whether they are such.
func (f *Finding) blameDeleter(n *graph.Node, deletions changes.Side) bool {
	var deleter measure.Client
	var audited bool
	if len(deletions.Steps) > 0 {
		// The kubelet only finishes a deletion that somebody else has asked for.
		requests := slices.DeleteFunc(match.Audited(f.books.Audit, n.Flow, deletions), func(r *measure.Requests) bool { return r.Manager == "kubelet" })
		deleter, audited = busiestClient(requests)
	}
	isCreator := slices.Contains(n.Managers(), deleter.Manager) || f.Process != nil && deleter.IsBy(f.Process)
	who := "whoever deletes them"
	switch {
	case audited && !isCreator:
		who = deleter.User
		if pod, ok := f.books.Inventory.PodOf(deleter.User, deleter.Pod); ok {
			who += " (" + pod.String() + ")"
		}
		f.Summary += fmt.Sprintf(" They are deleted by %s.", who)
		f.evidence("the audit log has the deletions under %s", deleter.User)
	case audited || !isByKubernetes(n):
		return false
	default:
		f.evidence("a deletion leaves no mark in the object, so only an audit log can name who deletes them")
	}
	f.Fix = fmt.Sprintf("Have %s leave these %s objects alone. %s is right to replace them.", who, n.Kind(), writer(n))
	f.Mitigation = fmt.Sprintf("Stop %s, or take away its right to delete them. Its other work stops too.", who)
	return true
}
