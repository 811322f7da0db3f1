package live

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/churnctl/churnctl/internal/defect"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// defects names the function that --source must put first, by a fault's scenario and cause. Any other finding has none.
var defects = map[[2]string]string{
	{"unstable-order", "unstable-order"}:           "(*componentsReconciler).updateStatus",
	{"two-loops", "unstable-order"}:                "(*componentsReconciler).updateStatus",
	{"pprof-off", "unstable-order"}:                "(*componentsReconciler).updateStatus",
	{"profiler-held", "unstable-order"}:            "(*componentsReconciler).updateStatus",
	{"managed-cluster", "self-changing-value"}:     "(*controller).sync",
	{"self-changing-value", "self-changing-value"}: "(*healthReconciler).Reconcile",
	{"woken-bystander", "self-changing-value"}:     "(*healthReconciler).Reconcile",
	{"seven-sites", "self-changing-value"}:         "(*stackReconciler).alerts",
	{"webhook-victim", "self-changing-value"}:      "(*stackReconciler).alerts",
	{"pass-duration", "self-changing-value"}:       "(*reshardReconciler).Reconcile",
	{"client-go", "self-changing-value"}:           "(*controller).sync",
	{"cluster-scoped-loop", "self-changing-value"}: "(*fleetReconciler).Reconcile",
	{"secret-loop", "self-changing-value"}:         "(*credentialsReconciler).Reconcile",
	{"field-fight", "field-fight"}:                 "(*deploymentReconciler).Reconcile",
	{"recreate-loop", "recreate-loop"}:             "(*migrationReconciler).upToDate",
	{"two-loops", "recreate-loop"}:                 "(*migrationReconciler).upToDate",
	{"runaway-create", "runaway-create"}:           "(*shardsReconciler).Reconcile",
	{"noop-writes", "noop-writes"}:                 "(*settingsReconciler).Reconcile",
	{"webhook-load", "noop-writes"}:                "(*settingsReconciler).Reconcile",
	{"conflict-storm", "conflict-storm"}:           "(*probeReconciler).probe",
	{"conflict-render", "conflict-storm"}:          "(*databaseReconciler).reportProgress.func1",
	{"error-retry", "error-retry"}:                 "setupDashboard",
	{"failing-reconcile", "failing-reconcile"}:     "(*imageReconciler).Reconcile",
	{"backlog", "backlog"}:                         "(*scanReconciler).Reconcile",
	{"tight-requeue", "tight-requeue"}:             "(*pollReconciler).Reconcile",
	{"noisy-trigger", "noisy-trigger"}:             "setupReload",
	{"woken-bystander", "noisy-trigger"}:           "setupReload",
	{"busy-loop", "busy-loop"}:                     "(*indexer).consume",
	{"watch-leak", "watch-leak"}:                   "(*peersReconciler).Reconcile",
	{"list-storm", "list-storm"}:                   "(*census).take",
	{"costly-reconcile", "costly-reconcile"}:       "(*policyReconciler).banned",
	{"gc-pressure", "gc-pressure"}:                 "snapshot",
}

// expectDefects searches the lab's source for the findings of all reports, which are keyed by their scenarios.
func expectDefects(t *testing.T, reports *sync.Map) {
	var all report.Report
	var scenarios []string
	for name, r := range reports.Range {
		for _, f := range r.(*report.Report).Findings {
			all.Findings, scenarios = append(all.Findings, f), append(scenarios, name.(string))
		}
	}
	// A test's own context has ended before its cleanups run.
	check(t, defect.Find(context.Background(), &all, &report.Detail{Stacks: stacks.NewTable()}, defect.Options{Dir: "../..", Progress: func(string) {}}))
	for i, f := range all.Findings {
		want, got := defects[[2]string{scenarios[i], f.Cause}], ""
		if len(f.Defects) > 0 {
			got = f.Defects[0].Function
			t.Logf("%s: %s: %s", scenarios[i], place(f.Defects[0].Frame), f.Defects[0].Reason)
		}
		if !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("%s: the defect of %s is in %q, want %q. %s", scenarios[i], f.Cause, got, want, f.NoDefect)
		}
	}
}
