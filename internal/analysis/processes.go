package analysis

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// processes describes every process, and puts the accounts in the same order.
func (a *analysis) processes() []report.Process {
	wasted := map[*account.Account]float64{}
	for _, p := range a.Accounts {
		for _, f := range a.findingsOf(p.Process) {
			wasted[p] += f.Wasted
		}
	}
	slices.SortStableFunc(a.Accounts, func(x, y *account.Account) int {
		return cmp.Or(cmp.Compare(wasted[y], wasted[x]), cmp.Compare(y.Cores.Min, x.Cores.Min))
	})
	var all []report.Process
	for _, p := range a.Accounts {
		out := report.Process{
			Namespace: p.Target.GetNamespace(), Pod: p.Target.GetPod(), Container: p.Pod.Container, Workload: p.Pod.WorkloadName(),
			Image: p.Pod.Image, ImageDigest: p.Pod.Digest, Leader: p.Pod.Leader, Deleted: p.Deleted(), Window: window(p.Whole.Span()),
			Cores: p.Cores.Min, WastedCores: wasted[p], LimitCores: p.Pod.LimitCores, PassesPerSecond: p.ReconcileRate(),
			Controllers: controllers(p), UnexplainedCores: max(0, min(p.CPU.Unexplained, p.Cores.Min-wasted[p])),
			Versions: a.versions(p.Process), Signals: signals(p.Whole),
			HotPath: cause.HotPath(a.Code, p.Process, p.Split.In(p.Split.Work()...)),
		}
		if out.Verdict, _ = a.judge(p); out.Verdict == report.Inconclusive {
			out.Doubts = p.Doubts
		}
		for _, f := range a.findingsOf(p.Process) {
			out.Causes = append(out.Causes, f.Cause)
		}
		for _, part := range p.Split.Parts() {
			if share := p.Split.Share(part); part.Kind != code.Scrape && share >= 0.01 {
				out.Split = append(out.Split, report.Part{Name: p.PartName(part), Share: share})
			}
		}
		all = append(all, out)
	}
	return all
}

func signals(p *capture.Process) []string {
	source := "pprof"
	if p.Sampled {
		source = "the node's sampler"
	}
	var all []string
	for _, s := range []struct {
		n          int
		what, more string
	}{
		{len(p.CPU), "CPU profile", " from " + source},
		{len(p.Traces), "execution trace", ""},
		{len(p.Goroutines), "goroutine profile", ""},
		{len(p.Heaps), "heap profile", ""},
		{len(p.Metrics), "metrics scrape", ""},
		{len(p.Logs), "log line", ""},
	} {
		if s.n == 1 {
			all = append(all, "1 "+s.what+s.more)
		} else if s.n > 1 {
			all = append(all, fmt.Sprintf("%d %ss%s", s.n, s.what, s.more))
		}
	}
	return all
}

// moduleVersion reads a library's version from its path in the module cache, which binaries keep.
var moduleVersion = regexp.MustCompile(`(controller-runtime|client-go)@(v[^/]+)/`)

func (a *analysis) versions(p *measure.Process) map[string]string {
	versions := map[string]string{}
	for _, v := range p.Meter.Values("go_info", "version") {
		versions["go"] = v
	}
	frames := map[stacks.FrameID]bool{}
	note := func(id stacks.ID) {
		for id != 0 {
			var frame stacks.FrameID
			id, frame = a.Code.Pop(id)
			frames[frame] = true
		}
	}
	// The libraries are in most stacks, so a few from all over the profile show them.
	const enough = 500
	for i := 0; i < len(p.Split.Samples); i += len(p.Split.Samples)/enough + 1 {
		note(p.Split.Samples[i].Stack)
	}
	for _, profile := range p.Goroutines[:min(1, len(p.Goroutines))] {
		for _, s := range profile.V.Samples {
			note(s.Stack)
		}
	}
	files := map[string]bool{}
	for frame := range frames {
		files[a.Code.Frame(frame).File] = true
	}
	for file := range files {
		if m := moduleVersion.FindStringSubmatch(file); m != nil {
			versions[m[1]] = max(versions[m[1]], m[2])
		}
	}
	return versions
}
