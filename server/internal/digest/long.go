package digest

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/activity"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

const (
	stretch = int64(analysis.SliceLength)
	// mostStretches are examined of any period. An hour touches thirteen.
	mostStretches = 14
	// mostSurveyed bounds a survey's memory, at about three years.
	mostSurveyed = 1 << 18
)

// plan surveys a period that may have more stretches of data than are examined.
func (r *reading) plan() (plan activity.Plan, isLong bool, err error) {
	start := floor(r.Span.Start, stretch)
	stretches := (r.Span.End - start + stretch - 1) / stretch
	if r.Whole || stretches <= mostStretches || stretches > mostSurveyed {
		return plan, false, nil
	}
	if err := r.catchUp(storage.TopicChanges, storage.TopicUsage, topicHours); err != nil {
		return plan, false, err
	}
	survey := activity.NewSurvey(activity.NewTable(start, analysis.SliceLength, int(stretches)))
	for at := floor(start, hour); at < r.Span.End; at += hour {
		t := newHour(at)
		if err := r.activity(capture.Span{Start: at, End: at + hour}, t); err != nil {
			return plan, false, err
		}
		survey.Add(t, r.selects)
	}
	if survey.Used() <= mostStretches {
		return plan, false, nil
	}
	return survey.Plan(mostStretches, r.Moments), true, nil
}

// readLong passes on an overview of the period, and all signals of some stretches.
func (r *reading) readLong(plan activity.Plan, emit Emit) error {
	if err := r.overview(emit); err != nil {
		return err
	}
	for _, s := range plan.Unexamined {
		if err := emit(r.stretchRecord(s, false)); err != nil {
			return err
		}
	}
	for _, span := range plan.Examined {
		if err := r.examine(r.within(span), emit); err != nil {
			return err
		}
	}
	for span, pods := range plan.Ends {
		q := &churnv1.QueryRequest{Signals: []string{"metrics"}, Namespace: r.Targets.GetNamespace(), Pods: pods}
		if err := r.dated(r.within(span), q, only(emit, func(record *churnv1.Record) bool { return r.selects(record.GetTarget()) })); err != nil {
			return err
		}
	}
	// Every profile brings stacks that no other has, so all of them would cost as much as the period is long.
	q := &churnv1.QueryRequest{
		Signals: []string{"profile", "audit", "subject"}, WithoutSignals: []string{storage.Snapshots, storage.RareStacks}, MergeNano: math.MaxInt64,
	}
	return r.records(r.Span, r.narrow(q), func(record *churnv1.Record) error {
		// The count tells these from the stretches' own.
		if p := record.GetProfile(); p != nil {
			p.MergedCount = max(p.GetMergedCount(), 1)
		}
		return emit(record)
	})
}

func only(emit Emit, wanted func(*churnv1.Record) bool) Emit {
	return func(record *churnv1.Record) error {
		if !wanted(record) {
			return nil
		}
		return emit(record)
	}
}

func (r *reading) within(s capture.Span) capture.Span {
	return capture.Span{Start: max(s.Start, r.Span.Start), End: min(s.End, r.Span.End)}
}

func (r *reading) stretchRecord(s capture.Stretch, examined bool) *churnv1.Record {
	return &churnv1.Record{Cluster: r.Cluster, TimeUnixNano: s.Start, Target: s.Target, Signal: &churnv1.Record_Stretch{
		Stretch: &churnv1.Stretch{EndUnixNano: s.End, Examined: examined},
	}}
}

func (r *reading) examine(span capture.Span, emit Emit) error {
	if span.Start >= span.End {
		return nil
	}
	span, err := r.minutes(span, r.emitter(emit))
	if err := cmp.Or(err, emit(r.stretchRecord(capture.Stretch{Span: span}, true))); err != nil {
		return err
	}
	q := &churnv1.QueryRequest{WithoutSignals: slices.Concat(summarised, contextSignals, []string{"audit", "subject"})}
	return r.dated(span, r.narrow(q), only(emit, func(record *churnv1.Record) bool {
		// What reaches in from the stretch before is that one's. Objects and statuses are of now, however old.
		return record.GetTimeUnixNano() >= span.Start || record.GetObject() != nil || record.GetStatus() != nil
	}))
}

// Overview passes on one summary of each namespace for a whole period, and the coverage, the gaps and the audit events.
func (k *Keeper) Overview(ctx context.Context, req Request, emit Emit) error {
	r, err := k.begin(ctx, req)
	if err := cmp.Or(err, r.catchUp(storage.TopicChanges, storage.TopicUsage, topicHours)); err != nil {
		return err
	}
	if err := r.overview(emit); err != nil {
		return err
	}
	return r.dated(r.Span, &churnv1.QueryRequest{Signals: []string{"audit"}}, emit)
}

// overview reads the whole hours from their roll-ups, and the rest from its minutes. It may move the period's ends as minutes does.
func (r *reading) overview(emit Emit) error {
	changes, covered := newRollUp(), r.Span
	var log watchLog
	keep := func(record *churnv1.Record) error {
		if r.selects(record.GetTarget()) {
			log.add(record)
		}
		return nil
	}
	// This brings what began before the period, and the store's word of what it has dropped.
	err := r.dated(capture.Span{Start: r.Span.Start, End: r.Span.Start + 1}, &churnv1.QueryRequest{Signals: contextSignals}, keep)
	for _, part := range r.parts(r.Span) {
		if err != nil || part.Start >= covered.End {
			break
		}
		if part.isRolledUp {
			err = cmp.Or(r.storedChanges(kindChanges+hourly, part.Span, changes.add), r.storedContext(part.Span, keep))
			continue
		}
		var read capture.Span
		if read, err = r.minutes(part.Span, changes.add); read.End < part.End {
			covered.End = read.End
		} else {
			covered.Add(read.Start, read.End)
		}
		begins := func(record *churnv1.Record) bool { return record.GetTimeUnixNano() >= max(read.Start, r.Span.Start+1) }
		err = cmp.Or(err, r.dated(read, &churnv1.QueryRequest{Signals: contextSignals}, only(keep, begins)))
	}
	if r.Span = covered; err != nil {
		return err
	}
	for _, record := range log.records() {
		if Clamp(record, covered.Start, covered.End-1) {
			if err := emit(record); err != nil {
				return err
			}
		}
	}
	return passOn(changes.finish(), covered, func(start int64, s *churnv1.Summary) error {
		s.Overview = true
		return r.emitter(emit)(start, s)
	})
}

func (r *reading) storedContext(span capture.Span, emit Emit) error {
	return stored(r, kindContext+hourly, span, nil, func(_ int64, _ string, hour *churnv1.QueryResponse) (err error) {
		for _, record := range hour.GetRecords() {
			if record.GetTimeUnixNano() > r.Span.Start {
				err = cmp.Or(err, emit(record))
			}
		}
		return err
	})
}

// part is some whole hours whose roll-ups are up to date, or the time between such.
type part struct {
	capture.Span
	isRolledUp bool
}

// parts divides a span, in order.
func (r *reading) parts(span capture.Span) (parts []part) {
	next := span.Start
	add := func(until int64, isRolledUp bool) {
		if until = min(until, span.End); until > next {
			parts, next = append(parts, part{capture.Span{Start: next, End: until}, isRolledUp}), until
		}
	}
	lastHour := floor(span.End, hour)
	add(floor(span.Start+hour-1, hour), false)
	for _, start := range r.pendingIn(topicHours, span) {
		add(min(start, lastHour), true)
		add(start+hour, false)
	}
	add(lastHour, true)
	add(span.End, false)
	return parts
}
