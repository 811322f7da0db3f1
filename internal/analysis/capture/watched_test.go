package capture

import (
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestWatchedTimeIsCoverageLessGaps(t *testing.T) {
	coverage := func(start, end int64) *churnv1.Record {
		return &churnv1.Record{TimeUnixNano: start, Signal: &churnv1.Record_Coverage{Coverage: &churnv1.Coverage{
			EndUnixNano: end, Everything: true, Namespaces: []string{"shop"},
			Unwatched: []*churnv1.Coverage_Resource{{Kind: "Secret"}, {Group: "down.example.com"}},
		}}}
	}
	gap := &churnv1.Record{TimeUnixNano: 15, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{EndUnixNano: 20}}}
	elsewhere := &churnv1.Record{TimeUnixNano: 10, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{EndUnixNano: 99, Resource: "pods"}}}
	b := NewBuilder()
	for _, r := range []*churnv1.Record{coverage(10, 30), coverage(25, 40), coverage(90, 100), gap, elsewhere} {
		if err := b.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	log := b.Capture().WatchLog()
	for _, c := range []struct {
		object report.Object
		want   time.Duration
	}{
		{report.Object{APIVersion: "example.com/v1", Kind: "Widget", Namespace: "shop"}, 35},
		{report.Object{APIVersion: "example.com/v1", Kind: "Widget", Namespace: "bank"}, 0},
		{report.Object{APIVersion: "v1", Kind: "Secret", Namespace: "shop"}, 0},
		{report.Object{APIVersion: "down.example.com/v1", Kind: "Widget", Namespace: "shop"}, 0},
	} {
		if got := log.Watched(c.object); got != c.want {
			t.Errorf("%+v was watched for %d, want %d", c.object, got, c.want)
		}
	}
}
