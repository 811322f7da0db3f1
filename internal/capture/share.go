package capture

import (
	"hash/maphash"
	"maps"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// seriesPool holds the latest reading of each series, by a hash of its name and
// labels. Hours of scrapes repeat the same labels and mostly the same values,
// and a map of labels is far larger than a value.
type seriesPool map[uint64]*churnv1.Metrics_Series

var seriesSeed = maphash.MakeSeed()

// share returns an equal scrape that borrows what it can from earlier ones. It changes none of them.
func (p seriesPool) share(scrape *churnv1.Metrics) *churnv1.Metrics {
	shared := make([]*churnv1.Metrics_Series, len(scrape.GetSeries()))
	for i, s := range scrape.GetSeries() {
		key := maphash.String(seriesSeed, s.GetName())
		for label, value := range s.GetLabels() {
			key += maphash.Comparable(seriesSeed, [2]string{label, value})
		}
		switch known := p[key]; {
		case known == nil || known.GetName() != s.GetName() || !maps.Equal(known.GetLabels(), s.GetLabels()):
			p[key] = s
		case known.GetValue() != s.GetValue() || known.GetTimeUnixNano() != s.GetTimeUnixNano():
			p[key] = &churnv1.Metrics_Series{Name: known.GetName(), Labels: known.GetLabels(), Value: s.GetValue(), TimeUnixNano: s.GetTimeUnixNano()}
		}
		shared[i] = p[key]
	}
	return &churnv1.Metrics{Series: shared}
}
