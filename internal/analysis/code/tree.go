package code

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Node is a function of the operator and the weight that passes through it.
type Node struct {
	Function string
	Weight   int64
	callees  []*Node
	// observed weighs the stacks that end here, one for each set of line numbers.
	observed map[stacks.ID]int64
}

// Tree merges the own frames of weighted stacks by function.
func (x *Index) Tree(samples []stacks.Sample) *Node {
	root := &Node{}
	nodes := map[stacks.ID]*Node{0: root}
	var nodeOf func(stacks.ID) *Node
	nodeOf = func(id stacks.ID) *Node {
		if nodes[id] == nil {
			caller, frame := x.Pop(id)
			nodes[id] = nodeOf(caller).callee(x.Frame(frame).Function)
		}
		return nodes[id]
	}
	own := map[stacks.ID]int64{}
	for _, s := range samples {
		own[x.Own(s.Stack)] += s.Value
	}
	for id, weight := range own {
		root.Weight += weight
		for ; id != 0; id, _ = x.Pop(id) {
			n := nodeOf(id)
			n.Weight += weight
			n.observed[id] += weight
		}
	}
	return root
}

func (n *Node) callee(function string) *Node {
	i, ok := slices.BinarySearchFunc(n.callees, function, func(c *Node, name string) int { return cmp.Compare(c.Function, name) })
	if !ok {
		n.callees = slices.Insert(n.callees, i, &Node{Function: function, observed: map[stacks.ID]int64{}})
	}
	return n.callees[i]
}

// Heaviest follows the heaviest callee for as long as it has that share of its caller's weight.
func (n *Node) Heaviest(share float64) []*Node {
	var path []*Node
	for len(n.callees) > 0 {
		next := slices.MaxFunc(n.callees, func(a, b *Node) int { return cmp.Compare(a.Weight, b.Weight) })
		if len(path) > 0 && float64(next.Weight) < share*float64(n.Weight) {
			break
		}
		path, n = append(path, next), next
	}
	return path
}

// Observed returns the stack by which most weight reached a node.
func (x *Index) Observed(n *Node) stacks.ID {
	var best stacks.ID
	for id, weight := range n.observed {
		if best == 0 || cmp.Or(cmp.Compare(weight, n.observed[best]), x.Compare(best, id)) > 0 {
			best = id
		}
	}
	return best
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
