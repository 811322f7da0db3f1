package watch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// repeatForbidden puts the gap into any ten minutes of history.
const repeatForbidden = 10 * time.Minute

// coverage describes the current period: one record for each namespace that
// was fallen back on, and one for the cluster unless it would add nothing.
func (l *ledger) coverage() []*churnv1.Coverage {
	fallbacks, clusterWide := map[string]bool{}, false
	for _, e := range l.entries {
		for namespace, s := range e.states {
			if e.namespaced && l.whyNot(s) == "" {
				fallbacks[namespace] = true
				clusterWide = clusterWide || namespace == ""
			}
		}
	}
	delete(fallbacks, "")
	var views []*churnv1.Coverage
	if clusterWide || len(fallbacks) == 0 {
		views = append(views, l.view(""))
	}
	for _, namespace := range slices.Sorted(maps.Keys(fallbacks)) {
		views = append(views, l.view(namespace))
	}
	return views
}

func (l *ledger) view(namespace string) *churnv1.Coverage {
	c := &churnv1.Coverage{Everything: true}
	if namespace != "" {
		c.Namespaces = []string{namespace}
	}
	for _, e := range l.entries {
		s := e.in(namespace)
		r := &churnv1.Coverage_Resource{Group: e.Group, Resource: e.Resource, Kind: e.kind, ClusterScoped: !e.namespaced, Reason: l.whyNot(s)}
		if r.GetReason() != "" {
			c.Unwatched = append(c.Unwatched, r)
		} else if n := s.objects.Load(); n > 0 {
			r.ObjectCount = n
			c.Watched = append(c.Watched, r)
		}
	}
	for group := range l.broken {
		c.Unwatched = append(c.Unwatched, &churnv1.Coverage_Resource{Group: group, Resource: "*", Reason: reasonUnavailable})
	}
	byName := func(a, b *churnv1.Coverage_Resource) int {
		return cmp.Or(cmp.Compare(a.GetGroup(), b.GetGroup()), cmp.Compare(a.GetResource(), b.GetResource()))
	}
	slices.SortFunc(c.Watched, byName)
	slices.SortFunc(c.Unwatched, byName)
	return c
}

// whyNot says why a watch does not cover the whole period, or nothing if it does.
func (l *ledger) whyNot(s state) string {
	if s.reason == "" && s.since.After(l.start) {
		return reasonOpening
	}
	return s.reason
}

// reportForbidden names the forbidden API groups. The core group is left out:
// to withhold its Secrets is a choice, not an oversight.
func (l *ledger) reportForbidden(now time.Time) {
	if l.forbiddenAdvice == "" {
		return
	}
	groups := map[string]bool{}
	for _, e := range l.entries {
		if e.Group != "" && e.states[""].reason == reasonForbidden {
			groups[e.Group] = true
		}
	}
	reason := "the watcher has no right to watch the API groups " + some(groups)
	last := &l.lastForbidden
	if len(groups) == 0 || reason == last.reason && now.Sub(last.at) < repeatForbidden {
		return
	}
	last.reason, last.at = reason, now
	gap := &churnv1.Gap{Stage: churnv1.Gap_STAGE_WATCH, EndUnixNano: now.UnixNano(), Reason: reason, Advice: l.forbiddenAdvice}
	l.put(&churnv1.Record{TimeUnixNano: l.start.UnixNano(), Signal: &churnv1.Record_Gap{Gap: gap}})
}

// losses gathers the watches that could not resume into one gap, since a
// restart of the API server breaks them all.
type losses struct {
	resources   map[string]bool
	from, until time.Time
}

func (l *losses) add(name schema.GroupResource, from, until time.Time) {
	if l.resources == nil {
		*l = losses{resources: map[string]bool{}, from: from}
	}
	l.resources[name.String()], l.until = true, until
	if from.Before(l.from) {
		l.from = from
	}
}

func (l *losses) report(put func(*churnv1.Record)) {
	if l.resources == nil {
		return
	}
	gap := &churnv1.Gap{
		Stage: churnv1.Gap_STAGE_WATCH, EndUnixNano: l.until.UnixNano(),
		Reason: "changes to " + some(l.resources) + " may be missing: the watch broke, and the API server could not replay them",
		Advice: "This follows a restart of the API server or a long disconnection. The watch has resumed.",
	}
	put(&churnv1.Record{TimeUnixNano: l.from.UnixNano(), Signal: &churnv1.Record_Gap{Gap: gap}})
	l.resources = nil
}

// some lists the first few names.
func some(set map[string]bool) string {
	const few = 5
	names := slices.Sorted(maps.Keys(set))
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}
