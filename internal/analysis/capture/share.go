package capture

import (
	"hash/maphash"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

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

// refPool holds an earlier change of each object, by its UID. An object's
// reference and owners are most of a Lease's renewal, and hardly ever differ.
type refPool map[string]*churnv1.Change

// share returns an equal change that borrows those from an earlier one. It changes neither.
func (p refPool) share(c *churnv1.Change) *churnv1.Change {
	uid := c.GetObject().GetUid()
	same := func(a, b *churnv1.ObjectRef) bool { return proto.Equal(a, b) }
	known := p[uid]
	if known == nil || !same(known.GetObject(), c.GetObject()) || !slices.EqualFunc(known.GetOwners(), c.GetOwners(), same) {
		p[uid] = c
		return c
	}
	return &churnv1.Change{
		Object: known.GetObject(), Owners: known.GetOwners(),
		Type: c.GetType(), Detail: c.GetDetail(), ResourceVersion: c.GetResourceVersion(), Generation: c.GetGeneration(),
		Managers: c.GetManagers(), Fields: c.GetFields(), OmittedFields: c.GetOmittedFields(), SizeBytes: c.GetSizeBytes(),
	}
}
