package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
)

// verdict returns the verdict on the whole capture, and why.
func (a *analysis) verdict(processes []report.Process) (report.Verdict, string) {
	if len(a.findings) > 0 {
		return report.Unhealthy, a.findings[0].Summary
	}
	if len(processes) == 0 {
		if a.Sight.Watched {
			return report.Inconclusive, a.watchAlone()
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

// watchAlone says what the watch events show, when they are all there is.
func (a *analysis) watchAlone() string {
	for _, l := range a.Loops {
		if !l.Members[0].IsBookkeeping() {
			return fmt.Sprintf("%s keeps changing (%s, %d times). Nothing was captured from an operator to tell whether that is a loop.",
				l.Members[0], prose.List(slices.Concat(l.Fields, l.Writers())), len(l.Steps))
		}
	}
	return "The watch events show no loop, but nothing was captured from an operator."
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
