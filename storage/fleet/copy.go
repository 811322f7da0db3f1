package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/bolt"
	"github.com/churnctl/churnctl/storage/fleet/internal/segment"
	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/symbols"
)

// CopyPart stores a part of a bbolt database, whole or not at all, and returns
// how many records that added or replaced. It replaces an earlier copy of the
// part only if the part has grown since. Records without a cluster get unnamed for theirs.
func (s *Store) CopyPart(ctx context.Context, from *bolt.Export, part bolt.Part, unnamed string) (records int, err error) {
	cluster := cmp.Or(part.Cluster, unnamed)
	// A copy that was made under a mistyped name must not stand for this one.
	part.Name += strconv.Quote(cluster)
	var known bool
	err = s.db.row(ctx, `select exists (select from copies where name = $1 and (kept, bytes) >= ($2, $3))`, []any{part.Name, part.Kept, part.Bytes}, &known)
	if known || err != nil {
		return 0, err
	}
	c := &partCopy{Store: s, ctx: ctx, part: part, cluster: cluster, writers: map[series]*segment.Writer{}, marks: map[storage.Mark]bool{}}
	if err := from.Entries(ctx, part, c.add); err != nil {
		return 0, err
	}
	if err := c.flush(); err != nil {
		return 0, err
	}
	if err := s.db.write(ctx, c.commit); errors.Is(err, errOvertaken) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return c.records, nil
}

// partCopy is a part on its way into the bucket.
type partCopy struct {
	*Store
	ctx     context.Context
	part    bolt.Part
	cluster string

	// writers are those of one hour.
	writers  map[series]*segment.Writer
	hour     int64
	uploaded []*listing
	marks    map[storage.Mark]bool
	records  int
}

func (c *partCopy) add(stream codec.Stream, e codec.Entry, table *symbols.Table) (err error) {
	if stream.Cluster != c.cluster {
		if e, err = renamed(e, c.cluster); err != nil {
			return err
		}
		stream.Cluster = c.cluster
	}
	var importer string
	if c.part.Imported {
		// Only the records without a time are known by their sender.
		importer = cmp.Or(stream.Timeless, c.part.Name)
	}
	of := seriesOf(stream, e, importer)
	if w := c.writers[of]; of.hour != c.hour || w != nil && w.Full() {
		if err := c.flush(); err != nil {
			return err
		}
	}
	if c.hour = of.hour; c.writers[of] == nil {
		c.writers[of] = &segment.Writer{}
	}
	for m := range codec.PastMarks(stream, e.Span) {
		c.marks[m] = true
	}
	c.records++
	return c.writers[of].Copy(stream, e, table)
}

func renamed(e codec.Entry, cluster string) (codec.Entry, error) {
	r, err := e.Decode()
	if err != nil {
		return e, err
	}
	r.Cluster = cluster
	named, err := codec.NewEntry(r, e.Span)
	named.Profile = e.Profile
	return named, err
}

func (c *partCopy) flush() error {
	var list []*listing
	for of, w := range c.writers {
		list = append(list, newListing(of, w, levelFinal, c.part.Kept))
	}
	clear(c.writers)
	c.uploaded = append(c.uploaded, list...)
	return c.upload(c.ctx, list)
}

func (c *partCopy) commit(ctx context.Context, tx pgx.Tx) error {
	newer, err := tx.Exec(ctx, `
		insert into copies as old values ($1, $2, $3)
		on conflict (name) do update set kept = $2, bytes = $3 where (old.kept, old.bytes) < ($2, $3)`, c.part.Name, c.part.Kept, c.part.Bytes)
	if err != nil {
		return err
	}
	if newer.RowsAffected() == 0 {
		return verdict{errOvertaken}
	}
	if _, err := delist(ctx, tx, `copy = $1`, c.part.Name); err != nil {
		return err
	}
	if err := enlist(ctx, tx, c.uploaded, &c.part.Name); err != nil {
		return err
	}
	return setMarks(ctx, tx, slices.Collect(maps.Keys(c.marks)))
}

// CopyPositions moves senders forward to where they were in a bbolt database, so that what they send again is not doubled.
func (s *Store) CopyPositions(ctx context.Context, positions []bolt.Position) error {
	batches := column(positions, func(p bolt.Position) *batch {
		return &batch{sender: name(p.Sender), sequence: p.Sequence, timed: p.Timed, kept: p.Kept}
	})
	return s.db.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := advance(ctx, tx, batches)
		return err
	})
}
