package analysis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestEachInstallAnswersForItsOwnLoop(t *testing.T) {
	for _, installs := range []int{2, 5, 10} {
		w := sim.New(t)
		for i := range installs {
			p := w.Pod(fmt.Sprint("op", i), "manager", 0.2).Reconciles("widget", "success", 10, 0.9).Requests("PUT", "200", 10)
			widget := fmt.Sprint("Widget/w", i)
			w.Every(10, func(_ int, at float64) {
				w.Write(at, widget, "manager", sim.Fields{"status.at": w.Now(at)})
				p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
			})
		}
		r := analyse(t, w.All())
		if len(r.Findings) != installs {
			t.Fatalf("%d installs have %d findings: %s", installs, len(r.Findings), r.Summary)
		}
		for _, f := range r.Findings {
			if len(f.Objects) != 1 || f.Pod != "op"+strings.TrimPrefix(f.Objects[0].Name, "w")+"-0" {
				t.Errorf("of %d installs, %q is accused of %v", installs, f.Pod, f.Objects)
			}
		}
	}
}

func TestTwoInstallsFightUnderOneName(t *testing.T) {
	for view, keep := range views {
		w := sim.New(t)
		var pods []*sim.Pod
		for _, name := range []string{"inner", "outer"} {
			pods = append(pods, w.Pod(name, "gateway", 0.02).Requests("PUT", "200", 3))
		}
		w.Every(6, func(i int, at float64) {
			w.Write(at, "Widget/a", "gateway", sim.Fields{"status.address": fmt.Sprint("host-", "ab"[i%2:][:1])})
			pods[i%2].Call(at, sim.Reconcile(40)+sim.UpdateStatus)
		})
		r := analyse(t, slices.DeleteFunc(w.All(), func(r *churnv1.Record) bool { return !keep(r) }))
		if answer(r) != "field-fight" || r.Findings[0].Pod == "" || !strings.Contains(r.Findings[0].Fix, "each install") {
			t.Errorf("%s: got %s %+v, want a fight between the installs", view, r.Summary, r.Findings)
		}
	}
}

// A query for one namespace has every namespace's changes, and only that one's pods.
func TestAnInstallAnswersForItsLoopThoughTheOtherWasNotCaptured(t *testing.T) {
	own, other := sim.New(t), sim.New(t)
	own.Namespace, other.Namespace = "ops", "tenant"
	p := own.Pod("op", "manager", 0.2).Reconciles("widget", "success", 10, 0.9).Requests("PUT", "200", 10)
	own.Every(10, func(_ int, at float64) {
		own.Write(at, "Widget/a", "manager", sim.Fields{"status.at": own.Now(at)})
		p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
	})
	other.Every(23, func(_ int, at float64) {
		other.Write(at, "Widget/a", "manager", sim.Fields{"status.at": other.Now(at)})
	})
	c := gather(t, append(own.All(), other.All()...))
	c.Narrowed, c.Namespace = true, "ops"
	r, _ := Run(c)
	if len(r.Findings) != 1 || r.Findings[0].Pod != "op-0" || len(r.Findings[0].Objects) != 1 {
		t.Errorf("got %s %+v, want the pod's own loop alone", r.Summary, r.Findings)
	}
}

func TestABusyInstallDoesNotAnswerForAnothersLoop(t *testing.T) {
	for _, busyAtHome := range []bool{true, false} {
		own, other := sim.New(t), sim.New(t)
		own.Namespace, other.Namespace = "ops", "tenant"
		own.Pod("op", "manager", 0.2).Reconciles("widget", "success", 10, 0.9).Requests("PUT", "200", 10)
		own.Every(10, func(i int, at float64) {
			if busyAtHome {
				own.Write(at, fmt.Sprint("Widget/w", i%40), "pipeline", sim.Fields{"spec.size": i})
				own.Write(at+0.02, fmt.Sprint("Widget/w", i%40), "manager", sim.Fields{"status.size": i})
			}
		})
		other.Every(10, func(_ int, at float64) {
			other.Write(at, "Widget/a", "manager", sim.Fields{"status.parts": shuffled(other)})
		})
		c := gather(t, slices.DeleteFunc(append(own.All(), other.All()...), isFromPprof))
		c.Narrowed = true
		r, _ := Run(c)
		if accused := len(r.Findings) > 0 && r.Findings[0].Pod == "op-0"; accused == busyAtHome {
			t.Errorf("busy at home is %t: %s %+v", busyAtHome, r.Summary, r.Findings)
		}
	}
}
