package bolt

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/symbols"
)

// Export is a database that is not in use, opened to be copied. It changes nothing, and takes any format that Open does.
type Export struct{ s *Store }

// OpenExport verifies and opens a data folder or a backup file.
func OpenExport(path string) (*Export, error) {
	s, err := openReadOnly(path)
	if s == nil && err == nil {
		err = fmt.Errorf("%s holds nothing: its server never finished its first start", path)
	}
	return &Export{s}, err
}

// Close releases the file.
func (x *Export) Close() error { return x.s.db.Close() }

// Part is one cluster's records in one partition.
type Part struct {
	// Name stays the same while the partition grows, and in every backup of it. No other database has it.
	Name     string
	Cluster  string
	Imported bool
	// Kept is the moment from which its retention counts. It and Bytes rise as the partition grows.
	Kept, Bytes int64

	partition *partition
	streams   []listedStream
}

// Parts lists them, oldest first.
func (x *Export) Parts() (parts []Part, err error) {
	err = x.s.view(func(tx *bbolt.Tx) error {
		list, err := partitions(tx)
		if err != nil {
			return err
		}
		for _, p := range list {
			all, err := streams(openBucket(tx, p.name()), func(codec.Stream) bool { return true })
			if err != nil {
				return err
			}
			slices.SortFunc(all, byWorkload)
			for i, s := range all {
				if i == 0 || s.Cluster != all[i-1].Cluster {
					name := fmt.Sprintf("%d/%d/%q", p.id, p.kept.Start, s.Cluster)
					parts = append(parts, Part{Name: name, Cluster: s.Cluster, Imported: p.imported(), Kept: p.kept.End, Bytes: p.bytes, partition: p})
				}
				last := &parts[len(parts)-1]
				last.streams = append(last.streams, s)
			}
		}
		return nil
	})
	return parts, err
}

// Entries visits a part's entries, hour by hour of their starts. A packed profile is for the table that comes with it.
func (x *Export) Entries(ctx context.Context, p Part, visit func(codec.Stream, codec.Entry, *symbols.Table) error) error {
	q := &query{Store: x.s, ctx: ctx}
	hours, err := q.blocksByHour(p)
	if err != nil {
		return err
	}
	for _, hour := range slices.Sorted(maps.Keys(hours)) {
		for _, at := range hours[hour] {
			var entries []codec.Entry
			err := q.read(p.partition, func(b *bucket) error {
				blk, err := readBlock(b, at.key)
				if err == nil {
					entries, err = blk.Entries()
				}
				return err
			})
			var table *symbols.Table
			if err == nil && at.stream.Signal == codec.ProfileSignal {
				err = q.loadTable(p.partition, tableID(*at.stream))
				table = q.table.Table
			}
			for i := 0; i < len(entries) && err == nil; i++ {
				if hourOf(entries[i]) == hour {
					err = visit(*at.stream, entries[i], table)
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func hourOf(e codec.Entry) int64 { return e.Start / int64(time.Hour) }

type placedBlock struct {
	stream *codec.Stream
	key    blockKey
}

func (q *query) blocksByHour(p Part) (map[int64][]placedBlock, error) {
	hours := map[int64][]placedBlock{}
	for _, s := range p.streams {
		for sc := newScan(s.id, codec.Always); !sc.done; {
			err := q.read(p.partition, func(b *bucket) error {
				blocks, err := sc.step(b)
				for i := 0; i < len(blocks) && err == nil; i++ {
					var entries []codec.Entry
					entries, err = blocks[i].Entries()
					at := placedBlock{&s.Stream, blocks[i].key}
					for _, e := range entries {
						if known := hours[hourOf(e)]; len(known) == 0 || known[len(known)-1] != at {
							hours[hourOf(e)] = append(known, at)
						}
					}
				}
				return err
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return hours, nil
}

// Position is how far a sender has come.
type Position struct {
	Sender   string
	Sequence uint64
	// Kept is the moment from which its retention counts.
	Kept int64
	// Timed spans the records that it gave a time, if it is an import.
	Timed codec.Span
}

// Positions lists them.
func (x *Export) Positions() (positions []Position, err error) {
	err = x.s.view(func(tx *bbolt.Tx) error {
		list, err := partitions(tx)
		if err != nil {
			return err
		}
		return openBucket(tx, sendersBucket).each(nil, func(sender, data []byte) error {
			var sequence, last int64
			if err := decodeInts(data, &sequence, &last); err != nil {
				return err
			}
			at := Position{Sender: string(sender), Sequence: uint64(sequence), Timed: codec.Never}
			for _, p := range list {
				timed, err := importSpan(openBucket(tx, p.name()), at.Sender)
				if err != nil {
					return err
				}
				if at.Timed = at.Timed.Union(timed); p.id == last {
					at.Kept = p.kept.End
				}
			}
			positions = append(positions, at)
			return nil
		})
	})
	return positions, err
}

// Blobs visits them all.
func (x *Export) Blobs(visit func(collection, key string, value []byte) error) error {
	keys, err := x.s.blobKeys(nil)
	for i := 0; i < len(keys) && err == nil; i++ {
		var value []byte
		if value, err = x.s.blob(keys[i]); err == nil {
			collection, key, _ := bytes.Cut(keys[i][:len(keys[i])-1], []byte{0})
			err = visit(string(collection), string(key), value)
		}
	}
	return err
}
