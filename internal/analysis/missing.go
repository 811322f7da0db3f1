package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// missing lists what would sharpen the report, the most useful first.
func (a *analysis) missing(r *report.Report) []string {
	var signals []string
	for _, p := range a.Processes {
		verdict, _ := a.judge(p)
		signals = append(signals, a.missingFrom(p, verdict)...)
	}
	if len(a.Processes) == 0 || slices.ContainsFunc(a.findings, func(f *cause.Finding) bool { return f.Process == nil && f.Churn != nil }) {
		signals = append(signals, "The writer's pod. Find it by the field manager or in the audit log, and run `churnctl analyze` on its workload.")
	}
	if slices.ContainsFunc(a.Loops, func(l *scene.Loop) bool { return l.Alive && len(l.Members[0].Managers()) == 0 }) {
		signals = append(signals, "The objects' managedFields, which name the writer. kubectl leaves them out unless given `--show-managed-fields`.")
	}
	lines := slices.Concat(signals, a.blindSpots())
	if r.Verdict == report.Inconclusive {
		lines = slices.Concat(a.blindSpots(), signals)
	}
	for _, g := range a.capture.Gaps {
		if g.GetStage() != churnv1.Gap_STAGE_MASK && g.GetStage() != churnv1.Gap_STAGE_READ {
			lines = append(lines, gapLine(g.Pod, g.Gap))
		}
	}
	return distinct(lines)
}

func gapLine(pod string, g *churnv1.Gap) string {
	line := sentence(g.GetReason())
	if pod != "" && !strings.Contains(line, pod) {
		line = pod + ": " + line
	}
	return strings.TrimSpace(line + " " + sentence(g.GetAdvice()))
}

func sentence(s string) string {
	if s = strings.TrimSpace(s); s == "" || strings.HasSuffix(s, ".") {
		return s
	}
	return s + "."
}

func (a *analysis) missingFrom(p *process.Process, verdict report.Verdict) []string {
	var lines []string
	// The collector knows best why a scrape failed; advice of our own is for loose files.
	lack := func(signal churnv1.TargetStatus_Signal, what, advice string) {
		for _, status := range p.Statuses {
			for _, s := range status.V.GetScrapes() {
				if s.GetSignal() == signal && s.GetError() != "" {
					advice = strings.TrimSpace(sentence(s.GetError()) + " " + sentence(s.GetAdvice()))
				}
			}
		}
		lines = append(lines, fmt.Sprintf("%s of %s: %s", what, strings.ToLower(nameOf(p)[:1])+nameOf(p)[1:], advice))
	}
	unproven := slices.ContainsFunc(a.findingsOf(p.Process), func(f *cause.Finding) bool { return f.Churn != nil && f.Confidence != report.High })
	switch {
	case p.Split.Profiled == 0 && len(p.Goroutines)+len(p.Heaps)+len(p.Traces) > 0:
		lack(churnv1.TargetStatus_SIGNAL_CPU, "A CPU profile", "fetch `/debug/pprof/profile?seconds=30`, which shows where the CPU goes.")
		lines = append(lines, oneShot(p)...)
	case p.Split.Profiled == 0:
		lack(churnv1.TargetStatus_SIGNAL_CPU, "A CPU profile", "turn pprof on to get the call path (in controller-runtime, `PprofBindAddress`, often behind "+
			"`--pprof-bind-address`). That restarts the pod, which may hide the fault.")
		lines = append(lines, oneShot(p)...)
	case len(p.Traces) == 0 && unproven && !p.Sampled:
		lack(churnv1.TargetStatus_SIGNAL_TRACE, "An execution trace", "it would single out the call. Capture live without `--no-trace`, or fetch `/debug/pprof/trace?seconds=4` while the watch runs.")
	}
	if !p.Meter.Sum("process_cpu_seconds_total", nil).Known() && len(p.Controllers) == 0 && verdict != report.Healthy {
		lack(churnv1.TargetStatus_SIGNAL_METRICS, "Metrics", "two scrapes of `/metrics`, each with its time in its name (`metrics-20260301T090000Z.txt`), would give its passes, errors and requests.")
	}
	return lines
}

// blindSpots says where the watch was not looking, and which right would let it.
func (a *analysis) blindSpots() []string {
	s := a.Sight
	const loose = "`churnctl record`, or `kubectl get KIND -A --watch --output-watch-events --show-managed-fields -o json`"
	switch {
	case !s.Watched:
		return []string{"Watch events, which tell what wakes an operator and who writes it. Get them with " + loose + "."}
	case !s.Everything:
		return []string{fmt.Sprintf("Changes of other kinds than %s. Get them with %s.", strings.Join(s.Kinds, ", "), loose)}
	case !a.Blind() || s.Assumed && len(a.findings) > 0:
		return nil
	}
	var lines []string
	unwatched := slices.Clone(s.Unwatched)
	// The kinds that a controller is named after, and custom ones, are the likeliest to matter.
	slices.SortStableFunc(unwatched, func(x, y *churnv1.Coverage_Resource) int { return cmp.Compare(a.interest(y), a.interest(x)) })
	for _, reason := range distinct(mapped(unwatched, (*churnv1.Coverage_Resource).GetReason)) {
		group := slices.DeleteFunc(slices.Clone(unwatched), func(r *churnv1.Coverage_Resource) bool { return r.GetReason() != reason })
		if s.Assumed || reason == "forbidden" {
			lines = append(lines, rules(group, s.Assumed)...)
		} else {
			lines = append(lines, fmt.Sprintf("Changes of %s, which were not watched: %s.", few(mapped(group, (*churnv1.Coverage_Resource).GetResource)), reason))
		}
	}
	if len(s.Namespaces) > 0 {
		lines = append(lines, fmt.Sprintf("Changes outside %s. Bind the right to list and watch with a ClusterRoleBinding.", few(s.Namespaces)))
	}
	return lines
}

func (a *analysis) interest(r *churnv1.Coverage_Resource) int {
	for _, p := range a.Processes {
		for _, c := range p.Controllers {
			if c.Rate() > 0 && c.Serves(r.GetKind()) {
				return 3
			}
		}
		if slices.ContainsFunc(p.Sites, func(s *process.Site) bool { return inventory.IsResourceOf(s.Resource, r.GetKind()) }) {
			return 3
		}
	}
	switch group := r.GetGroup(); {
	case scene.IsCustom(group):
		return 2
	case group == "rbac.authorization.k8s.io" || group == "admissionregistration.k8s.io":
		return 1
	}
	return 0
}

// rules spells the RBAC rules that would bring resources into sight.
func rules(resources []*churnv1.Coverage_Resource, assumed bool) []string {
	const shownGroups = 2
	var lines []string
	rest := slices.DeleteFunc(slices.Clone(resources), scene.IsSecrets)
	if groups := distinct(mapped(rest, func(r *churnv1.Coverage_Resource) string { return `"` + r.GetGroup() + `"` })); len(groups) > 0 {
		var spelled []string
		for _, group := range groups[:min(len(groups), shownGroups)] {
			in := slices.DeleteFunc(slices.Clone(rest), func(r *churnv1.Coverage_Resource) bool { return `"`+r.GetGroup()+`"` != group })
			spelled = append(spelled, fmt.Sprintf("`{apiGroups: [%s], resources: [%s], verbs: [list, watch]}`", group, strings.Join(mapped(in, (*churnv1.Coverage_Resource).GetResource), ", ")))
		}
		line := fmt.Sprintf("Changes of %d resources that you may not watch. A ClusterRole needs %s", len(rest), strings.Join(spelled, " and "))
		if len(groups) > shownGroups {
			line += fmt.Sprintf(", and the same for %d more groups", len(groups)-shownGroups)
		}
		lines = append(lines, line+".")
	}
	if len(rest) < len(resources) {
		why := "which you may not watch"
		if assumed {
			why = "as the watch file is taken to cover everything else"
		}
		lines = append(lines, "Changes of Secrets, "+why+". Watching them takes `{apiGroups: [\"\"], resources: [secrets], verbs: [list, watch]}`; their data is hashed at once.")
	}
	return lines
}
