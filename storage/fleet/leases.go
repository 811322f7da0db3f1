package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/churnctl/churnctl/storage"
)

// Acquire implements [storage.Leases].
func (s *Store) Acquire(leaseName, holder string, term time.Duration) (storage.Lease, error) {
	lease := storage.Lease{Name: leaseName}
	err := s.db.write(s.open, func(ctx context.Context, tx pgx.Tx) error {
		return held(tx.QueryRow(ctx, `
			insert into leases as old values ($1, $2, nextval('tokens'), clock_timestamp() + $3)
			on conflict (name) do update
				set holder = $2, until = excluded.until, token = case when old.holder = $2 then old.token else nextval('tokens') end
				where old.holder = $2 or old.until <= clock_timestamp()
			returning token`, name(leaseName), name(holder), term).Scan(&lease.Token))
	})
	return lease, err
}

// Release implements [storage.Leases].
func (s *Store) Release(lease storage.Lease) error {
	return s.db.exec(s.open, `delete from leases where name = $1 and token = $2`, name(lease.Name), lease.Token)
}

// Fenced implements [storage.Leases].
func (s *Store) Fenced(lease storage.Lease) storage.Blobs { return blobs{s.db, &lease} }

// hold keeps a lease from passing on until the transaction ends, or finds that it has.
func hold(ctx context.Context, tx pgx.Tx, lease storage.Lease) error {
	return held(tx.QueryRow(ctx, `select from leases where name = $1 and token = $2 for share`, name(lease.Name), lease.Token).Scan())
}

func held(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return verdict{storage.ErrNotHolder}
	}
	return err
}
