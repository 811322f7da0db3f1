package graph

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// fold leaves one loop for each fault, with its twins and the suspects downstream inside it.
func fold(suspects []*Node) {
	ordered := slices.Clone(suspects)
	slices.SortStableFunc(ordered, func(a, b *Node) int { return slices.Compare(precedence(a), precedence(b)) })
	var roots []*Node
	for _, n := range ordered {
		twin := slices.IndexFunc(roots, n.isTwinOf)
		if twin >= 0 {
			n.Source, roots[twin].Twins = roots[twin], append(roots[twin].Twins, n)
		} else if source := slices.IndexFunc(roots, n.isEchoOf); source >= 0 {
			roots[source].absorb(n)
		} else if n.Class == Loop {
			roots = append(roots, n)
		}
	}
}

func (n *Node) absorb(echo *Node) {
	echo.Class, echo.Source, n.Echoes = Echo, n, append(n.Echoes, echo)
}

// precedence puts what can be a source before what can be its echo. A status follows a spec, a
// child's spec follows its owner's, and within one object the patterns have their order.
func precedence(n *Node) []int {
	later := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	// Kubernetes makes and deletes children for as long as their owner keeps changing.
	rollsOut := n.Pattern.IsLifecycle() && slices.ContainsFunc(n.Managers(), convention.IsComponent)
	return []int{later(n.Class != Loop), later(n.InStatus()), later(rollsOut), int(n.Pattern), later(n.Writer == nil), -n.Count}
}

// isTwinOf reports whether two loops are one mistake, made on two kinds or under two owners.
func (n *Node) isTwinOf(root *Node) bool {
	alike := n.Class == Loop && n.Pattern == root.Pattern && n.InStatus() == root.InStatus()
	if !alike || (n.Writer == nil) != (root.Writer == nil) {
		return false
	}
	firstField := func(n *Node) []string { return n.Fields[:min(1, len(n.Fields))] }
	sameMistake := slices.Equal(firstField(n), firstField(root)) && slices.Equal(n.Writers(), root.Writers())
	a, b := n.Writer, root.Writer
	switch {
	case a == nil:
		return sameMistake
	case a.Process != b.Process:
		return false
	case a.Proven && b.Proven:
		return a.Site == b.Site || sameMistake && a.Site.Part == b.Site.Part
	}
	return sameMistake && a.Controller == b.Controller || n.isRelatedTo(root) && sameReconciler(a, b)
}

// isEchoOf reports whether a suspect lies downstream of a loop: by ownership, or because the
// reconciles that the loop brings on also write it.
func (n *Node) isEchoOf(root *Node) bool {
	a, b := n.Writer, root.Writer
	if a != nil && b != nil && a.Process == b.Process && a.Process.Component == "" {
		stamps := n.Members[0].Owner == nil && n.Pattern > changes.Flip
		return sameReconciler(a, b) && (stamps || n.isRelatedTo(root)) && n.isOutnumberedBy(root, threshold.UpdatesPerChange)
	}
	// Another operator's own loop on the same objects is a fault of its own, but its status only reports.
	isOwnFault := n.Class == Loop && a != nil && a.Process.Component == "" && (!n.InStatus() || root.InStatus())
	isSomebodysEdit := n.Class == News && !n.InStatus() && n.Members[0].Owner == nil
	return !isOwnFault && !isSomebodysEdit && n.isRelatedTo(root) && n.isOutnumberedBy(root, 2*threshold.WritesPerChange)
}

// isOutnumberedBy reports whether a loop has enough changes to account for a flow, at so many for each.
func (n *Node) isOutnumberedBy(root *Node, each int) bool {
	count := 0
	for _, twin := range root.WithTwins() {
		count += twin.Count
	}
	// One change of an owner can make or delete any number of children.
	return n.Pattern.IsLifecycle() || n.Count <= each*count
}

func (n *Node) isRelatedTo(root *Node) bool {
	var flows []*changes.Flow
	for _, twin := range root.WithTwins() {
		flows = append(flows, twin.Flow)
	}
	return n.IsRelatedTo(flows...)
}

// sameReconciler is true unless the data shows two.
func sameReconciler(a, b *match.Writer) bool {
	if a.Site != nil && b.Site != nil && len(a.Candidates)+len(b.Candidates) == 0 {
		return a.Site.Part == b.Site.Part
	}
	return a.Controller == b.Controller
}

// sources finds the loop that a stream follows from.
type sources struct {
	nodes map[*changes.Stream]*Node
	known map[*changes.Stream]*Node
}

func newSources(suspects []*Node) sources {
	s := sources{map[*changes.Stream]*Node{}, map[*changes.Stream]*Node{}}
	for _, n := range suspects {
		for _, stream := range n.Streams {
			s.nodes[stream] = n
		}
	}
	return s
}

// of returns the loop behind most of the changes upstream of a stream, or nil if those are news.
func (s sources) of(stream *changes.Stream) *Node {
	if n := s.nodes[stream]; n != nil {
		if n.Root().Class != Loop {
			return nil
		}
		return n.Root()
	}
	if source, ok := s.known[stream]; ok {
		return source
	}
	s.known[stream] = nil // In a ring of streams, none is the others' source.
	var best *Node
	votes := map[*Node]int{}
	for _, u := range stream.Upstream {
		source := s.of(u)
		// What Kubernetes derives is no news of its own.
		if source == nil && u.Role == convention.Derived {
			continue
		}
		if votes[source] += u.Count; votes[source] > votes[best] {
			best = source
		}
	}
	if best != nil && stream.Count <= threshold.UpdatesPerChange*votes[best] {
		s.known[stream] = best
	}
	return s.known[stream]
}
