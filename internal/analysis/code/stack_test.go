package code_test

import (
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/testutil/sim"
)

const (
	op     = " example.com/op."
	client = " sigs.k8s.io/controller-runtime/pkg/client."
)

var reconcile = sim.Reconcile(10)

func newIndex() *code.Index { return code.NewIndex(stacks.NewTable(), nil) }

// stack reads frames as sim writes them. Those of example.com/lib lie in the module cache.
func stack(x *code.Index, text string) stacks.ID {
	var frames []stacks.Frame
	sim.Frames(text, func(function string, line int) {
		file := "/src/op.go"
		if strings.HasPrefix(function, "example.com/lib.") {
			file = "/go/pkg/mod/example.com/lib@v1.2.0/lib.go"
		}
		frames = append(frames, stacks.Frame{Function: function, File: file, Line: line})
	})
	return x.Intern(frames)
}

func TestWhatACallCanWrite(t *testing.T) {
	const typed = " k8s.io/client-go/kubernetes/typed/apps/v1.(*deployments)."
	for _, c := range []struct {
		frames, call string
		// reaches lists the parts of an object that the call may change.
		reaches string
	}{
		{client + "(*client).Update", "Update", "body"},
		{client + "(*client).Get", "Get", ""},
		{client + "(*subResourceClient).Update", "UpdateStatus", "status scale"},
		// An eviction or a token is created through the same client as a status is updated.
		{client + "(*subResourceClient).Create", "Create", "status scale"},
		{typed + "UpdateStatus", "UpdateStatus", "status"},
		{typed + "UpdateScale", "UpdateScale", "scale"},
		{typed + "Patch", "Patch", "body status scale"},
		{client + "(*dryRunClient).Update" + client + "(*client).Update", "Update", ""},
		{client + "(*dryRunSubResourceClient).Patch" + client + "(*subResourceClient).Patch", "PatchStatus", ""},
	} {
		x := newIndex()
		site, _ := x.SiteOf(stack(x, reconcile+c.frames+sim.RestCall))
		var reaches []string
		for _, part := range []string{"body", "status", "scale"} {
			if site.Writes() && site.Reach.Reaches(strings.TrimPrefix(part, "body")) {
				reaches = append(reaches, part)
			}
		}
		if got := strings.Join(reaches, " "); site.Call() != c.call || got != c.reaches {
			t.Errorf("%s is %s of %q, want %s of %q", c.frames, site.Call(), got, c.call, c.reaches)
		}
	}
}

func TestAllocates(t *testing.T) {
	for function, want := range map[string]bool{
		"runtime.mallocgc": true, "runtime.mallocgcSmallNoScanSC2": true, "runtime.mallocgcTiny": true,
		"runtime.memmove": false, "example.com/op.mallocgc": false,
	} {
		if x := newIndex(); x.Allocates(stack(x, reconcile+" "+function)) != want {
			t.Errorf("%s: allocates is %t", function, !want)
		}
	}
}

func TestAHelperGoroutineWorksForItsCreator(t *testing.T) {
	const (
		wait     = " sync.(*WaitGroup).Wait"
		errgroup = "golang.org/x/sync/errgroup.(*Group).Go.func1"
	)
	for helper, want := range map[string]code.Kind{
		op + "fanOut.func1" + op + "render":            code.Reconcile,
		op + "fanOut.gowrap1" + op + "render":          code.Reconcile,
		errgroup + op + "fanOut.func2.1":               code.Reconcile,
		op + "serve.func1" + op + "render":             code.Goroutine, // Its creator is in no reconcile.
		op + "startTicker.func1":                       code.Goroutine, // Its creator does not wait for it.
		op + "cron" + op + "fanOut" + op + "render":    code.Goroutine,
		op + "cron" + op + "fanOut.func1" + op + "sum": code.Goroutine,
	} {
		x := newIndex()
		creators := x.Creators([]stacks.ID{
			stack(x, reconcile+op+"fanOut"+wait), stack(x, "main.main"+op+"serve"+wait), stack(x, reconcile+op+"startTicker"),
		})
		id := stack(x, helper)
		adopted := creators.Adopt(id)
		if got := x.PartOf(adopted).Kind; got != want || x.Last(adopted) != x.Last(id) {
			t.Errorf("%s became %v of kind %d, want kind %d", helper, x.Frames(adopted), got, want)
		}
	}
}

func TestStepOf(t *testing.T) {
	for _, c := range []struct {
		name    string
		samples map[string]int64
		// want is empty if no one step stands out.
		want   string
		weight int64
	}{
		{"the innermost", map[string]int64{op + "apply" + op + "render regexp.compile": 8, op + "apply": 2}, "render", 8},
		{"from two callers", map[string]int64{op + "a" + op + "render": 4, op + "b" + op + "render": 3, "": 3}, "render", 7},
		{"not a dependency", map[string]int64{op + "render example.com/lib.Parse": 9, "": 1}, "render", 9},
		{"a recursion counts once", map[string]int64{op + "walk" + op + "walk" + op + "walk": 6, "": 4}, "walk", 6},
		{"work that is spread out", map[string]int64{op + "a": 4, op + "b": 3, op + "c": 3}, "", 0},
	} {
		x := newIndex()
		var samples []stacks.Sample
		for frames, value := range c.samples {
			samples = append(samples, stacks.Sample{Stack: stack(x, sim.Reconcile(len(samples)+1)+frames), Value: value})
		}
		got, weight := "", int64(0)
		if step, found := x.StepOf(samples, 0.5); found && step.Distinct {
			got, weight = strings.TrimPrefix(x.Last(step.Stack).Function, "example.com/op."), step.Weight
		}
		if got != c.want || weight != c.weight {
			t.Errorf("%s: %q weighs %d, want %q and %d", c.name, got, weight, c.want, c.weight)
		}
	}
}
