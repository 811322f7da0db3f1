package bolt

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/storage"
)

// FileName is the database's name in its folder.
const FileName = "churn.db"

// creatingSuffix names an empty file that lies beside the database until its first commit.
const creatingSuffix = ".creating"

// Options configures a Store. The zero value keeps everything.
type Options struct {
	// MaxAge is how long records are kept at least. Zero means for ever.
	MaxAge time.Duration
	// MaxBytes caps the file: the oldest records make room. Zero means no cap.
	MaxBytes int64
	// Logger hears of what retention drops. Nil means silence.
	Logger *slog.Logger

	// Tests replace the clock.
	now func() time.Time
}

var _ storage.Store = (*Store)(nil)

// Store is an open database. It is safe for concurrent use.
type Store struct {
	blobs
	options Options
	path    string
	db      *bbolt.DB

	// writing is held for each write, and guards ingester, backups, leases and full.
	writing   sync.Mutex
	ingester  ingester
	backups   map[*io.PipeWriter]struct{}
	leases    map[string]tenure
	lastToken int64
	// full is the disk's last refusal, which stands for every write until a time.
	full struct {
		err   error
		until time.Time
	}
	// reading is shared by read transactions, so that a writer can wait them out.
	reading sync.RWMutex

	queue queue

	stop    func()
	sweeper sync.WaitGroup
}

const (
	pageSize    = 4096
	lockTimeout = time.Second
	// growth is how much the file grows at a time.
	growth = 64 << 10
	// A commit that finds the disk full is followed by a pause of fullPause times its length.
	fullPause    = 10
	maxFullPause = time.Minute
)

// Open opens the database in dir, and creates both if need be. It first reads
// the whole file to verify its structure and its checksums.
func Open(dir string, options Options) (*Store, error) {
	if options.MaxAge < 0 {
		return nil, fmt.Errorf("%w: the retention time %s is negative", storage.ErrInvalid, options.MaxAge)
	}
	if options.MaxBytes != 0 && options.MaxBytes < minMaxBytes {
		return nil, fmt.Errorf("%w: the size limit is %d bytes, and must be at least 1 MiB", storage.ErrInvalid, options.MaxBytes)
	}
	if options.now == nil {
		options.now = time.Now
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	s := &Store{options: options, path: filepath.Join(dir, FileName), backups: map[*io.PipeWriter]struct{}{}, leases: map[string]tenure{}}
	s.blobs = blobs{store: s}
	if err := s.open(); err != nil {
		return nil, err
	}
	if err := s.applyLimits(); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	stop := make(chan struct{})
	s.stop = sync.OnceFunc(func() { close(stop) })
	s.sweeper.Go(func() { s.sweep(stop) })
	return s, nil
}

func (s *Store) open() error {
	blank, err := s.inspect()
	if err != nil {
		return err
	}
	db, err := openBolt(s.path, s.boltOptions())
	if err != nil {
		return err
	}
	s.db, db.AllocSize = db, growth
	if blank {
		if err := errors.Join(s.update(initialize), syncDir(filepath.Dir(s.path))); err != nil {
			return errors.Join(err, db.Close())
		}
	}
	if err := s.upgrade(); err != nil {
		return errors.Join(err, db.Close())
	}
	if err := os.RemoveAll(s.path + creatingSuffix); err != nil {
		return errors.Join(err, db.Close())
	}
	return nil
}

// inspect verifies the file, and tells whether it has yet to be initialised.
// An empty file has lost its content, unless a mark says that it never had any.
func (s *Store) inspect() (blank bool, err error) {
	mark := s.path + creatingSuffix
	info, err := os.Stat(s.path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		if err := errors.Join(os.WriteFile(mark, nil, 0o600), syncDir(filepath.Dir(mark))); err != nil {
			return false, explain(s.path, err)
		}
		return true, nil
	case err != nil:
		return false, err
	case info.Size() > 0:
		return verify(s.path)
	}
	if _, err := os.Stat(mark); err != nil {
		return false, damaged(s.path, errEmpty)
	}
	return true, nil
}

func (s *Store) boltOptions() *bbolt.Options {
	// A stored list of free pages would be rewritten by every commit, and retention makes it long.
	o := &bbolt.Options{Timeout: lockTimeout, PageSize: pageSize, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType}
	// A mapping that must grow waits for every reader. On Windows, it takes its size on disk.
	if runtime.GOOS != "windows" && strconv.IntSize == 64 {
		o.InitialMmapSize = int(min(max(s.options.MaxBytes, 16<<30), 1<<40))
	}
	return o
}

func openBolt(path string, options *bbolt.Options) (*bbolt.DB, error) {
	info, err := os.Stat(path)
	fresh := errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == 0
	db, err := bbolt.Open(path, 0o600, options)
	if fresh && outOfSpace(err) {
		// The half-written first pages would be taken for damage at the next start.
		err = errors.Join(err, os.Truncate(path, 0))
	}
	return db, explain(path, err)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Close ends backups, waits for the transactions under way and releases the file.
func (s *Store) Close() error {
	s.stop()
	s.sweeper.Wait()
	s.writing.Lock()
	defer s.writing.Unlock()
	s.endBackups(errors.New("the database was closed"))
	s.ingester = ingester{}
	return s.db.Close()
}

// view runs a short read transaction.
func (s *Store) view(fn func(*bbolt.Tx) error) error {
	s.reading.RLock()
	defer s.reading.RUnlock()
	return guard(s.path, func() error { return s.db.View(fn) })
}

// update runs a write transaction. The caller holds s.writing.
func (s *Store) update(fn func(*bbolt.Tx) error) error {
	if s.options.now().Before(s.full.until) {
		return s.full.err
	}
	// After a panic, bbolt's own Update would scan the file in a goroutine that guard cannot reach.
	return guard(s.path, func() error {
		tx, err := s.db.Begin(true)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // It fails only after a commit.
		if err := fn(tx); err != nil {
			return err
		}
		start := s.options.now()
		if err = tx.Commit(); outOfSpace(err) {
			// bbolt has just walked the whole file to find its free pages again, and every agent is about to retry.
			end := s.options.now()
			s.full.err, s.full.until = explain(s.path, err), end.Add(min(fullPause*end.Sub(start), maxFullPause))
		}
		return err
	})
}

// guard turns into an error the panics with which bbolt meets a file that was damaged while it was open.
func guard(path string, fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, fmt.Errorf("%v", cause))
		}
	}()
	return explain(path, fn())
}
