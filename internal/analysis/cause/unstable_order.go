package cause

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/report"
)

var unstableOrder = label{
	Cause: report.Cause{
		Name:  "unstable-order",
		Title: "unstable order",
		Explanation: "The operator builds a list, a string or a hash by ranging over a Go map, or over a List from the cache, which comes in a map's order. " +
			"Each reconcile gets a new order, the API server sees a change, and the change wakes the operator.",
		Signature: "The same items come back in a new order, or a hash cycles at random among a few values.",
		LookAlike: "One reordering, as after an upgrade.",
		Fix:       "Sort the items on a complete key before writing or hashing them, and skip the write when nothing changed.",
		Mitigation: "A restart does not help. Scale the operator to zero if its objects can go unmanaged for a while, or lower its CPU limit, " +
			"which slows its real work too.",
	},
	fits: loopOf(changes.Reorder),
	describe: func(f *Finding) {
		n := f.describeLoop()
		f.Summary = fmt.Sprintf("%s keeps rewriting %s of %s in a new order, %s.", writer(n), n.Fields[0], subject(n), often(n))
		if !f.inKubernetes() {
			f.Fix = fmt.Sprintf("Sort what goes into %s on a complete key, and skip the write when nothing changed.", n.Fields[0])
		}
		inLoop, all := counts(n)
		var example summary.Example
		if i := slices.IndexFunc(n.Steps(), func(s changes.Step) bool { return s.Field != nil }); i >= 0 {
			example = n.Steps()[i].Field.First
		}
		switch {
		case example.Items > 0:
			f.evidence("%d of %d changes hold the same %d items in a new order", inLoop, all, example.Items)
		case example.SameItems:
			f.evidence("%d of %d changes hold the same words in a new order", inLoop, all)
		default:
			f.atMost(report.Medium)
			f.Summary = fmt.Sprintf("%s keeps rewriting the hash in %s of %s, %s.", writer(n), n.Fields[0], subject(n), often(n))
			f.evidence("in %d of %d changes the hash returns to earlier values in no fixed order, as a hash of a map's items does", inLoop, all)
		}
		f.support(n)
	},
}
