package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func noMetrics(r *churnv1.Record) bool { return r.GetMetrics() != nil }
func noTrace(r *churnv1.Record) bool   { return r.GetTrace() != nil }
func noPprof(r *churnv1.Record) bool   { return r.GetTrace() != nil || r.GetProfile() != nil }

// plain is an operator without metrics of its own, whose CPU only the kubelet counts.
func plain(w *world, cores float64) *pod {
	p := w.pod("op", "manager", 0)
	p.counters = nil
	return p.rate("container_cpu_usage_seconds_total", cores)
}

func resyncs(w *world) {
	p := plain(w, 0.012)
	w.every(10, func(_ int, at float64) { p.call(at, reconcile(30)+update) })
}

// These worlds lack the signal that would settle them most simply.
func TestScarceSignals(t *testing.T) {
	for _, c := range []struct {
		name, want, says string
		lacks            func(*churnv1.Record) bool
		build            func(*world)
	}{
		{"a no-op resync without a trace", "inconclusive", "would count its requests", noTrace, resyncs},
		{"a no-op resync without pprof", "inconclusive", "nothing counts its requests", noPprof, resyncs},
		{"a slow resync of many objects, without metrics", "inconclusive", "", noMetrics, func(w *world) {
			resyncs(w)
			w.census = []*churnv1.Coverage_Resource{{Group: "example.com", Resource: "widgets", Kind: "Widget", ObjectCount: 300}}
		}},
		{"a plain controller at rest", "healthy", "is idle", noPprof, func(w *world) { plain(w, 0.001) }},
		{"requests that nothing asks for", "inconclusive", "requests a second", noMetrics, func(w *world) {
			p := plain(w, 0.03)
			w.every(20, func(_ int, at float64) { p.call(at, "example.com/op.follow:9"+restCall) })
		}},
		{"a heartbeat whose echo changes nothing", "healthy", "", noMetrics, func(w *world) {
			p := plain(w, 0.01)
			w.tick(1.3, func(_ int, at float64) {
				for i := range 3 {
					at += 0.05
					w.write(at, fmt.Sprint("Widget/", i), "manager", fields{"status.at": w.now(at)})
					p.call(at, reconcile(40)+updateStatus)
					p.wake(at, requeue)
					p.wake(at+0.002, ownEvent)
				}
			})
		}},
		{"keys that back off in waves, with no log", "healthy", "", noPprof, func(w *world) {
			w.pod("op", "manager", 0.03).passes("widget", "success", 0, 0.01).metric("controller_runtime_reconcile_total",
				func(at float64) float64 { return 30 * math.Floor(math.Log2(1+at/0.7)) }, "controller", "widget", "result", "error")
		}},
		{"a timer over objects that nobody counted", "inconclusive", "kubectl get KIND", noPprof, func(w *world) {
			w.pod("op", "manager", 0.05).passes("topology", "requeue_after", 6, 0.02)
			w.records = slices.DeleteFunc(w.records, func(r *churnv1.Record) bool { return r.GetObject().GetRef().GetKind() == "Widget" })
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			c.build(w)
			r := analyse(t, slices.DeleteFunc(w.all(), c.lacks))
			if said := r.Summary + strings.Join(r.Missing, " "); answer(r) != c.want || !strings.Contains(said, c.says) {
				t.Errorf("got %s, want %s and %q: %s", answer(r), c.want, c.says, said)
			}
		})
	}
}

func TestEventsBeforeAQuietTraceStillCount(t *testing.T) {
	w := newWorld(t)
	p := w.pod("op", "manager", 0.05).passes("widget", "requeue_after", 5, 0.1).burns(reconcile(10), 0.04)
	w.every(5, func(i int, at float64) {
		if p.wake(at, requeue); at < traceStart-1 || at > traceStart+5 {
			w.write(at, "Widget/a", "pipeline", fields{"spec.revision": i})
		}
	})
	records := w.all()
	p.trace.WatchEvents = 0
	if r := analyse(t, records); answer(r) != "healthy" {
		t.Errorf("got %s: %s", answer(r), r.Summary)
	}
}

func TestAPodThatDiesAtOnce(t *testing.T) {
	for name, want := range map[string]string{"a timestamp": "self-changing-value", "strangers fight while it idles": "inconclusive"} {
		w := newWorld(t)
		w.seconds = 1.5
		find(t, name).build(w)
		records := slices.DeleteFunc(w.all(), noTrace)
		for _, r := range records {
			if c := r.GetCoverage(); c != nil {
				c.EndUnixNano = w.nanos(15)
			}
		}
		gap := &churnv1.Gap{Stage: churnv1.Gap_STAGE_SCRAPE, Reason: "the container stopped"}
		records = append(records, &churnv1.Record{TimeUnixNano: w.nanos(3), Target: w.pods[0].target, Signal: &churnv1.Record_Gap{Gap: gap}})
		if r := analyse(t, records); answer(r) != want {
			t.Errorf("%s: got %s, want %s: %s", name, answer(r), want, r.Summary)
		}
	}
}

func TestAdviceOnAMissingProfileFollowsTheStatus(t *testing.T) {
	for failure, want := range map[string]string{"": "none was taken in this period", "port-forward to the pod is forbidden": "is forbidden"} {
		w := newWorld(t)
		p := w.pod("op", "manager", 0.01)
		p.target.Node = "node-1"
		status := &churnv1.TargetStatus{Scrapes: []*churnv1.TargetStatus_Scrape{{Signal: churnv1.TargetStatus_SIGNAL_CPU, Source: "pprof on port 6060", Error: failure}}}
		r := analyse(t, append(slices.DeleteFunc(w.all(), noPprof), &churnv1.Record{Target: p.target, Signal: &churnv1.Record_Status{Status: status}}))
		if len(r.Missing) != 1 || !strings.Contains(r.Missing[0], want) || strings.Contains(r.Missing[0], "restart") {
			t.Errorf("missing %q, want only %q", r.Missing, want)
		}
	}
}
