package bolt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/storage/internal/wire"
)

// bucket is a bbolt bucket whose values end in a checksum. What it returns is
// valid only inside the transaction, unless it is appended to the caller's slice.
type bucket struct {
	raw *bbolt.Bucket
	// grown is the change in the bytes of keys and values.
	grown int64
}

// openBucket returns nil if there is no such bucket.
func openBucket(tx *bbolt.Tx, name string) *bucket {
	b := tx.Bucket([]byte(name))
	if b == nil {
		return nil
	}
	// Keys come in ascending runs, so a page that is split is seldom added to.
	b.FillPercent = 1
	return &bucket{raw: b}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, payload []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, payload)
}

func payload(key, value []byte) ([]byte, error) {
	n := len(value) - crc32.Size
	if n < 0 || binary.BigEndian.Uint32(value[n:]) != checksum(key, value[:n]) {
		return nil, fmt.Errorf("%w: the value at key %.32x fails its checksum", wire.ErrMalformed, key)
	}
	return value[:n:n], nil
}

// get returns nil if there is no such key.
func (b *bucket) get(key []byte) ([]byte, error) {
	value := b.raw.Get(key)
	if value == nil {
		return nil, nil
	}
	return payload(key, value)
}

func (b *bucket) put(key, data []byte) error {
	b.discount(key)
	value := binary.BigEndian.AppendUint32(append(make([]byte, 0, len(data)+crc32.Size), data...), checksum(key, data))
	b.grown += int64(len(key) + len(value))
	return b.raw.Put(key, value)
}

func (b *bucket) delete(key []byte) error {
	b.discount(key)
	return b.raw.Delete(key)
}

func (b *bucket) discount(key []byte) {
	if old := b.raw.Get(key); old != nil {
		b.grown -= int64(len(key) + len(old))
	}
}

// each visits the keys that have a prefix, in order. fn must not write to the bucket.
func (b *bucket) each(prefix []byte, fn func(key, data []byte) error) error {
	c := b.raw.Cursor()
	for key, value := c.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, value = c.Next() {
		data, err := payload(key, value)
		if err == nil {
			err = fn(key, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// getInts reads a value that is a list of numbers, and reports whether it is there.
func (b *bucket) getInts(key []byte, into ...*int64) (bool, error) {
	data, err := b.get(key)
	if data == nil {
		return false, err
	}
	return true, decodeInts(data, into...)
}

func decodeInts(data []byte, into ...*int64) error {
	r := wire.NewReader(data)
	for _, v := range into {
		*v = r.Int()
	}
	return r.Err()
}

func (b *bucket) putInts(key []byte, values ...int64) error {
	var data wire.Buffer
	for _, v := range values {
		data.Int(v)
	}
	return b.put(key, data)
}

// A long value is cut into pieces, of which two fill a page. bbolt would give
// it a run of adjacent pages: part of the last is wasted, and a file at its cap
// may have many free pages and no such run.
const (
	pieceSize      = 1992
	pieceIndexSize = 4
)

func pieceKey(key []byte, index int) []byte {
	return binary.BigEndian.AppendUint32(slices.Clip(key), uint32(index))
}

// putLong writes data as the pieces from index on.
func (b *bucket) putLong(key []byte, index int, data []byte) error {
	for piece := range slices.Chunk(data, pieceSize) {
		if err := b.put(pieceKey(key, index), piece); err != nil {
			return err
		}
		index++
	}
	return nil
}

// appendLong appends to dst up to limit pieces, from index on.
func (b *bucket) appendLong(dst, key []byte, index, limit int) ([]byte, error) {
	c := b.raw.Cursor()
	k, value := c.Seek(pieceKey(key, index))
	for ; limit > 0 && len(k) == len(key)+pieceIndexSize && bytes.HasPrefix(k, key); limit-- {
		data, err := payload(k, value)
		if err != nil {
			return nil, err
		}
		if binary.BigEndian.Uint32(k[len(key):]) != uint32(index) {
			return nil, fmt.Errorf("%w: the value at key %.32x lacks a piece", wire.ErrMalformed, key)
		}
		dst, index = append(dst, data...), index+1
		k, value = c.Next()
	}
	return dst, nil
}

// getLong returns a copy of a long value, or nil.
func (b *bucket) getLong(key []byte) ([]byte, error) { return b.appendLong(nil, key, 0, 1<<30) }

func (b *bucket) deleteLong(key []byte) error {
	for index := 0; b.raw.Get(pieceKey(key, index)) != nil; index++ {
		if err := b.delete(pieceKey(key, index)); err != nil {
			return err
		}
	}
	return nil
}

// deleteAll removes the keys that have a prefix.
func (b *bucket) deleteAll(prefix []byte) error {
	var keys [][]byte
	c := b.raw.Cursor()
	for key, _ := c.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = c.Next() {
		keys = append(keys, bytes.Clone(key))
	}
	for _, key := range keys {
		if err := b.delete(key); err != nil {
			return err
		}
	}
	return nil
}
