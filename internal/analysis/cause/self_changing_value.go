package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
)

var selfChangingValue = label{
	Cause: report.Cause{
		Name:  "self-changing-value",
		Title: "self-changing value",
		Explanation: "Every reconcile writes something that is new by its nature: the time of day, a counter, a duration, a resourceVersion, " +
			"a message with a request ID. The write is a change, and the change starts the next reconcile.",
		Signature: "The operator's own writes move only such a value, nobody else started them, and its worker hardly rests.",
		LookAlike: "Leases, heartbeats in an object's status that come on a timer, and a count that moves towards a total.",
		Fix:       "Keep the old value unless something else changed too, and skip the write when nothing did.",
		Mitigation: "A restart does not help. Pause the objects if the operator has an annotation for that, or scale it to zero; " +
			"either leaves them unmanaged.",
	},
	fits: loopOf(changes.Clock, changes.Drift),
	describe: func(f *Finding) {
		n := f.describeLoop()
		what := "the current time"
		if n.Pattern == changes.Drift {
			// A value that moves on may be progress that we cannot read.
			what = "a new value"
			f.atMost(report.Medium)
		}
		f.Summary = fmt.Sprintf("%s keeps writing %s to %s of %s, %s.", writer(n), what, n.Fields[0], subject(n), often(n))
		if !f.inKubernetes() {
			f.Fix = fmt.Sprintf("Keep the old %s unless something else changed too, and skip the write when nothing did.", n.Fields[0])
		}
		if f.Fix != "" && n.InStatus() {
			f.Fix += " A GenerationChangedPredicate on the watch also breaks the loop."
		}
		inLoop, all := counts(n)
		f.evidence("%d of %d changes move only %s, and no outside change comes before them", inLoop, all, prose.List(n.Fields))
		// A webhook's change is put down to the writer, whose own update may have changed nothing.
		if names, proven := f.mutators(n); proven && !n.InStatus() {
			f.blameWebhook(n)
			f.Fix = fmt.Sprintf("If MutatingWebhookConfiguration %s sets %s, have it keep the old value on an update. ", prose.List(names), n.Fields[0]) + f.Fix
		}
		f.support(n)
	},
}
