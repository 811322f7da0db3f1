package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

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

// read fetches the first headBytes of each segment, those that are adjacent in
// one request, and then whatever else it takes to have the blocks that want picks.
func (s *Store) read(ctx context.Context, list []*listing, headBytes int64, want func(*listing, codec.Stream, codec.Span) bool) (map[*listing]content, error) {
	sorted := slices.SortedFunc(slices.Values(list), func(a, b *listing) int {
		return cmp.Or(cmp.Compare(a.object, b.object), cmp.Compare(a.offset, b.offset))
	})
	headEnd := func(l *listing) int64 { return l.offset + min(l.bytes, headBytes) }
	contents := make([]content, len(sorted))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for next := 0; next < len(sorted); {
		first := next
		for next++; next < len(sorted) && sorted[next].object == sorted[first].object && sorted[next].offset <= headEnd(sorted[next-1])+holeBytes; {
			next++
		}
		run, out := sorted[first:next], contents[first:next]
		group.Go(func() error {
			heads, err := s.bucket.get(ctx, run[0].object, run[0].offset, headEnd(run[len(run)-1]))
			for i, l := range run {
				if out[i].err = err; err == nil {
					out[i].Selection, out[i].err = segment.Select(segment.Source{
						Size: l.bytes, Head: heads[l.offset-run[0].offset : headEnd(l)-run[0].offset],
						Fetch: func(from, to int64) ([]byte, error) { return s.bucket.get(ctx, l.object, l.offset+from, l.offset+to) },
					}, func(stream codec.Stream, span codec.Span) bool { return want(l, stream, span) })
				}
				if out[i].err != nil && !isLost(out[i].err) {
					return out[i].err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	found := make(map[*listing]content, len(sorted))
	for i, l := range sorted {
		found[l] = contents[i]
	}
	return found, err
}

// readWhole fetches all of each segment.
func (s *Store) readWhole(ctx context.Context, list []*listing) (map[*listing]content, error) {
	return s.read(ctx, list, 1<<40, func(*listing, codec.Stream, codec.Span) bool { return true })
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
