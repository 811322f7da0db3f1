package analysis

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Writer is one side of a flow that may be a loop. Only its process can settle that, and give the line.
type Writer struct {
	// Object is the one that it changes most. It uses one of Verbs, on Subresource.
	Object      *churnv1.ObjectRef
	Subresource string
	Verbs       []string
	// Manager is empty if its writes leave no mark, as a deletion does not. It is then likeliest one of Others.
	Manager string
	Others  []string
	// Users are who the audit log names.
	Users []string
	// Wanted says that the flow is a loop already, or changes an object that the user named.
	Wanted bool
}

// Writers returns those of a capture that are worth following to their pods, the busiest first.
// If the capture has subjects or a namespace, they are the writers of those.
func Writers(c *capture.Capture) (writers []Writer) {
	g := graph.New(c, c.Summarize(), code.NewIndex(c.Stacks, nil), inventory.New(c.Objects))
	asked := c.Subjects
	if len(asked) == 0 {
		asked = []inventory.Key{{Namespace: c.Namespace}}
	}
	for _, n := range g.Nodes {
		if n.Class == graph.Echo || n.Role != convention.Ordinary || !n.Touches(asked) {
			continue
		}
		wanted := n.Class == graph.Loop || n.Touches(c.Subjects) && n.Streams[0].Repeats()
		unexplained := n.Streams[0].Repeats() && n.Streams[0].Fed != changes.FullyFed && n.Count >= threshold.Repeats
		if !wanted && !unexplained {
			continue
		}
		for _, side := range n.Sides() {
			w := Writer{
				Object: n.Members[0].Ref, Subresource: side.Steps[0].Subresource(),
				Verbs: verbsOf(side), Manager: side.Writer, Wanted: wanted,
			}
			if w.Manager == "" {
				w.Others = slices.Concat(n.OtherManagers(), n.Writers())
			}
			for _, r := range match.Audited(g.Audit, n.Flow, side) {
				if r.Total() > 1 && !slices.Contains(w.Users, r.User) {
					w.Users = append(w.Users, r.User)
				}
			}
			if !convention.IsComponent(w.Manager) {
				writers = append(writers, w)
			}
		}
	}
	return writers
}

// verbsOf returns the verbs, as roles spell them, that can make a side's events.
func verbsOf(side changes.Side) []string {
	switch side.Type() {
	case churnv1.Change_TYPE_DELETED:
		return []string{"delete", "deletecollection"}
	case churnv1.Change_TYPE_ADDED:
		return []string{"create"}
	}
	return []string{"update", "patch"}
}

// IsNamedAfter reports whether the writer's field manager speaks for its being a pod that has not been captured.
func (w Writer) IsNamedAfter(pod inventory.Pod) bool {
	return slices.ContainsFunc(append([]string{w.Manager}, w.Others...), func(manager string) bool {
		return manager != "" && !convention.IsComponent(manager) && match.FitsSpec(manager, pod)
	})
}
