package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func noMetrics(r *churnv1.Record) bool { return r.GetMetrics() != nil }
func noTrace(r *churnv1.Record) bool   { return r.GetTrace() != nil }
func noPprof(r *churnv1.Record) bool   { return r.GetTrace() != nil || r.GetProfile() != nil }

// plain is an operator without metrics of its own, whose CPU only the kubelet counts.
func plain(w *sim.World, cores float64) *sim.Pod {
	p := w.Pod("op", "manager", 0)
	p.Counters = nil
	return p.Rate("container_cpu_usage_seconds_total", cores)
}

func resyncs(w *sim.World) {
	p := plain(w, 0.012)
	w.Every(10, func(_ int, at float64) { p.Call(at, sim.Reconcile(30)+sim.Update) })
}

// These worlds lack the signal that would settle them most simply.
func TestScarceSignals(t *testing.T) {
	for _, c := range []struct {
		name, want, says string
		lacks            func(*churnv1.Record) bool
		build            func(*sim.World)
	}{
		{"a no-op resync without a trace", "inconclusive", "would count its requests", noTrace, resyncs},
		{"a no-op resync without pprof", "inconclusive", "nothing counts its requests", noPprof, resyncs},
		{"a slow resync of many objects, without metrics", "inconclusive", "", noMetrics, func(w *sim.World) {
			resyncs(w)
			w.Census = []*churnv1.Coverage_Resource{{Group: "example.com", Resource: "widgets", Kind: "Widget", ObjectCount: 300}}
		}},
		{"a plain controller at rest", "healthy", "is idle", noPprof, func(w *sim.World) { plain(w, 0.001) }},
		{"requests that nothing asks for", "inconclusive", "requests a second", noMetrics, func(w *sim.World) {
			p := plain(w, 0.03)
			w.Every(20, func(_ int, at float64) { p.Call(at, "example.com/op.follow:9"+sim.RestCall) })
		}},
		{"a heartbeat whose echo changes nothing", "healthy", "", noMetrics, func(w *sim.World) {
			p := plain(w, 0.01)
			// With no metrics, it takes a log to show that nothing fails.
			p.Log(1, churnv1.LogLine_KIND_PASS, "Widget/0", "")
			w.Tick(1.3, func(_ int, at float64) {
				for i := range 3 {
					at += 0.05
					w.Write(at, fmt.Sprint("Widget/", i), "manager", sim.Fields{"status.at": w.Now(at)})
					p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
					p.Wake(at, sim.Requeue)
					p.Wake(at+0.002, sim.OwnEvent)
				}
			})
		}},
		{"Kubernetes' own controller conflicts, with no watch", "inconclusive", "", func(r *churnv1.Record) bool {
			return r.GetCoverage() != nil
		}, func(w *sim.World) {
			w.Pod("op", controllerManager, 0.1).Queue("deployment", 20, 0.5).Requests("PUT", "200", 10).Requests("PUT", "409", 10)
		}},
		{"keys that back off in waves, with no log", "failing-reconcile", "", noPprof, func(w *sim.World) {
			w.Pod("op", "manager", 0.03).Reconciles("widget", "success", 0, 0.01).Metric("controller_runtime_reconcile_total",
				func(at float64) float64 { return 30 * math.Floor(math.Log2(1+at/0.7)) }, "controller", "widget", "result", "error")
		}},
		{"a timer over objects that nobody counted", "inconclusive", "kubectl get KIND", noPprof, func(w *sim.World) {
			w.Pod("op", "manager", 0.05).Reconciles("topology", "requeue_after", 6, 0.02)
			w.Records = slices.DeleteFunc(w.Records, func(r *churnv1.Record) bool { return r.GetObject().GetRef().GetKind() == "Widget" })
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := sim.New(t)
			c.build(w)
			r := analyse(t, slices.DeleteFunc(w.All(), c.lacks))
			if said := r.Summary + strings.Join(r.Missing, " "); answer(r) != c.want || !strings.Contains(said, c.says) {
				t.Errorf("got %s, want %s and %q: %s", answer(r), c.want, c.says, said)
			}
		})
	}
}

func TestEventsBeforeAQuietTraceStillCount(t *testing.T) {
	w := sim.New(t)
	p := w.Pod("op", "manager", 0.05).Reconciles("widget", "requeue_after", 5, 0.1).Burns(sim.Reconcile(10), 0.04)
	w.Every(5, func(i int, at float64) {
		if p.Wake(at, sim.Requeue); at < sim.TraceStart-1 || at > sim.TraceStart+5 {
			w.Write(at, "Widget/a", "pipeline", sim.Fields{"spec.revision": i})
		}
	})
	records := w.All()
	p.Trace.WatchEvents = 0
	if r := analyse(t, records); answer(r) != "healthy" {
		t.Errorf("got %s: %s", answer(r), r.Summary)
	}
}

func TestAPodThatDiesAtOnce(t *testing.T) {
	for name, want := range map[string]string{"a timestamp": "self-changing-value", "a heartbeat on a timer": "inconclusive"} {
		w := sim.New(t)
		w.Seconds = 1.5
		find(t, name).build(w)
		records := slices.DeleteFunc(w.All(), noTrace)
		for _, r := range records {
			if c := r.GetCoverage(); c != nil {
				c.EndUnixNano = w.Nanos(15)
			}
		}
		gap := &churnv1.Gap{Stage: churnv1.Gap_STAGE_SCRAPE, Reason: "the container stopped"}
		records = append(records, &churnv1.Record{TimeUnixNano: w.Nanos(3), Target: w.Pods[0].Target, Signal: &churnv1.Record_Gap{Gap: gap}})
		if r := analyse(t, records); answer(r) != want {
			t.Errorf("%s: got %s, want %s: %s", name, answer(r), want, r.Summary)
		}
	}
}

func TestAdviceOnAMissingProfileFollowsTheStatus(t *testing.T) {
	for failure, want := range map[string]string{"": "none was taken in this period", "port-forward to the pod is forbidden": "is forbidden"} {
		w := sim.New(t)
		p := w.Pod("op", "manager", 0.01)
		p.Target.Node = "node-1"
		status := &churnv1.TargetStatus{Scrapes: []*churnv1.TargetStatus_Scrape{{Signal: churnv1.TargetStatus_SIGNAL_CPU, Source: "pprof on port 6060", Error: failure}}}
		r := analyse(t, append(slices.DeleteFunc(w.All(), noPprof), &churnv1.Record{Target: p.Target, Signal: &churnv1.Record_Status{Status: status}}))
		if len(r.Missing) != 1 || !strings.Contains(r.Missing[0], want) || strings.Contains(r.Missing[0], "restart") {
			t.Errorf("missing %q, want only %q", r.Missing, want)
		}
	}
}

func TestSlowUpdatesThatChangeNothingAreARemarkOrADoubt(t *testing.T) {
	w := sim.New(t)
	counted(w, 18)
	p := w.Pod("op", "manager", 0.007).Reconciles("widget", "requeue_after", 0.6, 0.01).Requests("PUT", "200", 0.6)
	w.Every(0.6, func(i int, at float64) {
		p.Log(at, churnv1.LogLine_KIND_PASS, fmt.Sprint("Widget/w", i), "")
		p.Call(at, sim.Reconcile(40)+sim.Update)
	})
	if r := analyse(t, w.All()); answer(r) != "healthy" || !strings.Contains(strings.Join(r.Remarks, " "), "change nothing, most often in") {
		t.Errorf("with counters: got %s, and the remarks %q", answer(r), r.Remarks)
	}
	p.Counters = p.Counters[:1]
	if r := analyse(t, slices.DeleteFunc(w.All(), isFromPprof)); answer(r) != "inconclusive" {
		t.Errorf("with only its log and its CPU time: got %s", r.Summary)
	}
}
