package analysis

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

const (
	// passesPerChange is how many passes one real change may fairly bring, with its echoes.
	passesPerChange = 5
	// notable is the CPU, in cores, that must have a reason before its process is called healthy.
	notable = 0.2
	// busyRate is the passes or requests a second that must have one too.
	busyRate = 5
	// restingCores is more than leader election and idle watches use, and less than a few requests a second.
	restingCores = 0.005
	// briefLife is, in seconds, too short a look at a process to call it healthy.
	briefLife = 10
)

// judge returns the verdict on one process, and why.
func (a *analysis) judge(p *process.Process) (report.Verdict, string) {
	if len(a.findingsOf(p.Process)) > 0 {
		return report.Unhealthy, ""
	}
	if slices.ContainsFunc(a.findings, func(f *cause.Finding) bool { return f.Involves(p) }) {
		return report.Inconclusive, "is caught up in another's loop"
	}
	passes, counted := p.Passes()
	switch {
	case !p.HasCores && !counted:
		return report.Inconclusive, "has neither a CPU profile nor two dated scrapes of its metrics"
	case a.glimpsedBeforeItEnded(p):
		return report.Inconclusive, "gave signals for only the first seconds of the capture"
	case p.Idle() && (counted || len(p.Traces) > 0 || a.Sight.Wide() && !a.mayWriteUncounted(p)):
		return report.Healthy, "is idle"
	case !a.Sight.Watched:
		return report.Inconclusive, fmt.Sprintf("uses %.2f cores, and without watch events nothing tells what wakes it", p.Cores)
	}
	if part, ok := a.maySpin(p); ok {
		return report.Inconclusive, fmt.Sprintf("spends nearly all its %.2f cores in %s, outside any pass: on a crowded node, a busy loop gets no more", p.Cores, part)
	}
	if reason := a.reasonToWork(p); reason != "" {
		return report.Healthy, reason
	}
	if a.mayWriteUncounted(p) && a.Sight.Wide() {
		return report.Inconclusive, "is not at rest, and nothing counts its requests: writes that change nothing would look like this"
	}
	if c := a.poller(p); c != nil {
		return report.Inconclusive, fmt.Sprintf("makes %s passes a second on a timer, which is polling if it has under %.0f objects, and nothing counts those", prose.Rate(c.Rate()), scene.TightPeriod*c.Rate())
	}
	if a.Unseen(p, max(passes, 1)) && (passes >= 1 || !counted || p.Requests(nil, process.Writes...).Rate() >= 1 || p.Cores >= notable) {
		return report.Inconclusive, "is busy, and what wakes it may lie outside what was watched"
	}
	if p.AlwaysWriting() {
		return report.Inconclusive, "is sending writes all the time, and no change accounts for them"
	}
	if rate := p.TracedRate(p.Sites); !counted && rate >= busyRate {
		return report.Inconclusive, fmt.Sprintf("sends %s requests a second, and no change accounts for them", prose.Rate(rate))
	}
	if p.Cores >= notable || passes >= busyRate {
		return report.Inconclusive, fmt.Sprintf("uses %.2f cores, and no change, timer or known fault accounts for that", p.Cores)
	}
	return report.Healthy, "does little, and nothing loops"
}

// glimpsedBeforeItEnded reports whether a scrape was cut short after a moment, as when the container dies.
func (a *analysis) glimpsedBeforeItEnded(p *process.Process) bool {
	start, end := p.Span()
	return end != 0 && end-start < briefLife*1e9 && a.Sight.End-end > end-start && a.capture.Interrupted(p.Process)
}

// mayWriteUncounted reports whether a process that does little may still send needless writes, which cost it next to nothing.
func (a *analysis) mayWriteUncounted(p *process.Process) bool {
	if len(p.Controllers) > 0 || len(p.Traces) > 0 || p.Requests(nil).Known() || a.Audit.Known() || a.OwnChanges(p) >= 1 {
		return false
	}
	if p.Split.Profiled > 0 {
		return len(p.Updates()) > 0
	}
	return p.Cores >= restingCores && !p.Meter.Sum("process_cpu_seconds_total", nil).Known()
}

// maySpin returns the goroutine that takes nearly all of a process's CPU, if nobody is seen to ask for its work.
func (a *analysis) maySpin(p *process.Process) (code.Part, bool) {
	parts := p.Split.Parts(code.Goroutine)
	if len(parts) == 0 || p.Split.Scant() || p.Split.Share(parts[0]) < 0.8 || p.Cores < process.StarvedCores || !p.Usage.Steady() {
		return code.Part{}, false
	}
	return parts[0], !p.Calls(parts[0]) && a.Admissions(p) < 1 && a.KnownLoad(p, p.Busiest()) < scene.SomeLoad
}

// reasonToWork says what a busy process is rightly busy with, if the data shows it.
func (a *analysis) reasonToWork(p *process.Process) string {
	// A loop out of sight may also slow down for a while.
	passes, _ := p.Passes()
	seen := passes < 1 || !a.Unseen(p, passes)
	if seen && !p.Usage.Steady() {
		return "had a burst of work that has ended"
	}
	load := a.Load(p, nil)
	reason, busy := "", 0.0
	for _, c := range p.Controllers {
		// Where everything was in sight, any change may stand behind the passes, through a mapped watch.
		own := load
		if a.Blind() {
			own = a.KnownLoad(p, c)
		}
		switch {
		case c.Rate() < 1 && !c.Saturated():
			continue
		case own > 0 && c.Rate() <= passesPerChange*own+c.Requeues && !c.OnTimer():
			reason = "is busy with real changes"
		case c.Draining() || seen && !c.Passes.Steady():
			reason = "is working off a backlog"
		case c.Failing():
			reason = "has failing passes that back off"
		case a.MayPoll(p, c):
			return ""
		case c.OnTimer() && !a.mayLoopUnseen(p, c):
			reason = "runs on a timer"
		case c.Rate() == 0 && p.Requests(process.Succeeded, process.Writes...).Rate() <= 2*a.OwnChanges(p):
			reason = "is in one long pass"
		default:
			return ""
		}
		busy += c.Busy
	}
	switch {
	case reason != "" && (p.Cores < notable+2*busy || p.Split.Share(code.Part{Kind: code.Informers}) > 0.3):
		return reason
	case a.Admissions(p) >= 1 && a.Admissions(p) <= passesPerChange*load:
		return "admits real changes"
	case reason == "" && (!a.Blind() || a.KnownLoad(p, nil) >= scene.SomeLoad) && load >= scene.SomeLoad && p.Cores <= 0.05*load && p.TracedRate(p.Sites) <= 10*passesPerChange*load:
		return "is busy with real changes"
	}
	return ""
}

// mayLoopUnseen reports whether a controller writes and never rests, while what it writes may be out of sight.
func (a *analysis) mayLoopUnseen(p *process.Process, c *process.Controller) bool {
	keys, _ := a.Keys(c, process.LinesOf(c, p.Reconciled()))
	restless := c.Saturated() && a.Blind() || c.BusyWith(keys) >= process.Occupied && a.Unseen(p, c.Rate())
	return restless && p.Requests(process.Succeeded, process.Writes...).Rate() >= scene.Unprompted*c.Rate()
}

// poller returns a controller whose pace cannot be judged for want of the number of its keys.
func (a *analysis) poller(p *process.Process) *process.Controller {
	if i := slices.IndexFunc(p.Controllers, func(c *process.Controller) bool { return a.MayPoll(p, c) }); i >= 0 {
		return p.Controllers[i]
	}
	return nil
}
