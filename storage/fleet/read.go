package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/fleet/internal/segment"
	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

const (
	parallelReads = 8
	// A hole of so many bytes between two segments is cheaper to read than to ask around.
	holeBytes = 64 << 10
)

// content is what was read of a segment.
type content struct {
	*segment.Selection
	// err says that the segment is missing or damaged.
	err error
}

// reading says what to read of some segments.
type reading struct {
	// headBytes are fetched of each before its index is known, unless cache has them.
	headBytes int64
	cache     *heads
	want      func(*listing, codec.Stream, codec.Span) bool
}

func (r reading) headEnd(l *listing) int64 { return l.offset + min(l.bytes, r.headBytes) }

// read fetches the heads of adjacent segments in one request, and then whatever else it takes to have the wanted blocks.
func (s *Store) read(ctx context.Context, list []*listing, r reading) (map[*listing]content, error) {
	var mu sync.Mutex
	found := make(map[*listing]content, len(list))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	finish := func(l *listing, head []byte, err error) error {
		var selection *segment.Selection
		if err == nil {
			fetch := func(from, to int64) ([]byte, error) { return s.bucket.get(ctx, l.object, l.offset+from, l.offset+to) }
			want := func(stream codec.Stream, span codec.Span) bool { return r.want(l, stream, span) }
			selection, err = segment.Select(segment.Source{Size: l.bytes, Head: head, Fetch: fetch}, want)
		}
		if err == nil {
			r.cache.add(l, head)
		} else if !isLost(err) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		found[l] = content{selection, err}
		return nil
	}
	var uncached []*listing
	for _, l := range list {
		if head := r.cache.get(l); head != nil {
			group.Go(func() error { return finish(l, head, nil) })
		} else {
			uncached = append(uncached, l)
		}
	}
	for _, run := range r.adjacent(uncached) {
		group.Go(func() error {
			first := run[0].offset
			data, failure := s.bucket.get(ctx, run[0].object, first, r.headEnd(run[len(run)-1]))
			for _, l := range run {
				var head []byte
				if failure == nil {
					head = data[l.offset-first : r.headEnd(l)-first]
				}
				if err := finish(l, head, failure); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return found, err
}

// adjacent sorts segments into the runs whose heads lie side by side in one object.
func (r reading) adjacent(list []*listing) (runs [][]*listing) {
	slices.SortFunc(list, func(a, b *listing) int {
		return cmp.Or(cmp.Compare(a.object, b.object), cmp.Compare(a.offset, b.offset))
	})
	for i, l := range list {
		if i == 0 || l.object != list[i-1].object || l.offset > r.headEnd(list[i-1])+holeBytes {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], l)
	}
	return runs
}

// readWhole fetches all of each segment from the bucket itself.
func (s *Store) readWhole(ctx context.Context, list []*listing) (map[*listing]content, error) {
	return s.read(ctx, list, reading{headBytes: math.MaxInt64, want: func(*listing, codec.Stream, codec.Span) bool { return true }})
}

// isLost reports whether an error is about a segment, and not about the way to it.
func isLost(err error) bool { return errors.Is(err, errNoObject) || errors.Is(err, wire.ErrMalformed) }

// blame names the object in an error that is about its segment.
func (s *Store) blame(l *listing, err error) error {
	if isLost(err) {
		return fmt.Errorf("%w: %s/%s, at byte %d: %w; restore the object from a backup", storage.ErrDamaged, s.bucket, l.object, l.offset, err)
	}
	return err
}

// within returns the length of the longest start of a list that has at most so many bytes, but at least 1.
func within(list []*listing, bytes int64) int {
	for i, l := range list {
		if bytes -= l.bytes; bytes < 0 {
			return max(i, 1)
		}
	}
	return len(list)
}
