package analysis

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// shortEvidence says what an input shows that is too short for a finding, the most telling first.
func (a *analysis) shortEvidence() []string {
	var flows, counters, profiles []string
	if !slices.ContainsFunc(a.Accounts, (*account.Account).IsMeasured) || !a.Coverage.Watched {
		flows = a.changed()
	}
	for _, p := range a.Processes {
		counters = append(counters, sinceStart(p)...)
		if !a.Coverage.Watched || !p.Cores.Known() {
			profiles = append(profiles, a.hottest(p)...)
			profiles = append(profiles, a.running(p)...)
		}
	}
	return slices.Concat(flows, a.repeats(), counters, profiles, a.recurringEvents())
}

// changed describes the flow that is most like a loop.
func (a *analysis) changed() []string {
	if len(a.Nodes) == 0 {
		return nil
	}
	rank := func(n *graph.Node) int {
		switch {
		case n.Class == graph.Doubtful || n.Pattern.IsLifecycle():
			return 0
		case n.Streams[0].Repeats() && n.Streams[0].Fed != changes.FullyFed:
			return 1
		case n.Role == convention.Ordinary && len(n.Fields) > 0:
			return 2
		}
		return 3
	}
	n := slices.MinFunc(a.Nodes, func(x, y *graph.Node) int { return cmp.Or(rank(x)-rank(y), y.Count-x.Count) })
	if n.Role == convention.Heartbeat && a.Coverage.Everything {
		return nil // Every cluster has those.
	}
	if n.NotCompared() == n.Count {
		first := n.Members[0]
		return []string{fmt.Sprintf("%s changed %s, in fields that the input does not show.", first.Key, prose.Count(first.Changes, "time"))}
	}
	return []string{n.Describe() + manner(n) + "."}
}

// manner continues a flow's description with what its values do.
func manner(n *graph.Node) string {
	s := n.Streams[0]
	switch f := s.Object.Fields[s.Path]; {
	case n.Pattern == changes.Recreate:
		return ": it is deleted and made again"
	case n.Role == convention.Heartbeat, n.Role != convention.Ordinary && n.Kind() != "" && n.Kind() != "Pod":
		return ", as Kubernetes does by design"
	case f == nil:
	case f.Reorders == f.Changes:
		return ": the same items come in a new order"
	case f.Clocks == f.Changes:
		return ": a time moves"
	case f.Returns > 0:
		return ": the value goes back and forth"
	}
	return ""
}

// sinceStart reads the reconcile counters of a process whose scrapes give no rates.
func sinceStart(p *measure.Process) (lines []string) {
	const counter = "controller_runtime_reconcile_total"
	if len(p.Meter) == 0 || p.Meter.Sum(counter, nil).Known() {
		return nil
	}
	last := p.Meter[len(p.Meter)-1]
	total, failed := map[string]int{}, map[string]int{}
	var age float64
	for _, s := range last.V.GetSeries() {
		switch controller := s.GetLabels()["controller"]; {
		case s.GetName() == "process_start_time_seconds" && last.At != 0:
			age = float64(last.At)/1e9 - s.GetValue()
		case s.GetName() == counter && s.GetValue() > 0:
			if total[controller] += int(s.GetValue()); s.GetLabels()["result"] == "error" {
				failed[controller] += int(s.GetValue())
			}
		}
	}
	for _, name := range changes.Commonest(total)[:min(2, len(total))] {
		line := fmt.Sprintf("%s has run %s of controller %s since it started", nameOf(p), prose.Count(total[name], "reconcile"), name)
		if age >= 1 {
			line += fmt.Sprintf(" %s ago, %s a second on average", prose.Seconds(age), prose.Rate(float64(total[name])/age))
		}
		if failed[name] > 0 {
			line += fmt.Sprintf(", and %d of them failed", failed[name])
		}
		lines = append(lines, line+".")
	}
	return lines
}

// hottest names the reconciler or the goroutine that has most of the CPU.
func (a *analysis) hottest(p *measure.Process) []string {
	work := p.Split.Work()
	if p.Split.Scant() || len(work) == 0 || work[0].Function == "" || p.Split.Share(work[0]) < threshold.Most {
		return nil
	}
	var polling int64
	for _, s := range p.Split.In(work[0]) {
		if a.Code.Polls(s.Stack) {
			polling += s.Value
		}
	}
	share := p.Split.Share(work[0])
	line := fmt.Sprintf("%s spends %.0f%% of its CPU under %s", nameOf(p), 100*share, stacks.Short(work[0].Function))
	if p.Split.ShareOf(polling) >= threshold.Most*share {
		line += ", mostly in channel operations, as a loop that spins does"
	}
	return []string{line + "."}
}

// running names the function that goroutine profiles find at work most often, where no CPU profile tells more.
func (a *analysis) running(p *measure.Process) []string {
	at, snapshots := p.Running()
	if !p.Split.Scant() || snapshots == 0 {
		return nil
	}
	where := fmt.Sprintf("%s (%s:%d)", stacks.Short(at.Function), path.Base(at.File), at.Line)
	if len(p.Goroutines) == 1 {
		return []string{fmt.Sprintf("%s has a goroutine at work in %s. It spins if further dumps find it there too.", nameOf(p), where)}
	}
	line := fmt.Sprintf("%s has a goroutine at work in %s, in %d of %d goroutine dumps", nameOf(p), where, snapshots, len(p.Goroutines))
	if snapshots == len(p.Goroutines) {
		line += ", as a loop that spins does"
	}
	return []string{line + "."}
}

// recurringEvents names the Events with the highest counts.
func (a *analysis) recurringEvents() (lines []string) {
	const shown = 3
	for _, e := range a.objects.Events() {
		if e.Count < 2 || len(lines) == shown {
			break
		}
		line := fmt.Sprintf("The Event %s of %s was recorded %d times", e.Reason, e.About, e.Count)
		if e.Seconds > 0 {
			line += " in " + prose.Seconds(e.Seconds)
		}
		lines = append(lines, prose.Sentence(strings.TrimSuffix(line+": "+e.Message, ": ")))
	}
	return lines
}

// ignoredSelectors names the Subscriptions that count on a selector, where no finding shows what came of it.
func (a *analysis) ignoredSelectors() (lines []string) {
	for _, key := range a.objects.SelectiveSubscriptions() {
		lines = append(lines, fmt.Sprintf("%s sets resources with a selector, which OLM ignores: "+
			"every Deployment of the operator gets them. Add those Deployments to the input to see which are hit.", key))
	}
	return lines
}

// reconciled says which keys a log shows more than once, and at what pace.
func reconciled(p *measure.Process) []string {
	tallies := slices.DeleteFunc(slices.Clone(p.Reconciled()), func(t measure.Tally) bool { return len(t.Lines) < 2 })
	// Lines pasted without a prefix may come from several pods.
	who := cmp.Or(p.Name(), "An operator")
	if len(tallies) == 0 {
		if keys := keysOf(p.Tallies(churnv1.LogLine_KIND_PASS)); keys != "" {
			return []string{fmt.Sprintf("%s reconciles %s once in this log.", who, keys)}
		}
		return nil
	}
	isSlow := func(t measure.Tally) bool { return t.Rate() > 0 && 1/t.Rate() >= threshold.SlowResync }
	if quick := slices.DeleteFunc(slices.Clone(tallies), isSlow); len(quick) > 0 {
		how := "over and over"
		if n := len(quick[0].Lines); n < threshold.Repeats {
			how = fmt.Sprintf("up to %d times in this log", n)
		}
		return []string{fmt.Sprintf("%s reconciles %s %s%s.", who, keysOf(quick), how, pace(quick))}
	}
	period := prose.Seconds(1 / tallies[0].Rate())
	return []string{fmt.Sprintf("%s reconciles %s every %s, which is the pace of a resync.", who, keysOf(tallies), period)}
}

// admitted names the caller who has most of the admission requests in a log, however few they are.
func admitted(p *measure.Process) []string {
	var all []*churnv1.LogLine
	tallies := p.Tallies(churnv1.LogLine_KIND_ADMISSION)
	for _, t := range tallies {
		all = append(all, t.Lines...)
	}
	if len(all) == 0 {
		return nil
	}
	caller := measure.Commonest(all, (*churnv1.LogLine).GetUser)
	var own []measure.Tally
	for _, t := range tallies {
		t.Lines = slices.DeleteFunc(slices.Clone(t.Lines), func(l *churnv1.LogLine) bool { return l.GetUser() != caller })
		if len(t.Lines) > 0 {
			own = append(own, t)
		}
	}
	line := fmt.Sprintf("%s is called by %s in %d of %s", cmp.Or(p.Name(), "A webhook"), cmp.Or(caller, "an unknown user"),
		measure.Lines(own), prose.Count(len(all), "logged request"))
	if keys := keysOf(own); keys != "" {
		line += ", for " + keys
	}
	return []string{line + pace(own) + "."}
}

// refused names the error that a log repeats most.
func refused(p *measure.Process) []string {
	tallies := slices.Concat(p.Tallies(churnv1.LogLine_KIND_CONFLICT), p.Tallies(churnv1.LogLine_KIND_ERROR))
	if len(tallies) == 0 {
		return nil
	}
	t := slices.MaxFunc(tallies, func(x, y measure.Tally) int { return len(x.Lines) - len(y.Lines) })
	line := fmt.Sprintf("%s logs %s", cmp.Or(p.Name(), "An operator"), prose.Count(len(t.Lines), "error"))
	if t.Key.Name != "" {
		line += " on " + t.Key.String()
	}
	return []string{prose.Sentence(line + ": " + measure.Commonest(t.Lines, measure.ErrorText))}
}

// throttled counts the requests that a log says were held back.
func throttled(p *measure.Process) []string {
	waits := measure.Lines(p.Tallies(churnv1.LogLine_KIND_THROTTLED))
	if waits == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s logs %s for its own client's rate limiter.", cmp.Or(p.Name(), "An operator"), prose.Count(waits, "wait"))}
}

func keysOf(tallies []measure.Tally) string {
	var keys []string
	for _, t := range tallies {
		if t.Key.Name != "" {
			keys = append(keys, t.Key.String())
		}
	}
	return prose.List(keys)
}

// pace continues a sentence with the rate of some tallies together, if they are enough to have one.
func pace(tallies []measure.Tally) string {
	var all measure.Tally
	for _, t := range tallies {
		all.Lines = append(all.Lines, t.Lines...)
	}
	slices.SortFunc(all.Lines, func(a, b *churnv1.LogLine) int { return cmp.Compare(a.GetTimeUnixNano(), b.GetTimeUnixNano()) })
	if len(all.Lines) < threshold.Repeats || all.Rate() == 0 {
		return ""
	}
	return fmt.Sprintf(", %s times a second", prose.Rate(all.Rate()))
}
