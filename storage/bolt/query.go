package bolt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

// Query implements [storage.Records].
func (s *Store) Query(ctx context.Context, req *churnv1.QueryRequest, emit func(*churnv1.Record) error) error {
	window := span{cmp.Or(req.GetSinceUnixNano(), always.start), cmp.Or(req.GetUntilUnixNano(), always.end)}
	if window.empty() {
		return fmt.Errorf("%w: the period ends before it starts", storage.ErrInvalid)
	}
	if req.GetMergeNano() < 0 {
		return fmt.Errorf("%w: the period of merging is negative", storage.ErrInvalid)
	}
	q := &query{Store: s, ctx: ctx, req: req, window: window, emit: emit}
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
		if !p.times.overlaps(widen(window, longestLookBack)) {
			continue
		}
		err := q.partition(p)
		if errors.Is(err, errDropped) {
			evictedUntil = max(evictedUntil, min(p.times.end, p.kept.end))
		} else if err != nil {
			return err
		}
	}
	if evictedUntil != 0 && req.GetSinceUnixNano() != 0 && window.start < evictedUntil {
		if err := emit(evictionGap(req.GetCluster(), span{window.start, min(window.end, evictedUntil)})); err != nil {
			return err
		}
	}
	return q.before.flush(emit)
}

var errDropped = errors.New("retention dropped the partition")

type query struct {
	*Store
	ctx    context.Context
	req    *churnv1.QueryRequest
	window span
	emit   func(*churnv1.Record) error
	before latest
	// table serves one workload's streams in one partition, which come one after another.
	table *table
}

func (q *query) wants(s stream) bool {
	switch r := q.req; {
	case r.GetCluster() != "" && s.cluster != r.GetCluster():
		return false
	case !s.targeted:
		return true
	case r.GetNamespace() != "" && s.namespace != r.GetNamespace():
		return false
	default:
		return len(r.GetWorkloads())+len(r.GetPods()) == 0 || slices.Contains(r.GetWorkloads(), s.workload) || slices.Contains(r.GetPods(), s.pod)
	}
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
		list, err = streams(b, q.wants)
		return err
	})
	if err != nil {
		return err
	}
	slices.SortFunc(list, func(a, b listedStream) int {
		return cmp.Or(cmp.Compare(a.cluster, b.cluster), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.workload, b.workload),
			cmp.Compare(a.pod, b.pod), cmp.Compare(a.container, b.container), cmp.Compare(a.signal, b.signal), cmp.Compare(a.id, b.id))
	})
	q.table = nil
	for _, s := range list {
		if err := q.stream(p, s); err != nil {
			return err
		}
	}
	return nil
}

func (q *query) stream(p *partition, s listedStream) error {
	window := q.window
	if s.timeless != "" {
		err := q.read(p, func(b *bucket) error {
			timed, err := importSpan(b, s.timeless)
			if timed.overlaps(window) {
				window = always
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	out := &profiles{query: q}
	for sc := newScan(s.id, widen(window, lookBack(s.signal))); !sc.done; {
		var blocks []block
		err := q.read(p, func(b *bucket) (err error) {
			blocks, err = sc.step(b)
			return err
		})
		if err == nil && s.signal == profileSignal && len(blocks) > 0 {
			err = q.loadTable(p, s.tableID())
		}
		if err != nil {
			return err
		}
		for _, blk := range blocks {
			if err := q.block(blk, s.stream, window, out); err != nil {
				return err
			}
		}
	}
	return out.close()
}

func (q *query) block(blk block, s stream, window span, out *profiles) error {
	entries, err := blk.entries()
	if err != nil {
		return explain(q.path, err)
	}
	wide := widen(window, lookBack(s.signal))
	for _, e := range entries {
		if !e.overlaps(wide) {
			continue
		}
		if err := q.ctx.Err(); err != nil {
			return err
		}
		r, err := e.decode()
		switch {
		case err != nil:
			err = explain(q.path, err)
		case !e.overlaps(window):
			q.before.add(s, e.start, r)
		case len(e.profile) > 0:
			err = out.add(e, r)
		default:
			err = q.emit(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// loadTable brings q.table up to date. It follows the reading of the blocks, so it has all that they use.
func (q *query) loadTable(p *partition, i id) error {
	if q.table == nil || !slices.Equal(q.table.key, i.key(symbolsPrefix)) {
		q.table = newTable(i)
	}
	for more := true; more; {
		err := q.read(p, func(b *bucket) (err error) {
			more, err = q.table.fetch(b)
			return err
		})
		if err == nil {
			err = explain(q.path, q.table.apply())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func evictionGap(cluster string, s span) *churnv1.Record {
	return &churnv1.Record{Cluster: cluster, TimeUnixNano: s.start, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{
		Stage: churnv1.Gap_STAGE_STORE, EndUnixNano: s.end,
		Reason: "the server dropped the oldest records of this period to stay within its limits",
		Advice: "raise churn-server's `--retention-size`, or ask for a later period",
	}}}
}
