package cause_test

import (
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// label returns a world's findings, of which there must be so many.
func label(t *testing.T, w *sim.World, cluster string, want int) []*cause.Finding {
	t.Helper()
	c := w.Capture()
	books := account.New(graph.New(c, c.Summarize(), code.NewIndex(c.Stacks, nil), inventory.New(c.Objects)))
	found := cause.Label(books, cluster)
	if len(found) != want || len(books.Symptoms) != want {
		t.Fatalf("%d findings for %d symptoms, want %d of each", len(found), len(books.Symptoms), want)
	}
	return found
}

// loops adds an operator that wakes itself with a time in a field.
func loops(w *sim.World, name string, cores float64, object, field string) *sim.Pod {
	kind, _, _ := strings.Cut(object, "/")
	p := w.Pod(name, name, cores).Reconciles(strings.ToLower(kind), "success", 10, 0.95).Requests("PUT", "200", 10).
		Burns(sim.Reconcile(10), cores)
	w.Every(10, func(_ int, at float64) {
		w.Write(at, object, name, sim.Fields{field: w.Now(at)})
		p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
	})
	return p
}

// fails adds a process whose reconciles all fail with an error. Its log has that, unless it is empty.
func fails(w *sim.World, binary, text string) {
	p := w.Pod("op", binary, 0.01).Reconciles("widget", "error", 0.2, 0.01).Burns(sim.Reconcile(10), 0.002)
	w.Tick(5, func(_ int, at float64) {
		if text != "" {
			p.Log(at, churnv1.LogLine_KIND_ERROR, "Widget/a", text)
		}
	})
}

func TestAFingerprintNamesTheFaultAndNotTheCapture(t *testing.T) {
	fingerprint := func(cluster, operator, object, field string, cores float64) string {
		w := sim.New(t)
		w.Start = w.Start.AddDate(0, 0, int(100*cores))
		loops(w, operator, cores, object, field)
		return label(t, w, cluster, 1)[0].Fingerprint
	}
	first := fingerprint("prod", "op", "Widget/a", "status.at", 0.1)
	if got := fingerprint("prod", "op", "Widget/b", "status.at", 0.2); got != first {
		t.Errorf("on another day, object and load it is %s, and was %s", got, first)
	}
	for other, got := range map[string]string{
		"cluster":  fingerprint("test", "op", "Widget/a", "status.at", 0.1),
		"operator": fingerprint("prod", "other", "Widget/a", "status.at", 0.1),
		"kind":     fingerprint("prod", "op", "Gadget/a", "status.at", 0.1),
		"field":    fingerprint("prod", "op", "Widget/a", "status.seen", 0.1),
	} {
		if got == first {
			t.Errorf("another %s has the same fingerprint", other)
		}
	}
}

func TestTheMostExpensiveComesFirst(t *testing.T) {
	for first, cores := range map[string][2]float64{"blue-0": {0.15, 0.05}, "green-0": {0.05, 0.15}} {
		w := sim.New(t)
		loops(w, "blue", cores[0], "Widget/a", "status.at")
		loops(w, "green", cores[1], "Gadget/a", "status.at")
		if got := label(t, w, "", 2)[0].Pod; got != first {
			t.Errorf("with %v cores %s comes first, want %s", cores, got, first)
		}
	}
}

func TestHighConfidenceTakesTwoWitnesses(t *testing.T) {
	for logged, want := range map[string]bool{"": false, "no route to host": true} {
		w := sim.New(t)
		fails(w, "manager", logged)
		if f := label(t, w, "", 1)[0]; f.Cause != "failing-reconcile" || (f.Confidence == report.High) != want {
			t.Errorf("with metrics and the log %q: %s at %s confidence", logged, f.Cause, f.Confidence)
		}
	}
}

func TestASecondCauseThatFitsIsNamed(t *testing.T) {
	// Without a profile, one step's CPU cannot be told from a queue that is behind for another reason.
	w := sim.New(t)
	w.Pod("op", "manager", 1).Reconciles("widget", "success", 2, 1).Gauge("workqueue_depth", 9, "name", "widget")
	w.Every(4, func(i int, at float64) { w.Write(at, "Widget/a", "pipeline", sim.Fields{"spec.revision": i}) })
	f := label(t, w, "", 1)[0]
	namesRival := strings.Contains(strings.Join(f.Evidence, "\n"), "rule out backlog")
	if f.Cause != "costly-reconcile" || f.Confidence == report.High || !namesRival {
		t.Errorf("%s at %s confidence: %q", f.Cause, f.Confidence, f.Evidence)
	}
}

func TestAdviceNamesWhatEndsARefusal(t *testing.T) {
	for refusal, wants := range map[string][]string{
		`jobs.batch is forbidden: User "system:serviceaccount:ops:op" cannot create resource "jobs" ` +
			`in API group "batch" in the namespace "shop"`: {"system:serviceaccount:ops:op", "create", "jobs", "batch"},
		`pods "a" is forbidden: exceeded quota: compute, requested: pods=1`:         {"ResourceQuota compute"},
		`pods "a" is forbidden: violates PodSecurity "restricted:latest": hostPort`: {"restricted:latest"},
		`admission webhook "policy.example.com" denied the request: no`:             {"policy.example.com"},
		`no matches for kind "Gadget" in version "example.com/v1"`:                  {"CustomResourceDefinition"},
	} {
		w := sim.New(t)
		fails(w, "manager", refusal)
		f := label(t, w, "", 1)[0]
		if !strings.Contains(f.Summary, refusal) {
			t.Errorf("%q does not quote %q", f.Summary, refusal)
		}
		for _, want := range wants {
			if !strings.Contains(f.Fix, want) {
				t.Errorf("%q does not name %q", f.Fix, want)
			}
		}
	}
}

func TestNobodyIsToldToPatchKubernetes(t *testing.T) {
	for binary, patchable := range map[string]bool{"manager": true, "kube-controller-manager": false} {
		w := sim.New(t)
		fails(w, binary, "no route to host")
		f := label(t, w, "", 1)[0]
		for _, c := range cause.All() {
			if c.Name == f.Cause && (f.Fix == c.Fix) != patchable {
				t.Errorf("the fix for %s is %q", binary, f.Fix)
			}
		}
	}
}
