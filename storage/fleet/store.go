// Package fleet keeps records in an S3 bucket, and all else in PostgreSQL. Any
// number of servers share both, and agree through PostgreSQL's transactions.
//
// A batch becomes a segment for each of its clusters and hours. The segments of
// all batches that arrive together go into one object, and then, with their
// senders' positions, into the catalogue. That commit is what stores them.
// Compaction later swaps small segments for large ones in the same way.
//
// Three rules keep this right when a server dies or stalls at any point:
//
//   - An object has a row before it is written, and its key is never used again.
//   - A segment can refer only to an object that has a row.
//   - An object is deleted only after its row, and that only when no segment refers to it.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/churnctl/churnctl/storage"
)

// Options configures a Store.
type Options struct {
	// Bucket is s3://NAME/PREFIX. The AWS_* variables say how to reach it.
	Bucket string
	// Database is a postgres:// URL. The PG* variables fill in what it leaves out.
	Database string
	// MaxAge is how long records are kept at least. Zero means for ever.
	MaxAge time.Duration
	// Logger hears of upkeep that fails. Nil means silence.
	Logger *slog.Logger
	// NoUpkeep leaves compaction, retention and orphaned objects to other replicas.
	NoUpkeep bool
	// MustExist refuses a store that would have to be created or migrated.
	MustExist bool

	// Tests replace the clock and the pace.
	now  func() time.Time
	pace *pace
}

// pace holds the times that trade requests against delay.
type pace struct {
	// commit is the time between a replica's objects while no sender is behind.
	commit time.Duration
	// fresh is the age at which batches are compacted, and quiet the pause after which a series counts as whole.
	fresh, quiet time.Duration
	// claim is how long a replica has for a compaction.
	claim time.Duration
	// grace is how long an unused object is left for the writers, queries and backups that are under way.
	grace time.Duration
	// patience is how long the bucket may take over a small request before it is sent again.
	patience time.Duration
	// backoff is the longest pause before that.
	backoff time.Duration
}

var usualPace = pace{
	commit: 500 * time.Millisecond, fresh: 5 * time.Second, quiet: 10 * time.Minute, claim: 5 * time.Minute,
	grace: time.Hour, patience: 10 * time.Second, backoff: 3 * time.Second,
}

var _ storage.Store = (*Store)(nil)

// Store is one replica's connection to the fleet's store. It is safe for concurrent use.
type Store struct {
	blobs
	options Options
	db      *database
	bucket  *bucket
	heads   *heads
	// folder starts the keys of the objects that hold segments.
	folder string

	arrivals chan *arrival

	// open ends with Close.
	open    context.Context
	close   context.CancelFunc
	workers sync.WaitGroup
}

// Open connects, and creates or migrates the tables. The bucket and the database must exist.
func Open(ctx context.Context, o Options) (*Store, error) {
	if o.MaxAge < 0 {
		return nil, fmt.Errorf("%w: the retention time %s is negative", storage.ErrInvalid, o.MaxAge)
	}
	if o.now == nil {
		o.now = time.Now
	}
	o.Logger, o.pace = cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), cmp.Or(o.pace, &usualPace)
	b, err := openBucket(ctx, o.Bucket, o.pace)
	if err != nil {
		return nil, err
	}
	db, err := openDatabase(ctx, o.Database)
	if err != nil {
		return nil, err
	}
	s := &Store{blobs: blobs{db: db}, options: o, db: db, bucket: b, heads: newHeads(), arrivals: make(chan *arrival)}
	if o.MustExist {
		err = db.requireCurrent(ctx)
	} else {
		err = db.migrate(ctx, migrations)
	}
	if err == nil {
		err = s.pair(ctx)
	}
	if err != nil {
		db.pool.Close()
		return nil, err
	}
	s.open, s.close = context.WithCancel(context.Background())
	s.workers.Go(s.gather)
	if !o.NoUpkeep {
		s.workers.Go(s.keepUp)
	}
	return s, nil
}

// markerKey names the object that holds the store's ID.
const markerKey = "store"

// pair makes sure that the bucket and the database belong together.
func (s *Store) pair(ctx context.Context) error {
	var id string
	if err := s.db.row(ctx, `select id from store`, nil, &id); err != nil {
		return err
	}
	s.folder = id + "/"
	switch marker, err := s.bucket.get(ctx, markerKey, 0, 0); {
	case errors.Is(err, errNoObject):
		return s.takeBucket(ctx, id)
	case err != nil:
		return err
	case string(marker) != id:
		return fmt.Errorf("%s belongs to another database: pass that one, or an unused prefix", s.bucket)
	}
	return nil
}

// takeBucket asks the database first, so that of replicas that start together with different buckets only one succeeds.
func (s *Store) takeBucket(ctx context.Context, id string) error {
	refusal := fmt.Errorf("the database's records are not in %s: pass the bucket and prefix that it was first used with, or an empty database", s.bucket)
	if s.options.MustExist {
		return refusal
	}
	err := s.db.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		taken, err := tx.Exec(ctx, `update store set bucket = $1 where coalesce(bucket, $1) = $1 and not exists (select from segments)`, s.bucket.String())
		if err == nil && taken.RowsAffected() == 0 {
			return verdict{refusal}
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.bucket.put(ctx, markerKey, []byte(id))
}

// Backup is refused, since a fleet's store outgrows a file.
func (s *Store) Backup(io.Writer) error {
	return fmt.Errorf("%w: this server keeps its data in a bucket and PostgreSQL; back them up with pg_dump and then, within an hour, a copy of the bucket", storage.ErrInvalid)
}

// Close gives up the work under way. Other replicas finish it.
func (s *Store) Close() error {
	s.close()
	s.workers.Wait()
	s.db.pool.Close()
	return nil
}
