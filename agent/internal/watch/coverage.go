package watch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// write ends the current period, and returns how many resources its records list.
func (l *ledger) write(end time.Time) (listed int) {
	l.reportLosses()
	if l.start.IsZero() {
		return 0
	}
	l.reportForbidden()
	if !end.After(l.start) {
		return 0
	}
	p := period{l.start, end}
	for _, e := range l.entries {
		for namespace, s := range e.states {
			if s.whyNot(p) != "" {
				l.writeAlone(e, namespace, p.until)
				continue
			}
			// It may have been confirmed too late for the records of earlier periods.
			l.writeAlone(e, namespace, p.from)
			s.written = p.until
		}
	}
	for _, namespace := range l.scopes(p) {
		c := l.view(namespace, p)
		listed += len(c.GetWatched()) + len(c.GetUnwatched())
		l.putCoverage(c, namespace, p)
	}
	l.start = end
	return listed
}

// writeAlone gives one watch a record of its own, for what it confirmed before end and no record has yet.
func (l *ledger) writeAlone(e *entry, namespace string, end time.Time) {
	s := e.states[namespace]
	confirmed := s.progress.read()
	p := period{later(confirmed.from, s.written), earlier(confirmed.until, end)}
	if l.start.IsZero() || !p.until.After(p.from) {
		return
	}
	s.written = p.until
	l.putCoverage(&churnv1.Coverage{Watched: []*churnv1.Coverage_Resource{e.describe(confirmed)}}, namespace, p)
}

// writeBusy covers the resources that keep changing up to end, so that a loop need not wait for the quiet ones.
func (l *ledger) writeBusy(end time.Time) {
	p := period{later(l.start, l.busyUntil), end}
	if l.start.IsZero() || !p.until.After(p.from) {
		return
	}
	l.busyUntil = end
	busy := map[string][]*churnv1.Coverage_Resource{}
	for _, e := range l.entries {
		for namespace, s := range e.states {
			if confirmed := s.progress.read(); confirmed.contains(p) && confirmed.changedAt.After(p.from) {
				busy[namespace] = append(busy[namespace], e.describe(confirmed))
			}
		}
	}
	for namespace, watched := range busy {
		l.putCoverage(&churnv1.Coverage{Watched: watched}, namespace, p)
	}
}

// scopes returns each namespace that was fallen back on, and "" for the cluster unless that would add nothing.
func (l *ledger) scopes(p period) []string {
	scopes := map[string]bool{}
	for _, e := range l.entries {
		for namespace, s := range e.states {
			if e.namespaced && s.whyNot(p) == "" {
				scopes[namespace] = true
			}
		}
	}
	if len(scopes) == 0 {
		return []string{""}
	}
	return slices.Sorted(maps.Keys(scopes))
}

// view describes every resource in one scope.
func (l *ledger) view(namespace string, p period) *churnv1.Coverage {
	c := &churnv1.Coverage{Everything: true}
	for _, e := range l.entries {
		s := e.in(namespace)
		if reason := s.whyNot(p); reason != "" {
			r := e.describe(position{})
			r.Reason = reason
			c.Unwatched = append(c.Unwatched, r)
		} else if confirmed := s.progress.read(); confirmed.objects > 0 || !confirmed.counted {
			c.Watched = append(c.Watched, e.describe(confirmed))
		}
	}
	for group := range l.broken {
		c.Unwatched = append(c.Unwatched, &churnv1.Coverage_Resource{Group: group, Resource: "*", Reason: reasonUnavailable})
	}
	return c
}

func (e *entry) describe(p position) *churnv1.Coverage_Resource {
	r := &churnv1.Coverage_Resource{Group: e.Group, Resource: e.Resource, Kind: e.kind, ClusterScoped: !e.namespaced}
	if p.counted {
		r.ObjectCount = max(p.objects, 0)
	}
	return r
}

// whyNot says why a watch does not cover the whole of a period, or nothing if it does.
func (s *state) whyNot(p period) string {
	switch confirmed := s.progress.read(); {
	case confirmed.contains(p):
		return ""
	case s.reason != "":
		return s.reason
	case confirmed.from.After(p.from):
		return reasonOpening
	}
	return reasonSilent
}

func (l *ledger) putCoverage(c *churnv1.Coverage, namespace string, p period) {
	if namespace != "" {
		c.Namespaces = []string{namespace}
	}
	byName := func(a, b *churnv1.Coverage_Resource) int {
		return cmp.Or(cmp.Compare(a.GetGroup(), b.GetGroup()), cmp.Compare(a.GetResource(), b.GetResource()))
	}
	slices.SortFunc(c.Watched, byName)
	slices.SortFunc(c.Unwatched, byName)
	c.EndUnixNano = p.until.UnixNano()
	l.put(&churnv1.Record{TimeUnixNano: p.from.UnixNano(), Signal: &churnv1.Record_Coverage{Coverage: c}})
}
