package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/churnctl/churnctl/storage"
)

const (
	upkeepPeriod = 10 * time.Second
	// expireSegments go in one transaction.
	expireSegments = 5000
)

// keepUp does this replica's share of the upkeep.
func (s *Store) keepUp() {
	ticker := time.NewTicker(upkeepPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-s.open.Done():
			return
		case <-ticker.C:
		}
		err := errors.Join(
			s.compact(s.open),
			s.inTurn("expire", time.Minute, s.expireByDatabaseClock),
			s.inTurn("sweep", 5*time.Minute, s.sweep),
			s.inTurn("list", 6*time.Hour, s.sweepUnlisted),
		)
		if err != nil && s.open.Err() == nil {
			s.options.Logger.Error("the store's upkeep failed, and will be tried again", "error", err)
		}
	}
}

// inTurn runs a task unless any replica has started it within a period. It does no harm if two run it.
func (s *Store) inTurn(task string, period time.Duration, run func(context.Context) error) error {
	lease, err := s.Acquire("upkeep/"+task, rand.Text(), period)
	if errors.Is(err, storage.ErrNotHolder) {
		return nil
	} else if err != nil {
		return err
	}
	if err := run(s.open); err != nil {
		return errors.Join(err, s.Release(lease))
	}
	return nil
}

// expireByDatabaseClock keeps a replica whose clock is far ahead from dropping everything.
func (s *Store) expireByDatabaseClock(ctx context.Context) error {
	var now time.Time
	if err := s.db.row(ctx, `select now()`, nil, &now); err != nil {
		return err
	}
	return s.expire(ctx, now)
}

// expire drops the segments that are past their retention, and then forgets
// the senders and copies that are: an import can then be sent again.
func (s *Store) expire(ctx context.Context, now time.Time) error {
	if s.options.MaxAge == 0 {
		return nil
	}
	cutoff := now.Add(-s.options.MaxAge).UnixNano()
	for more := true; more; {
		err := s.db.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
			gone, err := delist(ctx, tx, `id in (select id from segments where kept < $1 limit $2)`, cutoff, expireSegments)
			if more = len(gone) == expireSegments; err != nil {
				return err
			}
			return dropDerived(ctx, tx, gone)
		})
		if err != nil {
			return err
		}
	}
	return s.db.exec(ctx, `with copied as (delete from copies where kept < $1) delete from senders where kept < $1`, cutoff)
}

// sweep deletes the objects to which no segment has referred for pace.grace.
func (s *Store) sweep(ctx context.Context) error {
	for {
		var keys []string
		err := s.db.write(ctx, func(ctx context.Context, tx pgx.Tx) (err error) {
			keys, err = collect(ctx, tx, pgx.RowTo[string], `
				delete from objects where key in (
					select key from objects o where touched <= now() - $1::interval and not exists (select from segments where object = o.key)
					limit $2 for update skip locked)
				returning key`, s.options.pace.grace, pageKeys)
			return err
		})
		if err == nil {
			err = s.bucket.delete(ctx, keys)
		}
		if err != nil || len(keys) < pageKeys {
			return err
		}
	}
}

// sweepUnlisted deletes the objects that have no row: a sweep died halfway, or a write arrived after it.
func (s *Store) sweepUnlisted(ctx context.Context) error {
	return s.bucket.list(ctx, s.folder, func(keys []string) error {
		var orphans []string
		// A write's transaction, since a standby that lags would not know the newest rows.
		err := s.db.write(ctx, func(ctx context.Context, tx pgx.Tx) (err error) {
			orphans, err = collect(ctx, tx, pgx.RowTo[string], `
				select unnest($1::text[]) except select key from (select key from objects where key = any($1) for key share) known`, keys)
			return err
		})
		if err != nil {
			return err
		}
		return s.bucket.delete(ctx, orphans)
	})
}
