package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

var fieldFight = detector{
	Cause: report.Cause{
		Name:  "field-fight",
		Title: "field fight",
		Explanation: "Two writers, or two desired states inside one, disagree about a field. Each sees the other's value as drift " +
			"and puts its own back.",
		Signature: "A field goes A, B, A, again and again, and no outside change accounts for it.",
		LookAlike: "Writers on separate fields, one repair of drift, and numbers that rise and fall during a rollout or under an autoscaler.",
		Fix: "Give the field one owner. Leave it out of the desired state or carry the live value over, " +
			"or use server-side apply so that each writer sets only its own fields.",
		Mitigation: "Make one side leave the field alone, by its settings or by scaling it to zero. That side's other work stops too.",
	},
	loop: func(q *inquiry, l *scene.Loop) *Finding {
		f := q.writeLoop(l, churn.Duel, churn.Flip)
		if f == nil {
			return nil
		}
		steps, changes := counts(l)
		f.evidence("%d of %d changes take %s back and forth between the same values", steps, changes, l.Fields[0])
		if writers := writersOf(l); len(writers) > 1 {
			f.Summary = fmt.Sprintf("%s keep undoing each other's %s on %s, %s.", managers(writers), l.Fields[0], subject(l), often(l))
			side := "one of them"
			if l.Writer != nil && l.Writer.Named() {
				side = managers([]string{l.Writer.Manager})
			}
			f.Fix = fmt.Sprintf("Give %s one owner. In %s, leave it out of the desired state or carry the live value over, unless the other side is wrong to set it.", l.Fields[0], side)
			return f.support(l)
		}
		f.Summary = fmt.Sprintf("%s keeps flipping %s of %s between desired states, %s.", writer(l), l.Fields[0], subject(l), often(l))
		f.Fix = fmt.Sprintf("Work out one desired value for %s and write it once a pass. Look for two parts, or two owners, that build the same object.", l.Fields[0])
		f.Mitigation = "Change the owner's settings so that only one of the two states applies, or scale the operator to zero, which leaves its objects unmanaged."
		return f.support(l)
	},
}
