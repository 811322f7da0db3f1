package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// watchLog keeps a source's coverage, and the gaps in which changes may have been lost.
type watchLog struct{ coverage, gaps []*churnv1.Record }

// tap returns a reader that fills the log as it goes.
func (l *watchLog) tap(read reader) reader {
	return func(ctx context.Context, emit source.Emit) error {
		return read(ctx, func(r *churnv1.Record) error {
			switch gap := r.GetGap(); {
			case r.GetCoverage() != nil:
				l.coverage = append(l.coverage, r)
			case r.GetTarget() == nil && r.GetTimeUnixNano() != 0 && gap.GetEndUnixNano() > r.GetTimeUnixNano():
				l.gaps = append(l.gaps, r)
			}
			return emit(r)
		})
	}
}

// watched returns for how long a change to the object would have been recorded.
func (l *watchLog) watched(o report.Object) (total time.Duration) {
	// edge is a moment at which a watch or a gap begins or ends.
	type edge struct {
		at            int64
		watches, gaps int
	}
	var edges []edge
	for _, r := range l.coverage {
		if c := r.GetCoverage(); covers(c, o) {
			edges = append(edges, edge{at: r.GetTimeUnixNano(), watches: 1}, edge{at: c.GetEndUnixNano(), watches: -1})
		}
	}
	for _, r := range l.gaps {
		if gap := r.GetGap(); mayConcern(gap, o) {
			edges = append(edges, edge{at: r.GetTimeUnixNano(), gaps: 1}, edge{at: gap.GetEndUnixNano(), gaps: -1})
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
