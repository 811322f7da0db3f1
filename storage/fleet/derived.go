package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// derivedPage is how many values a query holds at once.
const derivedPage = 64

// Marks implements [storage.Derivations].
func (s *Store) Marks(ctx context.Context, topic storage.Topic, clusters ...string) ([]storage.Mark, error) {
	where, args := `topic = $1`, []any{name(topic)}
	if len(clusters) > 0 {
		where, args = where+` and cluster = any($2::bytea[])`, append(args, column(clusters, func(c string) name { return name(c) }))
	}
	return rows(ctx, s.db, func(row pgx.CollectableRow) (storage.Mark, error) {
		m := storage.Mark{Topic: topic}
		err := row.Scan((*name)(&m.Cluster), &m.Start, &m.Version)
		return m, err
	}, `select cluster, start, version from marks where `+where+` order by cluster, start`, args...)
}

func setMarks(ctx context.Context, tx pgx.Tx, marks []storage.Mark) error {
	if len(marks) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `
		insert into marks select *, nextval('versions') from (select distinct * from unnest($1::bytea[], $2::bytea[], $3::bigint[]) order by 1, 2, 3) m
		on conflict (topic, cluster, start) do update set version = excluded.version`,
		column(marks, func(m storage.Mark) name { return name(m.Topic) }),
		column(marks, func(m storage.Mark) name { return name(m.Cluster) }),
		column(marks, func(m storage.Mark) int64 { return m.Start }))
	return err
}

// Settle implements [storage.Derivations]. Each settlement is a transaction,
// which so holds up the ingest of no other mark.
func (s *Store) Settle(ctx context.Context, settlements ...storage.Settlement) error {
	for _, st := range settlements {
		var writes pgx.Batch
		for _, d := range st.Put {
			keys := slices.Sorted(maps.Keys(d.Parts))
			parts := make([][]byte, len(keys))
			for i, key := range keys {
				var err error
				if parts[i], err = codec.EncodeBlob(d.Parts[key]); err != nil {
					return err
				}
			}
			if err := codec.CheckName("a cluster's name", d.Cluster); err != nil {
				return err
			}
			writes.Queue(`
				insert into derived values ($1, $2, $3, $4, $5, $6)
				on conflict (cluster, kind, start) do update set until = excluded.until, keys = excluded.keys, parts = excluded.parts`,
				name(d.Cluster), name(d.Kind), d.Start, d.End, column(keys, func(k string) name { return name(k) }), parts)
		}
		if err := s.db.write(ctx, func(ctx context.Context, tx pgx.Tx) error { return settle(ctx, tx, st, writes.QueuedQueries) }); err != nil {
			return err
		}
	}
	return nil
}

func settle(ctx context.Context, tx pgx.Tx, st storage.Settlement, writes []*pgx.QueuedQuery) error {
	const isDone = `(topic, cluster, start) = ($1, $2, $3)`
	topic, cluster := name(st.Done.Topic), name(st.Done.Cluster)
	err := tx.QueryRow(ctx, `select from marks where `+isDone+` for update`, topic, cluster, st.Done.Start).Scan()
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	all := pgx.Batch{QueuedQueries: slices.Clip(writes)}
	all.Queue(`delete from marks where `+isDone+` and version = $4`, topic, cluster, st.Done.Start, int64(st.Done.Version))
	if err := tx.SendBatch(ctx, &all).Close(); err != nil {
		return err
	}
	return setMarks(ctx, tx, st.Next)
}

// Derived implements [storage.Derivations].
func (s *Store) Derived(ctx context.Context, q storage.DerivedQuery, emit func(int64, string, []byte) error) error {
	type value struct {
		Start int64
		Keys  []name
		Parts [][]byte
	}
	for since := q.Since; ; {
		page, err := rows(ctx, s.db, pgx.RowToStructByPos[value],
			`select start, keys, parts from derived where (cluster, kind) = ($1, $2) and start >= $3 and start < $4 order by start limit $5`,
			name(q.Cluster), name(q.Kind), since, q.Until, derivedPage)
		if err != nil {
			return err
		}
		for _, v := range page {
			for i, key := range v.Keys {
				if q.Part != nil && !q.Part(string(key)) {
					continue
				}
				part, err := codec.DecodeBlob(v.Parts[i])
				if err != nil {
					return fmt.Errorf("%w: a value of the kind %q: %w", storage.ErrDamaged, q.Kind, err)
				}
				if err := emit(v.Start, string(key), part); err != nil {
					return err
				}
			}
			since = v.Start + 1
		}
		if len(page) < derivedPage {
			return nil
		}
	}
}

// dropDerived removes the values and marks near segments that are gone, if no other segment is of their hour.
func dropDerived(ctx context.Context, tx pgx.Tx, gone []*listing) error {
	const hour = int64(time.Hour)
	spans := map[name]codec.Span{}
	for _, l := range gone {
		spans[l.cluster] = cmp.Or(spans[l.cluster], l.span).Union(l.span)
	}
	// A value is of an hour at most, and a segment's records start in its hour.
	const orphaned = ` d where cluster = $1 and start between $3 and $4
		and not exists (select from segments s where s.cluster = $1 and s.hour = d.start / $2)`
	var writes pgx.Batch
	for cluster, span := range spans {
		for _, table := range []string{"derived", "marks"} {
			writes.Queue(`delete from `+table+orphaned, cluster, hour, span.Start/hour*hour, span.End)
		}
	}
	return tx.SendBatch(ctx, &writes).Close()
}
