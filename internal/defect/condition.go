package defect

import (
	"fmt"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

func setsCondition(n *flow.Node) bool {
	c := flow.CalleeOf(n.Instr)
	return c.In("api/meta") && c.Is("SetStatusCondition")
}

// passesSetCondition reports whether a time goes through SetStatusCondition, which takes it only when the status changes.
func passesSetCondition(found suspect) bool {
	return slices.ContainsFunc(slices.Collect(found.trail.Onward()), setsCondition)
}

// transitions returns why SetStatusCondition sees a change of status in each reconcile: the old conditions
// are gone by then, or one is set twice.
func (s *search) transitions(subject flow.Subject, nodes []*flow.Node) (suspects []suspect) {
	sets := slices.DeleteFunc(slices.Clone(nodes), func(n *flow.Node) bool { return !setsCondition(n) })
	if len(sets) == 0 {
		return nil
	}
	for _, n := range nodes {
		store, ok := n.Instr.(*ssa.Store)
		dropsOld := ok && len(n.Path) > 1 && len(n.Path) < len(subject.Field) && entersField(n, subject.Field)
		if dropsOld && len(readsOf(nodes, subject.Field)) == 0 && s.isOnLive(n, subject) {
			suspects = append(suspects, suspect{
				at: n.Point(), trail: n,
				reason: fmt.Sprintf("%s starts empty in each reconcile, so every condition is new and is stamped with the time.", s.quote(store)),
				fix:    fmt.Sprintf("Start %s from the live conditions, so that one whose status stays the same keeps its time.", s.quote(store)),
			})
		}
	}
	for _, first := range sets {
		kind, status := s.fixedField(first, "type"), s.fixedField(first, "status")
		for _, second := range sets {
			// One that is set only now and then, as in the first reconcile, is no cause.
			at, inTurn := alwaysPrecedes(first.Point(), second.Point())
			if !inTurn || kind == "" || status == "" || s.fixedField(second, "type") != kind {
				continue
			}
			if later := s.fixedField(second, "status"); later != "" && later != status {
				suspects = append(suspects, suspect{
					at: at, trail: first.Next,
					reason: fmt.Sprintf("The condition %s is set to %s here, and then back to %s, so each reconcile stamps it with a new time.", kind, status, later),
					fix:    fmt.Sprintf("Work out the status of %s first, and set it once.", kind),
				})
			}
		}
	}
	return suspects
}

// fixedField returns a field of the condition that a node sets, if the code spells just one value for it.
func (s *search) fixedField(set *flow.Node, field string) (value string) {
	for _, n := range s.graph.Trace(flow.Subject{}, flow.Start(set.Stored[0], flow.ParsePath(field), set.Point())) {
		if _, fixed := n.Value.(*ssa.Const); fixed {
			text, _ := s.graph.Text(n.Value, n.Frame)
			if value != "" && text != value {
				return ""
			}
			value = text
		}
	}
	return value
}

// alwaysPrecedes reports whether first runs whenever second does, and before it. It returns first's call in the function that they share.
func alwaysPrecedes(first, second flow.Point) (flow.Point, bool) {
	for a := range first.Outward() {
		for b := range second.Outward() {
			if a.Frame == b.Frame {
				return a, !flow.Reaches(a.Frame.Func, nil, b.Instr, a.Instr)
			}
		}
		if flow.Reaches(a.Frame.Func, nil, nil, a.Instr) {
			break
		}
	}
	return first, false
}
