package summary_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type changes = []capture.Timed[*churnv1.Change]

var (
	widget   = inventory.Key{Kind: "Widget", Namespace: "shop", Name: "a"}
	inDetail = cmp.Options{protocmp.Transform(), cmp.Exporter(func(reflect.Type) bool { return true })}
)

func summarize(list changes) summary.Summary { return (&capture.Capture{Changes: list}).Summarize() }

// randomChanges has values that return from near and far, clocks, new orders, removals and re-creations.
func randomChanges(t *testing.T, seed uint64) changes {
	w, r := sim.New(t), rand.New(rand.NewPCG(seed, 0))
	w.Tick(0.15, func(_ int, at float64) {
		values := []any{r.IntN(60), r.IntN(60), r.IntN(3), w.Now(at), r.Perm(3), fmt.Sprint(r.IntN(100), "%"), nil}
		object, manager := []string{"Widget/a", "Widget/a", "Widget/b"}[r.IntN(3)], fmt.Sprint("m", r.IntN(2))
		write := w.Write(at, object, manager, sim.Fields{"spec.x": values[r.IntN(len(values))], "status.n": r.IntN(40)})
		if r.IntN(40) == 0 {
			write.Type = churnv1.Change_TYPE_ADDED
		}
	})
	return w.Capture().Changes
}

// merged cuts the changes at random, again and again, so that the periods are merged in any grouping.
func merged(r *rand.Rand, list changes) summary.Summary {
	if r.IntN(len(list)+1) < 3 {
		return summarize(list)
	}
	cut := r.IntN(len(list) + 1)
	s := merged(r, list[:cut])
	s.Merge(merged(r, list[cut:]))
	return s
}

func TestMergedPeriodsEqualTheWhole(t *testing.T) {
	for seed := range uint64(8) {
		list, r := randomChanges(t, seed), rand.New(rand.NewPCG(seed, 1))
		whole := summarize(list)
		for range 10 {
			if got := merged(r, list); !reflect.DeepEqual(got, whole) {
				t.Fatalf("seed %d: (-whole +merged)\n%s", seed, cmp.Diff(whole, got, inDetail))
			}
		}
	}
}

// A minute's summary is rolled up into an hour's, and is still read afterwards.
func TestMergeLeavesTheLaterPeriodAlone(t *testing.T) {
	list := randomChanges(t, 0)
	minute, hour := summarize(list[:100]), summary.Summary{}
	hour.Merge(minute)
	hour.Merge(summarize(list[100:]))
	if diff := cmp.Diff(summarize(list[:100]), minute, inDetail); diff != "" {
		t.Error(diff)
	}
}

// fieldOf has some managers take turns to give one field some values. The first value is no change.
func fieldOf(t *testing.T, managers []string, values ...any) *summary.Field {
	w := sim.New(t)
	for i, value := range values {
		w.Write(float64(i), "Widget/a", managers[i%len(managers)], sim.Fields{"spec.x": value, "spec.kept": 1})
	}
	return w.Capture().Summarize()[widget].Fields["spec.x"]
}

func TestAFieldCountsWhatItsChangesDid(t *testing.T) {
	type counts struct{ Reorders, Clocks, Returns, Turns, Rises, CountDowns, Advances int }
	one, two := []string{"op"}, []string{"op", "gitops"}
	now := sim.New(t).Start.Unix()
	for _, c := range []struct {
		name     string
		managers []string
		values   []any
		want     counts
	}{
		{"new values", one, []any{"a", "b", "c", "d"}, counts{}},
		{"back and forth", one, []any{"a", "b", "a", "b"}, counts{Returns: 2}},
		{"between two managers", two, []any{"a", "b", "a", "b"}, counts{Returns: 2, Turns: 2}},
		{"new orders", one, []any{[]int{1, 2, 3}, []int{2, 1, 3}, []int{3, 2, 1}}, counts{Reorders: 2}},
		{"a time in a text", one, []any{"at 2026-03-01T09:00:00Z", "at 2026-03-01T09:00:01Z"}, counts{Clocks: 1}},
		{"a Unix time", one, []any{now, now + 1, now + 2}, counts{Clocks: 2, Rises: 2}},
		{"a count down", one, []any{3, 2, 1, 0}, counts{CountDowns: 3}},
		{"the time that is left", one, []any{"30s", "20s", "10s"}, counts{}},
		{"towards a total", one, []any{"copied 1 of 9", "copied 2 of 9", "copied 9 of 9"}, counts{Advances: 2}},
		{"past a total", one, []any{"try 5/5", "try 6/5", "try 7/5"}, counts{}},
	} {
		f := fieldOf(t, c.managers, c.values...)
		got := counts{f.Reorders, f.Clocks, f.Returns, f.Turns, f.Rises, f.CountDowns, f.Advances}
		if got != c.want || f.Changes != len(c.values)-1 {
			t.Errorf("%s: %d changes with %+v, want %d with %+v", c.name, f.Changes, got, len(c.values)-1, c.want)
		}
	}
}

func TestStatesThatTakeTurnsAreNotShuffled(t *testing.T) {
	if fieldOf(t, []string{"op"}, "a", "b", "c", "a", "b", "c", "a").IsShuffled() {
		t.Error("a fixed order is shuffled")
	}
	if !fieldOf(t, []string{"op"}, "a", "b", "c", "a", "c", "b", "a").IsShuffled() {
		t.Error("a value with two successors is not shuffled")
	}
}

func TestAnObjectIsOneNameAcrossItsLives(t *testing.T) {
	w := sim.New(t)
	for _, at := range []float64{0, 2, 4} {
		w.Write(at, "Widget/a", "op", sim.Fields{"spec.x": 1}).Type = churnv1.Change_TYPE_ADDED
		w.Write(at+1, "Widget/a", "op", nil).Type = churnv1.Change_TYPE_DELETED
	}
	if o := w.Capture().Summarize()[widget]; o.Lives != 3 || o.Count != 6 || o.Rate() != 1 {
		t.Errorf("%d lives and %d changes at %g a second, want 3 and 6 at 1", o.Lives, o.Count, o.Rate())
	}
}

func TestWriterOfField(t *testing.T) {
	for _, c := range []struct {
		name          string
		before, after []string
		stamped, want string
	}{
		{"whoever changes a field takes it over", []string{"a"}, []string{"b"}, "", "b"},
		{"of two owners, the one whose time moved", []string{"a", "b"}, []string{"a", "b"}, "a", "a"},
		{"of two owners, the new one", []string{"a"}, []string{"a", "b"}, "", "b"},
		{"a removal leaves no mark", []string{"a"}, nil, "", ""},
	} {
		change := &churnv1.Change{Managers: []*churnv1.Manager{
			{Name: "a", Stamped: c.stamped == "a"}, {Name: "b", Stamped: c.stamped == "b"},
		}}
		field := &churnv1.FieldChange{ManagersBefore: c.before, ManagersAfter: c.after}
		if got := summary.WriterOfField(change, field); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestASmallNumberIsNoClockWhenTheChangesHaveNoTimes(t *testing.T) {
	w := sim.New(t)
	w.Tick(1, func(i int, at float64) { w.Write(at, "Widget/a", "manager", sim.Fields{"spec.x": 1 + i%2}) })
	list := w.Capture().Changes
	for i := range list {
		list[i].At, list[i].V.Managers = 0, nil
	}
	if f := summarize(list)[widget].Fields["spec.x"]; f.Clocks != 0 || f.Returns == 0 {
		t.Errorf("%d clocks and %d returns, want only returns", f.Clocks, f.Returns)
	}
}

func TestShapesThatDifferHaveAnOrder(t *testing.T) {
	if compared, not := (summary.Shape{Compared: true}), (summary.Shape{}); not.Compare(compared) >= 0 {
		t.Error("the changes that were not compared must come first")
	}
}
