package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/fleet/internal/segment"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

const (
	// A sender is behind if it brings so many bytes at once, or records so old. It does not wait for others.
	behindBytes = 512 << 10
	behindAge   = time.Minute
	// objectBytes of segments are enough for an object.
	objectBytes = 8 << 20
	// commitTimeout is below the minute that an agent waits for an acknowledgement.
	commitTimeout = 45 * time.Second
)

var errClosed = fmt.Errorf("%w: the server is stopping", storage.ErrUnavailable)

// batch is a request, encoded.
type batch struct {
	sender   name
	sequence uint64
	// timed spans those of an import's records that have a time.
	timed codec.Span
	// kept is when it arrived, from which its sender is remembered.
	kept     int64
	segments []*listing
	marks    []storage.Mark
}

// arrival is a call of Append.
type arrival struct {
	batches []*batch
	behind  bool
	outcome chan error
}

// Append implements [storage.Records].
func (s *Store) Append(reqs ...*churnv1.IngestRequest) error {
	a := &arrival{outcome: make(chan error, 1)}
	now, size := s.options.now(), 0
	for _, req := range reqs {
		b, err := encode(req, now)
		if err != nil {
			return err
		}
		a.batches, size = append(a.batches, b), size+proto.Size(req)
		a.behind = a.behind || size >= behindBytes || codec.KeepFrom(req, now.UnixNano()) < now.Add(-behindAge).UnixNano()
	}
	select {
	case s.arrivals <- a:
		return <-a.outcome
	case <-s.open.Done():
		return errClosed
	}
}

var decoders = sync.Pool{New: func() any { return new(pprofwire.Decoder) }}

// encode does all that a bad batch can fail, so that it fails no other.
func encode(req *churnv1.IngestRequest, now time.Time) (*batch, error) {
	if err := codec.CheckBatch(req); err != nil {
		return nil, err
	}
	decoder := decoders.Get().(*pprofwire.Decoder)
	defer decoders.Put(decoder)
	b := &batch{sender: name(req.GetSender()), sequence: req.GetSequence(), timed: codec.Never, kept: now.UnixNano(), marks: storage.MarksOf(req, now)}
	var importer string
	if req.GetImported() {
		importer = req.GetSender()
	}
	writers := map[series]*segment.Writer{}
	for _, r := range req.GetRecords() {
		stream := codec.StreamOf(r)
		if err := codec.CheckName("a cluster's name", stream.Cluster); err != nil {
			return nil, err
		}
		r, profile, when := codec.Split(r, decoder)
		if when.Empty() {
			when, stream.Timeless = codec.Span{Start: now.UnixNano(), End: now.UnixNano()}, importer
		} else if req.GetImported() {
			b.timed = b.timed.Union(when)
		}
		e, err := codec.NewEntry(r, when)
		if err != nil {
			return nil, err
		}
		of := seriesOf(stream, e, importer)
		if writers[of] == nil {
			writers[of] = &segment.Writer{}
		}
		writers[of].Add(stream, e, profile)
	}
	kept := codec.KeepFrom(req, now.UnixNano())
	for of, w := range writers {
		b.segments = append(b.segments, newListing(of, w, levelBatch, kept))
	}
	return b, nil
}

// gather commits together the batches of all streams that arrive within pace.commit of the last commit's start.
func (s *Store) gather() {
	var due time.Time
	for {
		var group []*arrival
		var batches []*batch
		var size int64
		take := func(a *arrival) {
			group, batches = append(group, a), append(batches, a.batches...)
			for _, l := range segmentsOf(a.batches) {
				size += l.bytes
			}
			if a.behind {
				due = time.Time{}
			}
		}
		select {
		case a := <-s.arrivals:
			take(a)
		case <-s.open.Done():
			return
		}
		for size < objectBytes {
			a := s.nextArrival(due)
			if a == nil {
				break
			}
			take(a)
		}
		due = time.Now().Add(s.options.pace.commit)
		err := s.commit(batches)
		for _, a := range group {
			a.outcome <- err
		}
	}
}

// nextArrival returns one that waits or that comes by a time, or nil.
func (s *Store) nextArrival(by time.Time) *arrival {
	select {
	case a := <-s.arrivals:
		return a
	default:
	}
	select {
	case a := <-s.arrivals:
		return a
	case <-time.After(time.Until(by)):
		return nil
	}
}

func segmentsOf(batches []*batch) []*listing {
	return slices.Concat(column(batches, func(b *batch) []*listing { return b.segments })...)
}

// commit lists only the batches that are new. One that was sent again takes room in the object, and is never read.
func (s *Store) commit(batches []*batch) error {
	ctx, cancel := context.WithTimeout(s.open, commitTimeout)
	defer cancel()
	err := s.upload(ctx, segmentsOf(batches))
	if err == nil {
		err = s.db.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
			fresh, err := advance(ctx, tx, batches)
			if err != nil {
				return err
			}
			if err := enlist(ctx, tx, segmentsOf(fresh), nil); err != nil {
				return err
			}
			return setMarks(ctx, tx, slices.Concat(column(fresh, func(b *batch) []storage.Mark { return b.marks })...))
		})
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w: a batch was not stored in time: %s", storage.ErrUnavailable, err.Error())
	}
	return err
}

// advance moves the senders' positions, and returns the batches that lie beyond the old ones.
// It locks the senders, so of two replicas with the same batch only one gets it back.
func advance(ctx context.Context, tx pgx.Tx, batches []*batch) (fresh []*batch, err error) {
	type position struct {
		Name     name
		Sequence int64
	}
	stored, err := collect(ctx, tx, pgx.RowToStructByPos[position], `
		insert into senders (name) select distinct unnest($1::bytea[]) order by 1
		on conflict (name) do update set kept = senders.kept
		returning name, sequence`, column(batches, func(b *batch) name { return b.sender }))
	if err != nil {
		return nil, err
	}
	last := map[name]uint64{}
	for _, p := range stored {
		last[p.Name] = uint64(p.Sequence)
	}
	// sums has, for each sender that moves, its last batch with the span of them all.
	sums := map[name]batch{}
	for _, b := range batches {
		if b.sequence <= last[b.sender] {
			continue
		}
		sum := *b
		if earlier, ok := sums[b.sender]; ok {
			sum.timed = sum.timed.Union(earlier.timed)
		}
		fresh, last[b.sender], sums[b.sender] = append(fresh, b), b.sequence, sum
	}
	moved := slices.Collect(maps.Values(sums))
	_, err = tx.Exec(ctx, `
		update senders s set sequence = m.sequence, kept = greatest(s.kept, m.kept),
			timed_start = least(s.timed_start, m.timed_start), timed_end = greatest(s.timed_end, m.timed_end)
		from unnest($1::bytea[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[]) m (name, sequence, kept, timed_start, timed_end)
		where s.name = m.name`,
		column(moved, func(b batch) name { return b.sender }),
		column(moved, func(b batch) int64 { return int64(b.sequence) }),
		column(moved, func(b batch) int64 { return b.kept }),
		column(moved, func(b batch) int64 { return b.timed.Start }),
		column(moved, func(b batch) int64 { return b.timed.End }))
	return fresh, err
}
