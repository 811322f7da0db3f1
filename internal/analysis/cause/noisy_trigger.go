package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
)

var noisyTrigger = label{
	Cause: report.Cause{
		Name:        "noisy-trigger",
		Title:       "noisy trigger",
		Explanation: "Somebody else keeps changing an object in a way that means nothing to the operator: a heartbeat, a leader lock, a counter. The operator watches that object without a predicate, and makes a full reconcile each time.",
		Signature:   "Another writer's changes go nowhere, most of the operator's reconciles follow them, and those cost something and change nothing.",
		LookAlike:   "A real rollout, whose changes move on.",
		Fix:         "Add a predicate to that watch, so that only changes of the fields that the reconcile reads get through.",
		Mitigation:  "Stop or slow the writer; the operator is its victim, and a restart does not help. What the writer is for stops with it.",
	},
	fits: only(account.Woken),
	describe: func(f *Finding) {
		n, wake, l := f.Symptom.Node, f.Symptom.Wake, f.ledger
		f.describeChanges(n)
		f.setReconciler()
		if wake.Witnesses&measure.Trace == 0 && len(wake.Reasons) < 2 || n.Pattern == changes.Drift {
			f.atMost(report.Medium)
		}
		fields := cmp.Or(prose.List(n.Fields), "the whole")
		f.Summary = fmt.Sprintf("%s is woken by %s, who changes %s of %s %s, and the reconciles achieve nothing.",
			named(l), writer(n), fields, subject(n), often(n))
		f.Loop = []string{cmp.Or(prose.List(writersOf(n)), "someone") + " writes " + n.Kind(), route(f.Process, n, l.Controller, nil), "reconcile"}
		inLoop, all := counts(n)
		f.evidence("%d of %d changes %s", inLoop, all, cmp.Or(noises[n.Pattern], "move only a time"))
		f.evidence("they wake this %s: %s", f.Process.Noun(), strings.Join(append(slices.Clip(wake.Reasons),
			fmt.Sprintf("%.0f%% of its %s reconciles a second have no other reason", 100*l.Share(account.Noise), prose.Rate(l.Rate))), "; "))
		if n.Writer != nil {
			f.evidence("the writer is %s", n.Writer.Process.Name())
		}
		f.adviseOnNoise(n, fields)
	},
}

var noises = map[changes.Pattern]string{
	changes.Fight: "go back and forth", changes.Flip: "go back and forth", changes.Reorder: "only reorder",
	changes.Drift: "leave its spec and data as they were",
}

func (f *Finding) adviseOnNoise(n *graph.Node, fields string) {
	filter := fmt.Sprintf("Add a predicate to the watch on %s that ignores changes of %s, or narrow the watch by label to the objects that the operator reads.", n.Kind(), fields)
	quieten := fmt.Sprintf("Have %s write %s only on a real change, or less often.", writer(n), fields)
	switch {
	case n.Role != convention.Ordinary && f.inKubernetes():
	case n.Role != convention.Ordinary:
		f.Fix = filter
		f.Mitigation = "Leave the writer alone: these writes show that it is alive, and it is taken for dead without them."
		if n.Members[0].Namespace != "" {
			f.Mitigation += " Limit the operator to fewer namespaces if it has a flag for that."
		}
	case f.inKubernetes():
		f.Fix, f.Mitigation = quieten, "Stop or slow the writer. What it is for stops with it."
	default:
		f.Fix = filter + " " + quieten
	}
}
