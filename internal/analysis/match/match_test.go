package match_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// find matches the busiest flow of a world.
func find(w *sim.World, audit ...*churnv1.Record) ([]match.Matched, *code.Index) {
	c := w.Capture(audit...)
	inv := inventory.New(c.Objects)
	m := &match.Matcher{Code: code.NewIndex(c.Stacks, nil), Audit: measure.NewAudit(c.Audit), Kinds: []string{"Widget"}}
	for _, p := range c.Processes {
		m.Processes = append(m.Processes, measure.NewProcess(m.Code, inv, c, p))
	}
	h := changes.New(c.Summarize(), inv, c.Span())
	return m.Find(h, changes.Group(h, h.Streams, func(*changes.Stream) bool { return true })[0]), m.Code
}

func writerOf(m match.Matched) string {
	if m.Writer == nil {
		return ""
	}
	return m.Writer.Process.Target.GetPod()
}

func operator(w *sim.World, name string, updates float64) *sim.Pod {
	return w.Pod(name, "manager", 0.1).Reconciles("widget", "success", 10, 0.5).Requests("PUT", "200", updates)
}

// stamps has a manager write a time to a status ten times a second.
func stamps(w *sim.World, object, manager string, each func(at float64)) {
	w.Every(10, func(_ int, at float64) {
		w.Write(at, object, manager, sim.Fields{"status.at": w.Now(at)})
		each(at)
	})
}

func TestWhoIsTheWriter(t *testing.T) {
	for _, c := range []struct {
		name, manager string
		updates       float64
		traced        bool
		want          string
	}{
		{"its binary's name, and its controller's kind", "manager", 10, false, "op-0"},
		{"another name, but its calls return with the events", "acme", 10, true, "op-0"},
		{"its name, but it sends too few writes", "manager", 1, false, ""},
		{"a component of Kubernetes", "kube-controller-manager", 10, false, ""},
		{"a person", "kubectl-patch", 10, false, ""},
	} {
		w := sim.New(t)
		p := operator(w, "op", c.updates)
		stamps(w, "Widget/a", c.manager, func(at float64) {
			if c.traced {
				p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
			}
		})
		if found, _ := find(w); len(found) != 1 || writerOf(found[0]) != c.want {
			t.Errorf("%s: %d parts, the first by %q, want one by %q", c.name, len(found), writerOf(found[0]), c.want)
		}
	}
}

func TestTheLineIsTheCallThatReturnsWithTheEvents(t *testing.T) {
	for _, skew := range []float64{0, -2.5} {
		w := sim.New(t)
		p := operator(w, "op", 50)
		w.Every(30, func(_ int, at float64) { p.Call(at, sim.Reconcile(20)+sim.UpdateStatus) })
		stamps(w, "Widget/a", "manager", func(at float64) {
			// This one is in step too, but cannot write a status.
			p.Call(at+skew, sim.Reconcile(30)+sim.Update)
			p.Call(at+skew, sim.Reconcile(40)+sim.UpdateStatus)
		})
		found, x := find(w)
		line := found[0].Writer.Line
		if got := x.Last(line.Site.Stack).Line; got != 40 || !line.Proven || !line.Correlated() {
			t.Errorf("with clocks %g s apart: line %d from %+v, want 40 for sure", skew, got, line)
		}
	}
}

func TestCallsThatNothingTellsApartAreAmbiguous(t *testing.T) {
	w := sim.New(t)
	operator(w, "op", 20).Burns(sim.Reconcile(20)+sim.UpdateStatus, 0.02).Burns(sim.Reconcile(40)+sim.UpdateStatus, 0.03)
	stamps(w, "Widget/a", "manager", func(float64) {})
	found, _ := find(w)
	if line := found[0].Writer.Line; !line.Ambiguous || line.Proven || len(line.Candidates) != 1 {
		t.Errorf("got %+v, want two equal candidates", line)
	}
}

func TestTwoInstallsAreTwoWriters(t *testing.T) {
	for witness, want := range map[string][]string{
		"trace":     {"a by blue-0", "b by green-0"},
		"log":       {"a by blue-0", "b by green-0"},
		"audit log": {"a by blue-0", "b by green-0"},
		"nothing":   {"a by ", "b by "},
	} {
		w := sim.New(t)
		var audit []*churnv1.Record
		for i, install := range []string{"blue", "green"} {
			p, name := operator(w, install, 10), string(rune('a'+i))
			stamps(w, "Widget/"+name, "manager", func(at float64) {
				switch witness {
				case "trace":
					p.Call(at, sim.Reconcile(40)+sim.UpdateStatus)
				case "log":
					p.Log(at, churnv1.LogLine_KIND_PASS, "Widget/"+name, "")
				case "audit log":
					audit = append(audit, w.Audited(at, &churnv1.AuditEvent{
						User: p.User(), Verb: "update", Subresource: "status", Code: 200,
						Object: &churnv1.ObjectRef{Resource: "widgets", Namespace: "shop", Name: name},
					}))
				}
			})
		}
		var got []string
		found, _ := find(w, audit...)
		for _, part := range found {
			for _, m := range part.Members {
				got = append(got, fmt.Sprint(m.Name, " by ", writerOf(part)))
			}
			if part.Writer == nil && len(part.Candidates) != 2 {
				t.Errorf("by %s: no writer and %d candidates, want both installs", witness, len(part.Candidates))
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("by %s: got %q, want %q", witness, got, want)
		}
	}
}

func TestHearsOnlyTheEventsThatATraceTakesIn(t *testing.T) {
	w := sim.New(t)
	p := operator(w, "op", 10)
	var heard, others []int64
	w.Every(10, func(_ int, at float64) { others = append(others, w.Nanos(at)) })
	stamps(w, "Widget/a", "manager", func(at float64) {
		heard = append(heard, w.Nanos(at))
		if offset := w.Nanos(at+0.001) - w.Nanos(sim.TraceStart); offset > 0 && offset < p.Trace.GetDurationNano() {
			p.Trace.WatchEventOffsetsNano = append(p.Trace.WatchEventOffsetsNano, offset)
		}
	})
	found, _ := find(w)
	if process := found[0].Writer.Process; !match.Hears(heard, process) || match.Hears(others, process) {
		t.Errorf("hears its own: %t, and others: %t", match.Hears(heard, process), match.Hears(others, process))
	}
}
