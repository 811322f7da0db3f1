package fleet

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/churnctl/churnctl/storage/fleet/internal/segment"
)

const (
	// One compaction takes at most so many segments and bytes.
	jobSegments = 20_000
	jobBytes    = 32 << 20
	// runLength segments of a growing series are worth one, which spares its queries their requests.
	runLength = 16
)

// job is a compaction that this replica has claimed. The claim only spares
// others the work: if two do it, the first to commit wins.
type job struct {
	inputs []*listing
	// follows gives the position that comes before each input's in its series.
	follows map[*listing]int64
	to      level
}

// compact does the compactions that are due.
func (s *Store) compact(ctx context.Context) error {
	err := s.compactAll(ctx, levelMerged, `level = 0 and (
		select written from segments where level = 0 and claimed < now() order by id limit 1) <= now() - $1::interval`, s.options.pace.fresh)
	if err != nil {
		return err
	}
	type due struct {
		series
		whole bool
	}
	list, err := rows(ctx, s.db, func(row pgx.CollectableRow) (d due, err error) {
		return d, row.Scan(&d.cluster, &d.hour, &d.importer, &d.timeless, &d.whole)
	}, `
		select cluster, hour, import, timeless, max(written) <= now() - $1::interval
		from segments where level < 3 and level > 0 and claimed < now() group by 1, 2, 3, 4
		having max(written) <= now() - $1::interval or count(*) filter (where level = 1) >= $2`, s.options.pace.quiet, runLength)
	// Replicas so start in different places.
	rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	for i := 0; i < len(list) && err == nil; i++ {
		d, from, to := list[i], levelMerged, levelRun
		if d.whole {
			from, to = levelRun, levelFinal
		}
		err = s.compactAll(ctx, to, `(cluster, hour, import, timeless) = ($1, $2, $3, $4) and level between 1 and $5`, d.cluster, d.hour, d.importer, d.timeless, from)
	}
	return err
}

// compactAll raises to a level the segments that meet a condition.
func (s *Store) compactAll(ctx context.Context, to level, condition string, args ...any) error {
	for {
		j, more, err := s.claim(ctx, to, condition, args...)
		if err == nil && len(j.inputs) > 0 {
			err = s.run(ctx, j)
		}
		if err != nil || !more {
			return err
		}
	}
}

func (s *Store) claim(ctx context.Context, to level, condition string, args ...any) (j job, more bool, err error) {
	order := "position"
	if to == levelMerged {
		order = "id" // Whole objects, by the index.
	}
	err = s.db.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		j = job{follows: map[*listing]int64{}, to: to}
		free, err := collect(ctx, tx, func(row pgx.CollectableRow) (*listing, error) {
			l, previous := &listing{}, int64(0)
			err := l.scan(row, &previous)
			j.follows[l] = previous
			return l, err
		}, `
			select `+listingColumns+`, coalesce((
				select position from segments p
				where (p.cluster, p.hour, p.import, p.timeless) = (s.cluster, s.hour, s.import, s.timeless) and p.position < s.position
				order by position desc limit 1), 0)
			from segments s where claimed < now() and `+condition+` order by `+order+` limit `+strconv.Itoa(jobSegments)+` for update skip locked`, args...)
		if err != nil {
			return err
		}
		j.inputs = free[:within(free, jobBytes)]
		more = len(j.inputs) < len(free) || len(free) == jobSegments
		_, err = tx.Exec(ctx, `update segments set claimed = now() + $2 where id = any($1)`, idsOf(j.inputs), s.options.pace.claim)
		return err
	})
	return j, more, err
}

var errOvertaken = errors.New("another replica has replaced the segments")

// run swaps a job's segments for fewer. One that cannot be read stays as it is, for good.
func (s *Store) run(ctx context.Context, j job) error {
	contents, err := s.readWhole(ctx, j.inputs)
	if err != nil {
		return err
	}
	outputs, lost, err := j.merge(contents)
	for ; lost != nil; outputs, lost, err = j.merge(contents) {
		s.options.Logger.Error("cannot compact a segment", "error", s.blame(lost, err))
		if err := s.db.exec(ctx, `update segments set level = $2 where id = $1`, lost.id, levelFinal); err != nil {
			return err
		}
		j.inputs = slices.DeleteFunc(j.inputs, func(l *listing) bool { return l == lost })
	}
	if err := s.upload(ctx, outputs); err != nil {
		return err
	}
	err = s.db.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		gone, err := delist(ctx, tx, `id = any($1)`, idsOf(j.inputs))
		if err != nil {
			return err
		}
		if len(gone) != len(j.inputs) {
			return verdict{errOvertaken}
		}
		return enlist(ctx, tx, outputs, nil)
	})
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

// merge joins segments that follow one another in their series, which so keeps
// its order. If it cannot read one, it returns that and the reason.
func (j job) merge(contents map[*listing]content) (outputs []*listing, lost *listing, err error) {
	for _, l := range j.inputs {
		if err := contents[l].err; err != nil {
			return nil, l, err
		}
	}
	slices.SortFunc(j.inputs, func(a, b *listing) int { return cmp.Or(a.compare(b.series), cmp.Compare(a.position, b.position)) })
	for rest := j.inputs; len(rest) > 0; {
		var w segment.Writer
		var last *listing
		first, kept := rest[0], rest[0].kept
		for joins := true; joins; joins = len(rest) > 0 && rest[0].series == first.series && j.follows[rest[0]] == last.position && !w.Full() {
			last, rest = rest[0], rest[1:]
			if err := contents[last].Each(w.Copy); err != nil {
				return nil, last, err
			}
			kept = max(kept, last.kept)
		}
		out := newListing(first.series, &w, j.to, kept)
		out.position = first.position
		outputs = append(outputs, out)
	}
	return outputs, nil, nil
}
