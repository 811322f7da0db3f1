package files

import (
	"context"
	"runtime"
	"sync"
)

// maxAhead bounds the files that are decoded and not yet passed on, and so the memory.
const maxAhead = 8

// inOrder runs work on several items at once, and then done on each in turn,
// from the caller's goroutine. It stops at the first error in the items' order.
func inOrder[T any](ctx context.Context, items []T, work, done func(T) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ahead := min(2*runtime.GOMAXPROCS(0), maxAhead)
	results := make([]chan error, len(items))
	for i, next := 0, 0; i < len(items); i++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		for ; next < min(len(items), i+ahead); next++ {
			item, result := items[next], make(chan error, 1)
			results[next] = result
			running.Go(func() { result <- work(item) })
		}
		if err := <-results[i]; err != nil {
			return err
		}
		if err := done(items[i]); err != nil {
			return err
		}
	}
	return nil
}
