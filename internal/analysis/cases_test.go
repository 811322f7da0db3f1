package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// A scenario is a world and what its report must say.
type scenario struct {
	name string
	// want lists the causes in order, or is the verdict of a report without any.
	want string
	// line ends the first finding's call path, and writers are its first object's.
	line    int
	writers string
	// says is a part of what the first finding says. stranger is set if no captured pod is to blame.
	says     string
	stranger bool
	// These say that the answer takes a profile, or a trace.
	needsStacks, needsTrace bool
	build                   func(w *sim.World)
}

// selfLoop writes whatever set returns to a widget's status, from line 40, as fast as it can.
func selfLoop(set func(w *sim.World, i int, at float64) sim.Fields) func(*sim.World) {
	return func(w *sim.World) {
		p := w.Pod("op", "manager", 0.3).Reconciles("widget", "success", 20, 0.95).Requests("PUT", "200", 20).Burns(sim.Reconcile(10), 0.25)
		w.Every(20, func(i int, at float64) {
			w.Write(at, "Widget/a", "manager", set(w, i, at))
			p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
		})
	}
}

func shuffled(w *sim.World) []string {
	items := strings.Fields("a b c d e f g h")
	w.Rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// loaded is an operator that answers four real edits a second with whatever answer writes.
func loaded(answer func(w *sim.World, p *sim.Pod, i int, at float64)) func(*sim.World) {
	return func(w *sim.World) {
		p := w.Pod("op", "manager", 0.1).Reconciles("widget", "success", 10, 0.6).Requests("PUT", "200", 20).Burns(sim.Reconcile(10), 0.08)
		w.Every(4, func(i int, at float64) {
			w.Write(at, "Widget/a", "pipeline", sim.Fields{"spec.revision": 1000 + i})
			answer(w, p, i, at+0.02)
		})
	}
}

func secretsUnwatched(w *sim.World) {
	w.Unwatched = []*churnv1.Coverage_Resource{{Resource: "secrets", Kind: "Secret", Reason: "forbidden"}}
}

var loops = []scenario{
	{name: "a list in a new order", want: "unstable-order", line: 40, writers: "manager", build: selfLoop(func(w *sim.World, _ int, _ float64) sim.Fields {
		return sim.Fields{"status.parts": shuffled(w)}
	})},
	{name: "a message in a new order", want: "unstable-order", line: 40, build: selfLoop(func(w *sim.World, _ int, _ float64) sim.Fields {
		return sim.Fields{"status.message": "waiting for " + strings.Join(shuffled(w), ", ")}
	})},
	{name: "a hash of a map", want: "unstable-order", line: 40, build: selfLoop(func(w *sim.World, _ int, _ float64) sim.Fields {
		return sim.Fields{"status.hash": fmt.Sprintf("%x", 0x5bd1e9955bd1*(1+w.Rand.IntN(5)))}
	})},
	{name: "a time rides on a new order", want: "unstable-order", line: 40, build: selfLoop(func(w *sim.World, _ int, at float64) sim.Fields {
		return sim.Fields{"status.parts": shuffled(w), "status.at": w.Now(at)}
	})},
	{name: "one reordering of many objects", want: "healthy", build: func(w *sim.World) {
		w.Pod("op", "manager", 0.01).Reconciles("widget", "success", 0.9, 0.05).Requests("PUT", "200", 0.9)
		w.Every(0.9, func(i int, at float64) {
			w.Write(at, fmt.Sprint("Widget/", i), "manager", sim.Fields{"status.parts": []string{"a", "b"}})
			w.Write(at+0.01, fmt.Sprint("Widget/", i), "manager", sim.Fields{"status.parts": []string{"b", "a"}})
		})
	}},
	{name: "a timestamp", want: "self-changing-value", line: 40, build: selfLoop(func(w *sim.World, _ int, at float64) sim.Fields { return sim.Fields{"status.at": w.Now(at)} })},
	{name: "a counter", want: "self-changing-value", line: 40, build: selfLoop(func(_ *sim.World, i int, _ float64) sim.Fields { return sim.Fields{"status.passes": i} })},
	{name: "a field owner of the operator's choosing", want: "self-changing-value", line: 40, writers: "acme", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.3).Reconciles("widget", "success", 20, 0.95).Requests("PUT", "200", 20).Burns(sim.Reconcile(10), 0.25)
		w.Every(20, func(_ int, at float64) {
			w.Write(at, "Widget/a", "acme", sim.Fields{"status.at": w.Now(at)})
			p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
		})
	}},
	{name: "such an owner, on a child", want: "self-changing-value", line: 30, writers: "op.example/shards", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.3).Reconciles("storage-sync", "success", 20, 0.95).Requests("PUT", "200", 20).Burns(sim.Reconcile(10), 0.25)
		w.Every(20, func(_ int, at float64) {
			w.Write(at, "ConfigMap/a", "op.example/shards", sim.Fields{"metadata.annotations.at": w.Now(at)}).Owner = "Widget/a"
			p.Call(at, sim.Reconcile(30)+sim.Update)
		})
	}, needsStacks: true},
	{name: "one heartbeat wakes fifteen keys", want: "noisy-trigger", line: 10, build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.1).Reconciles("widget", "success", 15, 0.1).Requests("GET", "200", 0).Burns(sim.Reconcile(10), 0.08)
		w.Every(1, func(_ int, at float64) {
			w.Write(at, "ConfigMap/status", "autoscaler", sim.Fields{"data.at": w.Now(at)})
			p.Wake(at, sim.MappedEvent)
		})
	}},
	{name: "a pod template's timestamp, and the rollouts that follow", want: "self-changing-value", line: 30, writers: "manager", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.3).Reconciles("widget", "success", 8, 0.9).Requests("PUT", "200", 8).Burns(sim.Reconcile(10), 0.25)
		w.Every(4, func(i int, at float64) {
			w.Write(at, "Deployment/a", "manager", sim.Fields{"spec.template.metadata.annotations.at": w.Now(at)}).Owner = "Widget/a"
			p.Call(at, sim.Reconcile(30)+sim.Update)
			w.Write(at+0.03, "Deployment/a", "kube-controller-manager", sim.Fields{"metadata.annotations.revision": fmt.Sprint(i), "status.observedGeneration": i, "status.updatedReplicas": i % 2})
			set := w.Write(at+0.04, fmt.Sprintf("ReplicaSet/a-%xz", 1<<20+i), "kube-controller-manager", sim.Fields{"spec.replicas": 1})
			set.Owner, set.Type = "Deployment/a", churnv1.Change_TYPE_ADDED
			w.Write(at+0.06, "Widget/a", "manager", sim.Fields{"status.ready": i%2 == 0})
			p.Call(at+0.06, sim.Reconcile(40)+sim.UpdateStatus)
		})
	}},
	{name: "how long the reconcile took", want: "self-changing-value", line: 40, build: selfLoop(func(w *sim.World, i int, _ float64) sim.Fields {
		return sim.Fields{"status.tookMs": 20 + i%2 + 2*w.Rand.IntN(6)}
	})},
	{name: "a stamp in a reconcile that also asks for a later one", want: "self-changing-value", line: 40, build: stampsAndRequeues(0.03, true)},
	{name: "one object keeps one of ten workers busy", want: "self-changing-value", line: 40, build: func(w *sim.World) {
		p := tenWorkers(w, 1.5)
		w.Every(1.5, func(_ int, at float64) {
			w.Write(at, "Widget/a", "manager", sim.Fields{"status.at": w.Now(at)})
			p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
			p.Wake(at, sim.Requeue)
			p.Wake(at+0.002, sim.OwnEvent)
		})
	}},
	{name: "so does a Secret that may not be watched", want: "inconclusive", build: func(w *sim.World) {
		p := tenWorkers(w, 20)
		w.Every(20, func(_ int, at float64) {
			p.Call(at, sim.Reconcile(30)+sim.Update)
			p.Wake(at+0.002, sim.OwnEvent)
		})
		p.Trace.WatchEvents = 80
		secretsUnwatched(w)
	}},
	{name: "so does somebody's heartbeat", want: "noisy-trigger", line: 10, writers: "syncer", build: func(w *sim.World) {
		p := tenWorkers(w, 0).Reconciles("widget", "success", 2, 0.97)
		w.Write(0, "Widget/a", "manager", sim.Fields{"status.ready": true})
		w.Tick(0.1, func(i int, at float64) {
			if w.Write(at, "Widget/a", "syncer", sim.Fields{"metadata.annotations.synced": w.Now(at)}); i%5 == 0 {
				p.Log(at, churnv1.LogLine_KIND_PASS, "Widget/a", "")
			}
		})
	}},
	{name: "a stamp in a reconcile that polls", want: "tight-requeue", line: 10, build: stampsAndRequeues(0.1, false)},
	{name: "a count towards the total beside it", want: "healthy", build: func(w *sim.World) {
		selfLoop(func(w *sim.World, i int, at float64) sim.Fields {
			return sim.Fields{"status.done": i, "status.at": w.Now(at)}
		})(w)
		w.Records = slices.DeleteFunc(w.Records, func(r *churnv1.Record) bool { return r.GetObject().GetRef().GetKind() == "Widget" })
		w.Object(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"namespace":"shop","name":"a"},"status":{"done":0,"totalShards":1024}}`)
	}},
	{name: "a count towards the total in its text", want: "healthy", build: selfLoop(func(_ *sim.World, i int, _ float64) sim.Fields {
		return sim.Fields{"status.message": fmt.Sprintf("moved %d of 1024 slots", i)}
	})},
	{name: "a count down", want: "healthy", build: selfLoop(func(_ *sim.World, i int, _ float64) sim.Fields { return sim.Fields{"status.left": 1024 - i} })},
	{name: "the time that is left", want: "self-changing-value", line: 40, build: selfLoop(func(_ *sim.World, _ int, at float64) sim.Fields {
		return sim.Fields{"status.expiresIn": fmt.Sprintf("%.3fs", 3600-at)}
	})},
	{name: "a timestamp in every reconcile, and progress in a few", want: "self-changing-value", line: 40, build: selfLoop(func(w *sim.World, i int, at float64) sim.Fields {
		return sim.Fields{"status.at": w.Now(at), "status.copied": fmt.Sprint(i/40, "%")}
	})},
	{name: "a count past its total", want: "self-changing-value", line: 40, build: selfLoop(func(_ *sim.World, i int, _ float64) sim.Fields {
		return sim.Fields{"status.message": fmt.Sprintf("attempt %d/5", i)}
	})},
	{name: "a child that follows an unrelated object", want: "healthy", build: mirrors(true)},
	{name: "a child that changes beside an unrelated object", want: "self-changing-value", line: 30, build: mirrors(false)},
	{name: "a child that falls behind an unrelated object", want: "healthy", needsTrace: true, build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.1).Reconciles("widget", "success", 5, 1).Requests("PUT", "200", 5).Burns(sim.Reconcile(10), 0.08)
		w.Every(14, func(i int, at float64) {
			w.Write(at, "ConfigMap/source", "portal", sim.Fields{"data.rules": fmt.Sprint("allow ", i)})
			p.Wake(at+0.001, sim.MappedEvent)
		})
		w.Every(5, func(i int, at float64) {
			w.Write(at, "ConfigMap/a", "manager", sim.Fields{"data.rendered": fmt.Sprint("rule set ", i)}).Owner = "Widget/a"
			p.Call(at, sim.Reconcile(30)+sim.Update)
		})
	}},
	{name: "an autoscaler", want: "healthy", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.03).Reconciles("widget", "requeue_after", 1, 0.02).Requests("PUT", "200", 1)
		w.Tick(1, func(i int, at float64) {
			w.Write(at, "Deployment/a", "manager", sim.Fields{"spec.replicas": []int{1, 2, 3, 2}[i%4]}).Owner = "Widget/a"
			p.Call(at, sim.Reconcile(30)+sim.Update)
		})
	}},
	{name: "two field owners, neither like its binary", want: "field-fight", line: 30, writers: "acme-sync argocd", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.1).Reconciles("widget", "success", 10, 0.2).Requests("PATCH", "200", 10).Burns(sim.Reconcile(10), 0.08)
		w.Every(5, func(_ int, at float64) {
			w.Write(at, "ConfigMap/a", "argocd", sim.Fields{"data.size": "2gb"}).Owner = "Widget/a"
			at += 0.01 + 0.05*w.Rand.Float64()
			w.Write(at, "ConfigMap/a", "acme-sync", sim.Fields{"data.size": "1gb"})
			p.Call(at, sim.Reconcile(30)+sim.Update)
		})
	}},
	{name: "a child replaced at once under a fresh name", want: "recreate-loop", line: 31, build: func(w *sim.World) { w.Every(4, replaces(w, 4, 0.1)) }},
	{name: "a Job on a schedule", want: "healthy", build: func(w *sim.World) { w.Tick(1, replaces(w, 1, 0.5)) }},
	{name: "a heartbeat on a timer", want: "healthy", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.03).Reconciles("widget", "requeue_after", 2, 0.02).Requests("PUT", "200", 2)
		w.Tick(0.5, func(_ int, at float64) {
			w.Write(at, "Widget/a", "manager", sim.Fields{"status.at": w.Now(at)})
			p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
		})
	}},
	{name: "a heartbeat from a goroutine", want: "healthy", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.03).Reconciles("widget", "success", 0, 0).Requests("PUT", "200", 5)
		w.Tick(0.2, func(_ int, at float64) {
			w.Write(at, "Widget/a", "manager", sim.Fields{"status.at": w.Now(at)})
			p.Call(at, "example.com/op.beat:9"+sim.UpdateStatus)
		})
	}},
	{name: "a status that answers real edits", want: "healthy", build: loaded(func(w *sim.World, p *sim.Pod, _ int, at float64) {
		for j, phase := range []string{"Progressing", "Ready"} {
			at := at + 0.02*float64(j)
			w.Write(at, "Widget/a", "manager", sim.Fields{"status.phase": phase, "status.at": w.Now(at)})
			p.Call(at, sim.Reconcile(40+j)+sim.UpdateStatus)
		}
	})},
	{name: "two writers", want: "field-fight", line: 30, writers: "manager scaler", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.2).Reconciles("widget", "success", 20, 0.5).Requests("PUT", "200", 10).Burns(sim.Reconcile(10), 0.15)
		w.Every(10, func(_ int, at float64) {
			w.Write(at, "Deployment/a", "manager", sim.Fields{"spec.replicas": 1}).Owner = "Widget/a"
			p.Call(at, sim.Reconcile(30)+sim.Update)
			w.Write(at+0.01+0.03*w.Rand.Float64(), "Deployment/a", "scaler", sim.Fields{"spec.replicas": 3})
		})
	}},
	{name: "a writer that only removes", want: "field-fight", line: 30, writers: "labeller manager", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.2).Reconciles("widget", "success", 20, 0.5).Requests("PUT", "200", 10).Burns(sim.Reconcile(10), 0.15)
		w.Write(0, "Service/a", "manager", sim.Fields{"spec.port": 80}).Owner = "Widget/a"
		w.Every(10, func(_ int, at float64) {
			w.Write(at, "Service/a", "labeller", sim.Fields{"metadata.labels.team": "x"})
			w.Write(at+0.04, "Service/a", "manager", sim.Fields{"metadata.labels.team": nil})
			p.Call(at+0.04, sim.Reconcile(30)+sim.Update)
		})
	}},
	{name: "a phase that is reset in every reconcile", want: "field-fight", line: 40, writers: "manager", build: selfLoop(func(w *sim.World, i int, at float64) sim.Fields {
		return sim.Fields{"status.phase": []string{"Progressing", "Ready"}[i%2], "status.at": w.Now(at)}
	})},
	{name: "one name, new UIDs", want: "recreate-loop", line: 31, writers: "manager", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.2).Reconciles("widget", "success", 20, 0.9).Requests("POST", "201", 10).Requests("DELETE", "200", 10).Burns(sim.Reconcile(10), 0.15)
		w.Every(10, func(_ int, at float64) {
			job := w.Write(at, "Job/a", "manager", sim.Fields{"spec.image": "x"})
			job.Owner, job.Type = "Widget/a", churnv1.Change_TYPE_ADDED
			p.Call(at, sim.Reconcile(35)+sim.Create)
			w.Write(at+0.03, "Job/a", "manager", nil).Type = churnv1.Change_TYPE_DELETED
			p.Call(at+0.03, sim.Reconcile(31)+sim.Remove)
		})
	}},
	{name: "a re-creation for each edit", want: "healthy", build: loaded(func(w *sim.World, p *sim.Pod, i int, at float64) {
		w.Write(at, "Job/a", "manager", nil).Type = churnv1.Change_TYPE_DELETED
		job := w.Write(at+0.01, "Job/a", "manager", sim.Fields{"spec.revision": 1000 + i})
		job.Owner, job.Type = "Widget/a", churnv1.Change_TYPE_ADDED
		p.Call(at+0.01, sim.Reconcile(35)+sim.Create)
	})},
	{name: "ever more children", want: "runaway-create", line: 35, build: children(func(i int) string { return fmt.Sprintf("a-%xq", 77777*(i+9)) })},
	{name: "a scale-up", want: "healthy", build: children(func(i int) string { return fmt.Sprint("a-", i) })},
	{name: "somebody's heartbeat wakes it", want: "noisy-trigger", line: 10, writers: "syncer", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.2).Reconciles("widget", "success", 10, 0.2).Requests("PUT", "200", 1).Burns(sim.Reconcile(10)+" example.com/op.render:3", 0.15)
		w.Write(0, "Widget/a", "manager", sim.Fields{"status.ready": true})
		w.Tick(0.1, func(_ int, at float64) {
			w.Write(at, "Widget/a", "syncer", sim.Fields{"metadata.annotations.synced": w.Now(at)})
			p.Log(at, churnv1.LogLine_KIND_PASS, "Widget/a", "")
		})
	}},
	{name: "somebody's heartbeat, filtered out", want: "healthy", build: func(w *sim.World) {
		w.Pod("op", "manager", 0.03).Reconciles("widget", "success", 0.1, 0.01)
		w.Tick(0.1, func(_ int, at float64) {
			w.Write(at, "Widget/a", "syncer", sim.Fields{"metadata.annotations.synced": w.Now(at)})
		})
	}},
	{name: "strangers fight while it idles", want: "field-fight", writers: "x y", stranger: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 0.005).Reconciles("widget", "success", 0, 0)
		w.Every(20, func(i int, at float64) {
			w.Write(at, "Gadget/b", []string{"x", "y"}[i%2], sim.Fields{"spec.size": i % 2})
		})
	}},
	{name: "two loops in one process", want: "unstable-order self-changing-value", line: 40, build: func(w *sim.World) {
		selfLoop(func(w *sim.World, _ int, _ float64) sim.Fields { return sim.Fields{"status.parts": shuffled(w)} })(w)
		p := w.Pods[0].Reconciles("gadget", "success", 9, 0.9).Requests("PUT", "200", 29)
		w.Every(9, func(_ int, at float64) {
			w.Write(at, "Gadget/b", "manager", sim.Fields{"status.at": w.Now(at)})
			p.Call(at, sim.Worker+"example.com/op.(*GadgetReconciler).Reconcile:70"+sim.UpdateStatus)
		})
	}},
	{name: "two operators called manager", want: "unstable-order self-changing-value", line: 40, build: func(w *sim.World) {
		selfLoop(func(w *sim.World, _ int, _ float64) sim.Fields { return sim.Fields{"status.parts": shuffled(w)} })(w)
		p := w.Pod("other", "manager", 0.1).Reconciles("gadget", "success", 15, 0.9).Requests("PUT", "200", 15)
		w.Every(15, func(_ int, at float64) {
			w.Write(at, "Gadget/b", "manager", sim.Fields{"status.at": w.Now(at)})
			p.Call(at, sim.Worker+"example.com/other.(*GadgetReconciler).Reconcile:70"+sim.UpdateStatus)
		})
	}},
	{name: "seven sites, one of which changes anything", want: "self-changing-value", line: 25, says: "a result, noop-writes", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.3).Reconciles("widget", "success", 12, 0.95).Requests("PUT", "200", 84).Burns(sim.Reconcile(10), 0.2)
		for at, site := 0.0, 0; at < w.Seconds; at, site = at+0.006+0.012*w.Rand.Float64(), (site+1)%7 {
			p.Call(at, sim.Reconcile(21+site)+sim.Update)
			if site == 4 {
				w.Write(at, "ConfigMap/a", "manager", sim.Fields{"data.at": w.Now(at)}).Owner = "Widget/a"
			}
		}
	}},
}

// tenWorkers is an operator with one worker always in a reconcile, and each reconcile asking for a later one.
func tenWorkers(w *sim.World, rate float64) *sim.Pod {
	return w.Pod("op", "manager", 0.1).Reconciles("widget", "requeue_after", rate, 0.97).Requests("PUT", "200", rate).
		Gauge("controller_runtime_max_concurrent_reconciles", 10, "controller", "widget").Burns(sim.Reconcile(10), 0.08)
}

// stampsAndRequeues makes reconciles of 20 ms with a rest between them, which its own event ends or else a timer.
func stampsAndRequeues(rest float64, woken bool) func(*sim.World) {
	return func(w *sim.World) {
		period := rest + 0.02
		p := w.Pod("op", "manager", 0.1).Reconciles("widget", "requeue_after", 1/period, 0.02/period).Requests("PUT", "200", 1/period).Burns(sim.Reconcile(10), 0.08)
		w.Every(1/period, func(_ int, at float64) {
			w.Write(at, "Widget/a", "manager", sim.Fields{"status.at": w.Now(at)})
			p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
			if p.Wake(at, sim.Requeue); woken {
				p.Wake(at+rest, sim.OwnEvent)
			}
		})
	}
}

// mirrors writes new content to a child five times a second, while somebody edits another object: just before each write, or at a pace of their own.
func mirrors(answers bool) func(*sim.World) {
	return func(w *sim.World) {
		p := w.Pod("op", "manager", 0.1).Reconciles("widget", "success", 10, 0.8).Requests("PUT", "200", 5).Burns(sim.Reconcile(10), 0.08)
		edit := func(i int, at float64) {
			w.Write(at, "ConfigMap/source", "portal", sim.Fields{"data.rules": fmt.Sprint("allow ", i)})
		}
		w.Every(5, func(i int, at float64) {
			if answers {
				edit(i, at)
			}
			w.Write(at+0.1, "ConfigMap/a", "manager", sim.Fields{"data.rendered": fmt.Sprint("rule set ", i)}).Owner = "Widget/a"
			p.Call(at+0.1, sim.Reconcile(30)+sim.Update)
		})
		if !answers {
			w.Every(4.5, edit)
		}
	}
}

// replaces returns one turn of an operator that makes a Job under a fresh name, and deletes it after so many seconds.
func replaces(w *sim.World, rate, life float64) func(int, float64) {
	p := w.Pod("op", "manager", 0.05).Reconciles("widget", "success", 2*rate, 0.1*rate).Requests("POST", "201", rate).Requests("DELETE", "200", rate).Burns(sim.Reconcile(10), 0.04)
	return func(i int, at float64) {
		name := fmt.Sprintf("Job/a-%xq", 77777*(i+9))
		job := w.Write(at, name, "manager", sim.Fields{"spec.image": "x"})
		job.Owner, job.Type = "Widget/a", churnv1.Change_TYPE_ADDED
		p.Call(at, sim.Reconcile(35)+sim.Create)
		at += life * (0.5 + w.Rand.Float64()/2)
		w.Write(at, name, "manager", nil).Type = churnv1.Change_TYPE_DELETED
		p.Call(at, sim.Reconcile(31)+sim.Remove)
	}
}

func children(name func(int) string) func(*sim.World) {
	return func(w *sim.World) {
		p := w.Pod("op", "manager", 0.2).Reconciles("widget", "success", 10, 0.9).Requests("POST", "201", 10).Burns(sim.Reconcile(10), 0.15)
		w.Every(10, func(i int, at float64) {
			child := w.Write(at, "ConfigMap/"+name(i), "manager", sim.Fields{"data.x": "y"})
			child.Owner, child.Type = "Widget/a", churnv1.Change_TYPE_ADDED
			p.Call(at, sim.Reconcile(35)+sim.Create)
		})
	}
}

func conflicts(lost float64) func(*sim.World) {
	return loaded(func(_ *sim.World, p *sim.Pod, _ int, at float64) {
		p.Requests("PUT", "409", lost).Requests("PUT", "200", 4).Call(at, sim.Reconcile(40)+sim.UpdateStatus)
	})
}

func polls(objects int64) func(*sim.World) {
	return func(w *sim.World) {
		w.Pod("op", "manager", 0.1).Reconciles("widget", "requeue_after", 40, 0.1).Burns(sim.Reconcile(10)+" example.com/op.check:3", 0.08)
		w.Census = []*churnv1.Coverage_Resource{{Group: "example.com", Resource: "widgets", Kind: "Widget", ObjectCount: objects}}
		secretsUnwatched(w)
	}
}

func rewrites(w *sim.World) *sim.Pod {
	p := w.Pod("op", "manager", 0.1).Reconciles("widget", "requeue_after", 1, 0.3).Requests("PUT", "200", 30).Burns(sim.Reconcile(10), 0.05)
	w.Every(30, func(_ int, at float64) { p.Call(at, sim.Reconcile(30)+sim.Update) })
	return p
}

func admits(w *sim.World, rate float64) {
	p := w.Pod("hook", "hook", 0.012*rate).Rate("controller_runtime_webhook_requests_total", rate, "webhook", "/validate").
		Burns("net/http.(*conn).serve:1 example.com/hook.Handle:12", 0.01*rate)
	w.Every(rate, func(_ int, at float64) {
		p.Log(at, churnv1.LogLine_KIND_ADMISSION, "Widget/a", "").User = "system:serviceaccount:ops:op-0"
	})
}

func limited(annotations string, throttled float64) func(*sim.World) {
	return loaded(func(_ *sim.World, p *sim.Pod, _ int, _ float64) {
		p.Spec("manager", annotations, `{"cpu":"100m"}`)
		p.Rate("container_cpu_cfs_periods_total", 10).Rate("container_cpu_cfs_throttled_periods_total", throttled)
	})
}

func subscribed(config string) func(*sim.World) {
	return func(w *sim.World) {
		w.Pod("op", "manager", 0.005)
		w.Object(`{"apiVersion":"operators.coreos.com/v1alpha1","kind":"Subscription","metadata":{"namespace":"ops","name":"sub"},
			"spec":{"config":{` + config + `"resources":{"limits":{"cpu":"0.75"}}}},"status":{"installedCSV":"op.v1"}}`)
		w.Object(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"namespace":"ops","name":"op","labels":{"olm.owner":"op.v1"}},
			"spec":{"template":{"metadata":{"labels":{"app":"op"}},"spec":{"containers":[{"name":"main","resources":{"limits":{"cpu":"750m"}}}]}}}}`)
	}
}

var costs = []scenario{
	{name: "most updates are refused", want: "conflict-storm", line: 40, build: conflicts(6)},
	{name: "a few updates are refused", want: "healthy", build: conflicts(0.3)},
	{name: "a failure with no backoff", want: "error-retry", line: 35, build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.1).Reconciles("widget", "error", 10, 0.1).Requests("POST", "403", 10).Requests("PUT", "200", 10).Burns(sim.Reconcile(10), 0.05)
		w.Every(10, func(_ int, at float64) {
			p.Call(at, sim.Reconcile(30)+sim.Update)
			p.Call(at+0.01, sim.Reconcile(35)+sim.Create)
			p.Log(at+0.01, churnv1.LogLine_KIND_ERROR, "Widget/a", "configmaps is forbidden")
		})
	}},
	{name: "failures whose gaps double", want: "failing-reconcile", line: 10, says: "configmaps is forbidden", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.03).Reconciles("widget", "success", 0, 0.01)
		p.Burns(sim.Reconcile(10), 0.005).Metric("controller_runtime_reconcile_total", func(at float64) float64 { return math.Log2(1 + at/0.005) }, "controller", "widget", "result", "error")
		for at := 0.005; at < w.Seconds; at *= 2 {
			p.Log(at, churnv1.LogLine_KIND_ERROR, "Widget/a", "configmaps is forbidden")
		}
	}},
	{name: "two objects polled", want: "tight-requeue", line: 10, build: polls(2)},
	{name: "many objects on a long period", want: "healthy", build: polls(2400)},
	{name: "a loop on Secrets that may not be watched", want: "inconclusive", build: func(w *sim.World) {
		p := w.Pod("op", "manager", 0.3).Reconciles("widget", "success", 20, 0.95).Requests("PUT", "200", 20).Burns(sim.Reconcile(10), 0.25)
		w.Every(20, func(_ int, at float64) { p.Call(at, sim.Reconcile(30)+sim.Update) })
		p.Trace.WatchEvents = 80
		secretsUnwatched(w)
	}},
	{name: "writes that change nothing", want: "noop-writes", line: 30, build: func(w *sim.World) { rewrites(w) }},
	{name: "such writes on a resync, while its trace hears no Secret", want: "noop-writes", line: 30, needsTrace: true, build: func(w *sim.World) {
		rewrites(w).Reconciles("widget", "requeue_after", 0, 0.9).Reconciles("widget", "success", 1, 0.9)
		secretsUnwatched(w)
	}},
	{name: "idempotent writes on a slow resync", want: "healthy", build: func(w *sim.World) {
		rewrites(w)
		w.Census = []*churnv1.Coverage_Resource{{Group: "example.com", Resource: "widgets", Kind: "Widget", ObjectCount: 600}}
	}},
	{name: "idempotent writes under load", want: "healthy", build: loaded(func(_ *sim.World, p *sim.Pod, _ int, at float64) { p.Call(at, sim.Reconcile(30)+sim.Update) })},
	{name: "a webhook pays for them", want: "noop-writes webhook-load", line: 30, build: func(w *sim.World) {
		rewrites(w)
		admits(w, 30)
	}},
	{name: "a webhook admits real changes", want: "healthy", build: func(w *sim.World) {
		loaded(func(*sim.World, *sim.Pod, int, float64) {})(w)
		admits(w, 4)
	}},
	{name: "a goroutine spins", want: "busy-loop", line: 8, build: func(w *sim.World) {
		w.Pod("op", "manager", 1).Reconciles("widget", "success", 0, 0).Burns("example.com/op.Start:3 example.com/op.consume:8 runtime.selectgo:1", 0.95).
			Rate("go_memstats_alloc_bytes_total", 1e4)
	}},
	{name: "a starved goroutine spins on a closed channel", want: "busy-loop", line: 8, needsStacks: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 0.08).Reconciles("widget", "success", 0, 0).Burns("example.com/op.Start:3 example.com/op.consume:8 runtime.selectgo:1", 0.07)
	}},
	{name: "a goroutine computes all that a starved process uses", want: "inconclusive", needsStacks: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 0.08).Reconciles("widget", "success", 0, 0).Burns("example.com/op.Start:3 example.com/op.hash:8", 0.07)
	}},
	{name: "a start-up sync", want: "healthy", build: func(w *sim.World) {
		w.Pod("op", "manager", 0).Reconciles("widget", "success", 0, 0).Burns("example.com/op.Start:3 example.com/op.warm:8", 0.4).
			Metric("process_cpu_seconds_total", func(at float64) float64 { return min(at, 12) })
	}},
	{name: "expensive reconciles for real changes", want: "costly-reconcile", line: 5, build: func(w *sim.World) {
		loaded(func(*sim.World, *sim.Pod, int, float64) {})(w)
		w.Pods[0].Rate("process_cpu_seconds_total", 1).Reconciles("widget", "success", 2, 1).Gauge("workqueue_depth", 9, "name", "widget").
			Burns(sim.Reconcile(12)+" example.com/op.render:5 text/template.(*Template).Execute:1", 0.85)
	}},
	{name: "the backlog after a restart", want: "healthy", build: func(w *sim.World) {
		w.Pod("op", "manager", 1).Reconciles("widget", "success", 4, 1).Rate("workqueue_adds_total", 0, "name", "widget").
			Rate("workqueue_depth", -3, "name", "widget").Burns(sim.Reconcile(12), 0.9)
	}},
	{name: "the collector dominates", want: "gc-pressure", line: 7, needsStacks: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 1).Reconciles("widget", "success", 0, 0).Burns(sim.Collector, 0.7).Burns("example.com/op.snapshot:7 runtime.mallocgc:1", 0.25)
	}},
	{name: "a large cache is collected once", want: "healthy", needsStacks: true, build: func(w *sim.World) {
		w.Pod("op", "manager", 0.15).Reconciles("widget", "success", 0, 0).Burns(sim.Collector, 0.14).Rate("go_gc_duration_seconds_count", 1.0/30)
	}},
	{name: "pinned at its limit", want: "cpu-throttled", line: 10, build: limited("{}", 9)},
	{name: "brief bursts", want: "healthy", build: limited("{}", 1)},
	{name: "a limit that the selector excludes", want: "misapplied-limit", build: subscribed(`"selector":{"matchLabels":{"app":"hub"}},`)},
	{name: "a limit for all", want: "healthy", build: subscribed("")},
}
