// Package flame merges CPU samples into the trees that flame graphs show.
// Frames merge by function, so a tree survives code that only moved.
package flame

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Kind is what a node stands for.
type Kind uint8

// The kinds from Own on are functions.
const (
	// Group is the root, or CPU that no finding explains.
	Group Kind = iota
	Trigger
	// Part is a controller, the informers, garbage collection or the like.
	Part
	// Own is the operator's code, Library a dependency's, and Runtime Go's.
	Own
	Library
	Runtime
)

// Node is a frame of a flame graph.
type Node struct {
	// Frame holds the name as Function, and a function's file.
	stacks.Frame
	Kind Kind
	// Self is the CPU time, in nanoseconds, of the samples that end here.
	Self int64
	// Weight is the CPU of the node and all below it, in the tree's unit.
	// Before is the same on the earlier side of a differential tree.
	Weight, Before float64
	// Step is the node's position on a root-cause path, from 1, or zero.
	Step int
	// Pinned is set on the nodes from the root to the end of a Path.
	Pinned bool
	// Children come pinned first, then widest first.
	Children []*Node

	parent *Node
}

// Width is the room that n takes in a graph. Adding the two sides of a
// differential tree keeps code visible that only one of them ran.
func (n *Node) Width() float64 { return n.Weight + n.Before }

// Path is a finding's root-cause call path.
type Path struct {
	// Finding is an index into Report.Findings.
	Finding int
	// Steps has a node for each frame of the root cause, then one for the
	// client call, if any. A step without samples has no weight.
	Steps []*Node
}

// Tree is a flame graph without a layout.
type Tree struct {
	Root *Node
	// Cores is set if weights are cores. They are CPU seconds if a profile does not state its length.
	Cores bool
	Paths []Path

	// quantum is the weight of one sample.
	quantum float64
	nodes   map[edge]*Node
}

type edge struct {
	parent *Node
	name   string
	step   int
}

func newTree() *Tree {
	return &Tree{Root: &Node{Frame: stacks.Frame{Function: "all"}}, nodes: map[edge]*Node{}}
}

// fewChildren is how many of a node's children are searched in place. Most
// nodes have one, so only those past it are worth a map.
const fewChildren = 16

// child returns the callee of parent with that name and step, which is added if it is new.
func (t *Tree) child(parent *Node, f stacks.Frame, kind Kind, step int) *Node {
	for _, n := range parent.Children[:min(len(parent.Children), fewChildren)] {
		if n.Function == f.Function && n.Step == step {
			return n
		}
	}
	key, crowded := edge{parent, f.Function, step}, len(parent.Children) >= fewChildren
	if crowded && t.nodes[key] != nil {
		return t.nodes[key]
	}
	n := &Node{Frame: stacks.Frame{Function: f.Function, File: f.File}, Kind: kind, Step: step, parent: parent}
	parent.Children = append(parent.Children, n)
	if crowded {
		t.nodes[key] = n
	}
	return n
}

// sum turns each node's own weight into that of its subtree.
func (n *Node) sum() {
	for _, c := range n.Children {
		c.sum()
		n.Weight += c.Weight
		n.Before += c.Before
	}
}

func (n *Node) sort() {
	slices.SortFunc(n.Children, func(a, b *Node) int {
		if a.Pinned != b.Pinned {
			if a.Pinned {
				return -1
			}
			return 1
		}
		return cmp.Or(cmp.Compare(b.Width(), a.Width()), strings.Compare(a.Function, b.Function), a.Step-b.Step)
	})
	for _, c := range n.Children {
		c.sort()
	}
}

// Walk visits the nodes depth first. path runs from the root to the node, and
// is valid during the call. Returning false skips what is below the node.
func (t *Tree) Walk(visit func(path []*Node) bool) {
	walk(append(make([]*Node, 0, 128), t.Root), visit)
}

func walk(path []*Node, visit func([]*Node) bool) {
	if visit(path) {
		for _, c := range path[len(path)-1].Children {
			walk(append(path, c), visit)
		}
	}
}
