package defect

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

// setterOn returns the call by which a trail sets a condition that takes a new time only when its status changes.
// That is SetStatusCondition, or a function that does the same by hand.
func setterOn(trail *flow.Node) (flow.Point, bool) {
	for n := range trail.Onward() {
		if c := flow.CalleeOf(n.Instr); c.In("api/meta") && c.Is("SetStatusCondition") {
			return n.Point(), true
		}
		if call, ok := n.Frame.Site.(*ssa.Call); ok && stampsOnChange(n.Frame.Func) {
			return flow.Point{Instr: call, Frame: n.Frame.Caller}, true
		}
	}
	return flow.Point{}, false
}

func passesSetter(found suspect) bool {
	_, passes := setterOn(found.trail)
	return passes
}

// stampsOnChange reports whether a function compares a condition's status with another, and lets that decide on its time.
func stampsOnChange(fn *ssa.Function) bool {
	comparesStatus := func(v ssa.Value) bool {
		test, ok := v.(*ssa.BinOp)
		if !ok {
			return false
		}
		_, fixed := test.Y.(*ssa.Const)
		return !fixed && (fieldName(test.X) == "Status" || fieldName(test.Y) == "Status")
	}
	for store := range flow.All[*ssa.Store](fn) {
		if fieldName(store.Addr) == "LastTransitionTime" && slices.ContainsFunc(flow.Guards(store.Block()), comparesStatus) {
			return true
		}
	}
	return false
}

// fieldName returns the Go name of the field that a value is, or is the address of.
func fieldName(v ssa.Value) string {
	switch v := v.(type) {
	case *ssa.UnOp:
		return fieldName(v.X)
	case *ssa.Field:
		return flow.FieldOf(v.X.Type(), v.Field)
	case *ssa.FieldAddr:
		return flow.FieldOf(v.X.Type(), v.Field)
	}
	return ""
}

// transitions returns why a condition's setter sees a change of status in each reconcile: the old conditions
// are gone by then, or one is set twice.
func (s *search) transitions(subject flow.Subject, nodes []*flow.Node) (suspects []suspect) {
	var sets []flow.Point
	for _, n := range nodes {
		if n.Role != flow.Assigned {
			continue
		}
		if set, ok := setterOn(n); ok && !slices.Contains(sets, set) {
			sets = append(sets, set)
		}
	}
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
		kind, status := s.fixedField(first, "Type"), s.fixedField(first, "Status")
		for _, second := range sets {
			// One that is set only now and then, as in the first reconcile, is no cause.
			at, inTurn := alwaysPrecedes(first, second)
			if !inTurn || kind == "" || status == "" || s.fixedField(second, "Type") != kind {
				continue
			}
			if later := s.fixedField(second, "Status"); later != "" && later != status {
				suspects = append(suspects, suspect{
					at:     at,
					reason: fmt.Sprintf("The condition %s is set to %s here, and then back to %s, so each reconcile stamps it with a new time.", kind, status, later),
					fix:    fmt.Sprintf("Work out the status of %s first, and set it once.", kind),
				})
			}
		}
	}
	return suspects
}

// fixedField returns a field of the condition that a call sets, if the code spells just one value for it.
// The call takes the whole condition, or the field as an argument whose type is named after it.
func (s *search) fixedField(set flow.Point, field string) (value string) {
	var starts []*flow.Node
	for _, arg := range arguments(set) {
		if name := flow.TypeName(arg.Type()); strings.HasSuffix(name, "Condition") && !isString(arg.Type()) {
			starts = append(starts, flow.Start(arg, flow.ParsePath(strings.ToLower(field)), set))
		} else if strings.HasSuffix(name, field) && isString(arg.Type()) {
			starts = append(starts, flow.Start(arg, nil, set))
		}
	}
	for _, n := range s.graph.Trace(flow.Subject{}, starts...) {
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
