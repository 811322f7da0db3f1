package bolt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"go.etcd.io/bbolt"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/bolt/internal/pages"
)

// Check verifies a database that is not in use, and changes nothing. The path
// is a data folder or a backup file. Beyond what Open verifies, it decodes
// every record, roll-up and blob.
func Check(path string) error {
	s, err := openReadOnly(path)
	if s == nil {
		return err
	}
	defer s.db.Close()
	keys, err := s.blobKeys(nil)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if _, err := s.blob(key); err != nil {
			return err
		}
	}
	discard := func(*churnv1.Record) error { return nil }
	if err := s.Query(context.Background(), &churnv1.QueryRequest{}, discard); err != nil {
		return err
	}
	return s.Query(context.Background(), &churnv1.QueryRequest{MergeNano: math.MaxInt64}, discard)
}

// openReadOnly verifies and opens a data folder or a backup file. It returns nil for a blank one.
func openReadOnly(path string) (*Store, error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		path = filepath.Join(path, FileName)
		info, err = os.Stat(path)
	}
	if err != nil {
		return nil, fmt.Errorf("find the database: %w", err)
	}
	if info.Size() == 0 {
		return nil, damaged(path, errEmpty)
	}
	if blank, err := verify(path); blank || err != nil {
		return nil, err
	}
	db, err := openBolt(path, &bbolt.Options{Timeout: lockTimeout, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	return &Store{path: path, db: db}, nil
}

// verify checks a file's pages, its format, its checksums and its totals. A
// blank file is one whose creation was interrupted before the first commit.
func verify(path string) (blank bool, err error) {
	// A read-only open takes a shared lock and looks at the meta pages alone.
	db, err := openBolt(path, &bbolt.Options{Timeout: lockTimeout, ReadOnly: true})
	if _, denied := errors.AsType[*fs.PathError](err); denied || errors.Is(err, errLocked) {
		return false, err
	} else if err != nil {
		return false, damaged(path, err)
	}
	defer db.Close()
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return false, err
	}
	a := audit{found: map[string]int64{}, stated: map[string]int64{blobsBucket: 0}}
	if err := pages.Walk(f, info.Size(), a.visit); err != nil {
		return false, damaged(path, err)
	}
	var buckets []string
	err = guard(path, func() error {
		return db.View(func(tx *bbolt.Tx) error {
			blank = tx.ID() <= 2 && len(a.found) == 0
			return tx.ForEach(func(name []byte, _ *bbolt.Bucket) error {
				buckets = append(buckets, string(name))
				return nil
			})
		})
	})
	if blank = blank && len(buckets) == 0; blank || err != nil {
		return blank, err
	}
	if err := checkFormat(path, a.format); err != nil {
		return false, err
	}
	if err := cmp.Or(a.err, a.compare(buckets)); err != nil {
		return false, damaged(path, err)
	}
	return false, nil
}

// audit holds each bucket's bytes against what the file says that they are.
// That finds lost values, which no checksum can.
type audit struct {
	format        string
	found, stated map[string]int64
	err           error
}

func (a *audit) visit(bucket, key, value []byte) {
	name := string(bucket)
	a.found[name] += int64(len(key) + len(value))
	if name == metaBucket && string(key) == formatKey {
		a.format = string(value)
		return
	}
	data, err := payload(key, value)
	switch {
	case err != nil:
	case name == partitionsBucket:
		var p *partition
		if p, err = decodePartition(key, data); err == nil {
			a.stated[p.name()] = p.bytes
		}
	case name == metaBucket:
		for counted, bytesKey := range bytesKeys {
			if string(key) == bytesKey {
				var total int64
				err = decodeInts(data, &total)
				a.stated[counted] = total
			}
		}
	}
	a.err = cmp.Or(a.err, err)
}

func (a *audit) compare(buckets []string) error {
	for _, name := range derivedBuckets {
		if _, stated := a.stated[name]; !stated && !isFirstFormat(a.format) {
			a.stated[name] = 0
		}
	}
	want := slices.Concat(fixedBuckets, slices.Collect(maps.Keys(a.stated)))
	slices.Sort(want)
	if !slices.Equal(buckets, slices.Compact(want)) {
		return errors.New("its buckets are not those that it lists")
	}
	for _, name := range buckets {
		if stated, ok := a.stated[name]; ok && stated != a.found[name] {
			return fmt.Errorf("bucket %s holds %d bytes of %d", name, a.found[name], stated)
		}
	}
	return nil
}
