package flame

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/fixture"
)

func describe(nodes []*Node) []string {
	var out []string
	for _, n := range nodes {
		out = append(out, fmt.Sprintf("%s %.3f", stacks.Short(n.Function), n.Weight))
	}
	return out
}

func TestLevelsAreTriggerControllerStack(t *testing.T) {
	tree := Build(fixture.Loop())
	trigger := tree.Root.Children[0]
	got := []string{trigger.Function, trigger.Children[0].Function, stacks.Short(trigger.Children[0].Children[0].Function)}
	want := []string{"unstable-order: Widget shop/blue, status.parts, written by manager", "widget", "controller.(*Controller).processNextWorkItem"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !tree.Cores || math.Abs(tree.Root.Weight-0.5) > 1e-9 {
		t.Errorf("root weighs %v (in cores: %v), want 0.5 cores", tree.Root.Weight, tree.Cores)
	}
}

func TestRootCauseIsMarkedUnderTheGuiltyLineAlone(t *testing.T) {
	tree := Build(fixture.Loop())
	steps := tree.Paths[0].Steps
	want := []string{"shop.(*Reconciler).Reconcile 0.380", "shop.save 0.005", "client.(*Status).Update 0.005"}
	if got := describe(steps); !slices.Equal(got, want) {
		t.Errorf("path is %q, want %q", got, want)
	}
	want = []string{"shop.save 0.005", "shop.listParts 0.350", "shop.save 0.025"}
	if got := describe(steps[0].Children); !slices.Equal(got, want) || steps[0].Children[2].Step != 0 {
		t.Errorf("callees are %q, want %q with the last unmarked", got, want)
	}
}

func TestRootCauseWithoutSamplesIsStillShown(t *testing.T) {
	r, d := fixture.Loop()
	r.Findings[0].RootCause = fixture.Stack("shop.(*Reconciler).Reconcile:60 shop.wait:5")
	r.Findings[1].RootCause = fixture.Stack("shop.serve:1")
	if paths := Build(r, d).Paths; len(paths) != 1 {
		t.Errorf("%d paths are marked, though the second finding is a victim", len(paths))
	}
	r.Findings[1].Source = ""
	tree := Build(r, d)
	got := append(describe(tree.Paths[0].Steps), describe(tree.Paths[1].Steps)...)
	want := []string{"shop.(*Reconciler).Reconcile 0.380", "shop.wait 0.000", "UpdateStatus 0.000", "shop.serve 0.000"}
	if !slices.Equal(got, want) {
		t.Errorf("paths are %q, want %q", got, want)
	}
}

func TestRawKeepsCutStacks(t *testing.T) {
	r, d := fixture.Healthy()
	d.Samples[0].Stack = d.Stacks.Intern(fixture.Stack("encoding/json.Unmarshal:5"))
	if got, want := describe(Raw(r, d).Root.Children), []string{"json.Unmarshal 0.020"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProfileOfUnknownLengthWeighsSeconds(t *testing.T) {
	r, d := fixture.Healthy()
	d.Profiled[0] = 0
	if tree := Build(r, d); tree.Cores || math.Abs(tree.Root.Weight-0.8) > 1e-9 {
		t.Errorf("root weighs %v (in cores: %v), want 0.8 s", tree.Root.Weight, tree.Cores)
	}
}

func TestManyCalleesMergeByFunction(t *testing.T) {
	r, d := fixture.Healthy()
	for i := range 100 {
		fixture.Add(d, report.NoFinding, "", fmt.Sprintf("shop.Sync shop.f%d:%d", i%50, i), 1)
	}
	callees := Raw(r, d).Root.Children[0].Children
	if len(callees) != 50 || math.Abs(callees[49].Weight-2) > 1e-9 {
		t.Errorf("got %q, want 50 of 2 cores each", describe(callees))
	}
}

func TestPodsThatFollowOneAnotherDoNotAddUp(t *testing.T) {
	r, d := fixture.Healthy()
	r.Processes[0].Window = r.Window
	r.Processes, d.Profiled = append(r.Processes, r.Processes[0]), append(d.Profiled, d.Profiled[0])
	d.Samples = append(d.Samples, d.Samples[0])
	d.Samples[1].Process = 1
	if got := Build(r, d).Root.Weight; math.Abs(got-0.04) > 1e-9 {
		t.Errorf("two replicas weigh %v cores, want 0.04", got)
	}
	r.Processes[1].Window = report.Window{Start: r.Window.End, End: r.Window.End.Add(d.Profiled[0])}
	if got := Build(r, d).Root.Weight; math.Abs(got-0.02) > 1e-9 {
		t.Errorf("a pod and its successor weigh %v cores, want 0.02", got)
	}
}

func TestOrigin(t *testing.T) {
	for f, want := range map[stacks.Frame]Kind{
		{Function: "main.main", File: "/src/main.go"}:                                     Own,
		{Function: "myoperator/controllers.Sync", File: "myoperator/controllers/a.go"}:    Own,
		{Function: "example.org/kit.Do", File: "/go/pkg/mod/example.org/kit@v1.0.0/a.go"}: Library,
		{Function: "example.org/kit.Do", File: "/src/vendor/example.org/kit/a.go"}:        Library,
		{Function: "k8s.io/client-go/rest.(*Request).Do"}:                                 Library,
		{Function: "net/http.(*conn).serve"}:                                              Runtime,
		{Function: "aeshashbody"}:                                                         Runtime,
	} {
		if got := origin(f); got != want {
			t.Errorf("origin(%v) = %d, want %d", f, got, want)
		}
	}
}
