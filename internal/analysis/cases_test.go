package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"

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
	// These say that the answer takes a profile, or a trace.
	needsStacks, needsTrace bool
	build                   func(w *world)
}

// selfLoop writes whatever set returns to a widget's status, from line 40, as fast as it can.
func selfLoop(set func(w *world, i int, at float64) fields) func(*world) {
	return func(w *world) {
		p := w.pod("op", "manager", 0.3).passes("widget", "success", 20, 0.95).requests("PUT", "200", 20).burns(reconcile(10), 0.25)
		w.every(20, func(i int, at float64) {
			w.write(at, "Widget/a", "manager", set(w, i, at))
			p.call(at, reconcile(40)+updateStatus)
		})
	}
}

func shuffled(w *world) []string {
	items := strings.Fields("a b c d e f g h")
	w.rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// loaded is an operator that answers four real edits a second with whatever answer writes.
func loaded(answer func(w *world, p *pod, i int, at float64)) func(*world) {
	return func(w *world) {
		p := w.pod("op", "manager", 0.1).passes("widget", "success", 10, 0.6).requests("PUT", "200", 20).burns(reconcile(10), 0.08)
		w.every(4, func(i int, at float64) {
			w.write(at, "Widget/a", "pipeline", fields{"spec.revision": 1000 + i})
			answer(w, p, i, at+0.02)
		})
	}
}

func secretsUnwatched(w *world) {
	w.unwatched = []*churnv1.Coverage_Resource{{Resource: "secrets", Kind: "Secret", Reason: "forbidden"}}
}

var loops = []scenario{
	{name: "a list in a new order", want: "unstable-order", line: 40, writers: "manager", build: selfLoop(func(w *world, _ int, _ float64) fields {
		return fields{"status.parts": shuffled(w)}
	})},
	{name: "a message in a new order", want: "unstable-order", line: 40, build: selfLoop(func(w *world, _ int, _ float64) fields {
		return fields{"status.message": "waiting for " + strings.Join(shuffled(w), ", ")}
	})},
	{name: "a hash of a map", want: "unstable-order", line: 40, build: selfLoop(func(w *world, _ int, _ float64) fields {
		return fields{"status.hash": fmt.Sprintf("%x", 0x5bd1e9955bd1*(1+w.rand.IntN(5)))}
	})},
	{name: "a time rides on a new order", want: "unstable-order", line: 40, build: selfLoop(func(w *world, _ int, at float64) fields {
		return fields{"status.parts": shuffled(w), "status.at": w.now(at)}
	})},
	{name: "one reordering of many objects", want: "healthy", build: func(w *world) {
		w.pod("op", "manager", 0.01).passes("widget", "success", 0.9, 0.05).requests("PUT", "200", 0.9)
		w.every(0.9, func(i int, at float64) {
			w.write(at, fmt.Sprint("Widget/", i), "manager", fields{"status.parts": []string{"a", "b"}})
			w.write(at+0.01, fmt.Sprint("Widget/", i), "manager", fields{"status.parts": []string{"b", "a"}})
		})
	}},
	{name: "a timestamp", want: "self-changing-value", line: 40, build: selfLoop(func(w *world, _ int, at float64) fields { return fields{"status.at": w.now(at)} })},
	{name: "a counter", want: "self-changing-value", line: 40, build: selfLoop(func(_ *world, i int, _ float64) fields { return fields{"status.passes": i} })},
	{name: "a field owner of the operator's choosing", want: "self-changing-value", line: 40, writers: "acme", build: func(w *world) {
		p := w.pod("op", "manager", 0.3).passes("widget", "success", 20, 0.95).requests("PUT", "200", 20).burns(reconcile(10), 0.25)
		w.every(20, func(_ int, at float64) {
			w.write(at, "Widget/a", "acme", fields{"status.at": w.now(at)})
			p.call(at, reconcile(40)+updateStatus)
		})
	}},
	{name: "such an owner, on a child", want: "self-changing-value", line: 30, writers: "op.example/shards", build: func(w *world) {
		p := w.pod("op", "manager", 0.3).passes("storage-sync", "success", 20, 0.95).requests("PUT", "200", 20).burns(reconcile(10), 0.25)
		w.every(20, func(_ int, at float64) {
			w.write(at, "ConfigMap/a", "op.example/shards", fields{"metadata.annotations.at": w.now(at)}).owner = "Widget/a"
			p.call(at, reconcile(30)+update)
		})
	}, needsStacks: true},
	{name: "one heartbeat wakes fifteen keys", want: "noisy-trigger", line: 10, build: func(w *world) {
		p := w.pod("op", "manager", 0.1).passes("widget", "success", 15, 0.1).requests("GET", "200", 0).burns(reconcile(10), 0.08)
		w.every(1, func(_ int, at float64) {
			w.write(at, "ConfigMap/status", "autoscaler", fields{"data.at": w.now(at)})
			p.wake(at, mappedEvent)
		})
	}},
	{name: "a pod template's timestamp, and the rollouts that follow", want: "self-changing-value", line: 30, writers: "manager", build: func(w *world) {
		p := w.pod("op", "manager", 0.3).passes("widget", "success", 8, 0.9).requests("PUT", "200", 8).burns(reconcile(10), 0.25)
		w.every(4, func(i int, at float64) {
			w.write(at, "Deployment/a", "manager", fields{"spec.template.metadata.annotations.at": w.now(at)}).owner = "Widget/a"
			p.call(at, reconcile(30)+update)
			w.write(at+0.03, "Deployment/a", "kube-controller-manager", fields{"metadata.annotations.revision": fmt.Sprint(i), "status.observedGeneration": i, "status.updatedReplicas": i % 2})
			set := w.write(at+0.04, fmt.Sprintf("ReplicaSet/a-%xz", 1<<20+i), "kube-controller-manager", fields{"spec.replicas": 1})
			set.owner, set.kind = "Deployment/a", churnv1.Change_TYPE_ADDED
			w.write(at+0.06, "Widget/a", "manager", fields{"status.ready": i%2 == 0})
			p.call(at+0.06, reconcile(40)+updateStatus)
		})
	}},
	{name: "how long the pass took", want: "self-changing-value", line: 40, build: selfLoop(func(w *world, i int, _ float64) fields {
		return fields{"status.tookMs": 20 + i%2 + 2*w.rand.IntN(6)}
	})},
	{name: "a stamp in a pass that also asks for a later one", want: "self-changing-value", line: 40, build: stampsAndRequeues(0.03, true)},
	{name: "one object keeps one of ten workers busy", want: "self-changing-value", line: 40, build: func(w *world) {
		p := tenWorkers(w, 1.5)
		w.every(1.5, func(_ int, at float64) {
			w.write(at, "Widget/a", "manager", fields{"status.at": w.now(at)})
			p.call(at, reconcile(40)+updateStatus)
			p.wake(at, requeue)
			p.wake(at+0.002, ownEvent)
		})
	}},
	{name: "so does a Secret that may not be watched", want: "inconclusive", build: func(w *world) {
		p := tenWorkers(w, 20)
		w.every(20, func(_ int, at float64) {
			p.call(at, reconcile(30)+update)
			p.wake(at+0.002, ownEvent)
		})
		p.trace.WatchEvents = 80
		secretsUnwatched(w)
	}},
	{name: "so does somebody's heartbeat", want: "noisy-trigger", line: 10, writers: "syncer", build: func(w *world) {
		p := tenWorkers(w, 0).passes("widget", "success", 2, 0.97)
		w.write(0, "Widget/a", "manager", fields{"status.ready": true})
		w.tick(0.1, func(i int, at float64) {
			if w.write(at, "Widget/a", "syncer", fields{"metadata.annotations.synced": w.now(at)}); i%5 == 0 {
				p.log(at, churnv1.LogLine_KIND_PASS, "Widget/a", "")
			}
		})
	}},
	{name: "a stamp in a pass that polls", want: "tight-requeue", line: 10, build: stampsAndRequeues(0.1, false)},
	{name: "a count towards the total beside it", want: "healthy", build: func(w *world) {
		selfLoop(func(w *world, i int, at float64) fields { return fields{"status.done": i, "status.at": w.now(at)} })(w)
		w.records = slices.DeleteFunc(w.records, func(r *churnv1.Record) bool { return r.GetObject().GetRef().GetKind() == "Widget" })
		w.object(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"namespace":"shop","name":"a"},"status":{"done":0,"totalShards":1024}}`)
	}},
	{name: "a count towards the total in its text", want: "healthy", build: selfLoop(func(_ *world, i int, _ float64) fields {
		return fields{"status.message": fmt.Sprintf("moved %d of 1024 slots", i)}
	})},
	{name: "a count down", want: "healthy", build: selfLoop(func(_ *world, i int, _ float64) fields { return fields{"status.left": 1024 - i} })},
	{name: "the time that is left", want: "self-changing-value", line: 40, build: selfLoop(func(_ *world, _ int, at float64) fields {
		return fields{"status.expiresIn": fmt.Sprintf("%.3fs", 3600-at)}
	})},
	{name: "a timestamp in every pass, and progress in a few", want: "self-changing-value", line: 40, build: selfLoop(func(w *world, i int, at float64) fields {
		return fields{"status.at": w.now(at), "status.copied": fmt.Sprint(i/40, "%")}
	})},
	{name: "a count past its total", want: "self-changing-value", line: 40, build: selfLoop(func(_ *world, i int, _ float64) fields {
		return fields{"status.message": fmt.Sprintf("attempt %d/5", i)}
	})},
	{name: "a child that follows an unrelated object", want: "healthy", build: mirrors(true)},
	{name: "a child that changes beside an unrelated object", want: "self-changing-value", line: 30, build: mirrors(false)},
	{name: "a child that falls behind an unrelated object", want: "healthy", needsTrace: true, build: func(w *world) {
		p := w.pod("op", "manager", 0.1).passes("widget", "success", 5, 1).requests("PUT", "200", 5).burns(reconcile(10), 0.08)
		w.every(14, func(i int, at float64) {
			w.write(at, "ConfigMap/source", "portal", fields{"data.rules": fmt.Sprint("allow ", i)})
			p.wake(at+0.001, mappedEvent)
		})
		w.every(5, func(i int, at float64) {
			w.write(at, "ConfigMap/a", "manager", fields{"data.rendered": fmt.Sprint("rule set ", i)}).owner = "Widget/a"
			p.call(at, reconcile(30)+update)
		})
	}},
	{name: "an autoscaler", want: "healthy", build: func(w *world) {
		p := w.pod("op", "manager", 0.03).passes("widget", "requeue_after", 1, 0.02).requests("PUT", "200", 1)
		w.tick(1, func(i int, at float64) {
			w.write(at, "Deployment/a", "manager", fields{"spec.replicas": []int{1, 2, 3, 2}[i%4]}).owner = "Widget/a"
			p.call(at, reconcile(30)+update)
		})
	}},
	{name: "two field owners, neither like its binary", want: "field-fight", line: 30, writers: "acme-sync argocd", build: func(w *world) {
		p := w.pod("op", "manager", 0.1).passes("widget", "success", 10, 0.2).requests("PATCH", "200", 10).burns(reconcile(10), 0.08)
		w.every(5, func(_ int, at float64) {
			w.write(at, "ConfigMap/a", "argocd", fields{"data.size": "2gb"}).owner = "Widget/a"
			at += 0.01 + 0.05*w.rand.Float64()
			w.write(at, "ConfigMap/a", "acme-sync", fields{"data.size": "1gb"})
			p.call(at, reconcile(30)+update)
		})
	}},
	{name: "a child replaced at once under a fresh name", want: "recreate-loop", line: 31, build: func(w *world) { w.every(4, replaces(w, 4, 0.1)) }},
	{name: "a Job on a schedule", want: "healthy", build: func(w *world) { w.tick(1, replaces(w, 1, 0.5)) }},
	{name: "a heartbeat on a timer", want: "healthy", build: func(w *world) {
		p := w.pod("op", "manager", 0.03).passes("widget", "requeue_after", 2, 0.02).requests("PUT", "200", 2)
		w.tick(0.5, func(_ int, at float64) {
			w.write(at, "Widget/a", "manager", fields{"status.at": w.now(at)})
			p.call(at, reconcile(40)+updateStatus)
		})
	}},
	{name: "a heartbeat from a goroutine", want: "healthy", build: func(w *world) {
		p := w.pod("op", "manager", 0.03).passes("widget", "success", 0, 0).requests("PUT", "200", 5)
		w.tick(0.2, func(_ int, at float64) {
			w.write(at, "Widget/a", "manager", fields{"status.at": w.now(at)})
			p.call(at, "example.com/op.beat:9"+updateStatus)
		})
	}},
	{name: "a status that answers real edits", want: "healthy", build: loaded(func(w *world, p *pod, _ int, at float64) {
		for j, phase := range []string{"Progressing", "Ready"} {
			at := at + 0.02*float64(j)
			w.write(at, "Widget/a", "manager", fields{"status.phase": phase, "status.at": w.now(at)})
			p.call(at, reconcile(40+j)+updateStatus)
		}
	})},
	{name: "two writers", want: "field-fight", line: 30, writers: "manager scaler", build: func(w *world) {
		p := w.pod("op", "manager", 0.2).passes("widget", "success", 20, 0.5).requests("PUT", "200", 10).burns(reconcile(10), 0.15)
		w.every(10, func(_ int, at float64) {
			w.write(at, "Deployment/a", "manager", fields{"spec.replicas": 1}).owner = "Widget/a"
			p.call(at, reconcile(30)+update)
			w.write(at+0.01+0.03*w.rand.Float64(), "Deployment/a", "scaler", fields{"spec.replicas": 3})
		})
	}},
	{name: "a writer that only removes", want: "field-fight", line: 30, writers: "labeller manager", build: func(w *world) {
		p := w.pod("op", "manager", 0.2).passes("widget", "success", 20, 0.5).requests("PUT", "200", 10).burns(reconcile(10), 0.15)
		w.write(0, "Service/a", "manager", fields{"spec.port": 80}).owner = "Widget/a"
		w.every(10, func(_ int, at float64) {
			w.write(at, "Service/a", "labeller", fields{"metadata.labels.team": "x"})
			w.write(at+0.04, "Service/a", "manager", fields{"metadata.labels.team": nil})
			p.call(at+0.04, reconcile(30)+update)
		})
	}},
	{name: "a phase that is reset in every pass", want: "field-fight", line: 40, writers: "manager", build: selfLoop(func(w *world, i int, at float64) fields {
		return fields{"status.phase": []string{"Progressing", "Ready"}[i%2], "status.at": w.now(at)}
	})},
	{name: "one name, new UIDs", want: "recreate-loop", line: 31, writers: "manager", build: func(w *world) {
		p := w.pod("op", "manager", 0.2).passes("widget", "success", 20, 0.9).requests("POST", "201", 10).requests("DELETE", "200", 10).burns(reconcile(10), 0.15)
		w.every(10, func(_ int, at float64) {
			job := w.write(at, "Job/a", "manager", fields{"spec.image": "x"})
			job.owner, job.kind = "Widget/a", churnv1.Change_TYPE_ADDED
			p.call(at, reconcile(35)+create)
			w.write(at+0.03, "Job/a", "manager", nil).kind = churnv1.Change_TYPE_DELETED
			p.call(at+0.03, reconcile(31)+remove)
		})
	}},
	{name: "a re-creation for each edit", want: "healthy", build: loaded(func(w *world, p *pod, i int, at float64) {
		w.write(at, "Job/a", "manager", nil).kind = churnv1.Change_TYPE_DELETED
		job := w.write(at+0.01, "Job/a", "manager", fields{"spec.revision": 1000 + i})
		job.owner, job.kind = "Widget/a", churnv1.Change_TYPE_ADDED
		p.call(at+0.01, reconcile(35)+create)
	})},
	{name: "ever more children", want: "runaway-create", line: 35, build: children(func(i int) string { return fmt.Sprintf("a-%xq", 77777*(i+9)) })},
	{name: "a scale-up", want: "healthy", build: children(func(i int) string { return fmt.Sprint("a-", i) })},
	{name: "somebody's heartbeat wakes it", want: "noisy-trigger", line: 10, writers: "syncer", build: func(w *world) {
		p := w.pod("op", "manager", 0.2).passes("widget", "success", 10, 0.2).requests("PUT", "200", 1).burns(reconcile(10)+" example.com/op.render:3", 0.15)
		w.write(0, "Widget/a", "manager", fields{"status.ready": true})
		w.tick(0.1, func(_ int, at float64) {
			w.write(at, "Widget/a", "syncer", fields{"metadata.annotations.synced": w.now(at)})
			p.log(at, churnv1.LogLine_KIND_PASS, "Widget/a", "")
		})
	}},
	{name: "somebody's heartbeat, filtered out", want: "healthy", build: func(w *world) {
		w.pod("op", "manager", 0.03).passes("widget", "success", 0.1, 0.01)
		w.tick(0.1, func(_ int, at float64) {
			w.write(at, "Widget/a", "syncer", fields{"metadata.annotations.synced": w.now(at)})
		})
	}},
	{name: "strangers fight while it idles", want: "healthy", build: func(w *world) {
		w.pod("op", "manager", 0.005).passes("widget", "success", 0, 0)
		w.every(20, func(i int, at float64) { w.write(at, "Gadget/b", []string{"x", "y"}[i%2], fields{"spec.size": i % 2}) })
	}},
	{name: "two loops in one process", want: "unstable-order self-changing-value", line: 40, build: func(w *world) {
		selfLoop(func(w *world, _ int, _ float64) fields { return fields{"status.parts": shuffled(w)} })(w)
		p := w.pods[0].passes("gadget", "success", 9, 0.9).requests("PUT", "200", 29)
		w.every(9, func(_ int, at float64) {
			w.write(at, "Gadget/b", "manager", fields{"status.at": w.now(at)})
			p.call(at, worker+"example.com/op.(*GadgetReconciler).Reconcile:70"+updateStatus)
		})
	}},
	{name: "two operators called manager", want: "unstable-order self-changing-value", line: 40, build: func(w *world) {
		selfLoop(func(w *world, _ int, _ float64) fields { return fields{"status.parts": shuffled(w)} })(w)
		p := w.pod("other", "manager", 0.1).passes("gadget", "success", 15, 0.9).requests("PUT", "200", 15)
		w.every(15, func(_ int, at float64) {
			w.write(at, "Gadget/b", "manager", fields{"status.at": w.now(at)})
			p.call(at, worker+"example.com/other.(*GadgetReconciler).Reconcile:70"+updateStatus)
		})
	}},
	{name: "seven sites, one of which changes anything", want: "self-changing-value noop-writes", line: 25, build: func(w *world) {
		p := w.pod("op", "manager", 0.3).passes("widget", "success", 12, 0.95).requests("PUT", "200", 84).burns(reconcile(10), 0.2)
		for at, site := 0.0, 0; at < w.seconds; at, site = at+0.006+0.012*w.rand.Float64(), (site+1)%7 {
			p.call(at, reconcile(21+site)+update)
			if site == 4 {
				w.write(at, "ConfigMap/a", "manager", fields{"data.at": w.now(at)}).owner = "Widget/a"
			}
		}
	}},
}

// tenWorkers is an operator with one worker always in a pass, and each pass asking for a later one.
func tenWorkers(w *world, rate float64) *pod {
	return w.pod("op", "manager", 0.1).passes("widget", "requeue_after", rate, 0.97).requests("PUT", "200", rate).
		gauge("controller_runtime_max_concurrent_reconciles", 10, "controller", "widget").burns(reconcile(10), 0.08)
}

// stampsAndRequeues makes passes of 20 ms with a rest between them, which its own event ends or else a timer.
func stampsAndRequeues(rest float64, woken bool) func(*world) {
	return func(w *world) {
		period := rest + 0.02
		p := w.pod("op", "manager", 0.1).passes("widget", "requeue_after", 1/period, 0.02/period).requests("PUT", "200", 1/period).burns(reconcile(10), 0.08)
		w.every(1/period, func(_ int, at float64) {
			w.write(at, "Widget/a", "manager", fields{"status.at": w.now(at)})
			p.call(at, reconcile(40)+updateStatus)
			if p.wake(at, requeue); woken {
				p.wake(at+rest, ownEvent)
			}
		})
	}
}

// mirrors writes new content to a child five times a second, while somebody edits another object: just before each write, or at a pace of their own.
func mirrors(answers bool) func(*world) {
	return func(w *world) {
		p := w.pod("op", "manager", 0.1).passes("widget", "success", 10, 0.8).requests("PUT", "200", 5).burns(reconcile(10), 0.08)
		edit := func(i int, at float64) {
			w.write(at, "ConfigMap/source", "portal", fields{"data.rules": fmt.Sprint("allow ", i)})
		}
		w.every(5, func(i int, at float64) {
			if answers {
				edit(i, at)
			}
			w.write(at+0.1, "ConfigMap/a", "manager", fields{"data.rendered": fmt.Sprint("rule set ", i)}).owner = "Widget/a"
			p.call(at+0.1, reconcile(30)+update)
		})
		if !answers {
			w.every(4.5, edit)
		}
	}
}

// replaces returns one turn of an operator that makes a Job under a fresh name, and deletes it after so many seconds.
func replaces(w *world, rate, life float64) func(int, float64) {
	p := w.pod("op", "manager", 0.05).passes("widget", "success", 2*rate, 0.1*rate).requests("POST", "201", rate).requests("DELETE", "200", rate).burns(reconcile(10), 0.04)
	return func(i int, at float64) {
		name := fmt.Sprintf("Job/a-%xq", 77777*(i+9))
		job := w.write(at, name, "manager", fields{"spec.image": "x"})
		job.owner, job.kind = "Widget/a", churnv1.Change_TYPE_ADDED
		p.call(at, reconcile(35)+create)
		at += life * (0.5 + w.rand.Float64()/2)
		w.write(at, name, "manager", nil).kind = churnv1.Change_TYPE_DELETED
		p.call(at, reconcile(31)+remove)
	}
}

func children(name func(int) string) func(*world) {
	return func(w *world) {
		p := w.pod("op", "manager", 0.2).passes("widget", "success", 10, 0.9).requests("POST", "201", 10).burns(reconcile(10), 0.15)
		w.every(10, func(i int, at float64) {
			child := w.write(at, "ConfigMap/"+name(i), "manager", fields{"data.x": "y"})
			child.owner, child.kind = "Widget/a", churnv1.Change_TYPE_ADDED
			p.call(at, reconcile(35)+create)
		})
	}
}

func conflicts(lost float64) func(*world) {
	return loaded(func(_ *world, p *pod, _ int, at float64) {
		p.requests("PUT", "409", lost).requests("PUT", "200", 4).call(at, reconcile(40)+updateStatus)
	})
}

func polls(objects int64) func(*world) {
	return func(w *world) {
		w.pod("op", "manager", 0.1).passes("widget", "requeue_after", 40, 0.1).burns(reconcile(10)+" example.com/op.check:3", 0.08)
		w.census = []*churnv1.Coverage_Resource{{Group: "example.com", Resource: "widgets", Kind: "Widget", ObjectCount: objects}}
		secretsUnwatched(w)
	}
}

func rewrites(w *world) *pod {
	p := w.pod("op", "manager", 0.1).passes("widget", "requeue_after", 1, 0.3).requests("PUT", "200", 30).burns(reconcile(10), 0.05)
	w.every(30, func(_ int, at float64) { p.call(at, reconcile(30)+update) })
	return p
}

func admits(w *world, rate float64) {
	p := w.pod("hook", "hook", 0.3).rate("controller_runtime_webhook_requests_total", rate, "webhook", "/validate").
		burns("net/http.(*conn).serve:1 example.com/hook.Handle:12", 0.25)
	w.every(rate, func(_ int, at float64) {
		p.log(at, churnv1.LogLine_KIND_ADMISSION, "Widget/a", "").User = "system:serviceaccount:ops:op-0"
	})
}

func limited(annotations string, throttled float64) func(*world) {
	return loaded(func(_ *world, p *pod, _ int, _ float64) {
		p.spec("manager", annotations, `{"cpu":"100m"}`)
		p.rate("container_cpu_cfs_periods_total", 10).rate("container_cpu_cfs_throttled_periods_total", throttled)
	})
}

func subscribed(config string) func(*world) {
	return func(w *world) {
		w.pod("op", "manager", 0.005)
		w.object(`{"apiVersion":"operators.coreos.com/v1alpha1","kind":"Subscription","metadata":{"namespace":"ops","name":"sub"},
			"spec":{"config":{` + config + `"resources":{"limits":{"cpu":"0.75"}}}},"status":{"installedCSV":"op.v1"}}`)
		w.object(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"namespace":"ops","name":"op","labels":{"olm.owner":"op.v1"}},
			"spec":{"template":{"metadata":{"labels":{"app":"op"}},"spec":{"containers":[{"name":"main","resources":{"limits":{"cpu":"750m"}}}]}}}}`)
	}
}

var costs = []scenario{
	{name: "most updates are refused", want: "conflict-storm", line: 40, build: conflicts(6)},
	{name: "a few updates are refused", want: "healthy", build: conflicts(0.3)},
	{name: "a failure with no backoff", want: "error-retry noop-writes", line: 35, build: func(w *world) {
		p := w.pod("op", "manager", 0.1).passes("widget", "error", 10, 0.1).requests("POST", "403", 10).requests("PUT", "200", 10).burns(reconcile(10), 0.05)
		w.every(10, func(_ int, at float64) {
			p.call(at, reconcile(30)+update)
			p.call(at+0.01, reconcile(35)+create)
			p.log(at+0.01, churnv1.LogLine_KIND_ERROR, "Widget/a", "configmaps is forbidden")
		})
	}},
	{name: "failures whose gaps double", want: "healthy", build: func(w *world) {
		p := w.pod("op", "manager", 0.03).passes("widget", "success", 0, 0.01)
		p.metric("controller_runtime_reconcile_total", func(at float64) float64 { return 5 * math.Log2(1+at/0.005) }, "controller", "widget", "result", "error")
		for at := 0.005; at < w.seconds; at *= 2 {
			p.log(at, churnv1.LogLine_KIND_ERROR, "Widget/a", "configmaps is forbidden")
		}
	}},
	{name: "two objects polled", want: "tight-requeue", line: 10, build: polls(2)},
	{name: "many objects on a long period", want: "healthy", build: polls(2400)},
	{name: "a loop on Secrets that may not be watched", want: "inconclusive", build: func(w *world) {
		p := w.pod("op", "manager", 0.3).passes("widget", "success", 20, 0.95).requests("PUT", "200", 20).burns(reconcile(10), 0.25)
		w.every(20, func(_ int, at float64) { p.call(at, reconcile(30)+update) })
		p.trace.WatchEvents = 80
		secretsUnwatched(w)
	}},
	{name: "writes that change nothing", want: "noop-writes", line: 30, build: func(w *world) { rewrites(w) }},
	{name: "such writes on a resync, while its trace hears no Secret", want: "noop-writes", line: 30, needsTrace: true, build: func(w *world) {
		rewrites(w).passes("widget", "requeue_after", 0, 0.9).passes("widget", "success", 1, 0.9)
		secretsUnwatched(w)
	}},
	{name: "idempotent writes on a slow resync", want: "healthy", build: func(w *world) {
		rewrites(w)
		w.census = []*churnv1.Coverage_Resource{{Group: "example.com", Resource: "widgets", Kind: "Widget", ObjectCount: 600}}
	}},
	{name: "idempotent writes under load", want: "healthy", build: loaded(func(_ *world, p *pod, _ int, at float64) { p.call(at, reconcile(30)+update) })},
	{name: "a webhook pays for them", want: "noop-writes webhook-load", line: 30, build: func(w *world) {
		rewrites(w)
		admits(w, 30)
	}},
	{name: "a webhook admits real changes", want: "healthy", build: func(w *world) {
		loaded(func(*world, *pod, int, float64) {})(w)
		admits(w, 4)
	}},
	{name: "a goroutine spins", want: "busy-loop", line: 8, build: func(w *world) {
		w.pod("op", "manager", 1).passes("widget", "success", 0, 0).burns("example.com/op.Start:3 example.com/op.consume:8 runtime.selectgo:1", 0.95)
	}},
	{name: "a starved goroutine spins on a closed channel", want: "busy-loop", line: 8, needsStacks: true, build: func(w *world) {
		w.pod("op", "manager", 0.08).passes("widget", "success", 0, 0).burns("example.com/op.Start:3 example.com/op.consume:8 runtime.selectgo:1", 0.07)
	}},
	{name: "a goroutine computes all that a starved process uses", want: "inconclusive", needsStacks: true, build: func(w *world) {
		w.pod("op", "manager", 0.08).passes("widget", "success", 0, 0).burns("example.com/op.Start:3 example.com/op.hash:8", 0.07)
	}},
	{name: "a start-up sync", want: "healthy", build: func(w *world) {
		w.pod("op", "manager", 0).passes("widget", "success", 0, 0).burns("example.com/op.Start:3 example.com/op.warm:8", 0.4).
			metric("process_cpu_seconds_total", func(at float64) float64 { return min(at, 12) })
	}},
	{name: "dear passes for real changes", want: "costly-reconcile", line: 5, build: func(w *world) {
		loaded(func(*world, *pod, int, float64) {})(w)
		w.pods[0].rate("process_cpu_seconds_total", 1).passes("widget", "success", 2, 1).gauge("workqueue_depth", 9, "name", "widget").
			burns(reconcile(12)+" example.com/op.render:5 text/template.(*Template).Execute:1", 0.85)
	}},
	{name: "the backlog after a restart", want: "healthy", build: func(w *world) {
		w.pod("op", "manager", 1).passes("widget", "success", 4, 1).rate("workqueue_adds_total", 0, "name", "widget").
			rate("workqueue_depth", -3, "name", "widget").burns(reconcile(12), 0.9)
	}},
	{name: "the collector dominates", want: "gc-pressure", line: 7, needsStacks: true, build: func(w *world) {
		w.pod("op", "manager", 1).passes("widget", "success", 0, 0).burns(collector, 0.7).burns("example.com/op.snapshot:7 runtime.mallocgc:1", 0.25)
	}},
	{name: "a large cache is collected once", want: "healthy", needsStacks: true, build: func(w *world) {
		w.pod("op", "manager", 0.15).passes("widget", "success", 0, 0).burns(collector, 0.14).rate("go_gc_duration_seconds_count", 1.0/30)
	}},
	{name: "pinned at its limit", want: "cpu-throttled", line: 10, build: limited("{}", 9)},
	{name: "brief bursts", want: "healthy", build: limited("{}", 1)},
	{name: "a limit that the selector excludes", want: "misapplied-limit", build: subscribed(`"selector":{"matchLabels":{"app":"hub"}},`)},
	{name: "a limit for all", want: "healthy", build: subscribed("")},
}
