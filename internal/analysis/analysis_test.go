package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// views take signals away, as a real cluster does.
var views = map[string]func(*churnv1.Record) (keep bool){
	"whole": func(*churnv1.Record) bool { return true },
	"skewed": func(r *churnv1.Record) bool {
		if r.GetChange() != nil || r.GetCoverage() != nil {
			r.TimeUnixNano += int64(2345 * time.Millisecond)
		}
		return true
	},
	"no trace": func(r *churnv1.Record) bool { return r.GetTrace() == nil },
	"no pprof": func(r *churnv1.Record) bool { return r.GetTrace() == nil && r.GetProfile() == nil },
}

func answer(r *report.Report) string {
	return cmp.Or(strings.Join(mapped(r.Findings, func(f report.Finding) string { return f.Cause }), " "), string(r.Verdict))
}

func (s scenario) records(t testing.TB) []*churnv1.Record {
	w := sim.New(t)
	s.build(w)
	return w.All()
}

func find(t testing.TB, name string) scenario {
	for _, s := range slices.Concat(loops, costs, kinds) {
		if s.name == name {
			return s
		}
	}
	t.Fatalf("no scenario %q", name)
	return scenario{}
}

func TestScenarios(t *testing.T) {
	for _, s := range slices.Concat(loops, costs, kinds, faint) {
		for view, keep := range views {
			if view == "no pprof" && s.needsStacks || strings.HasPrefix(view, "no ") && s.needsTrace {
				continue
			}
			t.Run(s.name+"/"+view, func(t *testing.T) {
				r := analyse(t, slices.DeleteFunc(s.records(t), func(r *churnv1.Record) bool { return !keep(r) }))
				// A profile may be all that tells a busy operator's work from an expensive step.
				lessSure := view == "no pprof" && s.want == "healthy" && r.Verdict == report.Inconclusive && slices.ContainsFunc(r.Processes, isBusy)
				if answer(r) != s.want && !lessSure {
					t.Fatalf("got %q, want %q: %s", answer(r), s.want, r.Summary)
				}
				if len(r.Findings) > 0 {
					s.check(t, r.Findings[0], view)
				}
			})
		}
	}
}

func isBusy(p report.Process) bool { return p.Cores >= threshold.Cores }

func (s scenario) check(t *testing.T, f report.Finding, view string) {
	if (f.Pod == "") != s.stranger || f.Pod != "" && f.Pod != "op-0" || f.Summary == "" || f.Fix == "" || f.Mitigation == "" || len(f.Evidence) == 0 {
		t.Errorf("an incomplete finding, or another pod's: %+v", f)
	}
	if said := strings.Join(append([]string{f.Summary, f.Fix, f.Mitigation}, f.Evidence...), " "); view == "whole" && !strings.Contains(said, s.says) {
		t.Errorf("%q does not say %q", said, s.says)
	}
	if s.writers != "" && strings.Join(f.Objects[0].Writers, " ") != s.writers {
		t.Errorf("writers %q, want %s", f.Objects[0].Writers, s.writers)
	}
	ends := func(path []stacks.Frame) bool { return len(path) > 0 && path[len(path)-1].Line == s.line }
	hedged := view != "whole" && f.Confidence != report.High && slices.ContainsFunc(f.Candidates, ends)
	if view == "no pprof" || s.line == 0 {
		if len(f.RootCause) > 0 {
			t.Errorf("a call path that nobody saw: %v", f.RootCause)
		}
	} else if !ends(f.RootCause) && !hedged {
		t.Errorf("call path %v (%s) with candidates %v, want line %d", f.RootCause, f.Confidence, f.Candidates, s.line)
	}
}

func TestEveryCauseIsExplainedAndTested(t *testing.T) {
	for _, c := range Causes() {
		if slices.Contains([]string{c.Title, c.Explanation, c.Signature, c.LookAlike, c.Fix, c.Mitigation}, "") {
			t.Errorf("%s lacks a text", c.Name)
		}
		if !slices.ContainsFunc(slices.Concat(loops, costs, kinds), func(s scenario) bool { return strings.Contains(s.want, c.Name) }) {
			t.Errorf("no scenario has %s", c.Name)
		}
	}
}

func TestTraceSinglesOutOneOfSevenSites(t *testing.T) {
	f := analyse(t, find(t, "seven sites, one of which changes anything").records(t)).Findings[0]
	if f.Confidence != report.High || len(f.Candidates) > 0 {
		t.Errorf("confidence %s with %d candidates, want high with none", f.Confidence, len(f.Candidates))
	}
}

func TestCPUIsSplitAmongLoops(t *testing.T) {
	r := analyse(t, find(t, "two loops in one process").records(t))
	costly, cheap := r.Findings[0].Cores, r.Findings[1].Cores
	if costly < 0.27 || cheap <= 0 || costly+cheap > 0.3001 {
		t.Errorf("the loops have %v and %v of 0.3 cores, want nearly all and a little", costly, cheap)
	}
}

func TestBlindSpotNamesTheRule(t *testing.T) {
	r := analyse(t, find(t, "a loop on Secrets that may not be watched").records(t))
	if want := `resources: [secrets], verbs: [list, watch]`; !strings.Contains(r.Missing[0], want) {
		t.Errorf("missing %q, want the rule first", r.Missing)
	}
}

func TestLimitSources(t *testing.T) {
	const deployment = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"namespace":"ops","name":"op",%s},
		"spec":{"template":{"spec":{"containers":[{"name":"main","resources":{"limits":{"cpu":"100m"}}}]}}}}`
	for _, c := range []struct {
		annotations string
		objects     []string
		kind, says  string
	}{
		{"{}", []string{fmt.Sprintf(deployment, `"labels":{}`)}, "Deployment", "the pod template"},
		{"{}", []string{fmt.Sprintf(deployment, `"annotations":{"meta.helm.sh/release-name":"shop"}`)}, "Deployment", "Helm release shop"},
		{`{"vpaUpdates":"Pod resources updated by sizer: container 0: cpu request, cpu limit"}`, nil, "VerticalPodAutoscaler", "sizer"},
		{
			`{"kubernetes.io/limit-ranger":"LimitRanger plugin set: cpu request for container main; cpu, memory limit for container main"}`,
			[]string{`{"apiVersion":"v1","kind":"LimitRange","metadata":{"namespace":"ops","name":"defaults"}}`},
			"LimitRange", "ops/defaults",
		},
		{"{}", []string{
			fmt.Sprintf(deployment, `"labels":{"olm.owner":"op.v1"}`),
			`{"apiVersion":"operators.coreos.com/v1alpha1","kind":"Subscription","metadata":{"namespace":"ops","name":"sub"},
				"spec":{"config":{"resources":{"limits":{"cpu":"100m"}}}},"status":{"installedCSV":"op.v1"}}`,
		}, "Subscription", "spec.config"},
	} {
		w := sim.New(t)
		limited(c.annotations, 9)(w)
		for _, o := range c.objects {
			w.Object(o)
		}
		if f := analyse(t, w.All()).Findings[0]; f.Objects[0].Kind != c.kind || !strings.Contains(f.Summary, c.says) {
			t.Errorf("source %s in %q, want %s and %q", f.Objects[0].Kind, f.Summary, c.kind, c.says)
		}
	}
}

func TestLongWindowFindsAShortLoop(t *testing.T) {
	w := sim.New(t)
	w.Seconds = 6 * 3600
	const from, to = 4000.0, 4600.0
	during := func(rate float64) func(float64) float64 {
		return func(at float64) float64 { return rate * (min(max(at, from), to) - from) }
	}
	w.Pod("op", "manager", 0).Metric("process_cpu_seconds_total", during(0.5)).
		Metric("controller_runtime_reconcile_total", during(30), "controller", "widget", "result", "requeue_after")
	w.Census = []*churnv1.Coverage_Resource{{Kind: "Widget", ObjectCount: 1}}
	r := analyse(t, slices.DeleteFunc(w.All(), func(r *churnv1.Record) bool { return r.GetProfile() != nil }))
	if answer(r) != "tight-requeue" {
		t.Fatalf("got %s: %s", answer(r), r.Summary)
	}
	f := r.Findings[0]
	if length := f.Window.End.Sub(f.Window.Start); f.Cores < 0.49 || length < 5*time.Minute || length > 15*time.Minute {
		t.Errorf("%v cores for %s, want 0.5 for about ten minutes", f.Cores, length)
	}
}

func TestFingerprintOutlastsThePod(t *testing.T) {
	fingerprint := func(name, pod, workload string) string {
		records := find(t, name).records(t)
		for _, r := range records {
			if r.GetTarget() != nil {
				r.Target = &churnv1.Target{Namespace: "ops", Pod: pod, Container: "main", Workload: workload}
			}
		}
		return analyse(t, records).Findings[0].Fingerprint
	}
	first := fingerprint("a timestamp", "op-0", "Deployment/op")
	if replaced := fingerprint("a timestamp", "op-1", "Deployment/op"); replaced != first {
		t.Errorf("%s in a new pod, %s before", replaced, first)
	}
	if fingerprint("a counter", "op-0", "Deployment/op") == first || fingerprint("a timestamp", "op-0", "Deployment/other") == first {
		t.Error("another field, or another workload, has the same fingerprint")
	}
}

func TestLogsAloneGiveKeysRateAndCaller(t *testing.T) {
	w := sim.New(t)
	admits(w, 6)
	w.Tick(0.5, func(_ int, at float64) { w.Pods[0].Log(at, churnv1.LogLine_KIND_PASS, "/orders", "") })
	r := analyse(t, slices.DeleteFunc(w.All(), func(r *churnv1.Record) bool { return r.GetLogs() == nil }))
	said := r.Summary + strings.Join(r.Remarks, " ")
	for _, want := range []string{"shop/orders", "2.0 times a second", "system:serviceaccount:ops:op-0"} {
		if r.Verdict != report.Inconclusive || !strings.Contains(said, want) {
			t.Errorf("%s: %q lacks %q", r.Verdict, said, want)
		}
	}
}

func TestAnAuditLogAloneNamesTheBusiestWriter(t *testing.T) {
	w := sim.New(t)
	var records []*churnv1.Record
	w.Tick(0.5, func(i int, at float64) {
		event := &churnv1.AuditEvent{User: "op", Verb: "update", Subresource: "status", Code: []int32{200, 200, 409}[i%3], Object: &churnv1.ObjectRef{Resource: "widgets", Name: "a"}}
		records = append(records, &churnv1.Record{TimeUnixNano: w.Nanos(at), Signal: &churnv1.Record_Audit{Audit: event}})
	})
	if r, want := analyse(t, records), "op sent 60 update requests for widgets/status a, 2.0 a second; 20 were refused"; !strings.HasPrefix(r.Summary, want) {
		t.Errorf("got %q", r.Summary)
	}
}

func TestKubectlsWatchHasNeitherTimesNorManagers(t *testing.T) {
	records := find(t, "a list in a new order").records(t)
	for _, r := range records {
		if c := r.GetChange(); c != nil {
			r.TimeUnixNano, c.Managers = 0, nil
			for _, f := range c.GetFields() {
				f.ManagersBefore, f.ManagersAfter = nil, nil
			}
		}
	}
	r := analyse(t, records)
	if diagnosis(r) != "unstable-order:40 in a pod: true" || strings.Contains(r.Summary, "a second") || !strings.Contains(strings.Join(r.Missing, " "), "--show-managed-fields") {
		t.Errorf("%s: %s %q", diagnosis(r), r.Summary, r.Missing)
	}
}

func TestALoopThatEndsWithItsPod(t *testing.T) {
	w := sim.New(t)
	w.Seconds = 10
	find(t, "a timestamp").build(w)
	records := w.All()
	for _, r := range records {
		if c := r.GetCoverage(); c != nil {
			c.EndUnixNano = w.Nanos(60)
		}
	}
	if r := analyse(t, records); answer(r) != "self-changing-value" {
		t.Errorf("got %s: %s", answer(r), r.Summary)
	}
}

func TestAProfileAloneGivesItsHotPath(t *testing.T) {
	r := analyse(t, slices.DeleteFunc(find(t, "a goroutine spins").records(t), func(r *churnv1.Record) bool { return r.GetProfile() == nil }))
	if hot := r.Processes[0].HotPath; r.Verdict != report.Inconclusive || len(hot) != 2 || !strings.HasPrefix(r.Missing[0], "Watch events") {
		t.Errorf("%s with hot path %v and missing %q", r.Verdict, hot, r.Missing)
	}
}

func TestNothingIsInconclusive(t *testing.T) {
	if r := analyse(t, nil); r.Verdict != report.Inconclusive || r.Findings == nil {
		t.Errorf("verdict %s, findings %v", r.Verdict, r.Findings)
	}
}

func TestScrapesAMomentApartMakeNoSpike(t *testing.T) {
	points := rates(measure.Series{{At: 1e9}, {At: 11e9, Value: 0.2}, {At: 11.01e9, Value: 0.21}, {At: 21e9, Value: 0.4}, {At: 21.01e9, Value: 0.41}})
	if len(points) != 2 || slices.ContainsFunc(points, func(p report.Point) bool { return p.Value < 0.019 || p.Value > 0.021 }) {
		t.Errorf("got %v, want two points at 0.02", points)
	}
}

func TestACreatorIsNotWhoKeepsWriting(t *testing.T) {
	w := sim.New(t)
	w.Write(0, "Widget/a", "kubectl-create", sim.Fields{"spec.size": 1}).Type = churnv1.Change_TYPE_ADDED
	find(t, "a heartbeat on a timer").build(w)
	if got := analyse(t, w.All()).Churn[0].Writers; !slices.Equal(got, []string{"manager"}) {
		t.Errorf("writers %q", got)
	}
}

func TestAStrangersLoopIsARemarkWhenOnePodWasAskedAbout(t *testing.T) {
	c := gather(t, find(t, "strangers fight while it idles").records(t))
	c.Narrowed = true
	if r, _ := Run(c); r.Verdict != report.Healthy || len(r.Remarks) != 1 || !strings.Contains(r.Remarks[0], "Gadget shop/b") {
		t.Errorf("%s with remarks %q", r.Verdict, r.Remarks)
	}
}

func TestTheReportShowsTheAccount(t *testing.T) {
	for name, want := range map[string]report.Triggers{
		"a timestamp": {Self: 1}, "leader locks wake it": {Noise: 1}, "two objects polled": {Timer: 1},
		"a failure with no backoff": {Retry: 1}, "a checksum for each real change": {Outside: 1},
		"a loop on Secrets that may not be watched": {Unexplained: 1},
	} {
		got := analyse(t, find(t, name).records(t)).Processes[0].Controllers
		if len(got) != 1 || got[0].Name != "widget" || !gocmp.Equal(got[0].Triggers, want, cmpopts.EquateApprox(0, 0.1)) {
			t.Errorf("%s: got %+v, want one controller with %+v", name, got, want)
		}
	}
}

func analyse(t testing.TB, records []*churnv1.Record) *report.Report {
	t.Helper()
	r, _ := Run(gather(t, records))
	return r
}

func gather(t testing.TB, records []*churnv1.Record) *capture.Capture {
	t.Helper()
	b := capture.NewBuilder()
	for _, r := range records {
		if err := b.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	return b.Capture()
}

func TestAnInnocentControllersCPUIsNotTheLoops(t *testing.T) {
	r := analyse(t, recording(t, "../../examples/unstable-order.churn"))
	innocent := r.Processes[0].Controllers[0]
	if f := r.Findings[0]; innocent.Name != "artifact" || innocent.Triggers.Outside < 0.9 || f.Cores > r.Processes[0].Cores-innocent.Cores {
		t.Errorf("the loop has %v cores, and the busiest controller is %+v", f.Cores, innocent)
	}
}
