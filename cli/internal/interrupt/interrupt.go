// Package interrupt gives Ctrl-C its two meanings: it ends a capture that is
// running, and otherwise it quits.
package interrupt

import (
	"context"
	"os"
	"sync/atomic"
)

// Handler routes interrupts. The zero value is ready.
type Handler struct {
	soft atomic.Pointer[context.CancelFunc]
}

// Listen returns a context that ends at the first signal that no Absorb takes.
func (h *Handler) Listen(ctx context.Context, signals <-chan os.Signal) (context.Context, context.CancelFunc) {
	ctx, quit := context.WithCancel(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-signals:
				if cancel := h.soft.Swap(nil); cancel != nil {
					(*cancel)()
				} else {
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
