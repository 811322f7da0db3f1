package fleet

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/symbols"
)

const (
	// headBytes is fetched of a segment before its index is known. It is all of most.
	headBytes = 256 << 10
	// aheadBytes bounds the segments that a query holds at once.
	aheadBytes = 32 << 20
)

// Query implements [storage.Records]. It sees each cluster as of one moment.
// In place of a segment whose object is gone, it emits a gap.
func (s *Store) Query(ctx context.Context, req *churnv1.QueryRequest, emit func(*churnv1.Record) error) error {
	answer, err := codec.NewAnswer(ctx, req, emit)
	if err != nil {
		return err
	}
	return s.answer(ctx, answer)
}

// Changes implements [storage.Records].
func (s *Store) Changes(ctx context.Context, cluster string, since, until int64, emit func(storage.Change) error) error {
	return s.answer(ctx, codec.NewChangeAnswer(ctx, cluster, codec.Span{Start: since, End: until - 1}, emit))
}

func (s *Store) answer(ctx context.Context, answer *codec.Answer) (err error) {
	selected, only := storage.ClusterOf(answer.Request)
	clusters := []string{selected}
	if !only {
		if clusters, err = s.clusters(ctx); err != nil {
			return err
		}
	}
	for _, cluster := range clusters {
		q := &query{
			Store: s, Answer: answer, whole: map[*listing]bool{},
			changes: newChanges(answer), profiles: profiles{answer: answer, merging: answer.Request.GetMergeNano() != 0},
		}
		if err := q.run(ctx, cluster); err != nil {
			return err
		}
	}
	return answer.Finish()
}

// query reads one cluster.
type query struct {
	*Store
	*codec.Answer
	// whole holds the segments of records without a time whose import has others in the window.
	whole    map[*listing]bool
	changes  changes
	profiles profiles
}

func (q *query) run(ctx context.Context, cluster string) error {
	list, err := q.find(ctx, cluster)
	if err != nil {
		return err
	}
	// No segment from i on has a record before earliest[i].
	earliest := append(make([]int64, len(list)), math.MaxInt64)
	for i, l := range slices.Backward(list) {
		earliest[i] = min(l.span.Start, earliest[i+1])
	}
	for i := 0; i < len(list); {
		ahead := list[i:][:within(list[i:], aheadBytes)]
		contents, err := q.read(ctx, ahead, reading{headBytes, q.heads, q.wants})
		if err != nil {
			return err
		}
		for _, l := range ahead {
			if err := q.segment(l, contents[l]); err != nil {
				return q.blame(l, err)
			}
			i++
			if err := q.changes.release(earliest[i]); err != nil {
				return q.blame(l, err)
			}
		}
	}
	return q.profiles.close()
}

// find lists the segments that may have a part in the answer.
func (q *query) find(ctx context.Context, cluster string) ([]*listing, error) {
	widest := codec.Widen(q.Window, codec.LongestLookBack).Union(reach(codec.ChangeSignal, q.Window))
	list, err := rows(ctx, q.db, func(row pgx.CollectableRow) (*listing, error) {
		l, whole := &listing{}, false
		err := l.scan(row, &whole)
		q.whole[l] = whole
		return l, err
	}, `
		select `+listingColumns+`, i.name is not null
		from segments s left join senders i on s.timeless and i.name = s.import and greatest(i.timed_start, $4) <= least(i.timed_end, $5)
		where s.cluster = $1 and (s.span_end >= $2 and s.span_start <= $3 or i.name is not null)
		order by s.hour, s.position`, name(cluster), widest.Start, widest.End, q.Window.Start, q.Window.End)
	return slices.DeleteFunc(list, func(l *listing) bool {
		stream := codec.Stream{Cluster: cluster}
		if l.timeless {
			stream.Timeless = string(l.importer)
		}
		return !slices.ContainsFunc(l.signals, func(signal codec.Signal) bool {
			stream.Signal = signal
			return q.wants(l, stream, l.span)
		})
	}), err
}

func (q *query) wants(l *listing, stream codec.Stream, span codec.Span) bool {
	return q.Wants(stream) && span.Overlaps(reach(stream.Signal, q.window(l)))
}

func (q *query) window(l *listing) codec.Span {
	if q.whole[l] {
		return codec.Always
	}
	return q.Window
}

// reach returns the period whose records of a signal bear on a window's.
func reach(signal codec.Signal, window codec.Span) codec.Span {
	if signal == codec.ChangeSignal {
		window.End = min(window.End, math.MaxInt64-int64(codec.SameChange)) + int64(codec.SameChange)
		return codec.Widen(window, codec.SameChange)
	}
	return codec.Widen(window, codec.LookBack(signal))
}

func (q *query) segment(l *listing, c content) error {
	window := q.window(l)
	switch {
	case errors.Is(c.err, errNoObject) && l.span.Overlaps(window):
		return q.Emit(lossGap(l))
	case errors.Is(c.err, errNoObject):
		return nil
	case c.err != nil:
		return c.err
	}
	changes, others := c.Split(codec.ChangeSignal)
	if err := q.changes.add(changes, window, l.importer != ""); err != nil {
		return err
	}
	return others.Each(func(stream codec.Stream, e codec.Entry, table *symbols.Table) error {
		switch {
		case !e.Overlaps(reach(stream.Signal, window)):
			return nil
		case len(e.Profile) > 0:
			return q.profiles.add(stream, e, window, table)
		}
		return q.Entry(e, stream, window, nil)
	})
}

func lossGap(l *listing) *churnv1.Record {
	return &churnv1.Record{Cluster: string(l.cluster), TimeUnixNano: l.span.Start, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{
		Stage: churnv1.Gap_STAGE_STORE, EndUnixNano: l.span.End,
		Reason: "an object with records of this period is missing from the bucket",
		Advice: "run `churn-server check`, and see that no lifecycle rule of the bucket deletes objects",
	}}}
}
