package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
)

var busyLoop = label{
	Cause: report.Cause{
		Name:  "busy-loop",
		Title: "busy loop",
		Explanation: "A goroutine loops without blocking: a select with a default, a receive from a closed watch channel, " +
			"a retry with no sleep. No reconcile runs and no metric moves but the CPU's.",
		Signature:  "One goroutine that works on no object uses much CPU and never waits, with no events behind it.",
		LookAlike:  "The burst of a start-up sync, which ends.",
		Fix:        "Make the loop block: drop the select's default, return or reconnect when the channel closes, and sleep between retries.",
		Mitigation: "Restart the pod. That helps until whatever set the loop off happens again, and it loses the evidence, so keep this capture.",
	},
	fits: only(account.Spinning),
	describe: func(f *Finding) {
		p := f.Process
		if len(f.Symptom.Parts) == 0 {
			f.Summary = fmt.Sprintf("It uses %.2f cores outside any reconcile, with nothing to react to.", f.Cores)
			f.evidence("the CPU use does not fall, with %s reconciles and %s API requests a second", prose.Rate(p.ReconcileRate()), prose.Rate(p.Requests(nil).Rate()))
			if allocated := p.Allocations(); allocated.Known() {
				f.evidence("it allocates %.1f MB a second", allocated.Rate()/1e6)
			}
			return
		}
		part := f.Symptom.Parts[0]
		f.setBurn()
		f.Summary, f.Identity = fmt.Sprintf("A goroutine spins in %s, with nothing to react to.", f.where()), part.Function
		f.evidence("%s has %.0f%% of the CPU samples, and the CPU use does not fall", part, 100*p.Split.Share(part))
		if p.TellsRunnable() {
			f.evidence("it is running or ready to in %.0f%% of %d goroutine profiles", 100*p.Runnable(part), len(p.Goroutines))
		}
		if len(p.Controllers) > 0 {
			f.evidence("the controllers reconcile %s times a second", prose.Rate(p.ReconcileRate()))
		}
	},
}
