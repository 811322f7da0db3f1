package changes

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Step is one change, seen through the field that defines its flow.
type Step struct {
	*Edit
	At int64
	// Value is a hash of the field's new value, or zero if it has none.
	Value uint32
	// skipped counts the like changes after it that the summary does not list.
	skipped uint32
}

// Edit is what the steps of one write have in common.
type Edit struct {
	Object   *Object
	Type     churnv1.Change_Type
	Managers []*churnv1.Manager
	// Field is nil for a creation, a deletion, and a change that was not compared.
	Field *summary.Field
	Path  string
	// Writer is empty when managedFields do not tell, as after a removal.
	Writer string

	// index is the field's among the write's paths.
	index int
}

// weight returns how many changes the step counts for.
func (s Step) weight() float64 { return float64(1+s.skipped) * s.Object.Scale() }

// Side is the steps of one writer with one sort of request.
type Side struct {
	Writer string
	Steps  []Step
	// Count includes the changes that the summary does not list, and Share is their part of all sides'.
	Count int
	Share float64

	times []int64
}

// Steps returns the single changes that the summary lists of the flow, in order.
func (f *Flow) Steps() []Step {
	if f.steps != nil {
		return f.steps
	}
	for _, s := range f.Streams {
		edits := map[*summary.Write]*Edit{}
		for _, w := range s.writes {
			edits[w] = s.editOf(w)
		}
		for _, e := range s.Object.Events {
			step := Step{Edit: edits[e.Write], At: e.At, skipped: uint32(e.Skipped)}
			if step.Edit == nil {
				continue
			}
			if step.Field != nil {
				step.Value = e.Values[step.index]
			}
			f.steps = append(f.steps, step)
		}
	}
	slices.SortStableFunc(f.steps, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	return f.steps
}

// editOf returns nil for a write that tells nothing of the stream.
func (s *Stream) editOf(w *summary.Write) *Edit {
	e := &Edit{Object: s.Object, Type: w.Type, Managers: w.Managers, Path: s.Path, Writer: w.Writer}
	if w.Type != churnv1.Change_TYPE_MODIFIED {
		return e
	}
	for i, path := range w.Paths() {
		// Of a re-created object, the edits count that may be why it is deleted.
		if path == s.Path || s.Pattern == Recreate && !convention.IsLifecycle(path) {
			e.Field, e.Path, e.Writer, e.index = s.Object.Fields[path], path, w.WriterAt(i), i
			return e
		}
	}
	// A fight's uncompared changes cannot be given to a side.
	if s.Pattern != Recreate && len(s.Writers) == 1 && e.Writer == s.Writers[0] || s.Pattern >= Once {
		return e
	}
	return nil
}

// Sides splits the steps by writer and type of event, leaving out visitors. The largest comes first.
func (f *Flow) Sides() []Side {
	if f.sides != nil {
		return f.sides
	}
	var sides []Side
	for _, step := range f.Steps() {
		i := slices.IndexFunc(sides, func(s Side) bool { return s.Writer == step.Writer && s.Type() == step.Type })
		if i < 0 {
			i, sides = len(sides), append(sides, Side{Writer: step.Writer})
		}
		sides[i].Steps = append(sides[i].Steps, step)
	}
	all := countOf(f.Steps())
	for i := range sides {
		s := &sides[i]
		s.Count, s.times = countOf(s.Steps), s.TimesOf(nil)
		s.Share = float64(s.Count) / float64(all)
	}
	slices.SortStableFunc(sides, func(a, b Side) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Writer, b.Writer)) })
	f.sides = slices.DeleteFunc(sides, func(s Side) bool { return float64(s.Count) < threshold.Party*float64(sides[0].Count) })
	return f.sides
}

func countOf(steps []Step) int {
	var sum float64
	for _, step := range steps {
		sum += step.weight()
	}
	return int(math.Round(sum))
}

// CountBetween counts the side's events that arrived from one moment up to another.
func (s Side) CountBetween(from, to int64) int {
	if len(s.times) == 0 {
		return 0
	}
	index := func(at int64) int { return sort.Search(len(s.Steps), func(i int) bool { return s.Steps[i].At >= at }) }
	return countOf(s.Steps[index(from):index(max(from, to))])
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
func (f *Flow) Times() []int64 { return Side{Steps: f.Steps()}.TimesOf(nil) }

// Type returns the type of the side's events.
func (s Side) Type() churnv1.Change_Type { return s.Steps[0].Type }

// Times returns when the side's events arrived, of those where that is known. The caller must not change them.
func (s Side) Times() []int64 { return s.times }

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
func (s Step) InStatus() bool { return convention.IsStatus(s.Path) }

// Subresource returns "status" or "scale" if the step was written through that, or else nothing.
func (s Step) Subresource() string {
	for _, m := range s.Managers {
		switch name := m.GetSubresource(); {
		case name == "status" && s.InStatus():
			return name
		case name == "scale" && m.GetName() == s.Writer && convention.CountsChildren(s.Path):
			return name
		}
	}
	return ""
}

// Applied reports whether a step's writer uses server-side apply only.
func (s Step) Applied() bool {
	uses := func(apply bool) bool {
		return slices.ContainsFunc(s.Managers, func(m *churnv1.Manager) bool {
			return m.GetName() == s.Writer && m.GetApply() == apply
		})
	}
	return uses(true) && !uses(false)
}
