package bolt

import (
	"bytes"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// blobs implements [storage.Blobs]. They count toward Options.MaxBytes, and may take half of it.
type blobs struct {
	store *Store
	// fence, if there is one, must be held for a write.
	fence *storage.Lease
}

func (b blobs) PutBlob(collection, key string, value []byte) error {
	data, err := codec.EncodeBlob(value)
	if err != nil {
		return err
	}
	return b.replace(collection, key, func([]byte) ([]byte, error) { return data, nil })
}

func (b blobs) DeleteBlob(collection, key string) error {
	return b.replace(collection, key, func([]byte) ([]byte, error) { return nil, nil })
}

func (b blobs) UpdateBlob(collection, key string, change func([]byte) ([]byte, error)) error {
	return b.replace(collection, key, func(k []byte) ([]byte, error) {
		value, err := b.store.blob(k)
		if err == nil || errors.Is(err, storage.ErrNotFound) {
			value, err = change(value)
		}
		if value == nil || err != nil {
			return nil, err
		}
		return codec.EncodeBlob(value)
	})
}

// replace stores what next returns, which runs while nothing else can write.
func (b blobs) replace(collection, key string, next func(k []byte) ([]byte, error)) error {
	k, err := blobKey(collection, key)
	if err != nil {
		return err
	}
	s := b.store
	s.writing.Lock()
	defer s.writing.Unlock()
	if b.fence != nil && !s.holds(*b.fence) {
		return storage.ErrNotHolder
	}
	data, err := next(k)
	if err != nil {
		return err
	}
	return s.write(func(tx *bbolt.Tx) error {
		blobs := openBucket(tx, blobsBucket)
		if err := blobs.deleteLong(k); err != nil {
			return err
		}
		if err := blobs.putLong(k, 0, data); err != nil {
			return err
		}
		total, err := addBytes(tx, blobsBucket, blobs.grown)
		if limit := s.options.MaxBytes / 2; limit > 0 && blobs.grown > 0 && total > limit {
			return fmt.Errorf("%w: blobs would take %d bytes, over half of the size limit; delete some, or raise the limit", storage.ErrFull, total)
		}
		return err
	})
}

func (b blobs) Blob(collection, key string) ([]byte, error) {
	k, err := blobKey(collection, key)
	if err != nil {
		return nil, err
	}
	return b.store.blob(k)
}

func (s *Store) blob(key []byte) ([]byte, error) {
	var data []byte
	err := s.view(func(tx *bbolt.Tx) (err error) {
		data, err = openBucket(tx, blobsBucket).getLong(key)
		return err
	})
	if err != nil {
		return nil, err
	}
	if data == nil {
		return nil, storage.ErrNotFound
	}
	value, err := codec.DecodeBlob(data)
	return value, explain(s.path, err)
}

func (b blobs) BlobKeys(collection string) ([]string, error) {
	prefix := []byte(collection + "\x00")
	stored, err := b.store.blobKeys(prefix)
	var keys []string
	for _, k := range stored {
		keys = append(keys, string(k[len(prefix):len(k)-1]))
	}
	return keys, err
}

func (b blobs) BlobsWithPrefix(collection, prefix string) (map[string][]byte, error) {
	keys, err := b.store.blobKeys([]byte(collection + "\x00" + prefix))
	if err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	for _, k := range keys {
		if value, err := b.store.blob(k); err == nil {
			values[string(k[len(collection)+1:len(k)-1])] = value
		} else if !errors.Is(err, storage.ErrNotFound) {
			return nil, err
		}
	}
	return values, nil
}

func (s *Store) blobKeys(prefix []byte) (keys [][]byte, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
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
	return []byte(collection + "\x00" + key + "\x00"), codec.CheckBlobKey(collection, key)
}
