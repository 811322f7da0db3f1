package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

var noisyTrigger = detector{
	Cause: report.Cause{
		Name:  "noisy-trigger",
		Title: "noisy trigger",
		Explanation: "Somebody else keeps changing an object in a way that means nothing: a heartbeat, a counter, a loop of their own. " +
			"The operator watches that object without a predicate, and makes a full pass each time.",
		Signature:  "Another writer's changes go nowhere, and the operator's passes follow them.",
		LookAlike:  "A real rollout, whose changes move on.",
		Fix:        "Add a predicate to that watch, so that only changes of the fields that the pass reads get through.",
		Mitigation: "Stop or slow the writer; the operator is its victim, and a restart does not help. What the writer is for stops with it.",
	},
	process: func(q *inquiry, p *process.Process) []*Finding {
		var found []*Finding
		for _, l := range q.Loops {
			i := slices.IndexFunc(l.Woken, func(w *scene.Woken) bool { return w.Process == p })
			if i < 0 || q.driving(p, l.Woken[i].Controller) != nil ||
				slices.ContainsFunc(found, func(f *Finding) bool { return f.controller == l.Woken[i].Controller }) {
				continue
			}
			// Where every pass fails, the failure is what needs fixing.
			if c := l.Woken[i].Controller; c != nil && c.Errors.Rate() > 0.9*c.Rate() {
				continue
			}
			found = append(found, q.noise(l, l.Woken[i]))
		}
		return found
	},
}

func (q *inquiry) noise(l *scene.Loop, w *scene.Woken) *Finding {
	f := newFinding(w.Process, w.Controller, report.High)
	f.describeChurn(q, l)
	f.setReconciler(q.Code)
	if !w.Locked() && len(w.Reasons) < 2 || l.Pattern == churn.Drift {
		f.atMost(report.Medium)
	}
	what := map[churn.Pattern]string{
		churn.Recreate: "only re-create it", churn.Duel: "go back and forth", churn.Flip: "go back and forth",
		churn.Reorder: "only reorder", churn.Clock: "move only a time", churn.Drift: "leave its spec and data as they were",
	}[l.Pattern]
	fields := cmp.Or(prose.List(l.Fields), "the whole")
	f.Summary = fmt.Sprintf("%s is woken %s by %s, who keeps changing %s of %s to no purpose.",
		named(w.Controller), often(l), writer(l), fields, subject(l))
	f.Fix = fmt.Sprintf("Add a predicate to the watch on %s that ignores changes of %s. Have the writer write only on a real change.", l.Kind(), fields)
	f.Loop = []string{cmp.Or(prose.List(writersOf(l)), "someone") + " writes " + l.Kind(), route(w.Process, l, w.Controller, nil), "pass"}
	steps, changes := counts(l)
	f.evidence("%d of %d changes %s", steps, changes, what)
	f.evidence("they wake this pod: %s", strings.Join(w.Reasons, "; "))
	f.noteFailures(w.Process, w.Controller, "its passes also fail, and these changes cut the backoff short")
	if l.Writer != nil {
		f.evidence("the writer is %s", l.Writer.Process.Name())
	}
	return f
}
