package analysis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	controllerManager = "kube-controller-manager"
	forbidden         = `configmaps is forbidden: User "system:serviceaccount:ops:op-0" cannot create resource "configmaps" in API group ""`
	openWatch         = "k8s.io/apimachinery/pkg/watch.(*StreamWatcher).receive:2"
	mallocs           = " runtime.mallocgc:1"
)

func counted(w *sim.World, widgets int64) {
	w.Census = []*churnv1.Coverage_Resource{{Group: "example.com", Resource: "widgets", Kind: "Widget", ObjectCount: widgets}}
}

// edits changes the spec of one widget after another.
func edits(w *sim.World, rate float64, each func(widget string, at float64)) {
	w.Every(rate, func(i int, at float64) {
		widget := fmt.Sprint("Widget/w", i%40)
		w.Write(at, widget, "pipeline", sim.Fields{"spec.revision": 1000 + i})
		each(widget, at)
	})
}

// queued is an operator whose one worker never rests, with a queue that shrinks by so many keys a second.
func queued(w *sim.World, cores, depth, drain float64) *sim.Pod {
	return w.Pod("op", "manager", cores).Reconciles("widget", "success", 2, 1).Rate("workqueue_adds_total", 2-drain, "name", "widget").
		Metric("workqueue_depth", func(at float64) float64 { return depth - drain*at }, "name", "widget")
}

// reaped has Kubernetes replace the Pods of a ReplicaSet, each of which ends as end says.
func reaped(w *sim.World, end func(pod string, at float64)) {
	p := w.Pod("op", controllerManager, 0.05).Queue("replicaset", 6, 0.3).Queue("garbage_collector_graph_changes", 12, 0)
	p.Requests("POST", "201", 1.5).Requests("PUT", "200", 3).Burns(sim.Reconcile(10), 0.03)
	w.Object(`{"apiVersion":"apps/v1","kind":"ReplicaSet","metadata":{"namespace":"shop","name":"web"},"spec":{"replicas":2}}`)
	w.Every(1.5, func(i int, at float64) {
		name := fmt.Sprintf("Pod/web-%xq", 77777*(i+9))
		pod := w.Write(at, name, controllerManager, sim.Fields{"spec.image": "x"})
		pod.Owner, pod.Type = "ReplicaSet/web", churnv1.Change_TYPE_ADDED
		p.Call(at, sim.Reconcile(35)+sim.Create)
		w.Write(at+0.1, "ReplicaSet/web", controllerManager, sim.Fields{"status.readyReplicas": 2})
		w.Write(at+0.3, "ReplicaSet/web", controllerManager, sim.Fields{"status.readyReplicas": 1})
		end(name, at)
	})
}

// locks renews twelve leader locks, each every two seconds.
func locks(w *sim.World, each func(at float64)) {
	for i := range 12 {
		for at := 2 * w.Rand.Float64(); at < w.Seconds; at += 2 + 0.05*w.Rand.Float64() {
			w.RenewLock(at, fmt.Sprint("lock-", i), "tenant")
			each(at)
		}
	}
}

// starved has a worker that never waits get a tenth of a core, with which it ends two reconciles a second.
func starved(w *sim.World, editRate float64) {
	step := sim.Reconcile(12) + " example.com/op.checksum:5"
	w.Pod("op", "manager", 0.11).Reconciles("widget", "success", 2, 1).Gauge("workqueue_depth", 3, "name", "widget").Burns(step, 0.1).Runs(step)
	edits(w, editRate, func(string, float64) {})
}

// wave has an operator of some age go through its 300 objects once, in the first half of the capture.
func wave(w *sim.World, age float64) {
	counted(w, 300)
	upTo := func(total float64) func(float64) float64 {
		return func(at float64) float64 { return total * min(1, at/15) }
	}
	p := w.Pod("op", "manager", 0).Aged(age).Metric("process_cpu_seconds_total", upTo(15)).
		Metric("controller_runtime_reconcile_total", upTo(300), "controller", "widget", "result", "success").
		Burns(sim.Reconcile(12)+" example.com/op.scan:5"+mallocs, 0.45)
	w.Every(20, func(_ int, at float64) {
		if at < 15 {
			p.Call(at, sim.Reconcile(11)+sim.RestCall)
		}
	})
}

// kinds are faults whose symptom is not a loop of the operator's own, and their look-alikes.
var kinds = []scenario{
	{name: "every real change fails", want: "failing-reconcile", line: 35, says: "resources: [configmaps], verbs: [create]", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.03).Reconciles("widget", "error", 6, 0.05).Requests("POST", "403", 6).Burns(sim.Reconcile(10), 0.02)
		edits(w, 3, func(widget string, at float64) {
			for _, at := range []float64{at + 0.01, at + 0.1} {
				p.Call(at, sim.Reconcile(35)+sim.Create)
				p.Log(at, churnv1.LogLine_KIND_ERROR, widget, forbidden)
			}
		})
	}},
	{name: "one object fails among many", want: "healthy", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.03).Reconciles("widget", "error", 0.2, 0).Reconciles("widget", "success", 4, 0.05).Requests("POST", "403", 0.2)
		edits(w, 4, func(string, float64) {})
		w.Tick(5, func(_ int, at float64) { p.Log(at, churnv1.LogLine_KIND_ERROR, "Widget/a", forbidden) })
	}},
	{name: "a failure that passes", want: "healthy", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.01).Reconciles("widget", "success", 0, 0)
		p.Metric("controller_runtime_reconcile_total", func(at float64) float64 { return min(2*at, 10) }, "controller", "widget", "result", "error")
		p.Metric("controller_runtime_reconcile_total", func(at float64) float64 { return min(1, float64(int(at/10))) }, "controller", "widget", "result", "success")
		p.Rate("workqueue_adds_total", 0.4, "name", "widget")
	}},
	{name: "an informer may not list", want: "failing-reconcile", says: "resources: [gadgets], verbs: [list, watch]", build: func(w *sim.World) {
		w.Pod("op", "manager", 0.004).Reconciles("widget", "success", 0, 0).Parks("k8s.io/client-go/tools/cache.WaitForCacheSync:1").Log(12, churnv1.LogLine_KIND_ERROR, "",
			`failed to list *v1.Gadget: gadgets is forbidden: User "op" cannot list resource "gadgets" in API group "example.com"`)
	}},
	{name: "an informer lost its connection once", want: "healthy", build: func(w *sim.World) {
		w.Pod("op", "manager", 0.004).Reconciles("widget", "success", 0, 0).Log(12, churnv1.LogLine_KIND_ERROR, "", `failed to list *v1.Gadget: connection refused`)
	}},
	{name: "an hour of queue, at little CPU", want: "backlog", line: 10, says: "60 min to drain", build: func(w *sim.World) {
		queued(w, 0.02, 7200, 2).Burns(sim.Reconcile(10), 0.015)
	}},
	{name: "a queue that never shrinks", want: "backlog", line: 10, says: "not shrinking", build: func(w *sim.World) {
		queued(w, 0.02, 38, 0).Burns(sim.Reconcile(10), 0.015)
		edits(w, 5, func(string, float64) {})
	}},
	{name: "an hour of queue, behind one step", want: "costly-reconcile", line: 5, build: func(w *sim.World) {
		queued(w, 1.67, 7200, 2).Burns(sim.Reconcile(12)+" example.com/op.render:5"+mallocs, 1).Burns(sim.Collector, 0.7)
	}},
	{name: "discovery in every reconcile", want: "costly-reconcile", line: 36, says: "80 read requests", build: func(w *sim.World) {
		counted(w, 200)
		const discovery = "k8s.io/client-go/discovery.fetchGroupVersionResources"
		w.Pod("op", "manager", 0.1).Reconciles("widget", "requeue_after", 3.3, 0.2).Requests("GET", "200", 264).
			Burns(sim.Reconcile(12)+" example.com/op.connect:36 "+discovery+":1", 0.01).Burns(discovery+".func1:2"+sim.RestCall, 0.07)
	}},
	{name: "a short reconcile that copies a whole kind", want: "costly-reconcile", line: 8, says: "field index", needsStacks: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 0.12).Reconciles("widget", "success", 6, 0.12).
			Burns(sim.Reconcile(12)+" example.com/op.peers:8 sigs.k8s.io/controller-runtime/pkg/cache/internal.(*CacheReader).List:1"+mallocs, 0.1)
		edits(w, 6, func(string, float64) {})
	}},
	{name: "a checksum for each real change", want: "healthy", needsStacks: true, build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.2).Reconciles("widget", "success", 3, 0.2).Requests("PUT", "200", 3).
			Burns(sim.Reconcile(12)+" example.com/op.checksum:8 crypto/sha512.block:1", 0.19)
		edits(w, 3, func(widget string, at float64) {
			w.Write(at+0.07, widget, "manager", sim.Fields{"status.checksum": fmt.Sprint("sum ", at)})
			p.Call(at+0.07, sim.Reconcile(40)+sim.UpdateStatus)
		})
	}},
	{name: "a render in the goroutines of its own queue", want: "costly-reconcile", line: 5, needsStacks: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 0.9).Burns("example.com/op.(*pool).run.func1:3 example.com/op.reconcileShard:20 example.com/op.render:5"+mallocs, 0.5).Burns(sim.Collector, 0.4)
	}},
	{name: "leader locks wake it", want: "noisy-trigger", line: 10, writers: "tenant", says: "Leave the writer alone", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.08).Reconciles("widget", "success", 2.5, 0.5).Requests("GET", "200", 12).Burns(sim.Reconcile(10), 0.03)
		locks(w, func(at float64) { p.Wake(at+0.001, sim.MappedEvent) })
	}},
	{name: "leader locks that it does not watch", want: "healthy", build: func(w *sim.World) {
		w.Pod("op", "manager", 0.005).Reconciles("widget", "success", 0, 0)
		locks(w, func(float64) {})
	}},
	{name: "the garbage collector hears leader locks", want: "healthy", build: func(w *sim.World) {
		p := w.Pod("op", controllerManager, 0.03).Queue("garbage_collector_graph_changes", 6, 0)
		locks(w, func(at float64) { p.Wake(at+0.001, sim.MappedEvent) })
	}},
	{name: "the garbage collector hears a script's loop", want: "self-changing-value", writers: "script", stranger: true, build: func(w *sim.World) {
		p := w.Pod("op", controllerManager, 0.03).Queue("garbage_collector_graph_changes", 7, 0)
		w.Every(7, func(_ int, at float64) {
			w.Write(at, "ConfigMap/a", "script", sim.Fields{"metadata.annotations.at": w.Now(at)})
			p.Wake(at+0.001, sim.MappedEvent)
		})
	}},
	{name: "a slow fight with an autoscaler", want: "field-fight", writers: "gitops " + controllerManager, stranger: true, says: "leave it out of what `gitops` writes", build: func(w *sim.World) {
		w.Seconds = 90
		w.Pod("op", "manager", 0.005).Reconciles("widget", "success", 0, 0)
		w.Tick(15, func(i int, at float64) {
			w.Write(at, "Deployment/a", controllerManager, sim.Fields{"spec.replicas": 6 + i%3})
			w.Write(at+4, "Deployment/a", "gitops", sim.Fields{"spec.replicas": 2})
		})
	}},
	{name: "an autoscaler is undone twice, and then the capture ends", want: "field-fight", line: 40, writers: controllerManager + " manager", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.01).Reconciles("widget", "success", 0.3, 0.01).Requests("PUT", "200", 0.2)
		for _, at := range []float64{0.5, 12} {
			w.Write(at, "Deployment/a", controllerManager, sim.Fields{"spec.replicas": 2}).Owner = "Widget/a"
			w.Write(at+0.3, "Deployment/a", "manager", sim.Fields{"spec.replicas": 1})
			p.Call(at+0.3, sim.Reconcile(40)+sim.Update)
		}
		w.Seconds = 25
	}},
	{name: "somebody deletes each Pod", want: "recreate-loop", line: 35, says: "whoever deletes them", build: func(w *sim.World) {
		reaped(w, func(pod string, at float64) { w.Write(at+3, pod, "reaper", nil).Type = churnv1.Change_TYPE_DELETED })
	}},
	{name: "the kubelet refuses each Pod", want: "runaway-create", line: 35, says: "OutOfcpu", build: func(w *sim.World) {
		reaped(w, func(pod string, at float64) {
			w.Write(at+0.1, pod, "kubelet", sim.Fields{"status.phase": "Pending"})
			w.Write(at+0.2, pod, "kubelet", sim.Fields{"status.phase": "Failed", "status.reason": "OutOfcpu"})
		})
	}},
	{name: "reconciles hand their requests to goroutines", want: "healthy", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.03).Reconciles("widget", "success", 3, 0.1).Requests("PATCH", "200", 3)
		edits(w, 3, func(_ string, at float64) { p.Call(at+0.02, "example.com/op.release.func1:7"+sim.UpdateStatus) })
	}},
	{name: "failures end between two scrapes", want: "healthy", build: func(w *sim.World) {
		after := func(n float64) func(float64) float64 {
			return func(at float64) float64 { return map[bool]float64{true: n}[at > 12] }
		}
		p := w.Pod("op", "manager", 0.005).Reconciles("widget", "success", 0, 0).Metric("workqueue_adds_total", after(9), "name", "widget")
		p.Metric("controller_runtime_reconcile_total", after(8), "controller", "widget", "result", "error")
		p.Metric("controller_runtime_reconcile_total", after(1), "controller", "widget", "result", "success")
		for i := range 8 {
			p.Log(11+0.005*float64(int(1)<<i), churnv1.LogLine_KIND_ERROR, "Widget/a", "no such shelf")
		}
	}},
	{name: "a count of pages, with no total in sight", want: "inconclusive", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.3).Reconciles("widget", "requeue", 20, 0.95).Requests("PUT", "200", 20).Burns(sim.Reconcile(10), 0.25)
		counted(w, 50)
		w.Every(20, func(i int, at float64) {
			w.Write(at, "Widget/a", "manager", sim.Fields{"status.copied": 500 * i})
			p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
		})
	}},
	{name: "only its CPU time and its Events tell of its work", want: "inconclusive", build: func(w *sim.World) {
		w.Pod("op", "manager", 0.08)
		w.Every(10, func(i int, at float64) { w.Write(at, fmt.Sprint("Event/e", i%40), "manager", sim.Fields{"count": i}) })
	}},
	{name: "a slow resync uses up the worker", want: "noop-writes", line: 40, build: func(w *sim.World) {
		counted(w, 300)
		p := w.Pod("op", "manager", 0.02).Queue("widget", 5, 0.99).Requests("PUT", "200", 5)
		w.Every(5, func(_ int, at float64) { p.Call(at, sim.Reconcile(40)+sim.UpdateStatus) })
	}},
	{name: "a resync uses up the rate limit, and the log is silent", want: "noop-writes", line: 40, says: "rate limit", needsTrace: true, build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.02)
		w.Every(5, func(_ int, at float64) { p.Call(at, sim.Reconcile(40)+sim.UpdateStatus) })
		for _, call := range p.Trace.Calls {
			call.ThrottledNano = 19e7
		}
		read := &churnv1.TargetStatus{Scrapes: []*churnv1.TargetStatus_Scrape{{Signal: churnv1.TargetStatus_SIGNAL_LOGS}}}
		w.Records = append(w.Records, &churnv1.Record{TimeUnixNano: w.Nanos(30), Target: p.Target, Signal: &churnv1.Record_Status{Status: read}})
	}},
	{name: "a script stamps a few objects at its rate limit", want: "self-changing-value", writers: "script", stranger: true, build: func(w *sim.World) {
		w.Tick(0.2, func(i int, at float64) {
			if i%7 != 0 { // It reads something between two rounds.
				w.Write(at+0.01*w.Rand.Float64(), fmt.Sprint("ConfigMap/c", i%7), "script", sim.Fields{"metadata.annotations.at": w.Now(at)})
			}
		})
	}},
	{name: "a script stamps each object on a timer of its own", want: "inconclusive", build: func(w *sim.World) {
		for i := range 6 {
			for at := w.Rand.Float64(); at < w.Seconds; at += 1.4 {
				w.Write(at, fmt.Sprint("ConfigMap/c", i), "script", sim.Fields{"metadata.annotations.at": w.Now(at)})
			}
		}
	}},
	{name: "a stranger stamps transitions that are none", want: "self-changing-value", writers: "script", stranger: true, build: func(w *sim.World) {
		w.Every(12, func(_ int, at float64) {
			ready := sim.Fields{"type": "Ready", "status": "True", "lastTransitionTime": w.Now(at)}
			w.Write(at, fmt.Sprint("Widget/w", w.Rand.IntN(17)), "script", sim.Fields{"status.conditions": []any{ready}})
		})
	}},
	{name: "watches pile up", want: "watch-leak", says: "watches pile up", needsStacks: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 0.01).Aged(600).Reconciles("widget", "success", 0, 0).Piles(openWatch, func(at float64) float64 { return 40 + at/3 })
	}},
	{name: "watches pile up in a process of unknown age", want: "inconclusive", needsStacks: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 0.01).Reconciles("widget", "success", 0, 0).Piles(openWatch, func(at float64) float64 { return 40 + at/3 })
	}},
	{name: "watches pile up beside new objects that it does not reconcile", want: "watch-leak", needsStacks: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 0.01).Aged(600).Reconciles("other", "success", 0, 0).Piles(openWatch, func(at float64) float64 { return 40 + at/3 })
		w.Tick(3, func(i int, at float64) {
			w.Write(at, fmt.Sprint("Widget/w", i), "pipeline", sim.Fields{"spec.n": i}).Type = churnv1.Change_TYPE_ADDED
		})
	}},
	{name: "each reconcile adds a handler", want: "watch-leak", says: "event handlers", needsStacks: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 0.01).Aged(600).Reconciles("widget", "success", 1, 0).
			Piles("k8s.io/client-go/tools/cache.(*processorListener).run:1", func(at float64) float64 { return 900 + at })
		edits(w, 1, func(string, float64) {})
	}},
	{name: "the watches of a start-up", want: "healthy", build: func(w *sim.World) {
		w.Pod("op", "manager", 0.01).Reconciles("widget", "success", 0, 0).Piles(openWatch, func(at float64) float64 { return min(40, 5*at) })
	}},
	{name: "a watch for each new object", want: "inconclusive", needsStacks: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 0.01).Aged(600).Reconciles("widget", "success", 0.3, 0).Piles(openWatch, func(at float64) float64 { return 40 + at/3 })
		w.Tick(3, func(i int, at float64) {
			w.Write(at, fmt.Sprint("Widget/w", i), "pipeline", sim.Fields{"spec.n": i}).Type = churnv1.Change_TYPE_ADDED
		})
	}},
	{name: "each try that fails says that it has begun", want: "error-retry", line: 40, says: "leave status.phase as it is", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.1).Reconciles("widget", "error", 10, 0.95).Requests("PUT", "200", 20).Requests("POST", "403", 10)
		w.Every(10, func(_ int, at float64) {
			for i, phase := range []string{"Creating", "Failed"} {
				w.Write(at+0.03*float64(i), "Widget/a", "manager", sim.Fields{"status.phase": phase})
				p.Call(at+0.03*float64(i), sim.Reconcile(40)+sim.UpdateStatus)
			}
			p.Log(at+0.04, churnv1.LogLine_KIND_ERROR, "Widget/a", forbidden)
		})
	}},
	{name: "a timer gives each child a new annotation", want: "self-changing-value", line: 40, says: "a timer brings the writes", build: func(w *sim.World) {
		counted(w, 15)
		p := w.Pod("op", "manager", 0.02).Reconciles("widget", "requeue_after", 1.5, 0.05).Requests("PUT", "200", 1.5)
		w.Tick(10.0/15, func(i int, at float64) {
			child := w.Write(at, fmt.Sprint("Service/s", i%15), "manager", sim.Fields{"metadata.annotations.applied": fmt.Sprint("state of turn ", w.Rand.Int())})
			child.Owner = fmt.Sprint("Widget/w", i%15)
			p.Call(at, sim.Reconcile(40)+sim.Update)
		})
	}},
	{name: "a slow timer restarts a child's Pods", want: "self-changing-value", line: 40, build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.01).Reconciles("widget", "requeue_after", 0.1, 0.01).Requests("PUT", "200", 0.1)
		w.Seconds = 40
		w.Tick(11, func(_ int, at float64) {
			w.Write(at, "Deployment/web", "manager", sim.Fields{"spec.template.metadata.annotations.at": w.Now(at)}).Owner = "Widget/a"
			p.Call(at, sim.Reconcile(40)+sim.Update)
		})
	}},
	{name: "each reconcile deletes what is long gone", want: "noop-writes", line: 37, says: "delete what does not exist", build: func(w *sim.World) {
		counted(w, 5)
		p := w.Pod("op", "manager", 0.02).Reconciles("widget", "requeue_after", 1, 0.1).Requests("DELETE", "404", 12)
		w.Every(12, func(_ int, at float64) { p.Call(at, sim.Reconcile(37)+sim.Remove) })
	}},
	{name: "a resync brings a wave of expensive reconciles", want: "costly-reconcile", line: 5, needsStacks: true, build: func(w *sim.World) { wave(w, 600) }},
	{name: "a start brings the same wave", want: "healthy", build: func(w *sim.World) { wave(w, 2) }},
	{name: "the Leases of its replicas wake it", want: "noisy-trigger", line: 10, needsTrace: true, build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.03).Reconciles("widget", "success", 20, 0.1).Burns(sim.Reconcile(10), 0.02)
		counted(w, 4)
		w.Every(5, func(i int, at float64) {
			w.Renew(at, fmt.Sprint("member-", i%10), "manager")
			p.Wake(at+0.001, sim.MappedEvent)
		})
	}},
	{name: "updates whose replies nothing shows", want: "inconclusive", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.1).Burns(sim.Reconcile(10), 0.05)
		w.Every(30, func(_ int, at float64) { p.Call(at, sim.Reconcile(40)+sim.UpdateStatus) })
	}},
	{name: "a goroutine polls the API server", want: "list-storm", line: 9, needsTrace: true, build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.04).Reconciles("widget", "success", 0, 0).Requests("GET", "200", 30)
		w.Every(30, func(_ int, at float64) {
			p.Call(at, "example.com/op.poll:9 sigs.k8s.io/controller-runtime/pkg/client.(*client).List:1"+sim.RestCall)
		})
	}},
	{name: "a goroutine keeps opening a watch", want: "list-storm", line: 9, says: "410 Gone", needsTrace: true, build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.02)
		w.Every(5, func(_ int, at float64) {
			p.Call(at, "example.com/op.follow:9 k8s.io/client-go/gentype.(*Client[...]).Watch:1"+sim.RestCall)
		})
	}},
	{name: "a queue without a name grows", want: "backlog", line: 10, says: "not shrinking", build: func(w *sim.World) {
		w.Pod("op", "manager", 0.005).Rate("op_reconcile_total", 1).Rate("op_reconcile_duration_seconds_sum", 1).
			Metric("op_workqueue_depth", func(at float64) float64 { return 300 + 5*at }).Parks(sim.Reconcile(10))
		edits(w, 6, func(string, float64) {})
	}},
	{name: "a taint evicts each Pod", want: "recreate-loop", line: 35, says: "NoExecute taint", build: func(w *sim.World) {
		reaped(w, func(pod string, at float64) {
			condition := sim.Fields{"type": "DisruptionTarget", "reason": "DeletionByTaintManager"}
			w.Write(at+0.1, pod, controllerManager, sim.Fields{"status.conditions": []any{condition}})
			w.Write(at+0.2, pod, controllerManager, nil).Type = churnv1.Change_TYPE_DELETED
		})
	}},
	{name: "a stranger stamps many objects, on no timer", want: "inconclusive", build: func(w *sim.World) {
		w.Pod("op", "manager", 0.005).Reconciles("widget", "success", 0, 0)
		w.Every(20, func(_ int, at float64) {
			w.Write(at, fmt.Sprint("Gadget/g", w.Rand.IntN(32)), "gadget-operator", sim.Fields{"status.at": w.Now(at)})
		})
	}},
	{name: "a loop that stops", want: "inconclusive", build: func(w *sim.World) {
		until := func(rate float64) func(float64) float64 { return func(at float64) float64 { return rate * min(at, 8) } }
		p := w.Pod("op", "manager", 0).Reconciles("widget", "success", 0, 0).Metric("process_cpu_seconds_total", until(0.3)).
			Metric("controller_runtime_reconcile_total", until(20), "controller", "widget", "result", "success")
		p.Metric("rest_client_requests_total", until(20), "method", "PUT", "code", "200")
		w.Every(20, func(_ int, at float64) {
			if at < 8 {
				w.Write(at, "Widget/a", "manager", sim.Fields{"status.parts": shuffled(w)})
			}
		})
	}},
	{name: "a loop whose container is killed", want: "self-changing-value", line: 40, build: func(w *sim.World) {
		const killed = 15.5
		until := func(rate float64) func(float64) float64 {
			return func(at float64) float64 { return map[bool]float64{true: 100 + rate*at}[at < killed] }
		}
		p := w.Pod("op", "manager", 0).Reconciles("widget", "success", 0, 0).Metric("process_cpu_seconds_total", until(0.3)).Burns(sim.Reconcile(10), 0.12)
		p.Metric("controller_runtime_reconcile_total", until(20), "controller", "widget", "result", "success")
		p.Metric("controller_runtime_reconcile_time_seconds_sum", until(0.95), "controller", "widget").Metric("workqueue_adds_total", until(20), "name", "widget")
		w.Every(20, func(_ int, at float64) {
			if at < killed {
				w.Write(at, "Widget/a", "manager", sim.Fields{"status.at": w.Now(at)})
				p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
			}
		})
	}},
	{name: "a standby alone", want: "inconclusive", build: func(w *sim.World) {
		w.Pod("op", "manager", 0.002).Reconciles("widget", "success", 0, 0).Gauge("leader_election_master_status", 0).
			Parks("k8s.io/client-go/tools/leaderelection.(*LeaderElector).acquire:1")
	}},
	{name: "dry runs on a timer", want: "healthy", needsTrace: true, build: func(w *sim.World) {
		counted(w, 4)
		p := w.Pod("op", "manager", 0.03).Reconciles("widget", "requeue_after", 1, 0.1).Requests("PATCH", "200", 10)
		w.Tick(0.1, func(_ int, at float64) {
			p.Call(at, sim.Reconcile(30)+" sigs.k8s.io/controller-runtime/pkg/client.(*dryRunClient).Patch:1"+sim.RestCall)
		})
	}},
}

// faint are cases that cost less than a healthy process may leave unexplained, and that only one signal
// shows. Without that signal they are healthy, so the law on lost signals does not hold for them.
var faint = []scenario{
	{name: "a loop with a delay, beside a timer that never fires", want: "inconclusive", needsTrace: true, build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.01).Reconciles("widget", "requeue_after", 1, 0.02).Requests("PUT", "200", 1)
		w.Tick(1, func(_ int, at float64) {
			w.Write(at, "Widget/a", "manager", sim.Fields{"status.at": w.Now(at)})
			p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
			p.Wake(at+0.001, sim.MappedEvent)
		})
	}},
	{name: "a crowded node keeps ordinary work from keeping up", want: "inconclusive", needsStacks: true, build: func(w *sim.World) { starved(w, 3) }},
	{name: "work that no node could keep up with, on a crowded one", want: "costly-reconcile", line: 5, needsStacks: true, build: func(w *sim.World) { starved(w, 20) }},
	{name: "a goroutine that never waits, on a crowded node", want: "inconclusive", needsStacks: true, build: func(w *sim.World) {
		const spin = "example.com/op.Start:3 example.com/op.hash:8"
		w.Pod("op", "manager", 0.03).Reconciles("widget", "success", 0, 0).Burns(spin, 0.025).Runs(spin)
	}},
}

func TestFanOutDoesNotClearAProcessThatHearsMostlyLeases(t *testing.T) {
	w := sim.New(t)
	p := w.Pod("op", "manager", 0.03).Reconciles("widget", "success", 10, 0.1).Burns(sim.Reconcile(10), 0.02)
	counted(w, 40)
	edits(w, 1.5, func(string, float64) {})
	w.Every(20, func(i int, at float64) {
		w.Renew(at, fmt.Sprint("member-", i%40), "manager")
		p.Wake(w.Rand.Float64()*w.Seconds, sim.MappedEvent)
		if offset := at - sim.TraceStart; offset > 0 && offset < 4 {
			p.Trace.WatchEventOffsetsNano = append(p.Trace.WatchEventOffsetsNano, int64(offset*1e9))
		}
	})
	if r := analyse(t, w.All()); answer(r) != "inconclusive" || !strings.Contains(r.Summary, "renewals of Leases") {
		t.Errorf("got %s: %s", answer(r), r.Summary)
	}
}
