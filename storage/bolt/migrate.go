package bolt

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// upgrade migrates the file, if it is of format 1.
func (s *Store) upgrade() error {
	var old bool
	err := s.view(func(tx *bbolt.Tx) error {
		old = isFirstFormat(string(tx.Bucket([]byte(metaBucket)).Get([]byte(formatKey))))
		return nil
	})
	if err != nil || !old {
		return err
	}
	s.options.Logger.Info("migrating the database", "from", 1, "to", formatVersion)
	if err := s.update(migrate); err != nil {
		return fmt.Errorf("migrate the database to format %d: %w", formatVersion, err)
	}
	return nil
}

// migrate brings a database of format 1 to format 2, which has marks and derived values. It changes no
// record, and marks every minute that has some. That is one commit, so a kill leaves one format or the other.
func migrate(tx *bbolt.Tx) error {
	list, err := partitions(tx)
	if err != nil {
		return err
	}
	marks := map[storage.Mark]bool{}
	for _, p := range list {
		b := openBucket(tx, p.name())
		dated, err := streams(b, func(s codec.Stream) bool { return s.Timeless == "" })
		if err != nil {
			return err
		}
		for _, s := range dated {
			if err := noteMinutes(b, s, marks); err != nil {
				return err
			}
		}
	}
	if err := createBuckets(tx, derivedBuckets); err != nil {
		return err
	}
	// bbolt is slow to take many keys out of order in one transaction.
	inOrder := func(a, b storage.Mark) int { return bytes.Compare(markKey(a).bytes(), markKey(b).bytes()) }
	return cmp.Or(mark(tx, slices.SortedFunc(maps.Keys(marks), inOrder)), stampFormat(tx))
}

// noteMinutes adds the marks of a stream's records. Format 1's own rounds have analysed them.
func noteMinutes(b *bucket, s listedStream, marks map[storage.Mark]bool) error {
	const minute = int64(time.Minute)
	note := func(span codec.Span) {
		for m := range codec.PastMarks(s.Stream, span) {
			if markKey(m).check() == nil {
				marks[m] = true
			}
		}
	}
	marksAny := len(storage.TopicsOf(s.Signal.Name())) > 0 && s.Signal != codec.ProfileSignal
	for sc := newScan(s.id, codec.Always); marksAny && !sc.done; {
		blocks, err := sc.step(b)
		if err != nil {
			return err
		}
		for _, blk := range blocks {
			// Most blocks of a large database span less than a minute, and need not be opened.
			if blk.Start > 0 && blk.key.horizon-blk.Start < minute {
				note(codec.Span{Start: blk.Start, End: blk.key.horizon})
				continue
			}
			entries, err := blk.Entries()
			if err != nil {
				return err
			}
			for _, e := range entries {
				note(e.Span)
			}
		}
	}
	return nil
}
