package code

import (
	"slices"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// path is a stack laid out, outermost first. Stacks in the order of their IDs mostly
// start alike, so whoever goes from one to the next has only their ends to look at.
type path struct {
	frames []stacks.FrameID
	// callers has, for each frame, the stack that ends in it.
	callers []stacks.ID
}

// move lays out another stack, and returns how many frames it shares with the last.
func (x *Index) move(p *path, id stacks.ID) (shared int) {
	before, depth := len(p.frames), int(x.factsOf(id).depth)
	p.frames, p.callers = slices.Grow(p.frames, depth)[:depth], slices.Grow(p.callers, depth)[:depth]
	for shared = depth; shared > before || shared > 0 && p.callers[shared-1] != id; shared-- {
		p.callers[shared-1] = id
		id, p.frames[shared-1] = x.Pop(id)
	}
	return shared
}

func (x *Index) frameIDs(id stacks.ID) []stacks.FrameID {
	depth := 0
	for caller := id; caller != 0; caller, _ = x.Pop(caller) {
		depth++
	}
	frames := make([]stacks.FrameID, depth)
	for i := len(frames) - 1; i >= 0; i-- {
		id, frames[i] = x.Pop(id)
	}
	return frames
}
