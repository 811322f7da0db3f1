package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var recreateLoop = detector{
	Cause: report.Cause{
		Name:  "recreate-loop",
		Title: "re-creation loop",
		Explanation: "The operator deletes an object that differs from what it wants, and makes it again. A default, a webhook " +
			"or another controller then changes the new one in the same way.",
		Signature: "One name has a new UID each time, or each child is replaced within two seconds, and the owner does not change.",
		LookAlike: "One re-creation after each outside edit of the owner, and Jobs on a schedule.",
		Fix:       "Compare only the fields that the operator sets, and update the object rather than replace it.",
		Mitigation: "Whatever uses the object keeps losing it. Scale the operator to zero while the object exists, " +
			"which leaves its other objects unmanaged.",
	},
	loop: func(q *inquiry, l *scene.Loop) *Finding {
		f := q.writeLoop(l, churn.Recreate)
		if f == nil {
			return nil
		}
		births, editor := 0, ""
		for _, side := range l.Sides() {
			switch side.Steps[0].GetType() {
			case churnv1.Change_TYPE_ADDED:
				births += len(side.Steps)
			case churnv1.Change_TYPE_MODIFIED:
				editor = side.Writer
			}
		}
		f.Summary = fmt.Sprintf("%s is deleted and made again %s times a second", subject(l), prose.Rate(l.Rate()*float64(births)/float64(len(l.Steps))))
		if l.Rate() == 0 {
			f.Summary = fmt.Sprintf("%s was deleted and made again %d times", subject(l), births)
		}
		if len(l.Members) > 1 {
			f.Summary = fmt.Sprintf("%s are deleted and made again, %d times in all", subject(l), births)
		}
		if l.Renamed {
			// A child that lives for a moment may still have done its work.
			f.atMost(report.Medium)
			f.Summary = fmt.Sprintf("The %s of %s is deleted and made again under a fresh name, %d times in %.0f s", l.Kind(), l.Members[0].Owner, births, l.Seconds())
		}
		if editor != "" {
			f.Summary += fmt.Sprintf(", each time after `%s` sets %s", editor, prose.List(l.Fields))
			f.Fix = fmt.Sprintf("Tolerate what others put in %s: compare only the fields that the operator sets, and update rather than replace.", prose.List(l.Fields))
		}
		f.Summary += "."
		f.evidence("%d creations, each with a new UID, and no edit of the owner to account for them", births)
		return f.support(l)
	},
}
