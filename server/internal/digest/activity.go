package digest

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/activity"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

const (
	// longestByMinute is the longest period whose steps may be finer than an hour's roll-up has them.
	longestByMinute = 3 * time.Hour
	// mostSteps bounds a table.
	mostSteps = 500
)

// Activity returns a period in steps of at least about that length.
func (k *Keeper) Activity(ctx context.Context, req Request, step time.Duration) (*activity.Table, error) {
	r, err := k.begin(ctx, req)
	if err := cmp.Or(err, r.catchUp(storage.TopicChanges, storage.TopicUsage, topicHours)); err != nil {
		return nil, err
	}
	length, unit := time.Duration(r.Span.End-r.Span.Start), time.Minute
	if length > longestByMinute {
		unit = analysis.SliceLength
	}
	step = (max(step, length/mostSteps, 1) + unit - 1) / unit * unit
	start := floor(r.Span.Start, int64(step))
	t := activity.NewTable(start, step, int((r.Span.End-start-1)/int64(step)+1))
	return t, r.activity(capture.Span{Start: floor(r.Span.Start, minute), End: r.Span.End}, t)
}

// activity adds a span to a table.
func (r *reading) activity(span capture.Span, t *activity.Table) error {
	parts := []part{{Span: span}}
	if t.Step%analysis.SliceLength == 0 {
		parts = r.parts(span)
	}
	for _, part := range parts {
		var err error
		if part.isRolledUp {
			err = cmp.Or(r.storedActivity(kindWriters+hourly, part.Span, time.Hour, t), r.storedActivity(kindUsage+hourly, part.Span, time.Hour, t))
		} else {
			err = cmp.Or(r.storedActivity(kindWriters, part.Span, time.Minute, t), r.storedActivity(kindUsage, part.Span, time.Minute, t),
				r.pendingActivity(r.within(part.Span), t))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) seesActivity(namespace string) bool {
	return namespace == activity.Everywhere || r.sees(namespace)
}

// storedActivity adds the values of a kind, which have a length, and leaves out those of pending minutes.
func (r *reading) storedActivity(kind string, span capture.Span, length time.Duration, t *activity.Table) error {
	topic := map[string]storage.Topic{kindWriters: storage.TopicChanges, kindUsage: storage.TopicUsage}[kind]
	return stored(r, kind, span, r.seesActivity, func(start int64, namespace string, a *churnv1.Activity) error {
		if !r.isPending(topic, start) {
			t.Add(namespace, start, length, a)
		}
		return nil
	})
}

// pendingActivity adds the minutes that have no summaries yet, but for those with too many changes to read.
func (r *reading) pendingActivity(span capture.Span, t *activity.Table) error {
	add := func(from *activity.Table) {
		for namespace, a := range from.Encode() {
			if r.seesActivity(namespace) {
				t.Add(namespace, from.Start, time.Minute, a)
			}
		}
	}
	crowded := map[int64]bool{}
	for _, start := range r.pendingIn(storage.TopicChanges, span) {
		summaries, err := r.sampleFew(capture.Span{Start: start, End: start + minute})
		if crowded[start] = errors.Is(err, errCrowded); err != nil && !crowded[start] {
			return err
		}
		passed := r.now().Sub(time.Unix(0, start))
		add(activity.OfChanges(start, min(max(passed, time.Second), time.Minute), summaries))
	}
	for _, start := range r.pendingIn(storage.TopicUsage, span) {
		// Its coverage would say that nothing changed.
		if crowded[start] {
			continue
		}
		usage, err := r.usage(start)
		if err != nil {
			return err
		}
		add(usage)
	}
	return nil
}
