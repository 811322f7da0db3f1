// Package interrupt gives Ctrl-C its two meanings: it ends a capture that is
// running, and otherwise it quits.
package interrupt

import (
	"context"
	"os"
	"sync/atomic"
	"time"
)

// echo is how soon after a signal another is taken for the same one: timeout(1)
// and wrapper scripts send it to the process and again to its group.
const echo = 500 * time.Millisecond

// Handler routes interrupts. The zero value is ready.
type Handler struct {
	soft atomic.Pointer[context.CancelFunc]
}

// Listen returns a context that ends at the first signal that no Absorb takes.
func (h *Handler) Listen(ctx context.Context, signals <-chan os.Signal) (context.Context, context.CancelFunc) {
	ctx, quit := context.WithCancel(ctx)
	go func() {
		var absorbed time.Time
		for {
			select {
			case <-ctx.Done():
				return
			case <-signals:
				if cancel := h.soft.Swap(nil); cancel != nil {
					absorbed = time.Now()
					(*cancel)()
				} else if time.Since(absorbed) > echo {
					quit()
				}
			}
		}
	}()
	return ctx, quit
}

// Absorb returns a context that the next signal ends in place of the whole
// command, until release is called.
func (h *Handler) Absorb(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	h.soft.Store(&cancel)
	return ctx, func() {
		h.soft.CompareAndSwap(&cancel, nil)
		cancel()
	}
}
