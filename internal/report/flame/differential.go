package flame

import (
	"math"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// Differential returns one tree, in cores, for two captures, or nil if either
// lacks a CPU profile of known length.
//
// A stack that reaches the operator's own code starts there: the library frames
// above it are renamed by upgrades, which would make all below them look new.
func Differential(before, after *report.Report, earlier, later *report.Detail) *Tree {
	t := newTree()
	if !t.addSide(before, earlier, func(n *Node, cores float64) { n.Before += cores }) ||
		!t.addSide(after, later, func(n *Node, cores float64) { n.Weight += cores }) {
		return nil
	}
	t.Root.sum()
	t.Root.dropEmpty()
	return t.finish(true)
}

func (t *Tree) addSide(r *report.Report, d *report.Detail, add func(*Node, float64)) bool {
	if d == nil {
		return false
	}
	perNano, cores := scales(r, d)
	// A profile without samples is still a measurement: of an idle process.
	quantum := 0.0
	for _, scale := range perNano {
		quantum = max(quantum, scale*float64(samplePeriod))
	}
	if !cores || quantum == 0 {
		return false
	}
	t.quantum = max(t.quantum, quantum)

	type spot struct {
		node *Node
		own  bool
	}
	placed, known := make([]spot, d.Stacks.Len()), origins{}
	placed[0].node = t.Root
	var place func(stacks.ID) spot
	place = func(stack stacks.ID) spot {
		at := placed[stack]
		if at.node == nil {
			caller, id := d.Stacks.Pop(stack)
			at = place(caller)
			frame, kind := known.of(d.Stacks, id)
			if kind == Own && !at.own {
				at = spot{t.Root, true}
			}
			at.node = t.child(at.node, frame, kind, 0)
			placed[stack] = at
		}
		return at
	}
	for _, s := range d.Samples {
		// A live capture scrapes harder than the daemon, which is no change in the operator.
		if s.Part != report.CapturePart {
			add(place(s.Whole).node, float64(s.Nanos)*perNano[s.Process])
		}
	}
	return true
}

func (n *Node) dropEmpty() {
	kept := n.Children[:0]
	for _, c := range n.Children {
		if c.Width() > 0 {
			c.dropEmpty()
			kept = append(kept, c)
		}
	}
	n.Children = kept
}

// Noise is the standard deviation that sampling alone gives the difference
// between the two sides of n. Counts of samples are Poisson distributed.
func (t *Tree) Noise(n *Node) float64 { return math.Sqrt(t.quantum * n.Width()) }
