package code

import (
	"slices"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

const (
	// cutDepth is where Go's CPU profiler stops, keeping the innermost frames.
	cutDepth = 64
	// ellipsis stands for the frames of a cut stack that cannot be known.
	ellipsis = "…"
	// overlap is how many of a cut stack's outermost frames are sought in whole ones.
	overlap = 24
)

// joint is a run of frames that some cut stack begins with.
type joint struct {
	next map[stacks.FrameID]*joint
	// caller is what all whole stacks with this run have before it; unique says that they have nothing else.
	caller       stacks.ID
	seen, unique bool
}

// Graft returns whole stacks for those of ids that were cut. The root comes from
// the whole stacks, among ids and others, that share most of a cut one's
// outermost frames. Where those disagree, an ellipsis marks the unknown rest.
func (x *Index) Graft(ids, others []stacks.ID) map[stacks.ID]stacks.ID {
	joints, whole := &joint{}, map[stacks.ID]stacks.ID{}
	// A deep stack is whole all the same if it begins where shallow ones do, as the kernel's samples may.
	roots := map[string]bool{}
	for _, id := range ids {
		if depth := x.factsOf(id).depth; depth > 0 && depth < cutDepth {
			roots[x.root(id).Function] = true
		}
	}
	for _, id := range ids {
		if x.factsOf(id).depth >= cutDepth && !roots[x.root(id).Function] {
			whole[id] = id
			joints.insert(x.frameIDs(id)[:overlap])
		}
	}
	if len(whole) == 0 {
		return nil
	}
	others = slices.DeleteFunc(slices.Clone(others), func(id stacks.ID) bool { return id == 0 || !roots[x.root(id).Function] })
	for _, id := range slices.Concat(ids, others) {
		if _, cut := whole[id]; !cut {
			x.noteCallers(joints, id)
		}
	}
	for _, id := range ids {
		if _, cut := whole[id]; cut {
			whole[id] = x.graft(joints, x.frameIDs(id))
		}
	}
	return whole
}

func (x *Index) frameIDs(id stacks.ID) []stacks.FrameID {
	frames := make([]stacks.FrameID, x.factsOf(id).depth)
	for i := len(frames) - 1; i >= 0; i-- {
		id, frames[i] = x.Pop(id)
	}
	return frames
}

func (j *joint) insert(frames []stacks.FrameID) {
	for _, frame := range frames {
		if j.next == nil {
			j.next = map[stacks.FrameID]*joint{}
		}
		if j.next[frame] == nil {
			j.next[frame] = &joint{}
		}
		j = j.next[frame]
	}
}

func (x *Index) noteCallers(joints *joint, id stacks.ID) {
	frames := x.frameIDs(id)
	for i := len(frames) - 1; i > 0; i-- {
		id, _ = x.Pop(id)
		j := joints
		for _, frame := range frames[i:] {
			if j = j.next[frame]; j == nil {
				break
			}
			if !j.seen {
				j.caller, j.seen, j.unique = id, true, true
			} else if j.caller != id {
				j.caller, j.unique = x.commonRoot(j.caller, id), false
			}
		}
	}
}

func (x *Index) commonRoot(a, b stacks.ID) stacks.ID {
	for a != b && a != 0 && b != 0 {
		if a > b {
			a, _ = x.Pop(a)
		} else {
			b, _ = x.Pop(b)
		}
	}
	return min(a, b)
}

func (x *Index) graft(j *joint, frames []stacks.FrameID) stacks.ID {
	for _, frame := range frames[:overlap] {
		if !j.next[frame].seen {
			break
		}
		j = j.next[frame]
	}
	id := j.caller
	if !j.unique {
		id = x.Push(id, x.InternFrame(stacks.Frame{Function: ellipsis}))
	}
	for _, frame := range frames {
		id = x.Push(id, frame)
	}
	return id
}
