package storagetest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

func changeIn(cluster string, n int64) *churnv1.Record {
	return &churnv1.Record{Cluster: cluster, TimeUnixNano: epoch + n*minute + 5*second, Signal: &churnv1.Record_Change{Change: &churnv1.Change{}}}
}

// wantMarks returns a topic's marks, which must be the wanted ones, each written as cluster@minute.
func (f *fixture) wantMarks(topic storage.Topic, want ...string) []storage.Mark {
	f.t.Helper()
	marks, err := f.Marks(f.t.Context(), topic)
	must(f.t, err)
	var got []string
	for _, m := range marks {
		got = append(got, fmt.Sprint(m.Cluster, "@", float64(m.Start-epoch)/60e9))
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("the marks of %s are %q, want %q", topic, got, want)
	}
	return marks
}

func (f *fixture) settle(m storage.Mark, parts map[string][]byte, next ...storage.Mark) {
	value := storage.Derived{Kind: "sum", Cluster: m.Cluster, Start: m.Start, End: m.Start + 60e9, Parts: parts}
	must(f.t, f.Settle(f.t.Context(), storage.Settlement{Done: m, Put: []storage.Derived{value}, Next: next}))
}

func (f *fixture) wantParts(q storage.DerivedQuery, want ...string) {
	f.t.Helper()
	var got []string
	must(f.t, f.Derived(f.t.Context(), q, func(start int64, key string, value []byte) error {
		got = append(got, fmt.Sprintf("%d/%s=%s", (start-epoch)/60e9, key, value))
		return nil
	}))
	if !slices.Equal(got, want) {
		f.t.Fatalf("the parts are %.300q, want %.300q", got, want)
	}
}

func anHourOf(cluster string) storage.DerivedQuery {
	return storage.DerivedQuery{Kind: "sum", Cluster: cluster, Since: epoch, Until: epoch + 60*minute}
}

func testAppendMarksItsMinutes(t *testing.T, f *fixture) {
	f.add(changeIn("west", 2), changeIn("east-1", 1), changeIn("", 3), changeIn("west", 0), changeIn("west", 2))
	f.load("import", changeIn("west", 7), &churnv1.Record{Signal: &churnv1.Record_Change{Change: &churnv1.Change{}}})
	f.wantMarks(storage.TopicChanges, "@3", "east-1@1", "west@0", "west@2", "west@7")
	f.wantMarks(storage.TopicAnalysis, "@3", "east-1@1", "west@0", "west@2")
	f.wantMarks(storage.TopicUsage)
	for cluster, want := range map[string]int{"": 1, "east": 0, "west": 3} {
		if marks, err := f.Marks(t.Context(), storage.TopicChanges, cluster); len(marks) != want || err != nil {
			t.Errorf("the cluster %q has the marks %v, %v", cluster, marks, err)
		}
	}
}

func testRecordDuringTheWorkIsKept(t *testing.T, f *fixture) {
	f.add(changeIn("a", 0))
	read := f.wantMarks(storage.TopicChanges, "a@0")[0]
	f.add(changeIn("a", 0))
	f.settle(read, map[string][]byte{"": []byte("one")})
	again := f.wantMarks(storage.TopicChanges, "a@0")[0]
	f.settle(again, map[string][]byte{"": []byte("two")}, storage.Mark{Topic: "hour", Cluster: "a", Start: epoch})
	f.wantMarks(storage.TopicChanges)
	f.wantMarks("hour", "a@0")
	f.wantParts(anHourOf("a"), "0/=two")

	// A mark that comes back is another, so the first settlement cannot remove it.
	f.add(changeIn("a", 0))
	f.settle(read, nil)
	f.settle(again, nil)
	f.wantMarks(storage.TopicChanges, "a@0")
}

func testStaleSettlementDoesNothing(t *testing.T, f *fixture) {
	f.add(changeIn("a", 0))
	slow := f.wantMarks(storage.TopicChanges, "a@0")[0]
	f.add(changeIn("a", 0))
	f.settle(f.wantMarks(storage.TopicChanges, "a@0")[0], map[string][]byte{"": []byte("new")})
	f.settle(slow, map[string][]byte{"": []byte("old")}, storage.Mark{Topic: "hour", Cluster: "a", Start: epoch})
	f.wantParts(anHourOf("a"), "0/=new")
	f.wantMarks("hour")
}

func testPartsAreReplacedAndSelected(t *testing.T, f *fixture) {
	large := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large) // It never fails.
	f.add(changeIn("", 0), changeIn("", 1), changeIn("", 2), changeIn("a", 0))
	for _, m := range f.wantMarks(storage.TopicChanges, "@0", "@1", "@2", "a@0") {
		f.settle(m, map[string][]byte{"shop": bytes.Clone(large), "z": {}, "": []byte(m.Cluster)})
	}
	f.wantParts(anHourOf("a"), "0/=a", "0/shop="+string(large), "0/z=")
	f.add(changeIn("", 1))
	f.settle(f.wantMarks(storage.TopicChanges, "@1")[0], map[string][]byte{"shop": []byte("less")})
	q := anHourOf("")
	q.Since, q.Until = epoch+minute, epoch+2*minute
	f.wantParts(q, "1/shop=less")
	q = anHourOf("")
	q.Part = func(key string) bool { return key != "shop" }
	f.wantParts(q, "0/=", "0/z=", "2/=", "2/z=")
	q.Kind = "other"
	f.wantParts(q)
}

func testSignalsAreSelected(t *testing.T, f *fixture) {
	at := epoch
	f.load("import", changeIn("", 0),
		&churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{}}},
		&churnv1.Record{TimeUnixNano: at, Target: &churnv1.Target{Pod: "p"}, Signal: &churnv1.Record_Metrics{Metrics: &churnv1.Metrics{}}},
		&churnv1.Record{Signal: &churnv1.Record_Audit{Audit: &churnv1.AuditEvent{}}})
	for _, c := range []struct{ with, without, want []string }{
		{nil, nil, []string{"audit", "change", "gap", "metrics"}},
		{[]string{"change", "metrics"}, nil, []string{"audit", "change", "metrics"}},
		{nil, []string{"change", "audit"}, []string{"audit", "gap", "metrics"}},
	} {
		var got []string
		req := &churnv1.QueryRequest{SinceUnixNano: at, UntilUnixNano: epoch + minute, Signals: c.with, WithoutSignals: c.without}
		must(f.t, f.Query(f.t.Context(), req, func(r *churnv1.Record) error {
			got = append(got, storage.SignalOf(r))
			return nil
		}))
		if slices.Sort(got); !slices.Equal(got, c.want) {
			f.t.Errorf("{%v} returned %q, want %q", req, got, c.want)
		}
	}
}

func testDerivedValuesGoWithTheirRecords(_ *testing.T, f *fixture) {
	f.options.MaxAge = 48 * time.Hour
	f.reopen()
	for _, n := range []int64{1440, 2 * 1440, 3*1440 + 120} {
		f.clock.Store(epoch + (n+1)*minute)
		f.add(changeIn("", n))
		f.settle(f.wantMarks(storage.TopicChanges, fmt.Sprint("@", n))[0], map[string][]byte{"shop": nil})
	}
	f.reopen()
	f.wantParts(storage.DerivedQuery{Kind: "sum", Until: epoch + 9*day}, "2880/shop=", "4440/shop=")
	f.wantMarks(storage.TopicAnalysis, "@2880", "@4440")
}
