package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/churnctl/churnctl/storage"
)

const (
	// callTimeout bounds a statement or a transaction, with its wait for a connection.
	callTimeout = 30 * time.Second
	// connections is the size of a replica's pool, unless the URL has pool_max_conns.
	connections = 10
	// deadlockDetected is an SQLSTATE. Locks are taken in order where that is cheap, so it is rare.
	deadlockDetected = "40P01"
)

// begin keeps a stalled replica from holding locks for long, and an
// acknowledgement durable on a server that is tuned for speed.
const begin = `begin isolation level read committed;
	set local idle_in_transaction_session_timeout = '15s';
	select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off'`

// database is PostgreSQL. No call of it hangs, and its errors have their sentinels.
type database struct{ pool *pgxpool.Pool }

func openDatabase(ctx context.Context, address string) (*database, error) {
	config, err := parseDatabase(address)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	return &database{pool}, err
}

// parseDatabase quotes no part of an address, since a mistyped password could be any of them.
func parseDatabase(address string) (*pgxpool.Config, error) {
	u, err := url.Parse(address)
	isPostgres := err == nil && u.Opaque == "" && (u.Scheme == "postgres" || u.Scheme == "postgresql")
	if !isPostgres || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("the database's address is not postgres://USER:PASSWORD@HOST:PORT/NAME: percent-encode the password, or put it in PGPASSWORD")
	}
	config, err := pgxpool.ParseConfig(address)
	if err != nil {
		_, reason, _ := strings.Cut(err.Error(), "`: ")
		return nil, fmt.Errorf("the database's address has a bad setting: %s", reason)
	}
	if !u.Query().Has("pool_max_conns") {
		config.MaxConns = connections
	}
	return config, nil
}

// call bounds fn. An error of the caller's own context is returned as it is.
func (db *database) call(ctx context.Context, fn func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := fn(bounded)
	switch own, isOwn := errors.AsType[verdict](err); {
	case err == nil:
		return nil
	case isOwn:
		return own.error
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("%w: PostgreSQL: %s", storage.ErrUnavailable, strings.Join(strings.Fields(err.Error()), " "))
}

// verdict ends a transaction for a reason that is no failure of the database.
type verdict struct{ error }

// write commits fn, which may run more than once.
func (db *database) write(ctx context.Context, fn func(context.Context, pgx.Tx) error) error {
	return db.call(ctx, func(ctx context.Context) error {
		for {
			err := pgx.BeginTxFunc(ctx, db.pool, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) error { return fn(ctx, tx) })
			if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != deadlockDetected {
				return err
			}
		}
	})
}

// exec commits one statement.
func (db *database) exec(ctx context.Context, sql string, args ...any) error {
	return db.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, sql, args...)
		return err
	})
}

// row reads the one row of a statement.
func (db *database) row(ctx context.Context, sql string, args []any, into ...any) error {
	return db.call(ctx, func(ctx context.Context) error { return db.pool.QueryRow(ctx, sql, args...).Scan(into...) })
}

// rows reads all rows of a statement, so that no connection is held while they are used.
func rows[T any](ctx context.Context, db *database, scan pgx.RowToFunc[T], sql string, args ...any) (list []T, err error) {
	err = db.call(ctx, func(ctx context.Context) (err error) {
		list, err = collect(ctx, db.pool, scan, sql, args...)
		return err
	})
	return list, err
}

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func collect[T any](ctx context.Context, q querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	found, _ := q.Query(ctx, sql, args...) // The rows carry the error.
	return pgx.CollectRows(found, scan)
}

// name is a string that is stored as bytea.
type name string

func (n name) BytesValue() ([]byte, error) { return append([]byte{}, n...), nil }

func (n *name) ScanBytes(data []byte) error {
	*n = name(data)
	return nil
}

// column returns one field of each item, to be passed as an array.
func column[T, F any](items []T, field func(T) F) []F {
	list := make([]F, len(items))
	for i, item := range items {
		list[i] = field(item)
	}
	return list
}
