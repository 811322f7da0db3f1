package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/report"
)

const (
	// passesPerChange is how many passes one real change may fairly bring, with its echoes.
	passesPerChange = 5
	// notable is the CPU, in cores, that must have a reason before its process is called healthy.
	notable = 0.2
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
	case p.Idle() && (counted || len(p.Traces) > 0 || a.Sight.Wide()):
		return report.Healthy, "is idle"
	case !a.Sight.Watched:
		return report.Inconclusive, fmt.Sprintf("uses %.2f cores, and without watch events nothing tells what wakes it", p.Cores)
	}
	if reason := a.reasonToWork(p); reason != "" {
		return report.Healthy, reason
	}
	if a.Unseen(p, max(passes, 1)) && (passes >= 1 || !counted || p.Requests(nil, process.Writes...).Rate() >= 1 || p.Cores >= notable) {
		return report.Inconclusive, "is busy, and what wakes it may lie outside what was watched"
	}
	if p.AlwaysWriting() {
		return report.Inconclusive, "is sending writes all the time, and no change accounts for them"
	}
	if p.Cores >= notable || passes >= 5 {
		return report.Inconclusive, fmt.Sprintf("uses %.2f cores, and no change, timer or known fault accounts for that", p.Cores)
	}
	return report.Healthy, "does little, and nothing loops"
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
		case c.OnTimer() && max(c.Rate(), p.Requests(nil, process.Writes...).Rate()) >= 3 && c.Passes.Even() && a.Load(p, c) < 0.2*c.Rate() && !a.knowsKeys(p):
			return ""
		case c.OnTimer() && (!c.Saturated() || !a.Blind() || p.Requests(process.Succeeded, process.Writes...).Rate() < 0.2*c.Rate()):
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
	case reason == "" && (!a.Blind() || a.KnownLoad(p, nil) >= 0.5) && load >= 0.5 && p.Cores <= 0.05*load && p.TracedRate(p.Sites) <= 10*passesPerChange*load:
		return "is busy with real changes"
	}
	return ""
}

// knowsKeys reports whether anything bounds the number of a process's keys, without which its pace means nothing.
func (a *analysis) knowsKeys(p *process.Process) bool {
	return len(a.Sight.Census) > 0 || len(p.Reconciled()) > 0 || len(a.Inventory.Kinds()[a.KindOf(p.Busiest())]) > 0
}

// verdict returns the verdict on the whole capture, and why.
func (a *analysis) verdict(processes []report.Process) (report.Verdict, string) {
	if len(a.findings) > 0 {
		return report.Unhealthy, a.findings[0].Summary
	}
	if len(processes) == 0 {
		if a.Sight.Watched {
			return report.Inconclusive, "No object changes in a loop, but nothing was captured from an operator."
		}
		return report.Inconclusive, a.logsAlone("The input has no watch events and nothing from an operator.")
	}
	// One process that gave no signal, such as a sidecar, does not outweigh those that did.
	measured := slices.ContainsFunc(a.Processes, func(p *process.Process) bool { return p.HasCores })
	var healthy *process.Process
	for _, p := range a.Processes {
		switch verdict, why := a.judge(p); {
		case verdict == report.Healthy:
			if healthy == nil || p.Cores > healthy.Cores {
				healthy = p
			}
		case !measured:
			return verdict, a.logsAlone(nameOf(p) + " " + why + ".")
		case p.HasCores || len(p.Logs) > 0:
			return verdict, nameOf(p) + " " + why + "."
		}
	}
	_, why := a.judge(healthy)
	if len(a.Processes) > 1 {
		return report.Healthy, fmt.Sprintf("No loop. The busiest of %d pods, %s, %s.", len(a.Processes), nameOf(healthy), why)
	}
	return report.Healthy, fmt.Sprintf("No loop. %s %s.", nameOf(healthy), why)
}

// logsAlone puts what repeats in the logs into the summary, when they are all there is.
func (a *analysis) logsAlone(otherwise string) string {
	if repeats := a.repeats(); !a.Sight.Watched && len(repeats) > 0 {
		return strings.Join(repeats[:min(2, len(repeats))], " ") + " Logs alone cannot tell whether that is a loop or load."
	}
	return otherwise
}

func nameOf(p *process.Process) string {
	if p.Target.GetPod() == "" {
		return "The process"
	}
	return p.Name()
}
