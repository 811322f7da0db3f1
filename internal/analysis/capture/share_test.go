package capture

import (
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestScrapesShareWhatRepeats(t *testing.T) {
	scrape := func(at int64) *churnv1.Metrics {
		return &churnv1.Metrics{Series: []*churnv1.Metrics_Series{
			{Name: "adds", Labels: map[string]string{"name": "idle", "controller": "a"}, Value: 7},
			{Name: "adds", Labels: map[string]string{"name": "busy", "controller": "a"}, Value: float64(at)},
			{Name: "periods", TimeUnixNano: at},
		}}
	}
	var records []*churnv1.Record
	for at := int64(1); at <= 3; at++ {
		records = append(records, &churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Metrics{Metrics: scrape(at)}})
	}
	kept := build(t, records...).Processes[0].Metrics
	for i, m := range kept {
		if !proto.Equal(m.V, scrape(m.At)) || !proto.Equal(records[i].GetMetrics(), m.V) {
			t.Errorf("scrape %d is kept as %v, and its record is now %v", m.At, m.V, records[i])
		}
	}
	first, last := kept[0].V.GetSeries(), kept[2].V.GetSeries()
	if first[0] != last[0] {
		t.Error("an unchanged series is kept twice")
	}
	if reflect.ValueOf(first[1].GetLabels()).Pointer() != reflect.ValueOf(last[1].GetLabels()).Pointer() {
		t.Error("a series' labels are kept twice")
	}
}
