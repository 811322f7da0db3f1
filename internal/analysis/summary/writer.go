package summary

import (
	"slices"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// WriterOfField reads from managedFields who changed a field, or returns nothing. Whoever changes
// a field takes it over; only a removal, or a new order of keyed items, leaves no mark.
func WriterOfField(c *churnv1.Change, f *churnv1.FieldChange) string {
	owners := f.GetManagersAfter()
	if len(owners) == 1 {
		return owners[0]
	}
	var stamped, arrived []string
	for _, m := range c.GetManagers() {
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

// WriterOfChange returns the field manager that made a change, or nothing. A deletion leaves no mark.
func WriterOfChange(c *churnv1.Change) string {
	managers := c.GetManagers()
	switch {
	case len(managers) == 0 || c.GetType() == churnv1.Change_TYPE_DELETED:
		return ""
	case c.GetType() == churnv1.Change_TYPE_ADDED:
		return managers[0].GetName()
	}
	for _, f := range c.GetFields() {
		if writer := WriterOfField(c, f); writer != "" {
			return writer
		}
	}
	if len(c.GetFields()) > 0 {
		return ""
	}
	if i := slices.IndexFunc(managers, (*churnv1.Manager).GetStamped); i >= 0 {
		return managers[i].GetName()
	}
	// A second write within one second moves no time, so the latest entry is likeliest its writer's.
	latest := managers[0]
	for _, m := range managers[1:] {
		if m.GetTimeUnix() > latest.GetTimeUnix() {
			latest = m
		}
	}
	return latest.GetName()
}
