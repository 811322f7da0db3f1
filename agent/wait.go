package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/churnctl/churnctl/agent/internal/pause"
	"github.com/churnctl/churnctl/agent/internal/related"
	"github.com/churnctl/churnctl/agent/internal/scrape"
	"github.com/churnctl/churnctl/agent/internal/watch"
	"github.com/churnctl/churnctl/internal/kube"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	waitPeriod = 2 * time.Second
	// waitReadings in a row must be busy: a resync or a rollout step is over sooner.
	waitReadings = 3
	// waitRound is how often the pods are looked up again, since they may be replaced.
	waitRound = time.Minute
	// outsideEvery is how many periods go to one reading of cAdvisor and metrics.k8s.io.
	outsideEvery = 8
	// A kind is hot at hotChanges within hotSpan, of which one object has hotRepeats.
	hotSpan    = 20 * time.Second
	hotChanges = 10
	hotRepeats = 3
)

// wait returns the pods as they are when churn begins, or when the wait is over.
func (l *live) wait(parent context.Context, c *choice) (*choice, error) {
	l.say("waiting up to %s for churn to begin", l.Wait)
	ctx, begun := context.WithCancelCause(parent)
	timer := time.AfterFunc(l.Wait, func() { begun(fmt.Errorf("no churn began in %s", l.Wait)) })
	defer timer.Stop()
	var watching sync.WaitGroup
	defer watching.Wait()
	// Only a target that does not count its work is worth the cost of watching the cluster.
	var once sync.Once
	watchInstead := func(c *choice) {
		once.Do(func() { watching.Go(func() { l.awaitChanges(ctx, c, begun) }) })
	}
	for ctx.Err() == nil {
		l.awaitActivity(ctx, c, begun, watchInstead)
		// Between two pods of a rollout there may be none.
		if fresh, err := l.choose(ctx); err == nil {
			c = fresh
		}
	}
	if parent.Err() != nil {
		return nil, parent.Err()
	}
	l.say("%s", context.Cause(ctx))
	return l.choose(parent)
}

// awaitActivity reads the targets' metrics for one round.
func (l *live) awaitActivity(ctx context.Context, c *choice, begun context.CancelCauseFunc, watchInstead func(*choice)) {
	ctx, cancel := context.WithTimeout(ctx, waitRound)
	defer cancel()
	if len(c.targets) == 0 || len(l.Objects) > 0 {
		watchInstead(c)
	}
	if len(c.targets) == 0 {
		<-ctx.Done()
	}
	scrapers := l.scrapers(c.targets, discard)
	defer closeAll(scrapers)
	each(scrapers, len(scrapers), func(s *scrape.Scraper) {
		for i, streak := 0, 0; ctx.Err() == nil; i++ {
			s.Measure(ctx, i%outsideEvery == 0)
			if !s.CountsWork() && ctx.Err() == nil {
				watchInstead(c)
			}
			if a, busy := s.Activity(); !busy {
				streak = 0
			} else if streak++; streak == waitReadings {
				begun(fmt.Errorf("%s is busy: %.2f cores, %.1f reconciles/s, %.1f writes/s", s.Target, a.Cores, a.Reconciles, a.Writes))
			}
			pause.For(ctx, waitPeriod)
		}
	})
}

// awaitChanges looks for a kind whose objects keep changing, among those that the pods may touch.
func (l *live) awaitChanges(ctx context.Context, c *choice, begun context.CancelCauseFunc) {
	groups := related.NewRound(l.dynamic, l.redactor, discard).Roles(ctx, c.pods)
	var heat heat
	l.watch(ctx, c, watch.Options{FirstGroups: groups, StopAtOnce: true}, func(r *churnv1.Record) {
		ref := r.GetChange().GetObject()
		var hot bool
		switch at := time.Unix(0, r.GetTimeUnixNano()); {
		case ref == nil:
		case l.names(ref):
			hot = heat.repeats(at, ref) >= hotRepeats
		case len(c.targets) > 0:
			hot = (len(groups) == 0 || slices.Contains(groups, ref.GetGroup())) && heat.add(at, ref)
		case l.surveys():
			hot = (l.scope == "" || l.Namespace == ref.GetNamespace()) && heat.add(at, ref)
		}
		if hot {
			begun(fmt.Errorf("%s %s keeps changing", ref.GetKind(), ref.GetName()))
		}
	})
}

// names reports whether the user named an object, or a workload by that name.
func (l *live) names(ref *churnv1.ObjectRef) bool {
	named := slices.Contains(l.workloads, kube.Workload{Kind: ref.GetKind(), Name: ref.GetName()}) ||
		slices.ContainsFunc(l.Objects, func(o kube.Object) bool { return o.Kind == ref.GetKind() && o.Name == ref.GetName() })
	return named && (l.scope == "" || ref.GetNamespace() == "" || ref.GetNamespace() == l.Namespace)
}

// heat counts changes over one hotSpan at a time.
type heat struct {
	since  time.Time
	counts map[heatKey]int
}

type heatKey struct{ group, kind, namespace, name string }

// add reports whether a change makes its kind hot.
func (h *heat) add(at time.Time, ref *churnv1.ObjectRef) bool {
	// These change all the time in a healthy cluster.
	if slices.Contains([]string{"Lease", "Event", "Node", "Pod", "Endpoints", "EndpointSlice"}, ref.GetKind()) {
		return false
	}
	repeats, kind := h.repeats(at, ref), heatKey{group: ref.GetGroup(), kind: ref.GetKind()}
	h.counts[kind]++
	return h.counts[kind] >= hotChanges && repeats >= hotRepeats
}

// repeats counts a change, and returns how many its object has had in this span.
func (h *heat) repeats(at time.Time, ref *churnv1.ObjectRef) int {
	if at.Sub(h.since) > hotSpan {
		h.since, h.counts = at, map[heatKey]int{}
	}
	object := heatKey{ref.GetGroup(), ref.GetKind(), ref.GetNamespace(), ref.GetName()}
	h.counts[object]++
	return h.counts[object]
}
