package analysis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// setWorkers writes a child of the i-th widget from a stack, or from another pod if there is none.
func setWorkers(p *sim.Pod, i int, at float64, workers int, stack string) {
	p.Write(at, fmt.Sprint("ConfigMap/size-", i), "manager", sim.Fields{"data.workers": fmt.Sprint(workers)}).Owner = fmt.Sprint("Widget/", i)
	if stack != "" {
		p.Call(at, stack+sim.Update)
	}
}

// scaler reads an outside gauge for each of its widgets on a timer, and writes only what has changed. Each value has its own line.
func scaler(widgets int, period, jitter, busy float64) func(*sim.World) {
	return func(w *sim.World) {
		w.Census = []*churnv1.Coverage_Resource{{Group: "example.com", Resource: "widgets", Kind: "Widget", ObjectCount: int64(widgets)}}
		rate := float64(widgets) / period
		p := w.Pod("op", "manager", 0.03).Reconciles("widget", "requeue_after", rate, busy).Requests("PUT", "200", rate/2).Burns(sim.Reconcile(10), 0.02)
		for i := range widgets {
			workers := 2
			for at := period * w.Rand.Float64(); at < w.Seconds; at += period * (1.002 + jitter*(w.Rand.Float64()-0.5)) {
				if p.Wake(at, sim.Requeue); w.Rand.IntN(2) == 0 {
					workers = 5 - workers
					setWorkers(p, i, at, workers, sim.Reconcile(30+workers))
				}
			}
		}
	}
}

// takeTurns has the operator set one value on a timer, and a stack set another a while later.
func takeTurns(period, later float64, stack string, writes float64) func(*sim.World) {
	return func(w *sim.World) {
		p := w.Pod("op", "manager", 0.03).Reconciles("widget", "requeue_after", 1/period, 0.02).Requests("PUT", "200", writes/period).Burns(sim.Reconcile(10), 0.02)
		w.Tick(period, func(_ int, at float64) {
			p.Wake(at, sim.Requeue)
			setWorkers(p, 0, at, 2, sim.Reconcile(30))
			setWorkers(p, 0, at+later, 3, stack)
		})
	}
}

func TestAFlipUnderOneNameIsAFightOnlyWithASignOfOne(t *testing.T) {
	const gadget = sim.Worker + "example.com/op.(*GadgetReconciler).Reconcile:70"
	lacks := map[string]func(*churnv1.Record) bool{
		"nothing": func(*churnv1.Record) bool { return false }, "trace": noTrace, "pprof": noPprof, "metrics": noMetrics,
		"both": func(r *churnv1.Record) bool { return noPprof(r) || noMetrics(r) },
	}
	for _, c := range []struct {
		name string
		// found lists what may be lacking while the fight is still found. Without any, there is none.
		found string
		build func(*sim.World)
	}{
		{"a gauge", "", scaler(4, 2, 0, 0.01)},
		{"a gauge on a timer with jitter", "", scaler(4, 2, 0.4, 0.01)},
		{"a gauge that is slow to read", "", scaler(4, 2, 0, 0.7)},
		{"many gauges", "", scaler(24, 2, 0, 0.05)},
		{"two states in one reconcile", "nothing trace pprof metrics", takeTurns(2, 0.02, sim.Reconcile(31), 2)},
		{"two states in one slow reconcile", "nothing trace pprof", takeTurns(2, 0.7, sim.Reconcile(31), 2)},
		{"two controllers on timers", "nothing trace pprof", takeTurns(2, 1, gadget, 2)},
		{"a namesake that answers at once", "nothing trace pprof metrics", takeTurns(2, 0.03, "", 1)},
		{"a namesake on a timer", "nothing trace pprof", takeTurns(2, 1, "", 1)},
	} {
		for name, lack := range lacks {
			if c.found != "" && !strings.Contains(c.found, name) {
				continue
			}
			t.Run(c.name+"/without "+name, func(t *testing.T) {
				w := sim.New(t)
				c.build(w)
				r := analyse(t, slices.DeleteFunc(w.All(), lack))
				if got := answer(r); c.found != "" && got != "field-fight" || c.found == "" && (len(r.Findings) > 0 || name == "nothing" && got != "healthy") {
					t.Errorf("got %s: %s", got, r.Summary)
				}
			})
		}
	}
}

func TestAWatchAloneDoesNotDenyALoop(t *testing.T) {
	w := sim.New(t)
	w.Tick(0.5, func(i int, at float64) {
		w.Write(at, "Widget/a", "op", sim.Fields{"spec.mode": []string{"a", "b"}[i%2]})
	})
	if r := analyse(t, w.All()); answer(r) != "inconclusive" || !strings.HasPrefix(r.Summary, "Widget shop/a changed 60 times (spec.mode") {
		t.Errorf("got %s: %s", answer(r), r.Summary)
	}
}
