package code

import (
	"slices"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Wake is why a key was put on a queue.
type Wake int

// The reasons. The first four are watch events.
const (
	ByOwnObject Wake = iota
	ByOwnedObject
	ByMappedWatch
	ByHandler
	ByTimer
	ByFailure
	// ByRequeue is a timer or a failure: controller-runtime's priority queue takes both through one method.
	ByRequeue
	ByOther
)

// IsEvent reports whether a watch event was the reason.
func (w Wake) IsEvent() bool { return w <= ByHandler }

// WakeOf reads the reason from the stack that added the key.
func (x *Index) WakeOf(id stacks.ID) Wake {
	frames := x.Frames(id)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(frames, func(f stacks.Frame) bool { return containsAny(f.Function, parts...) })
	}
	switch {
	case has("nqueueRequestForObject"):
		return ByOwnObject
	case has("nqueueRequestForOwner"):
		return ByOwnedObject
	case has("nqueueRequestsFromMapFunc"):
		return ByMappedWatch
	case has("cache.(*processorListener)"):
		return ByHandler
	case has(").AddRateLimited"):
		return ByFailure
	case has(").AddAfter", ").waitingLoop"):
		return ByTimer
	case has(").reconcileHandler"):
		return ByRequeue
	}
	return ByOther
}
