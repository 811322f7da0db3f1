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
	frame  stacks.FrameID
	length int
	next   []*joint
	// caller is what all whole stacks with this run have before it; unique says that they have nothing else.
	caller       stacks.ID
	callerDepth  int
	seen, unique bool
}

// joints holds the runs by their first frame.
type joints map[stacks.FrameID]*joint

// Graft returns whole stacks for those of ids that were cut. The root comes from
// the whole stacks, among ids and others, that share most of a cut one's
// outermost frames. Where those disagree, an ellipsis marks the unknown rest.
func (x *Index) Graft(ids, others []stacks.ID) map[stacks.ID]stacks.ID {
	isDeep := func(id stacks.ID) bool { return x.factsOf(id).depth >= cutDepth }
	if !slices.ContainsFunc(ids, isDeep) {
		return nil
	}
	var at path
	// A deep stack is whole all the same if it begins where shallow ones do, as the kernel's samples may.
	roots := map[string]bool{}
	for _, id := range ids {
		if id != 0 && !isDeep(id) && x.move(&at, id) == 0 {
			roots[x.Frame(at.frames[0]).Function] = true
		}
	}
	hasRoot := func(id stacks.ID) bool {
		x.move(&at, id)
		return roots[x.Frame(at.frames[0]).Function]
	}
	var cut []stacks.ID
	whole := make([]stacks.ID, 0, len(ids)+len(others))
	runs := joints{}
	for _, id := range ids {
		if isDeep(id) && !hasRoot(id) {
			cut = append(cut, id)
			runs.insert(at.frames[:overlap])
		} else {
			whole = append(whole, id)
		}
	}
	if len(cut) == 0 {
		return nil
	}
	for _, id := range others {
		if id != 0 && hasRoot(id) {
			whole = append(whole, id)
		}
	}
	x.noteCallers(runs, whole)
	return x.graft(runs, cut)
}

func (runs joints) insert(frames []stacks.FrameID) {
	if runs[frames[0]] == nil {
		runs[frames[0]] = &joint{frame: frames[0], length: 1}
	}
	j := runs[frames[0]]
	for _, frame := range frames[1:] {
		if j.with(frame) == nil {
			j.next = append(j.next, &joint{frame: frame, length: j.length + 1})
		}
		j = j.with(frame)
	}
}

// with returns the run that is one frame longer, or nil.
func (j *joint) with(frame stacks.FrameID) *joint {
	for _, next := range j.next {
		if next.frame == frame {
			return next
		}
	}
	return nil
}

// noteCallers finds the runs in whole stacks.
func (x *Index) noteCallers(runs joints, whole []stacks.ID) {
	var at path
	// ending holds, for each frame of the path, the runs that end there.
	var ending [][]*joint
	for _, id := range whole {
		shared := x.move(&at, id)
		for len(ending) < len(at.frames) {
			ending = append(ending, nil)
		}
		for i := max(shared, 1); i < len(at.frames); i++ {
			ending[i] = ending[i][:0]
			if first := runs[at.frames[i]]; first != nil {
				ending[i] = append(ending[i], first)
			}
			for _, j := range ending[i-1] {
				if next := j.with(at.frames[i]); next != nil {
					ending[i] = append(ending[i], next)
				}
			}
			for _, j := range ending[i] {
				x.noteCaller(j, at.callers[:i+1-j.length])
			}
		}
	}
}

// noteCaller cuts a run's caller back to what it has in common with one more.
func (x *Index) noteCaller(j *joint, callers []stacks.ID) {
	caller := callers[len(callers)-1]
	if !j.seen {
		j.caller, j.callerDepth, j.seen, j.unique = caller, len(callers), true, true
	}
	j.unique = j.unique && j.caller == caller
	for j.callerDepth > len(callers) || j.callerDepth > 0 && callers[j.callerDepth-1] != j.caller {
		j.caller, _ = x.Pop(j.caller)
		j.callerDepth--
	}
}

func (x *Index) graft(runs joints, cut []stacks.ID) map[stacks.ID]stacks.ID {
	whole, unknown := make(map[stacks.ID]stacks.ID, len(cut)), x.InternFrame(stacks.Frame{Function: ellipsis})
	var at path
	// grafted is the last stack's new root, and then each of its frames below that.
	grafted := []stacks.ID{0}
	for _, id := range cut {
		shared := x.move(&at, id)
		j := runs.longestSeen(at.frames[:overlap])
		root := j.caller
		if !j.unique {
			root = x.Push(root, unknown)
		}
		if root != grafted[0] {
			grafted[0], shared = root, 0
		}
		grafted = grafted[:shared+1]
		for i := shared; i < len(at.frames); i++ {
			grafted = append(grafted, x.Push(grafted[i], at.frames[i]))
		}
		whole[id] = grafted[len(at.frames)]
	}
	return whole
}

// longestSeen returns the longest start of a cut stack that a whole one has, or else its first frame.
func (runs joints) longestSeen(frames []stacks.FrameID) *joint {
	j := runs[frames[0]]
	for _, frame := range frames[1:] {
		next := j.with(frame)
		if !next.seen {
			break
		}
		j = next
	}
	return j
}
