package measure

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// longestSilence is how long a watch file may have run past its last event. The API server renews its Lease that often.
	longestSilence = int64(10 * time.Second)
	// longestLag is how far a running agent's coverage of quiet resources trails the present.
	longestLag = int64(90 * time.Second)
)

// The reasons for which a resource counts as unwatched, beside those that a collector gives.
const (
	ReasonGap   = "the watch has a gap"
	ReasonBrief = "the watch covers too little of this period"
)

// Coverage is where a watch was looking during a span. The absence of changes is evidence only there.
type Coverage struct {
	Span capture.Span
	// Watched says that a watch ran at some time in the span.
	Watched bool
	// Broken says that it then had gaps, or did not last, so that its counts are too low.
	Broken bool
	// Everything says that all resources but Unwatched were watched. If not, only Kinds were.
	Everything bool
	Kinds      []string
	Unwatched  []*churnv1.Coverage_Resource
	// Namespaces is empty when all were watched.
	Namespaces []string
	// Assumed says that this was inferred from a loose file.
	Assumed bool
	// Census counts each kind's objects, where the watcher could.
	Census map[string]int
	// CustomObjects ranges from the smallest count of a kind that is not Kubernetes' own to the largest.
	CustomObjects Quantity
}

type resourceName struct{ group, resource string }

func nameOf(r *churnv1.Coverage_Resource) resourceName {
	return resourceName{r.GetGroup(), r.GetResource()}
}

// WatchSpan returns the time from the start of the first watch to the end of the last.
func WatchSpan(c *capture.Capture) (span capture.Span) {
	for _, record := range c.Coverage {
		span.Add(record.At, record.V.GetEndUnixNano())
	}
	return span
}

// intervals gathers, for each resource, when it was watched.
type intervals struct {
	span capture.Span
	// everything holds the records that cover every resource they do not name, and wide those for all namespaces.
	everything, wide []capture.Span
	watched, missed  map[resourceName][]capture.Span
	namespaces       map[string][]capture.Span
	resources        map[resourceName]*churnv1.Coverage_Resource
	gaps             []capture.Gap
}

// CoverageOf returns what was watched for nearly all of a span. A zero span stands for that of the watch.
func CoverageOf(c *capture.Capture, span capture.Span) Coverage {
	if span.Seconds() == 0 {
		span = WatchSpan(c)
	}
	in := intervals{
		span: span, watched: map[resourceName][]capture.Span{}, missed: map[resourceName][]capture.Span{},
		resources: map[resourceName]*churnv1.Coverage_Resource{}, namespaces: map[string][]capture.Span{},
	}
	out := Coverage{Span: span, Census: map[string]int{}}
	for _, record := range c.Coverage {
		if during := in.intervalOf(record); span.Overlap(during) > 0 || span.Seconds() == 0 {
			out.Watched, out.Assumed = true, out.Assumed || record.V.GetAssumed()
			in.add(record.V, during)
		}
	}
	for _, g := range c.Gaps {
		if g.GetStage() == churnv1.Gap_STAGE_WATCH {
			in.addGap(g)
		}
	}
	in.dropLag()
	out.Everything = in.covers(in.everything, in.gapsOf(nil))
	out.Namespaces = in.coveredNamespaces()
	in.sortResources(&out)
	out.Broken = out.Watched && !out.Everything && (len(in.everything) > 0 || len(out.Kinds) == 0)
	return out
}

func (in *intervals) intervalOf(record capture.Timed[*churnv1.Coverage]) capture.Span {
	during := capture.Span{Start: record.At, End: record.V.GetEndUnixNano()}
	switch {
	case record.At == 0:
		return in.span
	case record.V.GetAssumed():
		return capture.Span{Start: during.Start - longestSilence, End: during.End + longestSilence}
	}
	return during
}

func (in *intervals) add(record *churnv1.Coverage, during capture.Span) {
	for _, r := range record.GetWatched() {
		in.watched[nameOf(r)] = append(in.watched[nameOf(r)], during)
		if known := in.resources[nameOf(r)]; known.GetKind() == "" || r.GetObjectCount() > known.GetObjectCount() {
			in.resources[nameOf(r)] = r
		}
	}
	for _, r := range record.GetUnwatched() {
		in.missed[nameOf(r)] = append(in.missed[nameOf(r)], during)
		in.resources[nameOf(r)] = cmp.Or(in.resources[nameOf(r)], r)
	}
	for _, name := range record.GetNamespaces() {
		in.namespaces[name] = append(in.namespaces[name], during)
	}
	if record.GetEverything() {
		in.everything = append(in.everything, during)
		if len(record.GetNamespaces()) == 0 {
			in.wide = append(in.wide, during)
		}
	}
}

// coveredNamespaces returns those that were watched throughout, or nothing if all were.
func (in *intervals) coveredNamespaces() []string {
	if in.covers(in.wide, nil) {
		return nil
	}
	named := slices.Sorted(maps.Keys(in.namespaces))
	covered := slices.DeleteFunc(slices.Clone(named), func(name string) bool {
		return !in.covers(slices.Concat(in.namespaces[name], in.wide), nil)
	})
	// An empty list would stand for all namespaces.
	if len(covered) == 0 {
		return named
	}
	return covered
}

func (in *intervals) addGap(g capture.Gap) {
	in.gaps = append(in.gaps, g)
	if name := (resourceName{g.GetGroup(), g.GetResource()}); name.resource != "" && in.resources[name] == nil {
		in.resources[name] = &churnv1.Coverage_Resource{Group: name.group, Resource: name.resource}
	}
}

// dropLag ends the span with the coverage, if that only trails the present. A loop there would have had events.
func (in *intervals) dropLag() {
	var end int64
	for _, during := range in.everything {
		end = max(end, during.End)
	}
	confirmed := capture.Span{Start: in.span.Start, End: end}
	wasLost := slices.ContainsFunc(in.gapsOf(nil), func(gap capture.Span) bool { return gap.End > max(end, gap.Start) })
	if lag := in.span.End - end; lag > 0 && lag <= longestLag && !wasLost && confirmed.Seconds() >= threshold.Lasting {
		in.span = confirmed
	}
}

// gapsOf returns the gaps that concern a resource or, for nil, those that concern more than one.
func (in *intervals) gapsOf(r *churnv1.Coverage_Resource) (spans []capture.Span) {
	for _, g := range in.gaps {
		ofMany := g.GetResource() == "" && (r == nil || g.GetGroup() == "" || g.GetGroup() == r.GetGroup())
		ofThis := r != nil && g.GetGroup() == r.GetGroup() && g.GetResource() == r.GetResource()
		if ofMany || ofThis {
			spans = append(spans, capture.Span{Start: g.At, End: g.GetEndUnixNano()})
		}
	}
	return spans
}

func (in *intervals) sortResources(out *Coverage) {
	names := slices.SortedFunc(maps.Keys(in.resources), func(a, b resourceName) int {
		return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.resource, b.resource))
	})
	var custom []float64
	for _, name := range names {
		r := in.resources[name]
		watched := slices.Concat(in.watched[name], without(in.everything, in.missed[name]))
		covered := in.covers(watched, in.gapsOf(r))
		if r.GetObjectCount() > 0 {
			out.Census[r.GetKind()] = int(r.GetObjectCount())
		}
		if convention.IsCustom(r.GetGroup()) {
			custom = append(custom, float64(r.GetObjectCount()))
		}
		if covered {
			out.Kinds = append(out.Kinds, r.GetKind())
			continue
		}
		reason := cmp.Or(r.GetReason(), ReasonBrief)
		if in.covers(watched, nil) {
			reason = ReasonGap
		}
		out.Unwatched = append(out.Unwatched, &churnv1.Coverage_Resource{
			Group: r.GetGroup(), Resource: r.GetResource(), Kind: r.GetKind(), ClusterScoped: r.GetClusterScoped(), Reason: reason,
		})
	}
	out.Kinds = slices.Compact(slices.Sorted(slices.Values(out.Kinds)))
	out.Kinds = slices.DeleteFunc(out.Kinds, func(kind string) bool { return kind == "" })
	// A kind that is listed with no count was not watched, or could not be counted.
	if out.Everything && len(custom) > 0 && slices.Min(custom) > 0 {
		out.CustomObjects = Between(slices.Min(custom), slices.Max(custom), Watch)
	}
}

// without removes the spans that are also among others. Both come from the same records, in order.
func without(spans, others []capture.Span) (rest []capture.Span) {
	for _, s := range spans {
		if len(others) > 0 && others[0] == s {
			others = others[1:]
		} else {
			rest = append(rest, s)
		}
	}
	return rest
}

// covers reports whether some intervals, less some gaps, hold nearly all of the span.
func (in *intervals) covers(watched, gaps []capture.Span) bool {
	if in.span.Seconds() == 0 {
		return len(watched) > 0 && len(gaps) == 0
	}
	gaps = union(gaps)
	var seconds float64
	for _, w := range union(watched) {
		w = capture.Span{Start: max(w.Start, in.span.Start), End: min(w.End, in.span.End)}
		seconds += in.span.Overlap(w)
		for _, gap := range gaps {
			seconds -= w.Overlap(gap)
		}
	}
	return seconds >= threshold.NearlyAll*in.span.Seconds()
}

func union(spans []capture.Span) (joined []capture.Span) {
	byStart := func(a, b capture.Span) int { return cmp.Compare(a.Start, b.Start) }
	for _, s := range slices.SortedFunc(slices.Values(spans), byStart) {
		if last := len(joined) - 1; last >= 0 && s.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, s.End)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// IsSecrets reports whether a resource is the core group's Secrets.
func IsSecrets(r *churnv1.Coverage_Resource) bool {
	return r.GetGroup() == "" && r.GetResource() == "secrets"
}

// AllButSecrets reports whether everything was watched, except perhaps Secrets.
func (c Coverage) AllButSecrets() bool {
	return c.Everything && len(c.Namespaces) == 0 &&
		!slices.ContainsFunc(c.Unwatched, func(r *churnv1.Coverage_Resource) bool { return !IsSecrets(r) })
}

// CoversKind reports whether a kind was watched in a namespace, or in any if that is empty.
func (c Coverage) CoversKind(kind, namespace string) bool {
	isKind := func(r *churnv1.Coverage_Resource) bool {
		return r.GetKind() == kind || inventory.IsResourceOf(r.GetResource(), kind)
	}
	return c.coversNamespace(namespace) && (slices.Contains(c.Kinds, kind) || c.Everything && !slices.ContainsFunc(c.Unwatched, isKind))
}

// Covers reports the same of a resource, by its plural name.
func (c Coverage) Covers(resource, namespace string) bool {
	listed := slices.ContainsFunc(c.Kinds, func(kind string) bool { return inventory.IsResourceOf(resource, kind) })
	missed := slices.ContainsFunc(c.Unwatched, func(r *churnv1.Coverage_Resource) bool { return r.GetResource() == resource })
	return c.coversNamespace(namespace) && (listed || c.Everything && !missed)
}

func (c Coverage) coversNamespace(namespace string) bool {
	return namespace == "" || len(c.Namespaces) == 0 || slices.Contains(c.Namespaces, namespace)
}

// Counts reports whether the watch ran throughout, so that the changes it saw can be held against other counts.
func (c Coverage) Counts() bool { return c.Watched && !c.Broken }
