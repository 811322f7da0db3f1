package bolt

import (
	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// ingester writes batches. All that it remembers can be read from the file
// again, and is forgotten when a transaction fails.
type ingester struct {
	decoder pprofwire.Decoder
	packers packers
	changes changeIndex
	// live and imported are the partitions that were last written to.
	live, imported int64
}

// batch is one request on its way into a partition.
type batch struct {
	*ingester
	req       *churnv1.IngestRequest
	tx        *bbolt.Tx
	partition *partition
	bucket    *bucket
	now       int64

	order   []codec.Stream
	entries map[codec.Stream][]codec.Entry
	packed  map[*packer]bool
	// timed spans the records that have a time.
	timed codec.Span
}

func (in *ingester) add(tx *bbolt.Tx, o *Options, req *churnv1.IngestRequest) error {
	senders, sender := openBucket(tx, sendersBucket), []byte(req.GetSender())
	var last int64
	if _, err := senders.getInts(sender, &last); err != nil || req.GetSequence() <= uint64(last) {
		return err
	}
	now := o.now().UnixNano()
	p, err := o.partitionFor(tx, req.GetImported(), codec.KeepFrom(req, now))
	if err != nil {
		return err
	}
	b := &batch{
		ingester: in, req: req, tx: tx, partition: p, bucket: openBucket(tx, p.name()), now: now,
		entries: map[codec.Stream][]codec.Entry{}, packed: map[*packer]bool{}, timed: codec.Never,
	}
	for _, r := range req.GetRecords() {
		if err := b.add(r); err != nil {
			return err
		}
	}
	if err := b.write(); err != nil {
		return err
	}
	if err := mark(tx, storage.MarksOf(req, o.now())); err != nil {
		return err
	}
	if err := o.checkWrite("a batch", b.bucket.grown); err != nil {
		return err
	}
	if p.imported() {
		in.imported = p.id
	} else {
		in.live = p.id
	}
	in.packers.trim(func(id int64) bool { return id == in.live || id == in.imported })
	if err := in.changes.settle(tx); err != nil {
		return err
	}
	return senders.putInts(sender, int64(req.GetSequence()), p.id)
}

func (b *batch) add(r *churnv1.Record) error {
	st := codec.StreamOf(r)
	r, profile, when := codec.Split(r, &b.decoder)
	b.timed = b.timed.Union(when)
	if when.Empty() {
		when = codec.Span{Start: b.now, End: b.now}
		if b.partition.imported() {
			st.Timeless = b.req.GetSender()
		}
	}
	e, err := codec.NewEntry(r, when)
	if err != nil {
		return err
	}
	if st.Signal == codec.ChangeSignal {
		if wanted, err := b.changes.admit(b.tx, scopeOf(b.partition, st.Cluster), e.Change()); !wanted || err != nil {
			return err
		}
	}
	if profile != nil {
		p, err := b.packers.get(b.bucket, packerKey{b.partition.id, tableID(st)})
		if err != nil {
			return err
		}
		e.Profile, b.packed[p] = p.Pack(profile, e.Start), true
	}
	if b.entries[st] == nil {
		b.order = append(b.order, st)
	}
	b.entries[st] = append(b.entries[st], e)
	b.partition.times = b.partition.times.Union(when)
	return nil
}

func (b *batch) write() error {
	for p := range b.packed {
		if delta := p.Delta(); delta != nil {
			if err := p.table.extend(b.bucket, delta); err != nil {
				return err
			}
		}
		if p.Size() >= fullTableBytes {
			b.partition.flags |= closedFlag
		}
	}
	for _, st := range b.order {
		id, err := register(b.bucket, st)
		if err == nil && st.Signal == codec.ProfileSignal {
			err = b.appendProfiles(st, id)
		} else if err == nil {
			err = appendEntries(b.bucket, id, b.entries[st])
		}
		if err != nil {
			return err
		}
	}
	if b.partition.imported() && !b.timed.Empty() {
		s, err := importSpan(b.bucket, b.req.GetSender())
		if err != nil {
			return err
		}
		s = s.Union(b.timed)
		if err := b.bucket.putInts(importKey(b.req.GetSender()), s.Start, s.End); err != nil {
			return err
		}
	}
	b.partition.bytes += b.bucket.grown
	return b.partition.save(b.tx)
}
