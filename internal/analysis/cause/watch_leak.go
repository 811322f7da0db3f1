package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
)

var watchLeak = label{
	Cause: report.Cause{
		Name:  "watch-leak",
		Title: "watches that pile up",
		Explanation: "The operator starts a watch, an informer or an event handler again and again, and never stops the old ones. " +
			"Each of them takes in every event, so its CPU and memory, and the API server's load, grow until it is restarted.",
		Signature:  "The goroutines of watches or handlers grow in number all through the capture, and no new objects need them.",
		LookAlike:  "The informers of a start-up, or of new namespaces and kinds, and watches that are stopped when they are done.",
		Fix:        "Start each watch and handler once, when the operator is set up. Where one is replaced, stop the old one first.",
		Mitigation: "Restart the pod. That helps until as many have piled up again, and it loses the evidence, so keep this capture.",
	},
	fits: only(account.Leaking),
	describe: func(f *Finding) {
		leak := f.Symptom.Leak
		f.Identity = leak.What
		f.Summary = fmt.Sprintf("Its %s pile up: it went from %.0f to %.0f of them in %s.", leak.What, leak.Count.First(), leak.Count.Last(), prose.Seconds(leak.Count.Seconds()))
		f.evidence("their goroutines grow in number through %d goroutine profiles", len(leak.Count))
		if leak.Copies > 0 {
			f.evidence("it takes in %.0f watch events for each change in the cluster", leak.Copies)
		}
	},
}
