package ship

import (
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/churnctl/churnctl/agent/internal/spool"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// awaitMetrics returns the shipper's metrics, by their short name and label, once they hold a condition.
func awaitMetrics(t *testing.T, s *Shipper, holds func(map[string]float64) bool) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(s.Metrics()...)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		families, err := registry.Gather()
		values := map[string]float64{}
		for _, family := range families {
			for _, m := range family.GetMetric() {
				name := strings.TrimPrefix(family.GetName(), "churn_agent_")
				for _, label := range m.GetLabel() {
					name = path.Join(name, label.GetValue())
				}
				values[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
		if err != nil || time.Now().After(deadline) {
			t.Fatalf("got %v and the metrics %v", err, values)
		}
		if holds(values) {
			return values
		}
	}
}

func TestMetricsAccountForEveryRecordThroughAnOutage(t *testing.T) {
	const records, limit = 200, 4 * spool.MinBytes
	var isBack atomic.Bool
	g, conn := serve(t, func(req *churnv1.IngestRequest) error {
		if isBack.Load() {
			return nil
		}
		return down(req)
	}, accept)
	s, err := New(conn, Options{SpoolDir: t.TempDir(), MaxBytes: limit})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close(ended())
	for range records {
		_ = s.Add(&churnv1.Record{Signal: &churnv1.Record_Object{Object: &churnv1.Object{Json: make([]byte, 1000)}}})
	}
	away := awaitMetrics(t, s, func(m map[string]float64) bool {
		return m["spool_records"]+m["records_dropped_total/full"] == records
	})
	isFull := away["spool_bytes"] > limit/2 && away["spool_bytes"] <= limit && away["spool_limit_bytes"] == limit
	if !isFull || away["records_sent_total"] != 0 || away["gaps_total/spool"] == 0 {
		t.Errorf("while the server is away: %v", away)
	}

	isBack.Store(true)
	awaitMetrics(t, s, func(m map[string]float64) bool {
		return m["spool_bytes"] == 0 && m["records_sent_total"] == away["spool_records"]
	})
	_ = s.Add(&churnv1.Record{Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{Stage: churnv1.Gap_STAGE_WATCH}}})
	if err := s.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	back := awaitMetrics(t, s, func(m map[string]float64) bool { return m["gaps_total/watch"] == 1 })
	if int(back["records_dropped_total/full"]) != g.lost() {
		t.Errorf("the server was told of %d lost records, and the metrics are %v", g.lost(), back)
	}
}
