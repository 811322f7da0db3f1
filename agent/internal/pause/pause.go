// Package pause waits for a time or for a context, whichever ends first.
package pause

import (
	"context"
	"time"
)

// For waits, and reports whether ctx is still alive.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
