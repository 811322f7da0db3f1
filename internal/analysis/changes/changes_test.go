package changes_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func historyOf(w *sim.World) *changes.History {
	c := w.Capture()
	return changes.New(c.Summarize(), inventory.New(c.Objects), c.Span())
}

// flowsOf returns the flows of one kind, the busiest first.
func flowsOf(w *sim.World, kind string) []*changes.Flow {
	h := historyOf(w)
	flows := changes.Group(h, h.Streams, func(*changes.Stream) bool { return true })
	return slices.DeleteFunc(flows, func(f *changes.Flow) bool { return f.Kind() != kind })
}

func TestPatternsOfAField(t *testing.T) {
	w := sim.New(t)
	one, two := []string{"op"}, []string{"op", "other"}
	for _, c := range []struct {
		name     string
		managers []string
		value    func(i int) any
		want     changes.Pattern
	}{
		{"two managers undo each other", two, func(i int) any { return i%2 == 0 }, changes.Fight},
		{"two managers bring new numbers in turn", two, func(i int) any { return i + 1000*(i%2) }, changes.Fight},
		{"one manager goes back and forth", one, func(i int) any { return i%2 == 0 }, changes.Flip},
		{"the same items", one, func(int) any { return w.Rand.Perm(8) }, changes.Reorder},
		{"a few hashes", one, func(int) any { return fmt.Sprint("5bd1e99f", w.Rand.IntN(4)) }, changes.Reorder},
		{"a time", one, func(i int) any { return w.Now(float64(i)) }, changes.Clock},
		{"a counter", one, func(i int) any { return i }, changes.Drift},
		{"a measurement", one, func(int) any { return w.Rand.IntN(5) }, changes.Drift},
		{"a count down", one, func(i int) any { return 100 - i }, changes.Progress},
		{"a count towards a total", one, func(i int) any { return fmt.Sprint(i, " of 100") }, changes.Progress},
	} {
		world := sim.New(t)
		world.Tick(0.5, func(i int, at float64) {
			world.Write(at, "Widget/a", c.managers[i%len(c.managers)], sim.Fields{"spec.x": c.value(i)})
		})
		if f := flowsOf(world, "Widget")[0]; f.Pattern != c.want || !slices.Equal(f.Fields, []string{"spec.x"}) {
			t.Errorf("%s: pattern %d of %v, want %d", c.name, f.Pattern, f.Fields, c.want)
		}
	}
}

func TestPatternsOfChildren(t *testing.T) {
	fresh := func(i int) string { return fmt.Sprintf("a-%xq", 77777*(i+9)) }
	for _, c := range []struct {
		name, owner string
		child       func(i int) string
		deleted     bool
		want        changes.Pattern
	}{
		{"one name with new UIDs", "Widget/a", func(int) string { return "a" }, true, changes.Recreate},
		{"fresh names that die at once", "Widget/a", fresh, true, changes.Recreate},
		{"fresh names that stay", "Widget/a", fresh, false, changes.Runaway},
		{"ordinals", "Widget/a", func(i int) string { return fmt.Sprint("a-", i) }, false, changes.Once},
		{"the Pods of a Job", "Job/a", fresh, true, changes.Once},
	} {
		w := sim.New(t)
		w.Every(3, func(i int, at float64) {
			child := w.Write(at, "Pod/"+c.child(i), "op", sim.Fields{"spec.image": "x"})
			child.Owner, child.Type = c.owner, churnv1.Change_TYPE_ADDED
			if c.deleted {
				w.Write(at+0.1, "Pod/"+c.child(i), "op", nil).Type = churnv1.Change_TYPE_DELETED
			}
		})
		if got := flowsOf(w, "Pod")[0].Pattern; got != c.want {
			t.Errorf("%s: pattern %d, want %d", c.name, got, c.want)
		}
	}
}

func TestWhatFeedsAChild(t *testing.T) {
	for _, c := range []struct {
		name, edited, path string
		// every is how many writes of the child there are for each edit.
		every int
		want  changes.Fed
	}{
		{"an edit of its owner", "Widget/a", "spec.revision", 1, changes.FullyFed},
		{"far too few such edits", "Widget/a", "spec.revision", 30, changes.Unfed},
		{"its owner's status", "Widget/a", "status.revision", 1, changes.Unfed},
		{"an edit of another object", "Widget/b", "spec.revision", 1, changes.Unfed},
	} {
		w := sim.New(t)
		w.Every(4, func(i int, at float64) {
			if i%c.every == 0 {
				w.Write(at, c.edited, "pipeline", sim.Fields{c.path: i})
			}
			w.Write(at+0.05, "ConfigMap/a", "op", sim.Fields{"data.at": w.Now(at)}).Owner = "Widget/a"
		})
		if got := flowsOf(w, "ConfigMap")[0].Streams[0].Fed; got != c.want {
			t.Errorf("%s: fed is %d, want %d", c.name, got, c.want)
		}
	}
}

func TestAWritersOwnWriteIsNoNewsToIt(t *testing.T) {
	w := sim.New(t)
	w.Every(4, func(i int, at float64) {
		w.Write(at, "Widget/a", "op", sim.Fields{"spec.revision": i})
		w.Write(at+0.05, "ConfigMap/a", "op", sim.Fields{"data.at": w.Now(at)}).Owner = "Widget/a"
	})
	if got := flowsOf(w, "ConfigMap")[0].Streams[0].Fed; got != changes.Unfed {
		t.Errorf("fed is %d, want unfed", got)
	}
}

func TestEveryChangeIsInOneStream(t *testing.T) {
	w := sim.New(t)
	pick := func(choices ...string) string { return choices[w.Rand.IntN(len(choices))] }
	for range 20 {
		world, written := sim.New(t), map[string]int{}
		world.Tick(0.3, func(_ int, at float64) {
			object := pick("Widget/a", "Widget/b", "Pod/a", "ConfigMap/a")
			field := sim.Fields{pick("spec.x", "status.y", "metadata.labels.z"): pick("a", "b", w.Now(at))}
			write := world.Write(at, object, pick("op", "other", "kubelet"), field)
			// Nothing keeps owner references from forming a ring.
			write.Owner = pick("", "Widget/a", "Widget/b")
			if written[object]++; w.Rand.IntN(10) == 0 {
				write.Type = churnv1.Change_TYPE_ADDED
			}
		})
		for _, s := range historyOf(world).Streams {
			written[s.Object.Kind+"/"+s.Object.Name] -= s.Count
		}
		for object, left := range written {
			if left != 0 {
				t.Errorf("%d changes of %s are in no stream", left, object)
			}
		}
	}
}

func TestRhythm(t *testing.T) {
	type rhythm struct{ ticks, quick, persists bool }
	for _, c := range []struct {
		name          string
		period, until float64
		want          rhythm
	}{
		{"a timer", 0.2, 30, rhythm{ticks: true, persists: true}},
		{"back to back", 0.045, 30, rhythm{quick: true, persists: true}},
		{"a burst", 0.045, 1, rhythm{quick: true}},
		{"slow and uneven", 0.7, 30, rhythm{persists: true}},
	} {
		w := sim.New(t)
		for at := 0.01; at < c.until; at += c.period {
			w.Write(at, "Widget/a", "op", sim.Fields{"status.at": w.Now(at)})
		}
		f := flowsOf(w, "Widget")[0]
		if got := (rhythm{f.Ticks(), f.IsQuick(), f.Persists(w.Nanos(30))}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestGeneral(t *testing.T) {
	for path, want := range map[string]string{
		"spec.containers[name=app].ports[0].name": "spec.containers[*].ports[*].name",
		`spec.rules[host="a]b"].path`:             "spec.rules[*].path",
		`metadata.annotations["a.io/b[0]"]`:       `metadata.annotations["a.io/b[0]"]`,
	} {
		if got := changes.General(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
