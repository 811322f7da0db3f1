package bolt

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// longestMark is the longest period that a mark stands for.
const longestMark = int64(time.Hour)

func markKey(m storage.Mark) timedKey { return timedKey{string(m.Topic), m.Cluster, m.Start} }

func setMarks(b *bucket, marks []storage.Mark) error {
	for _, m := range marks {
		version, err := b.raw.NextSequence()
		if err := cmp.Or(err, markKey(m).check()); err != nil {
			return err
		}
		if err := b.putInts(markKey(m).bytes(), int64(version)); err != nil {
			return err
		}
	}
	return nil
}

func mark(tx *bbolt.Tx, marks []storage.Mark) error {
	b := openBucket(tx, marksBucket)
	return cmp.Or(setMarks(b, marks), countBytes(tx, marksBucket, b))
}

// Marks implements [storage.Derivations].
func (s *Store) Marks(ctx context.Context, topic storage.Topic, clusters ...string) (marks []storage.Mark, err error) {
	var prefix wire.Buffer
	prefix.Bytes([]byte(topic))
	if len(clusters) == 1 {
		prefix.Bytes([]byte(clusters[0]))
	}
	err = s.view(func(tx *bbolt.Tx) error {
		return openBucket(tx, marksBucket).each(prefix, func(raw, data []byte) error {
			var version int64
			key, _, err := parseTimedKey(raw)
			err = cmp.Or(err, decodeInts(data, &version))
			if len(clusters) == 0 || slices.Contains(clusters, key.cluster) {
				marks = append(marks, storage.Mark{Topic: topic, Cluster: key.cluster, Start: key.start, Version: uint64(version)})
			}
			return err
		})
	})
	slices.SortStableFunc(marks, func(a, b storage.Mark) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return marks, cmp.Or(err, ctx.Err())
}
