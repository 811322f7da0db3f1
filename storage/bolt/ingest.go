package bolt

import (
	"math"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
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

	order   []stream
	entries map[stream][]entry
	packed  map[*packer]bool
	// timed spans the records that have a time.
	timed span
}

func (in *ingester) add(tx *bbolt.Tx, o *Options, req *churnv1.IngestRequest) error {
	senders, sender := openBucket(tx, sendersBucket), []byte(req.GetSender())
	var last int64
	if _, err := senders.getInts(sender, &last); err != nil || req.GetSequence() <= uint64(last) {
		return err
	}
	now := o.now().UnixNano()
	p, err := o.partitionFor(tx, req.GetImported(), keepFrom(req, now))
	if err != nil {
		return err
	}
	b := &batch{
		ingester: in, req: req, tx: tx, partition: p, bucket: openBucket(tx, p.name()), now: now,
		entries: map[stream][]entry{}, packed: map[*packer]bool{}, timed: never,
	}
	for _, r := range req.GetRecords() {
		if err := b.add(r); err != nil {
			return err
		}
	}
	if err := b.write(); err != nil {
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

// keepFrom returns the moment from which a batch's retention counts: its latest
// record's time, but today for an import, and never the future.
func keepFrom(req *churnv1.IngestRequest, now int64) int64 {
	if req.GetImported() || len(req.GetRecords()) == 0 {
		return now
	}
	latest := int64(math.MinInt64)
	for _, r := range req.GetRecords() {
		s := spanOf(r)
		if s.empty() {
			return now
		}
		latest = max(latest, s.end)
	}
	return min(max(latest, 0), now)
}

func (b *batch) add(r *churnv1.Record) error {
	st, when := streamOf(r), spanOf(r)
	// A profile that cannot be packed without loss is kept as it came.
	var profile *pprofwire.Profile
	if data := r.GetProfile().GetPprof(); len(data) > 0 {
		if p, err := b.decoder.Decode(data); err == nil {
			if when.empty() {
				when = when.with(p.TimeNanos)
			}
			when = when.lasting(p.DurationNanos)
			if !p.Extended {
				profile, r = p, proto.CloneOf(r)
				r.GetProfile().Pprof = nil
			}
		}
	}
	b.timed = b.timed.union(when)
	if when.empty() {
		when = span{b.now, b.now}
		if b.partition.imported() {
			st.timeless = b.req.GetSender()
		}
	}
	if c := r.GetChange(); c != nil {
		if wanted, err := b.changes.admit(b.tx, scopeOf(b.partition, st.cluster), when.start, c); !wanted || err != nil {
			return err
		}
	}
	e, err := newEntry(r, when)
	if err != nil {
		return err
	}
	if profile != nil {
		p, err := b.packers.get(b.bucket, packerKey{b.partition.id, st.tableID()})
		if err != nil {
			return err
		}
		e.profile, b.packed[p] = p.Pack(profile, e.start), true
	}
	if b.entries[st] == nil {
		b.order = append(b.order, st)
	}
	b.entries[st] = append(b.entries[st], e)
	b.partition.times = b.partition.times.union(when)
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
		id, err := st.register(b.bucket)
		if err == nil {
			err = appendEntries(b.bucket, id, b.entries[st])
		}
		if err != nil {
			return err
		}
	}
	if b.partition.imported() && !b.timed.empty() {
		s, err := importSpan(b.bucket, b.req.GetSender())
		if err != nil {
			return err
		}
		s = s.union(b.timed)
		if err := b.bucket.putInts(importKey(b.req.GetSender()), s.start, s.end); err != nil {
			return err
		}
	}
	b.partition.bytes += b.bucket.grown
	return b.partition.save(b.tx)
}
