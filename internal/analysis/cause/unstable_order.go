package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

var unstableOrder = detector{
	Cause: report.Cause{
		Name:  "unstable-order",
		Title: "unstable order",
		Explanation: "The operator builds a list, a string or a hash by ranging over a Go map, or over a cache's List, which is one. " +
			"Each pass gets a new order, the API server sees a change, and the change wakes the operator.",
		Signature: "The same items come back in a new order, or a hash cycles at random among a few values.",
		LookAlike: "One reordering, as after an upgrade.",
		Fix:       "Sort the items on a complete key before writing or hashing them, and skip the write when nothing changed.",
		Mitigation: "A restart does not help. Scale the operator to zero if its objects can go unmanaged for a while, or lower its CPU limit, " +
			"which slows its real work too.",
	},
	loop: func(q *inquiry, l *scene.Loop) *Finding {
		f := q.writeLoop(l, churn.Reorder)
		if f == nil {
			return nil
		}
		f.Summary = fmt.Sprintf("%s keeps rewriting %s of %s in a new order, %s.", writer(l), l.Fields[0], subject(l), often(l))
		f.Fix = fmt.Sprintf("Sort what goes into %s on a complete key, and skip the write when nothing changed.", l.Fields[0])
		steps, changes := counts(l)
		switch before, after := l.Steps[0].Field.GetBefore(), l.Steps[0].Field.GetAfter(); {
		case after.GetItemCount() > 0:
			f.evidence("%d of %d changes hold the same %d items in a new order", steps, changes, after.GetItemCount())
		case before.GetUnorderedHash() == after.GetUnorderedHash():
			f.evidence("%d of %d changes hold the same words in a new order", steps, changes)
		default:
			f.atMost(report.Medium)
			f.Summary = fmt.Sprintf("%s keeps rewriting the hash in %s of %s, %s.", writer(l), l.Fields[0], subject(l), often(l))
			f.evidence("in %d of %d changes the hash returns to earlier values in no fixed order, as a hash of a map's items does", steps, changes)
		}
		return f.support(l)
	},
}
