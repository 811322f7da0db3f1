package bolt

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.etcd.io/bbolt"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// Query implements [storage.Records].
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

func (s *Store) answer(ctx context.Context, answer *codec.Answer) error {
	q, window := &query{Store: s, Answer: answer, ctx: ctx}, answer.Window
	var list []*partition
	var evictedUntil int64
	err := q.view(func(tx *bbolt.Tx) (err error) {
		if list, err = partitions(tx); err == nil {
			_, err = openBucket(tx, metaBucket).getInts([]byte(evictedKey), &evictedUntil)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, p := range list {
		if !p.times.Overlaps(codec.Widen(window, codec.LongestLookBack)) {
			continue
		}
		err := q.partition(p)
		if errors.Is(err, errDropped) {
			evictedUntil = max(evictedUntil, min(p.times.End, p.kept.End))
		} else if errors.Is(err, wire.ErrMalformed) {
			return damaged(s.path, err)
		} else if err != nil {
			return err
		}
	}
	if evictedUntil != 0 && q.Request.GetSinceUnixNano() != 0 && window.Start < evictedUntil {
		cluster, _ := storage.ClusterOf(q.Request)
		if err := q.Emit(evictionGap(cluster, codec.Span{Start: window.Start, End: min(window.End, evictedUntil)})); err != nil {
			return err
		}
	}
	return q.Finish()
}

var errDropped = errors.New("retention dropped the partition")

type query struct {
	*Store
	*codec.Answer
	ctx context.Context
	// table serves one workload's streams in one partition, which come one after another.
	table *table
}

// read runs one short transaction on a partition.
func (q *query) read(p *partition, fn func(*bucket) error) error {
	if err := q.ctx.Err(); err != nil {
		return err
	}
	return q.view(func(tx *bbolt.Tx) error {
		b := openBucket(tx, p.name())
		if b == nil {
			return errDropped
		}
		return fn(b)
	})
}

func (q *query) partition(p *partition) error {
	var list []listedStream
	err := q.read(p, func(b *bucket) (err error) {
		list, err = streams(b, q.Wants)
		return err
	})
	if err != nil {
		return err
	}
	slices.SortFunc(list, byWorkload)
	q.table = nil
	for _, s := range list {
		if err := q.stream(p, s); err != nil {
			return err
		}
	}
	return nil
}

// byWorkload puts side by side the streams that share a table.
func byWorkload(a, b listedStream) int {
	return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload),
		cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Container, b.Container), cmp.Compare(a.Signal, b.Signal), cmp.Compare(a.id, b.id))
}

func (q *query) stream(p *partition, s listedStream) error {
	window := q.Window
	if s.Timeless != "" {
		err := q.read(p, func(b *bucket) error {
			timed, err := importSpan(b, s.Timeless)
			if timed.Overlaps(window) {
				window = codec.Always
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	out, groups := q.NewProfiles(), rollUps{}
	for sc := newScan(s.id, codec.Widen(window, codec.LookBack(s.Signal))); !sc.done; {
		var blocks []block
		err := q.read(p, func(b *bucket) (err error) {
			if blocks, err = sc.step(b); err == nil && out.Merges() && s.Signal == codec.ProfileSignal {
				err = groups.read(b, blocks)
			}
			return err
		})
		if err == nil && s.Signal == codec.ProfileSignal && len(blocks) > 0 {
			err = q.loadTable(p, tableID(s.Stream))
			out.Table = q.table.Table
		}
		if err != nil {
			return err
		}
		for _, blk := range blocks {
			answered, err := out.Enter(groups[blk.key.group()], window)
			if err == nil && !answered {
				err = q.Block(blk.Block, s.Stream, window, out)
			}
			if err != nil {
				return err
			}
		}
	}
	return out.Close()
}

// loadTable brings q.table up to date. It follows the reading of the blocks, so it has all that they use.
func (q *query) loadTable(p *partition, i id) error {
	if q.table == nil {
		q.table = newTable(i)
	} else if key := i.key(symbolsPrefix); !slices.Equal(q.table.key, key) {
		q.table.Reset()
		q.table = &table{Table: q.table.Table, key: key}
	}
	for more := true; more; {
		err := q.read(p, func(b *bucket) (err error) {
			more, err = q.table.fetch(b)
			return err
		})
		if err == nil {
			err = q.table.apply()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func evictionGap(cluster string, s codec.Span) *churnv1.Record {
	return &churnv1.Record{Cluster: cluster, TimeUnixNano: s.Start, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{
		Stage: churnv1.Gap_STAGE_STORE, EndUnixNano: s.End,
		Reason: "the server dropped the oldest records of this period to stay within its limits",
		Advice: "raise churn-server's `--retention-size`, or ask for a later period",
	}}}
}
