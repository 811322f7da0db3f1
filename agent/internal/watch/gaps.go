package watch

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// repeatForbidden puts the gap into any ten minutes of history.
const repeatForbidden = 10 * time.Minute

// loss is a period of a collection whose events are missing.
type loss struct {
	collection
	period
}

// gapRecord completes a gap with the period that it lasted.
func gapRecord(gap *churnv1.Gap, p period) *churnv1.Record {
	gap.Stage, gap.EndUnixNano = churnv1.Gap_STAGE_WATCH, p.until.UnixNano()
	return &churnv1.Record{TimeUnixNano: p.from.UnixNano(), Signal: &churnv1.Record_Gap{Gap: gap}}
}

// reportLosses writes a gap for each watch that could not resume. A restart of the API
// server breaks them all, so the gaps share one sentence, which a report prints once.
func (l *ledger) reportLosses() {
	names := map[string]bool{}
	for _, lost := range l.losses {
		names[lost.String()] = true
	}
	reason := "changes to " + some(names) + " may be missing: the watch broke, and the API server could not replay them"
	for _, lost := range l.losses {
		l.put(gapRecord(&churnv1.Gap{
			Group: lost.Group, Resource: lost.Resource, Namespace: lost.namespace, Reason: reason,
			Advice: "This follows a restart of the API server or a long disconnection. The watch has resumed.",
		}, lost.period))
	}
	l.losses = nil
}

// reportForbidden names the forbidden API groups. The core group is left out:
// to withhold its Secrets is a choice, not an oversight.
func (l *ledger) reportForbidden() {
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
	last, now := &l.lastForbidden, time.Now()
	if len(groups) == 0 || reason == last.reason && now.Sub(last.at) < repeatForbidden {
		return
	}
	last.reason, last.at = reason, now
	// The gap only brings the advice. It has no length, because the coverage already leaves these resources out.
	l.put(gapRecord(&churnv1.Gap{Reason: reason, Advice: l.forbiddenAdvice}, period{now, now}))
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

// unreadable counts the events that the tracker refused, by resource and namespace.
type unreadable map[place]*churnv1.Record

type place struct{ group, resource, namespace string }

func (u unreadable) add(c collection, namespace string, at time.Time) {
	key := place{c.Group, c.Resource, namespace}
	if u[key] == nil {
		u[key] = gapRecord(&churnv1.Gap{
			Group: c.Group, Resource: c.Resource, Namespace: namespace,
			Reason: "some watch events of " + c.String() + " held no readable object",
		}, period{at, at})
	}
	gap := u[key].GetGap()
	gap.Count++
	gap.EndUnixNano = at.UnixNano() + 1
}

func (u unreadable) report(put func(*churnv1.Record)) {
	for _, r := range u {
		put(r)
	}
	clear(u)
}
