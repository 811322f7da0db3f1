package bolt

import (
	"encoding/binary"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// The bits of a partition's flags.
const (
	importedFlag = 1 << iota
	closedFlag
)

// partition describes a bucket of records that is dropped as a whole. Only the
// newest one of imported records, and the newest one of others, take more.
type partition struct {
	id    int64
	flags int64
	// kept spans the moments from which its batches' retention counts.
	kept codec.Span
	// times spans its records.
	times codec.Span
	// bytes is the sum of its keys' and values' lengths.
	bytes int64
}

func (p *partition) imported() bool { return p.flags&importedFlag != 0 }

func (p *partition) name() string { return fmt.Sprintf("partition-%08d", p.id) }

func (p *partition) key() []byte { return binary.BigEndian.AppendUint64(nil, uint64(p.id)) }

func (p *partition) save(tx *bbolt.Tx) error {
	return openBucket(tx, partitionsBucket).putInts(p.key(), p.flags, p.kept.Start, p.kept.End, p.times.Start, p.times.End, p.bytes)
}

func decodePartition(key, data []byte) (*partition, error) {
	if len(key) != 8 {
		return nil, wire.ErrMalformed
	}
	p := &partition{id: int64(binary.BigEndian.Uint64(key))}
	return p, decodeInts(data, &p.flags, &p.kept.Start, &p.kept.End, &p.times.Start, &p.times.End, &p.bytes)
}

// partitions lists them all, oldest first.
func partitions(tx *bbolt.Tx) (list []*partition, err error) {
	err = openBucket(tx, partitionsBucket).each(nil, func(key, data []byte) error {
		p, err := decodePartition(key, data)
		list = append(list, p)
		return err
	})
	return list, err
}

// partitionFor returns the partition that takes a batch whose retention counts
// from keepFrom. It starts one if the last is too old or too large.
func (o *Options) partitionFor(tx *bbolt.Tx, imported bool, keepFrom int64) (*partition, error) {
	list, err := partitions(tx)
	if err != nil {
		return nil, err
	}
	for _, p := range slices.Backward(list) {
		if p.imported() != imported {
			continue
		}
		if p.flags&closedFlag == 0 && p.bytes < o.partitionBytes() && keepFrom-int64(o.partitionAge()) < p.kept.Start {
			p.kept.End = max(p.kept.End, keepFrom)
			return p, nil
		}
		break
	}
	p := &partition{kept: codec.Span{Start: keepFrom, End: keepFrom}, times: codec.Never}
	if imported {
		p.flags = importedFlag
	}
	meta := openBucket(tx, metaBucket)
	if _, err := meta.getInts([]byte(lastIDKey), &p.id); err != nil {
		return nil, err
	}
	p.id++
	if _, err := tx.CreateBucket([]byte(p.name())); err != nil {
		return nil, err
	}
	return p, meta.putInts([]byte(lastIDKey), p.id)
}

// drop removes a partition, and forgets the senders whose last batch it holds:
// an import that has been dropped can then be sent again.
func (p *partition) drop(tx *bbolt.Tx) error {
	senders := openBucket(tx, sendersBucket)
	var gone [][]byte
	err := senders.each(nil, func(name, data []byte) error {
		var sequence, id int64
		err := decodeInts(data, &sequence, &id)
		if id == p.id {
			gone = append(gone, slices.Clone(name))
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range gone {
		if err := senders.delete(name); err != nil {
			return err
		}
	}
	if err := openBucket(tx, partitionsBucket).delete(p.key()); err != nil {
		return err
	}
	return tx.DeleteBucket([]byte(p.name()))
}
