package account_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func booksOf(w *sim.World) *account.Books {
	c := w.Capture()
	return account.New(graph.New(c, c.Summarize(), code.NewIndex(c.Stacks, nil), inventory.New(c.Objects)))
}

func kinds(symptoms []*account.Symptom) (all []account.Kind) {
	for _, s := range symptoms {
		all = append(all, s.Kind)
	}
	return all
}

func edits(w *sim.World, rate float64) {
	w.Every(rate, func(i int, at float64) { w.Write(at, "Widget/a", "pipeline", sim.Fields{"spec.revision": i}) })
}

func stamps(w *sim.World, rate float64, manager, path string) {
	w.Tick(1/rate, func(_ int, at float64) { w.Write(at, "Widget/a", manager, sim.Fields{path: w.Now(at)}) })
}

func widgets(w *sim.World, n int64) {
	w.Census = []*churnv1.Coverage_Resource{{Group: "example.com", Resource: "widgets", Kind: "Widget", ObjectCount: n}}
}

func TestTriggersAndSymptoms(t *testing.T) {
	for _, c := range []struct {
		name, result string
		busy         float64
		build        func(*sim.World)
		trigger      account.Trigger
		symptoms     []account.Kind
	}{
		{"real edits", "success", 0.1, func(w *sim.World) { edits(w, 10) }, account.Outside, nil},
		{
			"its own writes", "success", 0.95, func(w *sim.World) {
				w.Pods[0].Requests("PUT", "200", 10)
				stamps(w, 10, "manager", "status.at")
			}, account.Self, []account.Kind{account.Looping},
		},
		{
			"another's heartbeat", "success", 0.1,
			func(w *sim.World) { stamps(w, 10, "syncer", "metadata.annotations.at") },
			account.Noise,
			[]account.Kind{account.Woken},
		},
		{"many objects on a timer", "requeue_after", 0.1, func(w *sim.World) { widgets(w, 3000) }, account.Timer, nil},
		{
			"one object on a timer", "requeue_after", 0.1, func(w *sim.World) { widgets(w, 1) },
			account.Timer,
			[]account.Kind{account.Polling},
		},
		{"failures", "error", 0.1, func(*sim.World) {}, account.Retry, []account.Kind{account.Failing}},
		{
			"something that may not be watched", "success", 0.1, func(w *sim.World) {
				w.Unwatched = []*churnv1.Coverage_Resource{{Resource: "secrets", Kind: "Secret", Reason: "forbidden"}}
			}, account.Unexplained, nil,
		},
	} {
		w := sim.New(t)
		w.Pod("op", "manager", 0.04).Reconciles("widget", c.result, 10, c.busy).Requests("PUT", "200", 0).
			Burns(sim.Reconcile(10), 0.04)
		c.build(w)
		b := booksOf(w)
		a := b.Accounts[0]
		if l := a.Busiest(); l.Share(c.trigger) < 0.9 || !slices.Equal(kinds(b.Symptoms), c.symptoms) {
			t.Errorf("%s: triggers %.1f and symptoms %v, want trigger %d and %v",
				c.name, l.Triggers, kinds(b.Symptoms), c.trigger, c.symptoms)
		}
		// Without a symptom, only the remainder stands between a process and "healthy".
		if doubted := len(a.Doubts) > 0; c.symptoms == nil && doubted != (c.trigger == account.Unexplained) {
			t.Errorf("%s: doubts %q", c.name, a.Doubts)
		}
	}
}

func TestTheLedgersAddUp(t *testing.T) {
	for seed := range uint64(25) {
		w, r := sim.New(t), rand.New(rand.NewPCG(seed, 0))
		upTo := func(most float64) float64 { return most * (0.01 + r.Float64()) }
		p := w.Pod("op", "manager", upTo(2)).Requests("PUT", "200", upTo(20)).Requests("PUT", "409", upTo(5))
		for _, result := range []string{"success", "error", "requeue_after"} {
			p.Reconciles("widget", result, upTo(10), upTo(0.9)).Reconciles("gadget", result, upTo(3), upTo(0.9))
		}
		for _, stack := range []string{
			sim.Reconcile(10), sim.Reconcile(11) + " runtime.mallocgc:1", sim.Collector, "example.com/op.tidy:3", sim.RestCall,
		} {
			p.Burns(stack, upTo(0.3))
		}
		edits(w, upTo(3))
		stamps(w, upTo(5), "manager", "status.at")
		stamps(w, upTo(5), "syncer", "metadata.annotations.at")

		a := booksOf(w).Accounts[0]
		var parts, workers float64
		for _, cores := range a.CPU.Parts {
			parts += cores
		}
		for _, l := range a.Ledgers {
			var spent float64
			for _, rate := range l.Triggers {
				spent += rate
			}
			if workers += l.Cores + l.Overhead; !equal(spent, l.Rate) || slices.Min(l.Triggers[:]) < 0 {
				t.Errorf("seed %d: the triggers of %s are %v, for %g reconciles", seed, l, l.Triggers, l.Rate)
			}
		}
		if all := a.Cores.Min; !equal(parts, all) || workers > all || a.CPU.Unexplained > all {
			t.Errorf("seed %d: of %g cores the parts have %g and the workers %g, and %g are unexplained",
				seed, all, parts, workers, a.CPU.Unexplained)
		}
	}
}

func equal(a, b float64) bool { return math.Abs(a-b) < 1e-6 }

func TestCollectionIsChargedToTheCodeThatAllocates(t *testing.T) {
	w := sim.New(t)
	w.Pod("op", "manager", 1).Reconciles("widget", "success", 10, 0.5).Burns(sim.Collector, 0.4).
		Burns(sim.Reconcile(10)+" runtime.mallocgc:1", 0.3).Burns("example.com/op.tidy:3 runtime.mallocgc:1", 0.1).
		Burns("example.com/op.hash:3", 0.2)
	cpu := booksOf(w).Accounts[0].CPU
	for part, want := range map[code.Part]float64{
		{Kind: code.Reconcile, Function: "example.com/op.(*WidgetReconciler).Reconcile"}: 0.3 + 0.3,
		{Kind: code.Goroutine, Function: "example.com/op.tidy"}:                          0.1 + 0.1,
		{Kind: code.Goroutine, Function: "example.com/op.hash"}:                          0.2,
	} {
		if got := cpu.Of(part); !equal(got, want) {
			t.Errorf("%s has %g cores, want %g", part, got, want)
		}
	}
}

func TestAQueueThatNeedsAnHourIsNoBurst(t *testing.T) {
	for drain, want := range map[float64][]account.Kind{3600: {account.Backlog}, 60: nil} {
		w := sim.New(t)
		w.Pod("op", "manager", 0.01).Reconciles("widget", "success", 2, 1).Rate("workqueue_adds_total", 0, "name", "widget").
			Metric("workqueue_depth", func(at float64) float64 { return 2 * (drain + w.Seconds - at) }, "name", "widget")
		b := booksOf(w)
		if got := b.Accounts[0].Busiest().DrainSeconds(); !equal(got, drain) || !slices.Equal(kinds(b.Symptoms), want) {
			t.Errorf("drains in %g s with symptoms %v, want %g s and %v", got, kinds(b.Symptoms), drain, want)
		}
	}
}

func TestOneFaultIsOneSymptom(t *testing.T) {
	w := sim.New(t)
	w.Pod("op", "manager", 0.1).Reconciles("widget", "success", 15, 0.95).Requests("PUT", "200", 90).
		Burns(sim.Reconcile(10), 0.1).
		Rate("container_cpu_cfs_periods_total", 10).Rate("container_cpu_cfs_throttled_periods_total", 10)
	w.Pod("reader", "reader", 0.05).Reconciles("widget", "success", 15, 0.1).Requests("PUT", "200", 0)
	stamps(w, 15, "manager", "status.at")
	b := booksOf(w)
	if !slices.Equal(kinds(b.Symptoms), []account.Kind{account.Looping}) {
		t.Fatalf("symptoms %v, want only the loop", kinds(b.Symptoms))
	}
	loop := b.Symptoms[0]
	if loop.Account.Name() != "ops/op-0" || len(loop.Victims) != 1 || loop.Victims[0].Name() != "ops/reader-0" {
		t.Errorf("the loop is %s's, with %d victims", loop.Account.Name(), len(loop.Victims))
	}
	want := []account.Kind{account.Woken, account.Rewriting, account.Throttled}
	if got := kinds(loop.Effects); !slices.Equal(got, want) {
		t.Errorf("its effects are %v, want %v", got, want)
	}
}
