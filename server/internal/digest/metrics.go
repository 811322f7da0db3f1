package digest

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/churnctl/churnctl/storage"
)

var pendingDesc = prometheus.NewDesc("churn_summaries_pending", "Summaries of past minutes and hours that are yet to be written.", nil, nil)

// Describe implements prometheus.Collector.
func (k *Keeper) Describe(out chan<- *prometheus.Desc) { out <- pendingDesc }

// Collect implements prometheus.Collector. While the store is away, it says nothing.
func (k *Keeper) Collect(out chan<- prometheus.Metric) {
	if marks, err := k.marks(context.Background()); err == nil {
		due := slices.DeleteFunc(marks, func(m storage.Mark) bool { return !k.isOver(m, grace) })
		out <- prometheus.MustNewConstMetric(pendingDesc, prometheus.GaugeValue, float64(len(due)))
	}
}
