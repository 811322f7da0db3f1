// Package blob stores the server's own state, each value behind a format number.
package blob

import (
	"fmt"

	"github.com/churnctl/churnctl/storage"
)

const format = 1

// Store holds values that retention leaves alone.
type Store interface {
	PutBlob(collection, key string, value []byte) error
	Blob(collection, key string) ([]byte, error)
	DeleteBlob(collection, key string) error
	BlobKeys(collection string) ([]string, error)
}

// Put stores a value durably.
func Put(s Store, collection, key string, value []byte) error {
	return s.PutBlob(collection, key, append([]byte{format}, value...))
}

// Get returns a value, or storage.ErrNotFound.
func Get(s Store, collection, key string) ([]byte, error) {
	value, err := s.Blob(collection, key)
	switch {
	case err != nil:
		return nil, err
	case len(value) == 0 || value[0] < format:
		return nil, Damaged(collection, key)
	case value[0] > format:
		return nil, fmt.Errorf("the database has a newer format: its %s have format %d and this release reads %d; upgrade churn-server", collection, value[0], format)
	}
	return value[1:], nil
}

// Damaged is the error for a value that cannot be decoded.
func Damaged(collection, key string) error {
	return fmt.Errorf("%w: %s/%s cannot be decoded; restore a backup", storage.ErrDamaged, collection, key)
}
