package code

import (
	"cmp"
	"maps"
	"slices"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Node is a function of the operator and the weight that passes through it.
// Its callees are sorted out only when asked for, since few nodes ever matter.
type Node struct {
	Function string
	Weight   int64

	index *Index
	// depth counts the frames down to it, and branches are the stacks that pass through it.
	depth    int
	branches []*branch
}

// branch is a stack of own frames, outermost first, with the weight that ends there.
type branch struct {
	stack  stacks.ID
	frames []stacks.FrameID
	weight int64
}

// Tree merges the own frames of weighted stacks by function.
func (x *Index) Tree(samples []stacks.Sample) *Node {
	root, byStack := &Node{index: x}, map[stacks.ID]*branch{}
	for _, s := range samples {
		own := x.Own(s.Stack)
		b := byStack[own]
		if b == nil {
			b = &branch{stack: own, frames: x.frameIDs(own)}
			byStack[own], root.branches = b, append(root.branches, b)
		}
		b.weight, root.Weight = b.weight+s.Value, root.Weight+s.Value
	}
	return root
}

// heaviestCallee returns nil if there is none. Of equal ones it takes the first by name.
func (n *Node) heaviestCallee() *Node {
	byFrame, byFunction := map[stacks.FrameID]int64{}, map[string]int64{}
	for _, b := range n.branches {
		if len(b.frames) > n.depth {
			byFrame[b.frames[n.depth]] += b.weight
		}
	}
	if len(byFrame) == 0 {
		return nil
	}
	for frame, weight := range byFrame {
		byFunction[n.index.Frame(frame).Function] += weight
	}
	function := slices.MaxFunc(slices.Sorted(maps.Keys(byFunction)), func(a, b string) int {
		return cmp.Compare(byFunction[a], byFunction[b])
	})
	isElsewhere := func(b *branch) bool {
		return len(b.frames) == n.depth || n.index.Frame(b.frames[n.depth]).Function != function
	}
	return &Node{function, byFunction[function], n.index, n.depth + 1, slices.DeleteFunc(slices.Clone(n.branches), isElsewhere)}
}

// Heaviest follows the heaviest callee for as long as it has that share of its caller's weight.
func (n *Node) Heaviest(share float64) []*Node {
	var path []*Node
	for next := n.heaviestCallee(); next != nil; next = n.heaviestCallee() {
		if len(path) > 0 && float64(next.Weight) < share*float64(n.Weight) {
			break
		}
		path, n = append(path, next), next
	}
	return path
}

// Observed returns the stack by which most weight reached a node.
func (x *Index) Observed(n *Node) stacks.ID {
	id, _ := x.observed(n)
	return id
}

func (x *Index) observed(n *Node) (best stacks.ID, weight int64) {
	// The node's stacks differ in their line numbers.
	weights := map[stacks.ID]int64{}
	var last *branch
	var id stacks.ID
	for _, b := range n.branches {
		if last == nil || !slices.Equal(b.frames[:n.depth], last.frames[:n.depth]) {
			id = b.stack
			for range len(b.frames) - n.depth {
				id, _ = x.Pop(id)
			}
		}
		weights[id], last = weights[id]+b.weight, b
	}
	for id, w := range weights {
		if best == 0 || w > weight || w == weight && x.Compare(best, id) > 0 {
			best, weight = id, w
		}
	}
	return best, weight
}

// Compare orders stacks by their frames, since IDs depend on the order of the input.
func (x *Index) Compare(a, b stacks.ID) int {
	return slices.CompareFunc(x.Frames(a), x.Frames(b), func(a, b stacks.Frame) int {
		return cmp.Or(cmp.Compare(a.Function, b.Function), cmp.Compare(a.Line, b.Line), cmp.Compare(a.File, b.File))
	})
}

// Reconciler returns the stack that ends at the reconciler of a reconcile's samples.
// It looks through wrappers: methods called Reconcile that do nothing but call another.
func (x *Index) Reconciler(part Part, samples []stacks.Sample) stacks.ID {
	path := x.Tree(samples).Heaviest(0)
	at := slices.IndexFunc(path, func(n *Node) bool { return n.Function == part.Function })
	if at < 0 {
		return 0
	}
	for at+1 < len(path) && method(path[at+1].Function) == "Reconcile" && path[at+1].Weight*10 >= path[at].Weight*9 {
		at++
	}
	return x.Observed(path[at])
}
