package storage

import (
	"bytes"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/storage/internal/wire"
)

// PutBlob stores a value durably under a key of a collection. Retention never
// drops a blob; but blobs count toward Options.MaxBytes, and may take half of it.
func (s *Store) PutBlob(collection, key string, value []byte) error {
	if len(value) > maxValueBytes {
		return fmt.Errorf("%w: a blob has %d bytes, and the limit is %d", ErrInvalid, len(value), maxValueBytes)
	}
	var data wire.Buffer
	data.Len(len(value))
	return s.replaceBlob(collection, key, wire.Compress(data, value))
}

// DeleteBlob removes a value, if it is there.
func (s *Store) DeleteBlob(collection, key string) error { return s.replaceBlob(collection, key, nil) }

func (s *Store) replaceBlob(collection, key string, data []byte) error {
	k, err := blobKey(collection, key)
	if err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.write(func(tx *bolt.Tx) error {
		blobs, meta := openBucket(tx, blobsBucket), openBucket(tx, metaBucket)
		var total int64
		if _, err := meta.getInts([]byte(blobBytesKey), &total); err != nil {
			return err
		}
		if err := blobs.deleteLong(k); err != nil {
			return err
		}
		if err := blobs.putLong(k, 0, data); err != nil {
			return err
		}
		total += blobs.grown
		if limit := s.options.MaxBytes / 2; limit > 0 && blobs.grown > 0 && total > limit {
			return fmt.Errorf("%w: blobs would take %d bytes, over half of the size limit; delete some, or raise the limit", ErrFull, total)
		}
		return meta.putInts([]byte(blobBytesKey), total)
	})
}

// Blob returns a value, or ErrNotFound.
func (s *Store) Blob(collection, key string) ([]byte, error) {
	k, err := blobKey(collection, key)
	if err != nil {
		return nil, err
	}
	return s.blob(k)
}

func (s *Store) blob(key []byte) ([]byte, error) {
	var data []byte
	err := s.view(func(tx *bolt.Tx) (err error) {
		data, err = openBucket(tx, blobsBucket).getLong(key)
		return err
	})
	if err != nil {
		return nil, err
	}
	if data == nil {
		return nil, ErrNotFound
	}
	r := wire.NewReader(data)
	size := r.Uint()
	value, err := wire.Decompress(nil, r.Rest())
	if err == nil && uint64(len(value)) != size {
		err = wire.ErrMalformed
	}
	return value, explain(s.path, err)
}

// BlobKeys returns a collection's keys in order.
func (s *Store) BlobKeys(collection string) ([]string, error) {
	prefix := []byte(collection + "\x00")
	stored, err := s.blobKeys(prefix)
	var keys []string
	for _, k := range stored {
		keys = append(keys, string(k[len(prefix):len(k)-1]))
	}
	return keys, err
}

func (s *Store) blobKeys(prefix []byte) (keys [][]byte, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		c := openBucket(tx, blobsBucket).raw.Cursor()
		for k, _ := c.Seek(prefix); k != nil && bytes.HasPrefix(k, prefix); {
			k = bytes.Clone(k[:len(k)-pieceIndexSize])
			keys = append(keys, k)
			k, _ = c.Seek(pieceKey(k, 1<<31-1))
		}
		return nil
	})
	return keys, err
}

func blobKey(collection, key string) ([]byte, error) {
	k := []byte(collection + "\x00" + key + "\x00")
	if len(k) > maxNameBytes || bytes.Count(k, []byte{0}) != 2 {
		return nil, fmt.Errorf("%w: a blob's collection and key must have under %d bytes, none of them zero", ErrInvalid, maxNameBytes)
	}
	return k, nil
}
