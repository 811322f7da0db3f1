package live

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/scenario"
)

var (
	manager = []string{"manager"}

	unstableOrder = finding{cause: "unstable-order", object: "App/shop", field: "status.components", writers: manager, line: "unstable-order"}
	lastChecked   = finding{cause: "self-changing-value", object: "App/shop", field: "status.lastChecked", writers: manager, line: "self-changing-value"}
	recreatedJob  = finding{cause: "recreate-loop", object: "Job/shop-migrate", line: "recreate-loop"}
	noopWrites    = finding{cause: "noop-writes", line: "noop-writes"}
	fifthOfSeven  = finding{
		cause: "self-changing-value", object: "ConfigMap/shop-alerts", field: "generatedAt", writers: manager,
		via: "seven-sites", line: "seven-sites-helper", says: "a result, noop-writes",
	}
	loadedWebhook = finding{cause: "webhook-load", in: scenario.Webhook, function: "(*configValidator).Handle", follows: true}
)

// faults says what the report on each fault holds. Every other scenario is healthy.
var faults = map[string][]finding{
	"unstable-order":      {unstableOrder},
	"self-changing-value": {lastChecked},
	"field-fight":         {{cause: "field-fight", object: "Deployment/shop", field: "spec.replicas", writers: []string{"autoscaler", "manager"}, line: "field-fight"}},
	"recreate-loop":       {recreatedJob},
	"runaway-create":      {{cause: "runaway-create", object: "ConfigMap/shop-shard-", line: "runaway-create"}},
	"noop-writes":         {noopWrites},
	"conflict-storm":      {{cause: "conflict-storm", object: "App/shop", line: "conflict-storm"}},
	"error-retry":         {{cause: "error-retry", line: "error-retry", says: "forbidden"}},
	"failing-reconcile":   {{cause: "failing-reconcile", object: "App/shop-", says: "has no valid tag"}},
	"backlog":             {{cause: "backlog", line: "backlog", says: "1 worker"}},
	"tight-requeue":       {{cause: "tight-requeue", function: "(*pollReconciler).Reconcile"}},
	"noisy-trigger":       {{cause: "noisy-trigger", object: "ConfigMap/shared-config", field: "synced-at", writers: []string{"config-syncer"}, function: "(*reloadReconciler).Reconcile"}},
	"busy-loop":           {{cause: "busy-loop", function: "(*indexer).consume"}},
	"watch-leak":          {{cause: "watch-leak", says: "watches pile up"}},
	"list-storm":          {{cause: "list-storm", function: "(*census).take"}},
	"costly-reconcile":    {{cause: "costly-reconcile", via: "costly-reconcile"}},
	"gc-pressure":         {{cause: "gc-pressure", via: "gc-pressure"}},
	"webhook-load":        {noopWrites, loadedWebhook},
	"cpu-throttled":       {{cause: "cpu-throttled", object: "LimitRange/team-defaults", says: `100m|0\.10? cores`}},
	"misapplied-limit":    {{cause: "misapplied-limit", object: "Subscription/lab", says: "selector"}},

	"conflict-render": {
		{cause: "conflict-storm", object: "Database/orders", line: "conflict-render", hot: "(*upgradePlan).render"},
	},
	"backoff":             {{cause: "failing-reconcile", object: "App/shop", says: "forbidden"}},
	"seven-sites":         {fifthOfSeven},
	"pass-duration":       {{cause: "self-changing-value", object: "App/shop", field: "status.tookMillis", writers: manager, line: "pass-duration"}},
	"client-go":           {{cause: "self-changing-value", object: "ConfigMap/settings", field: "revision", writers: manager, line: "client-go"}},
	"managed-cluster":     {catalogLoop},
	"two-loops":           {unstableOrder, recreatedJob},
	"webhook-victim":      {fifthOfSeven, loadedWebhook},
	"woken-bystander":     {lastChecked, {cause: "noisy-trigger", in: scenario.Bystander, follows: true, optional: true}},
	"cluster-scoped-loop": {{cause: "self-changing-value", object: "Fleet/", field: "status.message", writers: manager, line: "cluster-scoped-loop"}},
	"secret-loop":         {{cause: "self-changing-value", object: "Secret/shop-auth", writers: manager, line: "secret-loop"}},
	"pprof-off":           {{cause: "unstable-order", object: "App/shop", field: "status.components", writers: manager}},
	"profiler-held":       {unstableOrder},
}

// further holds the checks that do not fit the table.
var further = map[string]func(testing.TB, *report.Report){
	"unstable-order": sparesTheInnocent,
	"profiler-held":  sparesTheInnocent,
	"pprof-off": func(t testing.TB, r *report.Report) {
		expectText(t, "how to get pprof", notes(r), "pprof", "restart")
		for _, f := range r.Findings {
			if len(f.RootCause) > 0 {
				t.Errorf("a call path that nobody saw: %v", f.RootCause)
			}
		}
	},
	"conflict-render": func(t testing.TB, r *report.Report) {
		// On a starved machine the operator never reaches its limit, so the throttling may be absent.
		for _, f := range r.Findings {
			for _, line := range f.Evidence {
				if strings.HasPrefix(line, "a result, cpu-throttled") {
					expectText(t, "the source of the limit", line, "Helm")
				}
			}
		}
	},
	"woken-bystander": func(t testing.TB, r *report.Report) {
		if len(r.Findings) > 0 && len(r.Findings[0].Victims) != 1 {
			t.Errorf("victims %q, want the bystander", r.Findings[0].Victims)
		}
	},
}

// sparesTheInnocent checks that the controller which burns most is seen to, and is not accused.
func sparesTheInnocent(t testing.TB, r *report.Report) {
	t.Helper()
	var hot string
	for _, p := range r.Processes {
		for _, frame := range p.HotPath {
			hot += frame.Function + "\n"
		}
	}
	expectText(t, "the process's hot path", hot, "artifactReconciler")
	for _, f := range r.Findings {
		for _, o := range f.Objects {
			if o.Kind != "App" {
				t.Errorf("accuses %s %s", o.Kind, o.Name)
			}
		}
		for _, frame := range f.HotPath {
			if filepath.Base(frame.File) == "artifact.go" {
				t.Errorf("charges %s to the loop", frame.Function)
			}
		}
	}
}

func TestMatrix(t *testing.T) {
	t.Parallel()
	// The reports are searched together at the end, so that the source is loaded once.
	var reports sync.Map
	t.Cleanup(func() { expectDefects(t, &reports) })
	for _, s := range scenario.All() {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			want, listed := faults[s.Name]
			if listed != (s.LooksLike == "") {
				t.Fatal("the table must list every fault, and no look-alike")
			}
			judge := func(t testing.TB, r *report.Report) {
				if more := further[s.Name]; more != nil {
					more(t, r)
				}
				expect(t, r, want...)
				reports.Store(s.Name, r)
				checkLaws(t, r.Capture)
			}
			if dir := os.Getenv("LAB_REPLAY"); dir != "" {
				bundle := filepath.Join(dir, s.Name+".churn")
				r := churnctl(t, "", "analyze", "-o", "json", bundle).report()
				r.Capture = bundle
				judge(t, r)
				return
			}
			// A starved machine can leave too little in a few seconds. That excuses no false accusation.
			lab := labs.take(t)
			r, trial := analyze(t, lab, s.Name, duration), &rehearsal{TB: t}
			if judge(trial, r); !trial.Failed() {
				return
			}
			if !accusesFalsely(r, want) && duration < patientCapture {
				t.Logf("%s was too short, so the scenario runs again for %s", duration, patientCapture)
				r = analyze(t, lab, s.Name, patientCapture)
			}
			judge(t, r)
		})
	}
}

// patientCapture is long enough on any machine.
const patientCapture = 30 * time.Second

// rehearsal logs a test's errors without failing it.
type rehearsal struct {
	testing.TB
	failed bool
}

func (r *rehearsal) Failed() bool      { return r.failed }
func (r *rehearsal) Error(args ...any) { r.Errorf("%s", fmt.Sprint(args...)) }

func (r *rehearsal) Errorf(format string, args ...any) {
	r.failed = true
	r.Logf(format, args...)
}

func accusesFalsely(r *report.Report, want []finding) bool {
	return slices.ContainsFunc(r.Findings, func(f report.Finding) bool {
		return !slices.ContainsFunc(want, func(w finding) bool { return w.cause == f.Cause })
	})
}

func TestEveryCauseHasAFaultAndALookAlike(t *testing.T) {
	for _, cause := range analysis.Causes() {
		if !slices.ContainsFunc(faults[cause.Name], func(f finding) bool { return f.cause == cause.Name }) {
			t.Errorf("no fault for %s", cause.Name)
		}
		if !slices.ContainsFunc(scenario.All(), func(s scenario.Scenario) bool { return s.LooksLike == cause.Name }) {
			t.Errorf("no look-alike for %s", cause.Name)
		}
	}
}

// analyze runs a scenario for one capture, and analyses it live.
func analyze(t *testing.T, lab *scenario.Lab, name string, length time.Duration) *report.Report {
	run, err := lab.Start(t.Context(), name, scenario.Options{Window: length})
	check(t, err)
	defer func() { check(t, run.Stop()) }()
	return churnctl(t, lab.Kubeconfig(), stage{run, lab}.analyze("--duration", length.String())...).report()
}
