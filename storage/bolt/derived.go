package bolt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// derivedPiece leaves room in a page for two pieces with their keys, which hold names.
const derivedPiece = 1880

// timedKey starts the keys of marks and derived values, which so come in order of time within a name and a cluster.
type timedKey struct {
	// name is a topic or a kind.
	name, cluster string
	start         int64
}

func (k timedKey) prefix() []byte {
	var key wire.Buffer
	key.Bytes([]byte(k.name))
	key.Bytes([]byte(k.cluster))
	return key
}

func (k timedKey) bytes() []byte {
	return binary.BigEndian.AppendUint64(k.prefix(), uint64(k.start)^1<<63)
}

func (k timedKey) check() error { return codec.CheckName("a cluster's name", k.cluster) }

func parseTimedKey(key []byte) (k timedKey, rest []byte, err error) {
	r := wire.NewReader(key)
	k.name, k.cluster = string(r.Bytes()), string(r.Bytes())
	if rest = r.Rest(); r.Err() != nil || len(rest) < 8 {
		return k, nil, wire.ErrMalformed
	}
	k.start = int64(binary.BigEndian.Uint64(rest) ^ 1<<63)
	return k, rest[8:], nil
}

// partKey is the key of one part of a derived value.
type partKey struct {
	timedKey
	length int64
	part   string
}

func (k partKey) bytes() []byte {
	key := wire.Buffer(k.timedKey.bytes())
	key.Int(k.length)
	key.Bytes([]byte(k.part))
	return key
}

// parsePartKey takes the key of a piece.
func parsePartKey(key []byte) (partKey, error) {
	timed, rest, err := parseTimedKey(key)
	r := wire.NewReader(rest)
	k := partKey{timed, r.Int(), string(r.Bytes())}
	return k, cmp.Or(err, r.Err())
}

// Settle implements [storage.Derivations].
func (s *Store) Settle(ctx context.Context, settlements ...storage.Settlement) error {
	if err := ctx.Err(); err != nil || len(settlements) == 0 {
		return err
	}
	// Compressing comes first, so that it does not hold up ingest.
	packed := make([]map[partKey][]byte, len(settlements))
	for i, st := range settlements {
		packed[i] = map[partKey][]byte{}
		for _, d := range st.Put {
			for part, value := range d.Parts {
				key := partKey{timedKey{d.Kind, d.Cluster, d.Start}, d.End - d.Start, part}
				data, err := codec.EncodeBlob(value)
				if err := cmp.Or(err, codec.CheckName("a summary's key", part), key.check()); err != nil {
					return err
				}
				packed[i][key] = data
			}
		}
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.write(func(tx *bbolt.Tx) error {
		marks, derived := openBucket(tx, marksBucket), openBucket(tx, derivedBucket)
		for i, st := range settlements {
			if err := settle(marks, derived, st, packed[i]); err != nil {
				return err
			}
		}
		return cmp.Or(s.options.checkWrite("a summary", derived.grown), countBytes(tx, marksBucket, marks), countBytes(tx, derivedBucket, derived))
	})
}

func settle(marks, derived *bucket, st storage.Settlement, packed map[partKey][]byte) error {
	var version int64
	done := markKey(st.Done).bytes()
	if found, err := marks.getInts(done, &version); !found || err != nil {
		return err
	}
	if uint64(version) == st.Done.Version {
		if err := marks.delete(done); err != nil {
			return err
		}
	}
	for _, d := range st.Put {
		if err := derived.deleteAll(timedKey{d.Kind, d.Cluster, d.Start}.bytes()); err != nil {
			return err
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(packed), func(a, b partKey) int { return bytes.Compare(a.bytes(), b.bytes()) }) {
		for i, piece := range slices.Collect(slices.Chunk(packed[key], derivedPiece)) {
			if err := derived.put(pieceKey(key.bytes(), i), piece); err != nil {
				return err
			}
		}
	}
	return setMarks(marks, st.Next)
}

// Derived implements [storage.Derivations].
func (s *Store) Derived(ctx context.Context, q storage.DerivedQuery, emit func(int64, string, []byte) error) error {
	for next := (timedKey{q.Kind, q.Cluster, q.Since}); ctx.Err() == nil; next.start++ {
		keys, err := s.nextParts(next)
		if err != nil || len(keys) == 0 || keys[0].start >= q.Until {
			return err
		}
		next.start = keys[0].start
		keys = slices.DeleteFunc(keys, func(k partKey) bool { return q.Part != nil && !q.Part(k.part) })
		// One transaction reads them, so that they are of one version.
		values := make([][]byte, len(keys))
		err = s.view(func(tx *bbolt.Tx) (err error) {
			for i := 0; i < len(keys) && err == nil; i++ {
				values[i], err = openBucket(tx, derivedBucket).getLong(keys[i].bytes())
			}
			return err
		})
		if err != nil {
			return err
		}
		for i, key := range keys {
			if values[i] == nil {
				continue
			}
			value, err := codec.DecodeBlob(values[i])
			if err != nil {
				return explain(s.path, err)
			}
			if err := emit(key.start, key.part, value); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// nextParts lists, in order, the parts of the first value that starts at from or later.
func (s *Store) nextParts(from timedKey) (keys []partKey, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		c := openBucket(tx, derivedBucket).raw.Cursor()
		for raw, _ := c.Seek(from.bytes()); bytes.HasPrefix(raw, from.prefix()); {
			key, err := parsePartKey(raw)
			if err != nil || len(keys) > 0 && key.start != keys[0].start {
				return err
			}
			keys = append(keys, key)
			raw, _ = c.Seek(pieceKey(key.bytes(), 1<<31-1))
		}
		return nil
	})
	slices.SortFunc(keys, func(a, b partKey) int { return cmp.Compare(a.part, b.part) })
	return keys, err
}

// dropOrphans removes the derived values and the marks of the times of which no partition has records.
func dropOrphans(tx *bbolt.Tx) error {
	list, err := partitions(tx)
	if err != nil {
		return err
	}
	for _, name := range []string{derivedBucket, marksBucket} {
		b := openBucket(tx, name)
		var orphans []timedKey
		c := b.raw.Cursor()
		for raw, _ := c.First(); raw != nil; {
			key, rest, err := parseTimedKey(raw)
			if err != nil {
				return err
			}
			length := longestMark
			if name == derivedBucket {
				length = wire.NewReader(rest).Int()
			}
			when := codec.Span{Start: key.start, End: key.start + length - 1}
			if !slices.ContainsFunc(list, func(p *partition) bool { return p.times.Overlaps(when) }) {
				orphans = append(orphans, key)
			}
			key.start++
			raw, _ = c.Seek(key.bytes())
		}
		for _, key := range orphans {
			if err := b.deleteAll(key.bytes()); err != nil {
				return err
			}
		}
		if err := countBytes(tx, name, b); err != nil {
			return err
		}
	}
	return nil
}
