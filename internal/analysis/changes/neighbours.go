package changes

import (
	"slices"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// writing is what one manager does to one kind in one namespace.
type writing struct{ kind, namespace, manager string }

// RateOfKindIn returns a manager's updates a second to the flow's kind, in a namespace where the flow has no member.
func (f *Flow) RateOfKindIn(namespace, manager string) float64 {
	h := f.history
	if h.Window.Seconds() == 0 || slices.ContainsFunc(f.Members, func(m Member) bool { return m.Namespace == namespace }) {
		return 0
	}
	if h.updates == nil {
		h.updates = map[writing]int{}
		for _, o := range h.Objects {
			for shape, w := range o.Writes {
				if shape.Type == churnv1.Change_TYPE_MODIFIED {
					h.updates[writing{o.Kind, o.Namespace, shape.Writer}] += w.Count
				}
			}
		}
	}
	return float64(h.updates[writing{f.Members[0].Kind, namespace, manager}]) / h.Window.Seconds()
}
