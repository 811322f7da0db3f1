package changes

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Step is one change, seen through the field that defines its flow.
type Step struct {
	*churnv1.Change
	Object *Object
	At     int64
	// Field is nil for a creation, a deletion, and a change that was not compared.
	Field *churnv1.FieldChange
	// Writer is empty when managedFields do not tell, as after a removal.
	Writer string

	path string
}

// Side is the steps of one writer with one sort of request.
type Side struct {
	Writer string
	Steps  []Step
}

// Steps reads the flow's single changes, in order.
func (f *Flow) Steps() []Step {
	if f.steps != nil {
		return f.steps
	}
	for _, s := range f.Streams {
		belongs := map[summary.Shape]bool{}
		for _, shape := range s.shapes {
			belongs[shape] = true
		}
		for _, c := range f.history.read(s.Object.Key) {
			shape := summary.ShapeOf(c.V)
			if !belongs[shape] {
				continue
			}
			step := Step{Change: c.V, Object: s.Object, At: summary.TimeOf(c.At, c.V), Writer: shape.Writer, path: s.Path}
			if step.find(s) {
				f.steps = append(f.steps, step)
			}
		}
	}
	slices.SortStableFunc(f.steps, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	return f.steps
}

// find sets the step's field, and reports whether the step tells anything of the stream.
func (step *Step) find(s *Stream) bool {
	if step.GetType() != churnv1.Change_TYPE_MODIFIED {
		return true
	}
	for _, f := range step.GetFields() {
		// Of a re-created object, the edits count that may be why it is deleted.
		if f.GetPath() == s.Path || s.Pattern == Recreate && !convention.IsLifecycle(f.GetPath()) {
			step.Field, step.path, step.Writer = f, f.GetPath(), summary.WriterOfField(step.Change, f)
			return true
		}
	}
	// A fight's uncompared changes cannot be given to a side.
	return s.Pattern != Recreate && len(s.Writers) == 1 && step.Writer == s.Writers[0] || s.Pattern >= Once
}

// Sides splits the steps by writer and type of event, leaving out visitors. The largest comes first.
func (f *Flow) Sides() []Side {
	if f.sides != nil {
		return f.sides
	}
	var sides []Side
	for _, step := range f.Steps() {
		i := slices.IndexFunc(sides, func(s Side) bool { return s.Writer == step.Writer && s.Type() == step.GetType() })
		if i < 0 {
			i, sides = len(sides), append(sides, Side{Writer: step.Writer})
		}
		sides[i].Steps = append(sides[i].Steps, step)
	}
	slices.SortStableFunc(sides, func(a, b Side) int {
		return cmp.Or(cmp.Compare(len(b.Steps), len(a.Steps)), cmp.Compare(a.Writer, b.Writer))
	})
	visits := threshold.Party * float64(len(sides[0].Steps))
	f.sides = slices.DeleteFunc(sides, func(s Side) bool { return float64(len(s.Steps)) < visits })
	return f.sides
}

// Writers returns the sides' known managers, in order.
func (f *Flow) Writers() []string {
	var names []string
	for _, side := range f.Sides() {
		names = append(names, side.Writer)
	}
	return named(names)
}

// OtherManagers returns the members' managers that are no known side. One may be the side that leaves no mark.
func (f *Flow) OtherManagers() []string { return otherManagers(f.Objects(), f.Writers(), f.InStatus()) }

// Times returns when the flow's events arrived, in order.
func (f *Flow) Times() []int64 { return Side{Steps: f.Steps()}.Times() }

// Type returns the type of the side's events.
func (s Side) Type() churnv1.Change_Type { return s.Steps[0].GetType() }

// Times returns when the side's events arrived, of those where that is known.
func (s Side) Times() []int64 { return s.TimesOf(nil) }

// TimesOf returns the same for one object, or for all if that is nil.
func (s Side) TimesOf(o *Object) []int64 {
	var times []int64
	for _, step := range s.Steps {
		if step.Object.Timed && (o == nil || step.Object == o) {
			times = append(times, step.At)
		}
	}
	return times
}

// InStatus reports whether the step changes the status.
func (s Step) InStatus() bool { return convention.IsStatus(s.path) }

// Subresource returns "status" or "scale" if the step was written through that, or else nothing.
func (s Step) Subresource() string {
	for _, m := range s.GetManagers() {
		switch name := m.GetSubresource(); {
		case name == "status" && s.InStatus():
			return name
		case name == "scale" && m.GetName() == s.Writer && convention.CountsChildren(s.path):
			return name
		}
	}
	return ""
}

// Applied reports whether a step's writer uses server-side apply only.
func (s Step) Applied() bool {
	uses := func(apply bool) bool {
		return slices.ContainsFunc(s.GetManagers(), func(m *churnv1.Manager) bool {
			return m.GetName() == s.Writer && m.GetApply() == apply
		})
	}
	return uses(true) && !uses(false)
}
