package digest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/activity"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/panics"
	"github.com/churnctl/churnctl/storage"
)

// settlement does a mark's work.
func (k *Keeper) settlement(ctx context.Context, m storage.Mark) (_ storage.Settlement, err error) {
	defer panics.Catch(&err)
	r := &reading{Keeper: k, ctx: ctx, Request: Request{Cluster: m.Cluster}}
	out := &output{Settlement: storage.Settlement{Done: m}, span: capture.Span{Start: m.Start, End: endOf(m)}}
	if m.Topic != topicHours {
		out.Next = []storage.Mark{{Topic: topicHours, Cluster: m.Cluster, Start: floor(m.Start, hour)}}
	}
	switch m.Topic {
	case storage.TopicChanges:
		err = r.writeChanges(out)
	case storage.TopicUsage:
		err = r.writeUsage(out)
	default:
		err = r.writeHour(out)
	}
	return out.Settlement, err
}

type output struct {
	storage.Settlement
	span capture.Span
}

// maxKey is longer than any real namespace's name, and fits a store's keys.
const maxKey = 255

func put[M proto.Message](out *output, kind string, parts map[string]M) error {
	value := storage.Derived{Kind: kind, Cluster: out.Done.Cluster, Start: out.span.Start, End: out.span.End, Parts: map[string][]byte{}}
	for key, message := range parts {
		data, err := proto.Marshal(message)
		if err != nil {
			return fmt.Errorf("encode a summary: %w", err)
		}
		if len(key) <= maxKey {
			value.Parts[key] = data
		}
	}
	out.Put = append(out.Put, value)
	return nil
}

func encode(summaries summary.Namespaces, span capture.Span) map[string]*churnv1.Summary {
	messages := map[string]*churnv1.Summary{}
	for namespace, s := range summaries {
		messages[namespace] = &churnv1.Summary{EndUnixNano: span.End, Namespace: namespace, Objects: s.Encode(span.Start)}
	}
	return messages
}

func (r *reading) writeChanges(out *output) error {
	summaries, err := r.sample(out.span)
	if err != nil {
		return err
	}
	writers := activity.OfChanges(out.span.Start, time.Minute, summaries)
	return cmp.Or(put(out, kindChanges, encode(summaries, out.span)), put(out, kindWriters, writers.Encode()))
}

// sample summarises the stored changes of up to a minute.
func (r *reading) sample(span capture.Span) (summary.Namespaces, error) {
	return summary.Sample(func(wanted func(*churnv1.ObjectRef) bool, emit func(int64, *churnv1.Change)) error {
		return r.store.Changes(r.ctx, r.Cluster, span.Start, span.End, func(c storage.Change) error {
			object, err := c.Object()
			if err != nil || !r.sees(object.GetNamespace()) || !wanted(object) {
				return err
			}
			record, err := c.Record()
			if err == nil {
				emit(c.At, record.GetChange())
			}
			return err
		})
	})
}

func (r *reading) writeUsage(out *output) error {
	usage, err := r.usage(out.span.Start)
	if err != nil {
		return err
	}
	return put(out, kindUsage, usage.Encode())
}

// usage measures one minute of the stored metrics.
func (r *reading) usage(start int64) (*activity.Table, error) {
	b := capture.NewBuilder()
	span := capture.Span{Start: start - int64(activity.LookBack), End: start + minute}
	err := r.dated(span, &churnv1.QueryRequest{Signals: []string{"metrics", "trace", "coverage"}}, func(record *churnv1.Record) error {
		if trace := record.GetTrace(); trace != nil {
			trace.Reset() // Only its time counts.
		}
		return b.Add(record)
	})
	return activity.OfUsage(start, b.Capture()), err
}

func (r *reading) writeHour(out *output) error {
	changes := newRollUp()
	if err := r.storedChanges(kindChanges, out.span, changes.add); err != nil {
		return err
	}
	if err := put(out, kindChanges+hourly, encode(changes.finish(), out.span)); err != nil {
		return err
	}
	for _, kind := range []string{kindWriters, kindUsage} {
		t := newHour(out.span.Start)
		if err := cmp.Or(r.storedActivity(kind, out.span, time.Minute, t), put(out, kind+hourly, t.Encode())); err != nil {
			return err
		}
	}
	var c watchLog
	err := r.dated(out.span, &churnv1.QueryRequest{Signals: contextSignals}, func(record *churnv1.Record) error {
		// Each belongs to the hour in which it begins.
		if record.GetTimeUnixNano() >= out.span.Start {
			c.add(record)
		}
		return nil
	})
	return cmp.Or(err, put(out, kindContext+hourly, map[string]*churnv1.QueryResponse{"": {Records: c.records()}}))
}

func newHour(start int64) *activity.Table {
	return activity.NewTable(start, analysis.SliceLength, int(time.Hour/analysis.SliceLength))
}

// rollUp merges summaries, which come in order of time, and keeps them brief.
type rollUp struct {
	merged summary.Namespaces
	// latest is the start of the last summaries, and added counts the objects and events since the last trimming.
	latest int64
	added  int
}

// trimAfter is how many objects and events may be added before a roll-up is trimmed. Trimming seldom keeps more.
const trimAfter = 100_000

func newRollUp() *rollUp { return &rollUp{merged: summary.Namespaces{}} }

func (u *rollUp) add(start int64, in *churnv1.Summary) error {
	s, err := summary.Decode(start, in)
	if err != nil {
		return fmt.Errorf("%w: %w", storage.ErrDamaged, err)
	}
	if start != u.latest && u.added > trimAfter {
		u.finish()
	}
	u.merged.Merge(in.GetNamespace(), s)
	u.latest = start
	for _, o := range s {
		u.added += 4*(1+len(o.Fields)) + len(o.Events)
	}
	return nil
}

func (u *rollUp) finish() summary.Namespaces {
	u.merged.Trim(summary.Brief)
	u.added = 0
	return u.merged
}
