package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/churnctl/churnctl/storage/fleet/internal/segment"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// series names the records that may share a segment.
type series struct {
	cluster name
	// hour numbers the one in which they start.
	hour int64
	// importer is the sender of an import, which is kept for a time of its own.
	importer name
	// timeless marks those of its records that have no time.
	timeless bool
}

func seriesOf(s codec.Stream, e codec.Entry, importer string) series {
	return series{name(s.Cluster), e.Start / int64(time.Hour), name(importer), s.Timeless != ""}
}

func (a series) compare(b series) int {
	order := cmp.Or(cmp.Compare(a.cluster, b.cluster), cmp.Compare(a.hour, b.hour), cmp.Compare(a.importer, b.importer))
	switch {
	case order != 0 || a.timeless == b.timeless:
		return order
	case a.timeless:
		return 1
	}
	return -1
}

// level says how far a segment has been compacted.
type level int16

const (
	// levelBatch is one batch's part of a series.
	levelBatch level = iota
	// levelMerged has the batches that were compacted together, most often those of ten seconds.
	levelMerged
	// levelRun has a run of those, of a series that is still growing.
	levelRun
	// levelFinal is not compacted again. An index of the catalogue knows its number.
	levelFinal
)

// listing is a segment's row in the catalogue.
type listing struct {
	series
	id int64
	// position orders a series' segments. Zero stands for the next.
	position      int64
	level         level
	object        string
	offset, bytes int64
	span          codec.Span
	signals       []codec.Signal
	// kept is the moment from which its retention counts.
	kept int64
	// data is the segment, until it is in the bucket.
	data []byte
}

func newListing(of series, w *segment.Writer, l level, kept int64) *listing {
	s := w.Finish()
	return &listing{series: of, level: l, bytes: int64(len(s.Data)), span: s.Span, signals: s.Signals, kept: kept, data: s.Data}
}

const listingColumns = `s.id, s.cluster, s.hour, s.import, s.timeless, s.position, s.level,
	s.object, s.first_byte, s.bytes, s.span_start, s.span_end, s.signals, s.kept`

// scan reads listingColumns, and then more.
func (l *listing) scan(row pgx.CollectableRow, more ...any) error {
	return row.Scan(append([]any{
		&l.id, &l.cluster, &l.hour, &l.importer, &l.timeless, &l.position, &l.level,
		&l.object, &l.offset, &l.bytes, &l.span.Start, &l.span.End, &l.signals, &l.kept,
	}, more...)...)
}

func scanListing(row pgx.CollectableRow) (*listing, error) {
	l := &listing{}
	return l, l.scan(row)
}

func idsOf(list []*listing) []int64 { return column(list, func(l *listing) int64 { return l.id }) }

// upload writes segments as one object, in which each series is adjacent.
// They are not stored until they are listed, which must follow within pace.grace.
func (s *Store) upload(ctx context.Context, list []*listing) error {
	if len(list) == 0 {
		return nil
	}
	list = slices.SortedStableFunc(slices.Values(list), func(a, b *listing) int { return a.compare(b.series) })
	key, object := s.folder+rand.Text(), bytes.Join(column(list, func(l *listing) []byte { return l.data }), nil)
	var offset int64
	for _, l := range list {
		l.object, l.offset, l.data = key, offset, nil
		offset += l.bytes
	}
	if err := s.db.exec(ctx, `insert into objects (key, bytes) values ($1, $2)`, key, len(object)); err != nil {
		return err
	}
	return s.bucket.put(ctx, key, object)
}

// enlist adds uploaded segments to the catalogue. copied names the partition that they are a copy of, if any.
func enlist(ctx context.Context, tx pgx.Tx, list []*listing, copied *string) error {
	if len(list) == 0 {
		return nil
	}
	next, err := collect(ctx, tx, pgx.RowTo[int64], `select nextval('positions') from generate_series(1, $1::int) order by 1`, len(list))
	if err != nil {
		return err
	}
	columns := []string{"cluster", "hour", "import", "timeless", "position", "level", "object", "first_byte", "bytes", "span_start", "span_end", "signals", "kept", "copy"}
	_, err = tx.CopyFrom(ctx, pgx.Identifier{"segments"}, columns, pgx.CopyFromSlice(len(list), func(i int) ([]any, error) {
		l := list[i]
		return []any{
			l.cluster, l.hour, l.importer, l.timeless, cmp.Or(l.position, next[i]), l.level,
			l.object, l.offset, l.bytes, l.span.Start, l.span.End, l.signals, l.kept, copied,
		}, nil
	}))
	return err
}

// delist removes the segments that meet a condition, and starts their objects' time of grace.
func delist(ctx context.Context, tx pgx.Tx, condition string, args ...any) ([]*listing, error) {
	return collect(ctx, tx, scanListing, `
		with gone as (delete from segments where `+condition+` returning *),
			touched as (update objects set touched = now() where key in (select object from gone))
		select `+listingColumns+` from gone s`, args...)
}
