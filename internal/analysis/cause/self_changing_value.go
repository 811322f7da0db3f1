package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

var selfChangingValue = detector{
	Cause: report.Cause{
		Name:  "self-changing-value",
		Title: "self-changing value",
		Explanation: "Every pass writes something that is new by its nature: the time of day, a counter, a duration, a resourceVersion, " +
			"a message with a request ID. The write is a change, and the change starts the next pass.",
		Signature: "The operator's own writes move only such a value, nobody else started them, and its worker hardly rests.",
		LookAlike: "Leases, heartbeats on a timer that do not wake their writer, and a count that moves towards a total.",
		Fix:       "Keep the old value unless something else changed too, and skip the write when nothing did.",
		Mitigation: "A restart does not help. Pause the objects if the operator has an annotation for that, or scale it to zero; " +
			"either leaves them unmanaged.",
	},
	loop: func(q *inquiry, l *scene.Loop) *Finding {
		f := q.writeLoop(l, churn.Clock, churn.Drift)
		if f == nil {
			return nil
		}
		what := "the current time"
		if l.Pattern == churn.Drift {
			// A value that moves on may be progress that we cannot read.
			what = "a new value"
			f.atMost(report.Medium)
		}
		f.Summary = fmt.Sprintf("%s keeps writing %s to %s of %s, %s.", writer(l), what, l.Fields[0], subject(l), often(l))
		f.Fix = fmt.Sprintf("Keep the old %s unless something else changed too, and skip the write when nothing did.", l.Fields[0])
		if l.InStatus() {
			f.Fix += " A GenerationChangedPredicate on the watch also breaks the loop."
		}
		steps, changes := counts(l)
		f.evidence("%d of %d changes move only %s, and no outside change comes before them", steps, changes, prose.List(l.Fields))
		return f.support(l)
	},
}
