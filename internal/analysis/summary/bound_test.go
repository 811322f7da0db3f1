package summary_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const start = 1_800_000_000e9

// write returns the nth change of an object, which flips some fields.
func write(namespace, name string, n int, paths ...string) *churnv1.Change {
	c := &churnv1.Change{
		Object: &churnv1.ObjectRef{Kind: "Widget", Namespace: namespace, Name: name}, Type: churnv1.Change_TYPE_MODIFIED, Detail: churnv1.Change_DETAIL_FULL,
	}
	for _, path := range paths {
		c.Fields = append(c.Fields, &churnv1.FieldChange{
			Path: path, ManagersAfter: []string{"op"},
			Before: &churnv1.Value{TimelessHash: uint64(1 + n%2), UnorderedHash: 1}, After: &churnv1.Value{TimelessHash: uint64(2 - n%2), UnorderedHash: 2},
		})
	}
	return c
}

// sample summarises a minute with so many moments, at each of which next makes some changes.
func sample(moments int, next func(n int) []*churnv1.Change) summary.Namespaces {
	summaries, _ := summary.Sample(func(_ func(*churnv1.ObjectRef) bool, emit func(int64, *churnv1.Change)) error {
		for n := range moments {
			for _, c := range next(n) {
				emit(start+int64(n)*60e9/int64(moments), c)
			}
		}
		return nil
	})
	return summaries
}

func encoded(s summary.Summary) []byte {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&churnv1.Summary{Objects: s.Encode(start)})
	return data
}

func TestASummaryIsBoundedAndCountsEveryChange(t *testing.T) {
	const moments = 60_000
	for name, next := range map[string]func(n int) *churnv1.Change{
		"ever new objects": func(n int) *churnv1.Change { return write("storm", fmt.Sprint(n), 0, "status.a", "status.b") },
		"hot objects":      func(n int) *churnv1.Change { return write("storm", fmt.Sprint(n%2000), n/2000, "status.a", "status.b") },
		"one object":       func(n int) *churnv1.Change { return write("storm", "a", n, "status.a", "status.b") },
		"ever new fields":  func(n int) *churnv1.Change { return write("storm", "a", n, fmt.Sprint("data.", n)) },
		"ever new of both": func(n int) *churnv1.Change { return write("storm", fmt.Sprint(n), n, fmt.Sprint("data.", n)) },
	} {
		t.Run(name, func(t *testing.T) {
			quiet := func(n int) (changes []*churnv1.Change) {
				if n%100 == 0 {
					changes = append(changes, write("shop", fmt.Sprint(n/200), n/100, "spec.x"), write("storm", "loop", n/100, "status.a", "status.b"))
				}
				return changes
			}
			alone := sample(moments, quiet)
			both := sample(moments, func(n int) []*churnv1.Change { return append(quiet(n), next(n)) })
			if string(encoded(both["shop"])) != string(encoded(alone["shop"])) {
				t.Error("the storm shows in another namespace's summary")
			}
			if size, count := len(encoded(both["storm"])), both["storm"].Tally().Count; size > 1<<20 || count != moments+moments/100 {
				t.Errorf("%d bytes count %d changes", size, count)
			}
			loop := both["storm"][inventory.Key{Kind: "Widget", Namespace: "storm", Name: "loop"}]
			if loop == nil || loop.Count != moments/100 || loop.IsPartial() {
				t.Errorf("the loop in the storm is not whole: %.300v", fmt.Sprint(loop))
			}

			hour := summary.Namespaces{}
			for range 3 {
				hour.Merge("storm", both["storm"])
				hour.Trim(summary.Brief)
			}
			if size, count := len(encoded(hour["storm"])), hour["storm"].Tally().Count; size > 250_000 || count != 3*(moments+moments/100) {
				t.Errorf("rolled up, %d bytes count %d changes", size, count)
			}
			for key, o := range hour["storm"] {
				listed := 0
				for _, e := range o.Events {
					listed += 1 + e.Skipped
				}
				if listed != o.Count {
					t.Fatalf("the events of %s count %d of %d changes", key, listed, o.Count)
				}
			}
		})
	}
}

func TestASampleKeepsALoopThatDiffersFromItsCrowdOnlyInItsValues(t *testing.T) {
	const objects = 3000
	for _, loop := range []int{7, 1234, 2999} {
		s := sample(8*objects, func(n int) []*churnv1.Change {
			turn := n / objects
			c := write("shop", fmt.Sprint(n%objects), turn, "spec.x")
			if f := c.GetFields()[0]; n%objects != loop {
				f.Before.TimelessHash, f.After.TimelessHash = uint64(turn+1), uint64(turn+2)
			}
			return []*churnv1.Change{c}
		})
		key := inventory.Key{Kind: "Widget", Namespace: "shop", Name: fmt.Sprint(loop)}
		for _, stage := range []string{"the minute", "its roll-up"} {
			if o := s["shop"][key]; o == nil || o.Others.Objects > 0 {
				t.Errorf("%s loses %s, or takes others for its like", stage, key)
			}
			s.Trim(summary.Limits{Size: 300, Events: 200, Run: 1})
		}
	}
}

func TestManyNamespacesShareALimit(t *testing.T) {
	objects := 0
	for _, s := range sample(60_000, func(n int) []*churnv1.Change {
		return []*churnv1.Change{write(fmt.Sprint("ns", n%50), fmt.Sprint(n), 0, "status.a")}
	}) {
		if objects += len(s); s.Tally().Count != 1200 {
			t.Fatalf("a namespace counts %d changes", s.Tally().Count)
		}
	}
	if objects > summary.Detailed.Size {
		t.Errorf("%d objects are kept", objects)
	}
}

func TestASummaryComesBackFromItsMessage(t *testing.T) {
	for seed := range uint64(4) {
		want, message := summarize(randomChanges(t, seed)), &churnv1.Summary{}
		if err := proto.Unmarshal(encoded(want), message); err != nil {
			t.Fatal(err)
		}
		got, err := summary.Decode(start, message)
		if diff := cmp.Diff(want, got, inDetail, cmpopts.EquateEmpty()); diff != "" || err != nil {
			t.Fatalf("seed %d: %v\n%.3000s", seed, err, diff)
		}
	}
}

// Whatever decodes can be merged, trimmed and encoded again.
func FuzzDecode(f *testing.F) {
	f.Add(encoded(sample(40, func(n int) []*churnv1.Change {
		return []*churnv1.Change{write("shop", "a", n, "spec.x", "spec.y"), write("shop", fmt.Sprint(n/20), n)}
	})["shop"]))
	f.Fuzz(func(t *testing.T, data []byte) {
		message := &churnv1.Summary{}
		if proto.Unmarshal(data, message) != nil {
			return
		}
		s, err := summary.Decode(start, message)
		if err != nil {
			return
		}
		merged := summary.Namespaces{}
		merged.Merge("", s)
		merged.Merge("", s)
		merged.Trim(summary.Limits{Size: 10, Events: 10, Run: 2})
		if _, err := summary.Decode(start, &churnv1.Summary{Objects: merged[""].Encode(start)}); err != nil {
			t.Fatal(err)
		}
	})
}
