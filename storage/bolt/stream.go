package bolt

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// id is a hash that stands for a stream or a table of symbols in keys.
type id uint64

func hashID(data []byte) id {
	sum := sha256.Sum256(data)
	return id(binary.BigEndian.Uint64(sum[:]))
}

func (i id) key(prefix byte) []byte { return binary.BigEndian.AppendUint64([]byte{prefix}, uint64(i)) }

// tableID names the symbols of the stream's workload. If two workloads' hashes
// were equal they would share a table, which does no harm.
func tableID(s codec.Stream) id { return hashID(s.SymbolsOwner().Encode()) }

// register returns the stream's ID in a partition, and lists it there if it is new.
func register(b *bucket, s codec.Stream) (id, error) {
	encoded := s.Encode()
	for i := hashID(encoded); ; i++ {
		switch known, err := b.get(i.key(streamPrefix)); {
		case err != nil:
			return 0, err
		case known == nil:
			return i, b.put(i.key(streamPrefix), encoded)
		case slices.Equal(known, encoded):
			return i, nil
		}
	}
}

type listedStream struct {
	codec.Stream
	id id
}

// streams lists those of a partition's streams that want selects.
func streams(b *bucket, want func(codec.Stream) bool) (list []listedStream, err error) {
	err = b.each([]byte{streamPrefix}, func(key, data []byte) error {
		s, err := codec.DecodeStream(data)
		if err != nil || len(key) != 9 {
			return wire.ErrMalformed
		}
		if want(s) {
			list = append(list, listedStream{s, id(binary.BigEndian.Uint64(key[1:]))})
		}
		return nil
	})
	return list, err
}

// importKey holds the span of the records that an import gave a time.
func importKey(sender string) []byte { return append([]byte{importPrefix}, sender...) }

func importSpan(b *bucket, sender string) (codec.Span, error) {
	s := codec.Never
	_, err := b.getInts(importKey(sender), &s.Start, &s.End)
	return s, err
}
