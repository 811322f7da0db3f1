package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// missing lists what would sharpen the report, the most useful first.
func (a *analysis) missing(r *report.Report) []string {
	var needs []need
	for _, p := range a.Accounts {
		if p.Deleted() {
			continue // Nothing more can be had of it.
		}
		verdict, _ := a.judge(p)
		if verdict != report.Unhealthy && a.isBesideCulprit(p.Process) {
			continue
		}
		needs = append(needs, a.missingFrom(p, verdict)...)
	}
	signals := slices.Concat(oncePerWorkload(needs), a.missingWriter())
	lines := slices.Concat(signals, a.blindSpots())
	if r.Verdict == report.Inconclusive {
		lines = slices.Concat(a.blindSpots(), signals)
	}
	return distinct(slices.Concat(lines, a.gapLines()))
}

// isBesideCulprit reports whether another container of the same pod has a finding. Advice on this one would be taken for that one's.
func (a *analysis) isBesideCulprit(p *measure.Process) bool {
	return slices.ContainsFunc(a.findings, func(f *cause.Finding) bool {
		return f.Process != nil && f.Process.Name() == p.Name() && f.Container != p.Pod.Container
	})
}

// missingWriter says how to find the writer of a loop, from what the capture does not hold yet.
func (a *analysis) missingWriter() (lines []string) {
	isUnclaimed := func(f *cause.Finding) bool { return f.Pod == "" && f.Symptom.Node != nil }
	if len(a.Processes)+len(a.findings) == 0 || slices.ContainsFunc(a.findings, isUnclaimed) {
		by := "the field manager or in the audit log"
		if len(a.capture.Audit) > 0 {
			by = "its service account or field manager"
		}
		lines = append(lines, "The writer's pod. Find it by "+by+", and run `churnctl analyze` on its workload.")
	}
	lacksManagers := func(n *graph.Node) bool {
		// If any object of the kind has managers, then kubectl was asked for them.
		hasThem := func(o *changes.Object) bool { return len(o.Managers) > 0 && o.Kind == n.Members[0].Kind }
		return !slices.ContainsFunc(a.History.Objects, hasThem)
	}
	if slices.ContainsFunc(a.Loops(), lacksManagers) {
		lines = append(lines, "The objects' managedFields, which name the writer. "+
			"kubectl leaves them out unless given `--show-managed-fields`.")
	}
	return lines
}

// gapLines words the gaps. One that several pods of a workload share is said once.
func (a *analysis) gapLines() (lines []string) {
	workloads := map[string]inventory.Key{}
	for _, p := range a.Processes {
		workloads[p.Target.GetPod()] = p.Pod.Workload
	}
	gaps := slices.DeleteFunc(slices.Clone(a.capture.Gaps), func(g capture.Gap) bool {
		return g.GetStage() == churnv1.Gap_STAGE_MASK || g.GetStage() == churnv1.Gap_STAGE_READ
	})
	type sameGap struct {
		workload inventory.Key
		text     string
	}
	for _, group := range grouped(gaps, func(g capture.Gap) sameGap {
		if workload, ok := workloads[g.Pod]; ok && g.Pod != "" {
			return sameGap{workload, strings.ReplaceAll(g.GetReason(), g.Pod, "")}
		}
		return sameGap{text: gapLine(g)}
	}) {
		line := gapLine(group[0])
		if pods := distinct(mapped(group, func(g capture.Gap) string { return g.Pod })); len(pods) > 1 {
			line += " The same holds for " + prose.List(pods[1:]) + "."
		}
		lines = append(lines, line)
	}
	return lines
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

func (a *analysis) missingFrom(books *account.Account, verdict report.Verdict) []need {
	p := books.Process
	var needs []need
	// The collector knows best why a scrape failed; advice of our own is for loose files.
	lack := func(signal churnv1.TargetStatus_Signal, what, advice string) {
		for _, status := range p.Statuses {
			for _, s := range status.V.GetScrapes() {
				if s.GetSignal() == signal && s.GetError() != "" {
					advice = strings.TrimSpace(prose.Sentence(s.GetError()) + " " + prose.Sentence(s.GetAdvice()))
				}
			}
		}
		needs = append(needs, need{p: p, what: what, advice: advice})
	}
	if l := books.Uncounted; l != nil && verdict == report.Inconclusive {
		orLog := " or the " + p.Noun() + "'s log"
		if len(p.Whole.Logs) > 0 {
			orLog = ""
		}
		needs = append(needs, need{p: p, advice: fmt.Sprintf(
			"The objects of %s, to count them: add `kubectl get KIND -A -o yaml`%s, or capture live.", l, orLog)})
	}
	const getTrace = "Capture live without `--no-trace`, or fetch `/debug/pprof/trace?seconds=4` while the watch runs."
	unproven := slices.ContainsFunc(a.findingsOf(p), func(f *cause.Finding) bool {
		return f.Symptom.Node != nil && f.Confidence != report.High
	})
	const cpu, trace = churnv1.TargetStatus_SIGNAL_CPU, churnv1.TargetStatus_SIGNAL_TRACE
	switch {
	case len(p.Whole.CPU) == 0 && convention.IsInterpreter(p.Pod.Binary):
		advice := "churnctl reads only Go's profiles, and this pod runs " + p.Pod.Binary + "."
		return append(needs, need{p: p, what: "The line of code", advice: advice})
	case p.Split.Profiled == 0 && len(p.Whole.CPU) > 0:
		lack(cpu, "A further CPU profile", "those given have no length, or a restart parts them from the other signals.")
	case p.Split.Profiled == 0 && canBeProfiled(p):
		advice := "it can be profiled, but none was taken in this period. Widen `--since`, or ask again in a minute."
		needs = append(needs, need{p: p, what: "A CPU profile", advice: advice})
	case p.Split.Profiled == 0:
		advice := "turn pprof on to get the call path (in controller-runtime, `PprofBindAddress`, often behind " +
			"`--pprof-bind-address`). That restarts the pod, which may hide the fault."
		if len(p.Goroutines)+len(p.Heaps)+len(p.Traces) > 0 {
			advice = "fetch `/debug/pprof/profile?seconds=30`, which shows where the CPU goes."
		}
		lack(cpu, "A CPU profile", advice)
		for _, line := range oneShot(p) {
			needs = append(needs, need{p: p, advice: line, topic: "sampler"})
		}
	case len(p.Whole.Traces) > 0 || p.Sampled:
	case verdict == report.Inconclusive && books.WritesUncounted():
		lack(trace, "An execution trace", "it would count its requests. "+getTrace)
	case unproven:
		lack(trace, "An execution trace", "it would single out the call. "+getTrace)
	}
	showsFailures := len(p.Controllers)+len(p.Logs)+len(p.Goroutines) > 0 || books.Traffic.Refusals.Known()
	if verdict == report.Healthy && !showsFailures && len(p.Statuses) == 0 {
		needs = append(needs, need{p: p, what: "A look at the log", advice: "its metrics count no failures, so only the log shows a missing right."})
	}
	if !p.Meter.Sum("process_cpu_seconds_total", nil).Known() && len(p.Controllers) == 0 && verdict != report.Healthy {
		what, advice := missingMetrics(p)
		lack(churnv1.TargetStatus_SIGNAL_METRICS, what, advice)
	}
	return needs
}

// missingMetrics says what a process's scrapes lack, if it has any.
func missingMetrics(p *measure.Process) (what, advice string) {
	const named = "with its time in its name (`metrics-20260301T090000Z.txt`)"
	var times []int64
	for _, scrape := range p.Metrics {
		// The kubelet's readings are no scrapes of the pod.
		if slices.ContainsFunc(scrape.V.GetSeries(), func(s *churnv1.Metrics_Series) bool {
			return !strings.HasPrefix(s.GetName(), "container_") && !strings.HasPrefix(s.GetName(), "pod_")
		}) {
			times = append(times, scrape.At)
		}
	}
	switch {
	case len(times) == 0:
		return "Metrics", "two scrapes of `/metrics`, each " + named + ", would give its reconciles, errors and requests."
	case len(times) == 1:
		return "A second scrape", "one gives only totals. Two, each " + named + ", give rates."
	case times[0] == 0 || times[0] == times[len(times)-1]:
		return "The times of the scrapes", "rates need them. Save each " + named + "."
	}
	return "The counters of CPU and reconciles", "its scrapes have neither `process_cpu_seconds_total` nor a work queue's."
}

// canBeProfiled reports whether the collector's latest status has no complaint about CPU profiles, by pprof or the sampler.
func canBeProfiled(p *measure.Process) bool {
	n := len(p.Statuses)
	return n > 0 && !slices.ContainsFunc(p.Statuses[n-1].V.GetScrapes(), func(s *churnv1.TargetStatus_Scrape) bool {
		return s.GetSignal() == churnv1.TargetStatus_SIGNAL_CPU && s.GetError() != ""
	})
}
