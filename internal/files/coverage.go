package files

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// coverage says where a loose watch was looking: at the kinds in it, or, since
// nobody watches Leases for their own sake, with those at all but Secrets.
func (w *watch) coverage() *churnv1.Record {
	kinds := map[string]*churnv1.Coverage_Resource{}
	var first, last int64
	span := func(at int64) {
		if at != 0 {
			first, last = min(cmp.Or(first, at), at), max(last, at)
		}
	}
	for _, s := range w.steps {
		span(s.at)
	}
	for _, h := range w.order {
		o := &h.latest
		span(o.at)
		if key := o.group + "/" + o.kind; o.kind != "" && kinds[key] == nil {
			plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: o.group, Kind: o.kind})
			kinds[key] = &churnv1.Coverage_Resource{Group: o.group, Kind: o.kind, Resource: plural.Resource, ClusterScoped: o.namespace == ""}
		}
	}
	c := &churnv1.Coverage{EndUnixNano: last, Assumed: true, Everything: w.events && kinds["coordination.k8s.io/Lease"] != nil}
	for _, key := range slices.Sorted(maps.Keys(kinds)) {
		c.Watched = append(c.Watched, kinds[key])
	}
	if c.Everything && kinds["/Secret"] == nil {
		c.Unwatched = []*churnv1.Coverage_Resource{{Resource: "secrets", Kind: "Secret", Reason: "not in the watch file"}}
	}
	return &churnv1.Record{TimeUnixNano: first, Signal: &churnv1.Record_Coverage{Coverage: c}}
}
