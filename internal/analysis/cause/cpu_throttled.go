package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/report"
)

var cpuThrottled = label{
	Cause: report.Cause{
		Name:  "cpu-throttled",
		Title: "pinned at its CPU limit",
		Explanation: "The container uses all that its limit allows, and the kernel stops it for the rest of each period. " +
			"Reconciles, probes and lease renewals all wait.",
		Signature:  "Most of the scheduler's periods are throttled or, without those counters, use stays at the limit.",
		LookAlike:  "Brief bursts that touch the limit.",
		Fix:        "Raise or remove the CPU limit where it is set, and keep a request that matches the real use.",
		Mitigation: "Raise the limit at its source. That restarts the pod, and lets any loop in it run faster.",
	},
	fits: only(account.Throttled),
	describe: func(f *Finding) {
		p := f.Process
		f.Summary = "It is pinned at its CPU limit"
		if limit := p.Pod.LimitCores; limit > 0 {
			source := f.books.Inventory.LimitSource(p.Pod)
			f.Summary += fmt.Sprintf(" of %.0fm, which comes from %s", 1000*limit, source.Where)
			f.Fix = fmt.Sprintf("Raise or remove the CPU limit that comes from %s, and keep a request that matches the real use.", source.Where)
			f.Objects = []report.Object{objectOf(source.Object)}
			if f.Objects[0].Fields = []string{source.Field}; source.Object != p.Pod.Workload {
				f.Objects = append(f.Objects, objectOf(p.Pod.Workload))
			}
		}
		f.Summary += "."
		if throttled, periods := p.Throttling(); periods.Known() {
			f.evidence("%.0f of %.0f scheduler periods were throttled, at %.2f cores", throttled.Increase(), periods.Increase(), p.Cores.Min)
		} else {
			f.evidence("it uses %.2f of %.2f cores all the time; the throttling counters were not readable", p.Cores.Min, p.Pod.LimitCores)
		}
		f.setBurn()
	},
}
