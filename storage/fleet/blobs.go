package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// blobs implements [storage.Blobs].
type blobs struct {
	db *database
	// fence, if there is one, must be held for a write.
	fence *storage.Lease
}

const selectBlob = `select value from blobs where collection = $1 and key = $2`

func (b blobs) PutBlob(collection, key string, value []byte) error {
	data, err := codec.EncodeBlob(value)
	if err != nil {
		return err
	}
	return b.replace(collection, key, func(context.Context, pgx.Tx) ([]byte, error) { return data, nil })
}

func (b blobs) DeleteBlob(collection, key string) error {
	return b.replace(collection, key, func(context.Context, pgx.Tx) ([]byte, error) { return nil, nil })
}

func (b blobs) UpdateBlob(collection, key string, change func([]byte) ([]byte, error)) error {
	return b.replace(collection, key, func(ctx context.Context, tx pgx.Tx) ([]byte, error) {
		var value []byte
		err := tx.QueryRow(ctx, selectBlob, name(collection), name(key)).Scan(&value)
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			value, err = change(nil)
		case err != nil:
			return nil, err
		default:
			if value, err = decodeBlob(collection, key, value); err == nil {
				value, err = change(value)
			}
		}
		if value != nil && err == nil {
			value, err = codec.EncodeBlob(value)
		}
		if err != nil {
			return nil, verdict{err}
		}
		return value, nil
	})
}

// replace stores what next returns, which runs while nothing else can write to the key.
func (b blobs) replace(collection, key string, next func(context.Context, pgx.Tx) ([]byte, error)) error {
	if err := codec.CheckBlobKey(collection, key); err != nil {
		return err
	}
	c, k := name(collection), name(key)
	return b.db.write(context.Background(), func(ctx context.Context, tx pgx.Tx) error {
		if b.fence != nil {
			if err := hold(ctx, tx, *b.fence); err != nil {
				return err
			}
		}
		// A key that is absent has no row to lock.
		if _, err := tx.Exec(ctx, `select pg_advisory_xact_lock(hashtext($1::bytea::text), hashtext($2::bytea::text))`, c, k); err != nil {
			return err
		}
		data, err := next(ctx, tx)
		switch {
		case err != nil:
		case data == nil:
			_, err = tx.Exec(ctx, `delete from blobs where collection = $1 and key = $2`, c, k)
		default:
			_, err = tx.Exec(ctx, `insert into blobs values ($1, $2, $3) on conflict (collection, key) do update set value = excluded.value`, c, k, data)
		}
		return err
	})
}

func (b blobs) Blob(collection, key string) ([]byte, error) {
	if err := codec.CheckBlobKey(collection, key); err != nil {
		return nil, err
	}
	found, err := rows(context.Background(), b.db, pgx.RowTo[[]byte], selectBlob, name(collection), name(key))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, storage.ErrNotFound
	}
	return decodeBlob(collection, key, found[0])
}

func (b blobs) BlobKeys(collection string) ([]string, error) {
	keys, err := rows(context.Background(), b.db, pgx.RowTo[name], `select key from blobs where collection = $1 order by key`, name(collection))
	return column(keys, func(k name) string { return string(k) }), err
}

func (b blobs) BlobsWithPrefix(collection, prefix string) (map[string][]byte, error) {
	type blob struct {
		Key   name
		Value []byte
	}
	// No key is long enough to sort after the upper bound.
	found, err := rows(context.Background(), b.db, pgx.RowToStructByPos[blob],
		`select key, value from blobs where collection = $1 and key between $2 and $2 || decode(repeat('ff', 1024), 'hex')`, name(collection), name(prefix))
	values := map[string][]byte{}
	for i := 0; i < len(found) && err == nil; i++ {
		key := string(found[i].Key)
		values[key], err = decodeBlob(collection, key, found[i].Value)
	}
	return values, err
}

func decodeBlob(collection, key string, data []byte) ([]byte, error) {
	value, err := codec.DecodeBlob(data)
	if err != nil {
		return nil, fmt.Errorf("%w: the value of %q in %q: %w", storage.ErrDamaged, key, collection, err)
	}
	return value, nil
}
