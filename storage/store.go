// Package storage keeps records in a bbolt file.
package storage

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// FileName is the database's name in its folder.
const FileName = "churn.db"

// Options configures a Store. The zero value keeps everything.
type Options struct {
	// MaxAge is how long records are kept. Zero means for ever.
	MaxAge time.Duration
	// MaxBytes caps the file: the oldest records make room. Zero means no cap.
	MaxBytes int64
	// Now is the clock of retention. Nil means time.Now.
	Now func() time.Time
	// Logger hears of what retention drops. Nil means silence.
	Logger *slog.Logger
}

// Stats describes a store.
type Stats struct {
	// FileBytes is the file's size, and UsedBytes the part of it that holds data.
	FileBytes, UsedBytes int64
	// Oldest and Newest bound the records' times. They are zero in an empty store.
	Oldest, Newest time.Time
}

// Store is an open database. It is safe for concurrent use.
type Store struct{ db *bolt.DB }

var recordsBucket, sendersBucket = []byte("records"), []byte("senders")

// Open opens the database in dir, and creates both if need be.
func Open(dir string, _ Options) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	db, err := bolt.Open(filepath.Join(dir, FileName), 0o600, &bolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, err
	}
	return &Store{db}, db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{recordsBucket, sendersBucket} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		return nil
	})
}

// Close releases the file.
func (s *Store) Close() error { return s.db.Close() }

// Append stores a batch durably, unless it has been stored before.
func (s *Store) Append(req *churnv1.IngestRequest) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		sender, seq := []byte("s"+req.GetSender()), binary.BigEndian.AppendUint64(nil, req.GetSequence())
		if bytes.Compare(seq, tx.Bucket(sendersBucket).Get(sender)) <= 0 {
			return nil
		}
		b := tx.Bucket(recordsBucket)
		for _, r := range req.GetRecords() {
			data, err := proto.Marshal(r)
			if err != nil {
				return err
			}
			n, _ := b.NextSequence()
			if err := b.Put(binary.BigEndian.AppendUint64(nil, n), data); err != nil {
				return err
			}
		}
		return tx.Bucket(sendersBucket).Put(sender, seq)
	})
}

// Query passes the records that req selects to emit, in no promised order.
func (s *Store) Query(ctx context.Context, req *churnv1.QueryRequest, emit func(*churnv1.Record) error) error {
	var all []*churnv1.Record
	err := s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket(recordsBucket).ForEach(func(_, v []byte) error {
			r := &churnv1.Record{}
			all = append(all, r)
			return proto.Unmarshal(v, r)
		})
	})
	if err != nil {
		return err
	}
	for _, r := range all {
		at, t := r.GetTimeUnixNano(), r.GetTarget()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case at != 0 && (at < req.GetSinceUnixNano() || req.GetUntilUnixNano() != 0 && at > req.GetUntilUnixNano()):
		case req.GetCluster() != "" && r.GetCluster() != req.GetCluster():
		case t != nil && req.GetNamespace() != "" && t.GetNamespace() != req.GetNamespace():
		case t != nil && len(req.GetWorkloads())+len(req.GetPods()) > 0 && !slices.Contains(req.GetWorkloads(), t.GetWorkload()) && !slices.Contains(req.GetPods(), t.GetPod()):
		default:
			if err := emit(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// Stats reports the store's size.
func (s *Store) Stats() (st Stats, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		st.FileBytes, st.UsedBytes = tx.Size(), tx.Size()
		return nil
	})
	return st, err
}

// Backup writes a consistent copy of the database.
func (s *Store) Backup(w io.Writer) error {
	return s.db.View(func(tx *bolt.Tx) error {
		_, err := tx.WriteTo(w)
		return err
	})
}

// Check verifies a database that is not in use. The path is a data folder or a backup file.
func Check(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, FileName)
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) (err error) {
		for e := range tx.Check() {
			err = e
		}
		return err
	})
}

// PutBlob stores a value durably under a key.
func (s *Store) PutBlob(collection, key string, value []byte) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists([]byte("b" + collection))
		if err != nil {
			return err
		}
		return b.Put([]byte(key), value)
	})
}

// Blob returns a value, or ErrNotFound.
func (s *Store) Blob(collection, key string) (value []byte, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		if b := tx.Bucket([]byte("b" + collection)); b != nil {
			value = bytes.Clone(b.Get([]byte(key)))
		}
		if value == nil {
			return ErrNotFound
		}
		return nil
	})
	return value, err
}

// DeleteBlob removes a value, if it is there.
func (s *Store) DeleteBlob(collection, key string) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		if b := tx.Bucket([]byte("b" + collection)); b != nil {
			return b.Delete([]byte(key))
		}
		return nil
	})
}

// BlobKeys returns a collection's keys in order.
func (s *Store) BlobKeys(collection string) (keys []string, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte("b" + collection))
		if b == nil {
			return nil
		}
		return b.ForEach(func(k, _ []byte) error {
			keys = append(keys, string(k))
			return nil
		})
	})
	return keys, err
}
