package graph

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
)

// Changes reports whether one of the node's own objects is among the subjects.
func (n *Node) Changes(subjects []inventory.Key) bool {
	return slices.ContainsFunc(n.Members, func(m changes.Member) bool {
		return slices.ContainsFunc(subjects, func(subject inventory.Key) bool { return subject.Covers(m.Key) })
	})
}

// Touches reports whether the node, or anything that follows from it, changes one of the subjects.
func (n *Node) Touches(subjects []inventory.Key) bool {
	return slices.ContainsFunc(append(n.WithTwins(), n.Echoes...), func(part *Node) bool { return part.Changes(subjects) })
}
