package code

import (
	"slices"

	"github.com/churnctl/churnctl/internal/stacks"
)

const (
	// cutDepth is where Go's CPU profiler stops, keeping the innermost frames.
	cutDepth = 64
	// ellipsis stands for the frames of a cut stack that cannot be known.
	ellipsis = "…"
	// overlap is how many of a cut stack's outermost frames are sought in whole ones.
	overlap = 3
)

// joint is a run of frames, outermost first, padded with noFrame.
type joint [overlap]stacks.FrameID

const noFrame = ^stacks.FrameID(0)

// callers sums up the places where a joint was seen.
type callers struct {
	common stacks.ID
	unique bool
}

// Graft returns whole stacks for those of ids that were cut. The root is what
// all uncut stacks through the same frames agree on; where they part, an
// ellipsis marks the unknown rest.
func (x *Index) Graft(ids []stacks.ID) map[stacks.ID]stacks.ID {
	var cut []stacks.ID
	seen := map[joint]callers{}
	walked := map[stacks.ID]bool{}
	for _, id := range ids {
		if x.isCut(id) {
			cut = append(cut, id)
		}
	}
	if len(cut) == 0 {
		return nil
	}
	for _, id := range ids {
		if x.isCut(id) {
			continue
		}
		for ; id != 0 && !walked[id]; id, _ = x.Pop(id) {
			walked[id] = true
			x.noteJoints(id, seen)
		}
	}
	whole := make(map[stacks.ID]stacks.ID, len(cut))
	for _, id := range cut {
		whole[id] = x.graft(id, seen)
	}
	return whole
}

// isCut is false for a deep stack that still begins where a goroutine does, as the kernel's and newer tracers' do.
func (x *Index) isCut(id stacks.ID) bool {
	f := x.factsOf(id)
	return f.depth >= cutDepth && f.depth < 2*cutDepth && f.seen&(working|informing|serving|observing) == 0
}

func (x *Index) noteJoints(id stacks.ID, seen map[joint]callers) {
	j := joint{noFrame, noFrame, noFrame}
	for n := 0; n < overlap && id != 0; n++ {
		copy(j[1:], j[:])
		id, j[0] = x.Pop(id)
		c, ok := seen[j]
		if !ok {
			seen[j] = callers{id, true}
		} else if c.common != id {
			seen[j] = callers{x.commonRoot(c.common, id), false}
		}
	}
}

func (x *Index) commonRoot(a, b stacks.ID) stacks.ID {
	for a != b {
		if a > b {
			a, _ = x.Pop(a)
		} else {
			b, _ = x.Pop(b)
		}
	}
	return a
}

func (x *Index) graft(id stacks.ID, seen map[joint]callers) stacks.ID {
	var frames []stacks.FrameID
	for id != 0 {
		var frame stacks.FrameID
		id, frame = x.Pop(id)
		frames = append(frames, frame)
	}
	slices.Reverse(frames)
	var found callers
	j := joint(frames[:overlap])
	for n := overlap; n > 0; n-- {
		if c, ok := seen[j]; ok {
			found = c
			break
		}
		j[n-1] = noFrame
	}
	id = found.common
	if !found.unique {
		id = x.Push(id, x.InternFrame(stacks.Frame{Function: ellipsis}))
	}
	for _, frame := range frames {
		id = x.Push(id, frame)
	}
	return id
}
