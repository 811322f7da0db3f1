package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// missing lists what would sharpen the report, the most useful first.
func (a *analysis) missing(r *report.Report) []string {
	var signals []string
	for _, p := range a.Accounts {
		verdict, _ := a.judge(p)
		signals = append(signals, a.missingFrom(p, verdict)...)
	}
	if len(a.Processes)+len(a.findings) == 0 || slices.ContainsFunc(a.findings, func(f *cause.Finding) bool { return f.Pod == "" && f.Symptom.Node != nil }) {
		signals = append(signals, "The writer's pod. Find it by the field manager or in the audit log, and run `churnctl analyze` on its workload.")
	}
	if slices.ContainsFunc(a.Loops(), func(n *graph.Node) bool { return len(n.Members[0].Managers) == 0 }) {
		signals = append(signals, "The objects' managedFields, which name the writer. kubectl leaves them out unless given `--show-managed-fields`.")
	}
	lines := slices.Concat(signals, a.blindSpots())
	if r.Verdict == report.Inconclusive {
		lines = slices.Concat(a.blindSpots(), signals)
	}
	for _, g := range a.capture.Gaps {
		if g.GetStage() != churnv1.Gap_STAGE_MASK && g.GetStage() != churnv1.Gap_STAGE_READ {
			lines = append(lines, gapLine(g))
		}
	}
	return distinct(lines)
}

func gapLine(g capture.Gap) string {
	line := prose.Sentence(g.GetReason())
	if g.Pod != "" && !strings.Contains(line, g.Pod) {
		line = g.Pod + ": " + line
	} else if first, _, _ := strings.Cut(line, " "); slices.Contains([]string{"a", "an", "no", "some", "the"}, first) {
		// Any other word may be a name.
		line = strings.ToUpper(line[:1]) + line[1:]
	}
	return strings.TrimSpace(line + " " + prose.Sentence(g.GetAdvice()))
}

func (a *analysis) missingFrom(books *account.Account, verdict report.Verdict) []string {
	p := books.Process
	var lines []string
	// The collector knows best why a scrape failed; advice of our own is for loose files.
	lack := func(signal churnv1.TargetStatus_Signal, what, advice string) {
		for _, status := range p.Statuses {
			for _, s := range status.V.GetScrapes() {
				if s.GetSignal() == signal && s.GetError() != "" {
					advice = strings.TrimSpace(prose.Sentence(s.GetError()) + " " + prose.Sentence(s.GetAdvice()))
				}
			}
		}
		lines = append(lines, fmt.Sprintf("%s of %s: %s", what, strings.ToLower(nameOf(p)[:1])+nameOf(p)[1:], advice))
	}
	if l := books.Uncounted; l != nil && verdict == report.Inconclusive {
		lines = append(lines, fmt.Sprintf("The objects of %s, to count them: add `kubectl get KIND -A -o yaml` or the pod's log, or capture live.", l))
	}
	const getTrace = "Capture live without `--no-trace`, or fetch `/debug/pprof/trace?seconds=4` while the watch runs."
	unproven := slices.ContainsFunc(a.findingsOf(p), func(f *cause.Finding) bool { return f.Symptom.Node != nil && f.Confidence != report.High })
	switch {
	case p.Split.Profiled == 0 && servesPprof(p):
		lack(churnv1.TargetStatus_SIGNAL_CPU, "A CPU profile", "pprof answers, but none was taken in this period. Widen `--since`, or capture live.")
	case p.Split.Profiled == 0 && len(p.Goroutines)+len(p.Heaps)+len(p.Traces) > 0:
		lack(churnv1.TargetStatus_SIGNAL_CPU, "A CPU profile", "fetch `/debug/pprof/profile?seconds=30`, which shows where the CPU goes.")
		lines = append(lines, oneShot(p)...)
	case p.Split.Profiled == 0:
		lack(churnv1.TargetStatus_SIGNAL_CPU, "A CPU profile", "turn pprof on to get the call path (in controller-runtime, `PprofBindAddress`, often behind "+
			"`--pprof-bind-address`). That restarts the pod, which may hide the fault.")
		lines = append(lines, oneShot(p)...)
	case len(p.Traces) == 0 && !p.Sampled && verdict == report.Inconclusive && books.WritesUncounted():
		lack(churnv1.TargetStatus_SIGNAL_TRACE, "An execution trace", "it would count its requests. "+getTrace)
	case len(p.Traces) == 0 && unproven && !p.Sampled:
		lack(churnv1.TargetStatus_SIGNAL_TRACE, "An execution trace", "it would single out the call. "+getTrace)
	}
	if !p.Meter.Sum("process_cpu_seconds_total", nil).Known() && len(p.Controllers) == 0 && verdict != report.Healthy {
		lack(churnv1.TargetStatus_SIGNAL_METRICS, "Metrics", "two scrapes of `/metrics`, each with its time in its name (`metrics-20260301T090000Z.txt`), would give its reconciles, errors and requests.")
	}
	return lines
}

// servesPprof reports whether the collector's latest status has pprof answering, and no CPU profile refused.
func servesPprof(p *measure.Process) (serves bool) {
	for _, status := range p.Statuses[max(0, len(p.Statuses)-1):] {
		for _, s := range status.V.GetScrapes() {
			if s.GetSignal() == churnv1.TargetStatus_SIGNAL_CPU && s.GetError() != "" {
				return false
			}
			serves = serves || s.GetError() == "" && strings.HasPrefix(s.GetSource(), "pprof")
		}
	}
	return serves
}
