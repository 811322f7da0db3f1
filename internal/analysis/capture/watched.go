package capture

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// WatchLog is a capture's coverage and gaps. Unlike the capture, it is small enough to keep.
type WatchLog struct {
	coverage []Timed[*churnv1.Coverage]
	gaps     []Gap
}

// WatchLog returns when changes were recorded, and when they may have been lost.
func (c *Capture) WatchLog() WatchLog { return WatchLog{c.Coverage, c.Gaps} }

// Watched returns for how long a change to the object would have been recorded.
func (l WatchLog) Watched(o report.Object) (total time.Duration) {
	// edge is a moment at which a watch or a gap begins or ends.
	type edge struct {
		at            int64
		watches, gaps int
	}
	var edges []edge
	for _, c := range l.coverage {
		if covers(c.V, o) {
			edges = append(edges, edge{at: c.At, watches: 1}, edge{at: c.V.GetEndUnixNano(), watches: -1})
		}
	}
	for _, g := range l.gaps {
		ofTheWatch := g.Pod == "" && g.At != 0 && g.GetEndUnixNano() > g.At
		if ofTheWatch && mayConcern(g.Gap, o) {
			edges = append(edges, edge{at: g.At, gaps: 1}, edge{at: g.GetEndUnixNano(), gaps: -1})
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })
	var open edge
	for _, e := range edges {
		if open.watches > 0 && open.gaps == 0 {
			total += time.Duration(e.at - open.at)
		}
		open = edge{e.at, open.watches + e.watches, open.gaps + e.gaps}
	}
	return total
}

func covers(c *churnv1.Coverage, o report.Object) bool {
	if o.Namespace != "" && len(c.GetNamespaces()) > 0 && !slices.Contains(c.GetNamespaces(), o.Namespace) {
		return false
	}
	group := groupOf(o)
	// An entry without a kind stands for its whole group.
	isOwn := func(r *churnv1.Coverage_Resource) bool {
		sameGroup := r.GetGroup() == group
		sameKind := r.GetKind() == o.Kind && (sameGroup || o.APIVersion == "")
		wholeGroup := r.GetKind() == "" && sameGroup
		return sameKind || wholeGroup
	}
	return slices.ContainsFunc(c.GetWatched(), isOwn) || c.GetEverything() && !slices.ContainsFunc(c.GetUnwatched(), isOwn)
}

// mayConcern goes by the API group, since an object does not tell its resource.
func mayConcern(gap *churnv1.Gap, o report.Object) bool {
	inNamespace := gap.GetNamespace() == "" || gap.GetNamespace() == o.Namespace
	anyGroup := gap.GetGroup() == "" && gap.GetResource() == "" || o.APIVersion == ""
	return inNamespace && (anyGroup || gap.GetGroup() == groupOf(o))
}

func groupOf(o report.Object) string {
	version, _ := schema.ParseGroupVersion(o.APIVersion) // A malformed one is of no group.
	return version.Group
}
