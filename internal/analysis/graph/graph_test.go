package graph_test

import (
	"slices"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func graphOf(w *sim.World) *graph.Graph {
	c := w.Capture()
	return graph.New(c, c.Summarize(), code.NewIndex(c.Stacks, nil), inventory.New(c.Objects))
}

// busiest returns the busiest node that a field defines.
func busiest(t *testing.T, g *graph.Graph, field string) *graph.Node {
	i := slices.IndexFunc(g.Nodes, func(n *graph.Node) bool { return len(n.Fields) > 0 && n.Fields[0] == field })
	if i < 0 {
		t.Fatalf("no node has the field %s", field)
	}
	return g.Nodes[i]
}

func TestWhatATimeInAStatusAmountsTo(t *testing.T) {
	for _, c := range []struct {
		name, result      string
		rate, busy, until float64
		edited            bool
		want              graph.Class
	}{
		{"its worker never rests", "success", 15, 0.95, 30, false, graph.Loop},
		{"a timer brings it", "requeue_after", 1, 0.01, 30, false, graph.Noise},
		{"each answers an edit", "success", 15, 0.95, 30, true, graph.News},
		{"it settles within a second", "success", 15, 0.95, 1, false, graph.News},
		{"it runs for a while and stops", "success", 15, 0.95, 10, false, graph.Doubtful},
	} {
		w := sim.New(t)
		w.Pod("op", "manager", 0.1).Reconciles("widget", c.result, c.rate, c.busy).Requests("PUT", "200", c.rate)
		for at := 0.1; at < c.until; at += 1 / c.rate {
			if c.edited {
				w.Write(at-0.01, "Widget/a", "pipeline", sim.Fields{"spec.revision": w.Rand.Int()})
			}
			w.Write(at, "Widget/a", "manager", sim.Fields{"status.at": w.Now(at)})
		}
		g := graphOf(w)
		if n := busiest(t, g, "status.at"); n.Class != c.want {
			t.Errorf("%s: class %d (%s), want %d", c.name, n.Class, n.Why, c.want)
		}
	}
}

func TestLeaderLocksAreNoiseAtAnyPace(t *testing.T) {
	w := sim.New(t)
	w.Pod("op", "manager", 0.1).Reconciles("widget", "success", 20, 0.95).Requests("PUT", "200", 20)
	w.Every(20, func(_ int, at float64) { w.RenewLock(at, "lock", "manager") })
	if n := graphOf(w).Nodes[0]; n.Class != graph.Noise {
		t.Errorf("%s has class %d", n.Describe(), n.Class)
	}
}

// fight has two managers take turns on a Deployment's replicas, whose status follows.
func fight(w *sim.World, rate float64, name string) {
	w.Every(rate, func(i int, at float64) {
		w.Write(at, "Deployment/"+name, []string{"gitops", "scaler"}[i%2], sim.Fields{"spec.replicas": 1 + i%2})
		w.Write(at+0.01, "Deployment/"+name, "kube-controller-manager", sim.Fields{"status.replicas": 1 + i%2})
	})
}

func TestAFightCountsAtAnyPace(t *testing.T) {
	for _, rate := range []float64{10, 0.01} {
		w := sim.New(t)
		w.Seconds = 20 / rate
		fight(w, rate, "a")
		loops := graphOf(w).Loops()
		if len(loops) != 1 || !slices.Equal(loops[0].Writers(), []string{"gitops", "scaler"}) {
			t.Errorf("at %g a second: %d loops, want the fight", rate, len(loops))
		}
	}
}

func TestWhatLiesDownstreamIsFoldedIntoItsLoop(t *testing.T) {
	w := sim.New(t)
	fight(w, 4, "a")
	w.Every(4, func(i int, at float64) {
		w.Write(at, "ReplicaSet/a", "kube-controller-manager", sim.Fields{"spec.replicas": 1 + i%2}).Owner = "Deployment/a"
		w.Write(at, "Gadget/unrelated", "pipeline", sim.Fields{"spec.revision": i})
	})
	g := graphOf(w)
	if len(g.Loops()) != 1 {
		t.Fatalf("%d loops, want one", len(g.Loops()))
	}
	loop, counted := g.Loops()[0], 0
	if loop.Kind() != "Deployment" || loop.Fields[0] != "spec.replicas" {
		t.Errorf("the loop is %s", loop.Describe())
	}
	for _, n := range g.Nodes {
		counted += n.Count
		// An object's first change has no version to be compared with.
		if n == loop || n.Count == 1 {
			continue
		}
		if folded := n.Class == graph.Echo && n.Root() == loop; folded != (n.Kind() != "Gadget") {
			t.Errorf("%s: folded is %t", n.Describe(), folded)
		}
	}
	if want := len(w.Changes()); counted != want {
		t.Errorf("the nodes hold %d changes of %d", counted, want)
	}
}

func TestWakesTieAFlowToAController(t *testing.T) {
	w := sim.New(t)
	p := w.Pod("op", "manager", 0.1).Reconciles("widget", "success", 5, 0.1)
	w.Write(0, "Service/managed", "manager", sim.Fields{"spec.port": 80})
	w.Every(2, func(i int, at float64) {
		w.Write(at, "Widget/a", "pipeline", sim.Fields{"spec.own": i})
		w.Write(at, "ConfigMap/child", "pipeline", sim.Fields{"data.child": i}).Owner = "Widget/b"
		w.Write(at, "Gadget/logged", "pipeline", sim.Fields{"spec.logged": i})
		p.Log(at, churnv1.LogLine_KIND_PROGRESS, "Gadget/logged", "")
		w.Write(at, "Service/managed", "pipeline", sim.Fields{"spec.managed": i})
		w.Write(at, "Gizmo/other", "pipeline", sim.Fields{"spec.other": i})
	})
	g := graphOf(w)
	process := g.Processes[0]
	edges := g.Wakes(process, process.Controllers, []string{"Widget"})[0]
	for field, want := range map[string]graph.Link{
		"spec.own": graph.Watched, "data.child": graph.Watched, "spec.logged": graph.Logged,
		"spec.managed": graph.Managed, "spec.other": graph.Unlinked,
	} {
		n := busiest(t, g, field)
		e := edges[slices.IndexFunc(edges, func(e *graph.Wake) bool { return e.Node == n })]
		if e.Link != want || e.Own || e.Rate < 1.8 || e.Rate > 2.2 {
			t.Errorf("%s: %+v, want link %d to another's two changes a second", field, e, want)
		}
	}
}
