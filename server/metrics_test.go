package server

import (
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
)

func TestAScrapeOutlastsAStoreThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := make(chan float64, 1)
		defer close(store)
		registry := prometheus.NewRegistry()
		store <- 0 // for the description
		registry.MustRegister(&impatient{Collector: prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("open", "", nil, nil), prometheus.GaugeValue, <-store)
		})})
		scrape := func() float64 { return must(registry.Gather())[0].GetMetric()[0].GetGauge().GetValue() }
		store <- 1
		fresh, stale := scrape(), scrape()
		store <- 0 // for the call that still hangs
		synctest.Wait()
		store <- 2
		if later := scrape(); fresh != 1 || stale != 1 || later != 2 {
			t.Errorf("the scrapes give %g, %g and %g", fresh, stale, later)
		}
	})
}
