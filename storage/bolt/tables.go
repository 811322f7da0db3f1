package bolt

import (
	"encoding/binary"

	"github.com/churnctl/churnctl/storage/internal/symbols"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// table is a workload's symbols, with its place in their log. The log is a long
// value that only grows: a series of deltas, each after its length.
type table struct {
	*symbols.Table
	key []byte
	// offset is how much of the log has been read, and partial the start of a delta that it ends in.
	offset  int
	partial []byte
}

func newTable(i id) *table { return &table{Table: symbols.NewTable(), key: i.key(symbolsPrefix)} }

// fetch copies the next part of the log, and reports whether there was any.
func (t *table) fetch(b *bucket) (bool, error) {
	data, err := b.appendLong(nil, t.key, t.offset/pieceSize, stepBytes/pieceSize)
	if err != nil {
		return false, err
	}
	data = data[min(len(data), t.offset%pieceSize):]
	t.offset, t.partial = t.offset+len(data), append(t.partial, data...)
	if len(data) == 0 && len(t.partial) > 0 {
		return false, wire.ErrMalformed
	}
	return len(data) > 0, nil
}

// apply takes in the whole deltas that have been fetched. It needs no transaction.
func (t *table) apply() error {
	for {
		size, n := binary.Uvarint(t.partial)
		if n <= 0 || size > uint64(len(t.partial)-n) {
			t.partial = append([]byte(nil), t.partial...)
			return nil
		}
		if err := t.Apply(t.partial[n:][:size]); err != nil {
			return err
		}
		t.partial = t.partial[n:][size:]
	}
}

// extend appends a delta to the log, all of which has been read.
func (t *table) extend(b *bucket, delta []byte) error {
	index := t.offset / pieceSize
	tail, err := b.appendLong(nil, t.key, index, 1)
	if err != nil {
		return err
	}
	data := wire.Buffer(tail)
	data.Bytes(delta)
	t.offset = index*pieceSize + len(data)
	return b.putLong(t.key, index, data)
}

const (
	// packersBytes bounds the tables that ingest keeps in memory.
	packersBytes = 64 << 20
	// A partition is closed when one of its tables takes this much memory,
	// which bounds what a query has to load.
	fullTableBytes = 24 << 20
)

type packer struct {
	*symbols.Packer
	table *table
	used  uint64
}

type packerKey struct {
	partition int64
	table     id
}

// packers keeps the tables that were last added to.
type packers struct {
	open  map[packerKey]*packer
	clock uint64
}

func (c *packers) get(b *bucket, key packerKey) (*packer, error) {
	p := c.open[key]
	if p == nil {
		t := newTable(key.table)
		for more := true; more; {
			var err error
			if more, err = t.fetch(b); err == nil {
				err = t.apply()
			}
			if err != nil {
				return nil, err
			}
		}
		if c.open == nil {
			c.open = map[packerKey]*packer{}
		}
		p = &packer{Packer: symbols.NewPacker(t.Table), table: t}
		c.open[key] = p
	}
	c.clock++
	p.used = c.clock
	return p, nil
}

// trim forgets the tables of closed partitions, then others until the rest fit.
// Their deltas must have been written.
func (c *packers) trim(open func(partition int64) bool) {
	size := 0
	for key, p := range c.open {
		if open(key.partition) {
			size += p.Size()
		} else {
			delete(c.open, key)
		}
	}
	for size > packersBytes {
		key := c.victim()
		size -= c.open[key].Size()
		delete(c.open, key)
	}
}

// victim returns a table that has fallen out of use, or else any. Workloads are
// scraped in turn, so the least recently used is the very next to be needed.
func (c *packers) victim() (key packerKey) {
	for key = range c.open {
		if c.clock-c.open[key].used > 4*uint64(len(c.open)) {
			break
		}
	}
	return key
}
