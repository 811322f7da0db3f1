// Package blob stores the server's own state, each value behind a format number.
package blob

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/churnctl/churnctl/storage"
)

const format = 1

// Put stores a value durably.
func Put(s storage.Blobs, collection, key string, value []byte) error {
	return s.PutBlob(collection, key, append([]byte{format}, value...))
}

// Get returns a value, or storage.ErrNotFound.
func Get(s storage.Blobs, collection, key string) ([]byte, error) {
	value, err := s.Blob(collection, key)
	if err != nil {
		return nil, err
	}
	return unwrap(collection, key, value)
}

// All returns, by key, the values whose keys start with prefix.
func All(s storage.Blobs, collection, prefix string) (map[string][]byte, error) {
	values, err := s.BlobsWithPrefix(collection, prefix)
	if err != nil {
		return nil, err
	}
	for key, value := range values {
		if values[key], err = unwrap(collection, key, value); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Update is storage.Blobs.UpdateBlob.
func Update(s storage.Blobs, collection, key string, change func(old []byte) ([]byte, error)) error {
	return s.UpdateBlob(collection, key, func(value []byte) (_ []byte, err error) {
		if value != nil {
			if value, err = unwrap(collection, key, value); err != nil {
				return nil, err
			}
		}
		if value, err = change(value); value == nil || err != nil {
			return nil, err
		}
		return append([]byte{format}, value...), nil
	})
}

func unwrap(collection, key string, value []byte) ([]byte, error) {
	switch {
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

// ClusterKey starts the keys of one cluster, and of no other.
func ClusterKey(cluster string) string { return url.PathEscape(cluster) + "/" }

// ClusterOf undoes ClusterKey.
func ClusterOf(key string) (cluster string, ok bool) {
	escaped, _, found := strings.Cut(key, "/")
	cluster, err := url.PathUnescape(escaped)
	return cluster, found && err == nil
}

// Selecting returns the prefix for a request's cluster, where none means all.
func Selecting(cluster string) string {
	if cluster == "" {
		return ""
	}
	return ClusterKey(cluster)
}
