package churn

import (
	"slices"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Step is an event seen through one field, or a whole creation or deletion.
type Step struct {
	*Event
	Field *churnv1.FieldChange
	// Writer is empty when managedFields do not tell, as after a removal.
	Writer string
}

// writerOf reads a field's writer from managedFields. Whoever changes a field
// takes it over; only a removal, or a new order of keyed items, leaves no mark.
func writerOf(e *Event, f *churnv1.FieldChange) string {
	owners := f.GetManagersAfter()
	if len(owners) == 1 {
		return owners[0]
	}
	var stamped, arrived []string
	for _, m := range e.GetManagers() {
		if m.GetStamped() && (len(owners) == 0 || slices.Contains(owners, m.GetName())) {
			stamped = append(stamped, m.GetName())
		}
	}
	for _, name := range owners {
		if !slices.Contains(f.GetManagersBefore(), name) {
			arrived = append(arrived, name)
		}
	}
	for _, names := range [][]string{stamped, arrived} {
		if len(names) == 1 {
			return names[0]
		}
	}
	return ""
}

// Writers returns the managers that are known to have made an event.
func (e *Event) Writers() []string {
	if e.writers != nil {
		return e.writers
	}
	var names []string
	for _, f := range e.GetFields() {
		names = append(names, writerOf(e, f))
	}
	for _, m := range e.GetManagers() {
		if m.GetStamped() || e.GetType() == churnv1.Change_TYPE_ADDED {
			names = append(names, m.GetName())
		}
	}
	e.writers = slices.Clip(distinct(names))
	return e.writers
}

func creatorOf(e *Event) string {
	if managers := e.GetManagers(); len(managers) > 0 {
		return managers[0].GetName()
	}
	return ""
}

// IsTool reports whether a manager is a person's command rather than a controller.
func IsTool(manager string) bool {
	return strings.HasPrefix(manager, "kubectl") || slices.Contains([]string{"helm", "oc", "before-first-apply", "Mozilla"}, manager)
}

// ViaStatus reports whether a step was written through the status subresource.
func (s Step) ViaStatus() bool {
	return s.Field != nil && IsStatus(s.Field.GetPath()) &&
		slices.ContainsFunc(s.GetManagers(), func(m *churnv1.Manager) bool { return m.GetSubresource() == "status" })
}

// Applied reports whether a step's writer uses server-side apply only.
func (s Step) Applied() bool {
	uses := func(apply bool) bool {
		return slices.ContainsFunc(s.GetManagers(), func(m *churnv1.Manager) bool { return m.GetName() == s.Writer && m.GetApply() == apply })
	}
	return uses(true) && !uses(false)
}

// distinct sorts names, and drops the repeated and the empty.
func distinct(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
