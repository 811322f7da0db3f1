// Package changes sorts the changes of objects into streams and flows, and finds which follow from
// which. It works from a summary, and knows nothing of processes.
package changes

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// maxOwners bounds a walk up the owner references, which nothing keeps from forming a ring.
const maxOwners = 8

// History is every change in a window.
type History struct {
	// Objects come in the order of their keys, and Streams in that of their objects.
	Objects []*Object
	Streams []*Stream
	// Window runs from the start of the watch to its end. It is zero if nothing has a time.
	Window capture.Span
	// IsPartial says that the summary lists only some of the single changes.
	IsPartial bool

	byKey     map[inventory.Key]*Object
	inventory *inventory.Inventory
	updates   map[writing]int
}

// Object is one name, across re-creations. An owner that never changed has an empty summary.
type Object struct {
	inventory.Key
	*summary.Object
	Owner   *Object
	Streams []*Stream

	lineage, children []*Object
}

// New sorts out the changes of a summary. watched is when the watch ran, if that is known.
func New(s summary.Summary, inv *inventory.Inventory, watched capture.Span) *History {
	h := &History{byKey: map[inventory.Key]*Object{}, inventory: inv, Window: watched}
	for _, key := range slices.SortedFunc(maps.Keys(s), inventory.Key.Compare) {
		h.object(key).Object = s[key]
		h.IsPartial = h.IsPartial || s[key].IsPartial()
		if s[key].Timed {
			h.Window.Add(s[key].First, s[key].Last)
		}
	}
	// The list grows as owners are found.
	for i := 0; i < len(h.Objects); i++ {
		h.findOwner(h.Objects[i])
	}
	slices.SortFunc(h.Objects, func(a, b *Object) int { return a.Compare(b.Key) })
	lifecycles := h.lifecycles()
	for _, o := range h.Objects {
		h.findStreams(o, lifecycles[o])
		h.Streams = append(h.Streams, o.Streams...)
	}
	h.link()
	return h
}

func (h *History) object(key inventory.Key) *Object {
	if h.byKey[key] == nil {
		h.byKey[key] = &Object{Key: key, Object: &summary.Object{}}
		h.Objects = append(h.Objects, h.byKey[key])
	}
	return h.byKey[key]
}

// Get returns an object that changed or owns one that did, or nil.
func (h *History) Get(key inventory.Key) *Object { return h.byKey[key] }

func (h *History) findOwner(o *Object) {
	key, ok := h.inventory.Get(o.Key).OwnerKey()
	if ref := o.Object.Owner; ref != nil {
		key, ok = inventory.Key{Kind: ref.GetKind(), Namespace: o.Namespace, Name: ref.GetName()}, true
	}
	if !ok {
		return
	}
	if wide := (inventory.Key{Kind: key.Kind, Name: key.Name}); h.byKey[wide] != nil || h.inventory.Get(wide) != nil {
		key = wide
	}
	o.Owner = h.object(key)
	o.Owner.children = append(o.Owner.children, o)
}

// Lineage returns an object and its owners, nearest first. The caller must not change it.
func (o *Object) Lineage() []*Object {
	if o.lineage == nil {
		for at := o; at != nil && len(o.lineage) < maxOwners && !slices.Contains(o.lineage, at); at = at.Owner {
			o.lineage = append(o.lineage, at)
		}
	}
	return o.lineage
}

// Root returns an object's top owner, or the object.
func (o *Object) Root() *Object { return o.Lineage()[len(o.Lineage())-1] }

// OwnerKind returns the kind of the object's owner, or nothing.
func (o *Object) OwnerKind() string {
	if o.Owner == nil {
		return ""
	}
	return o.Owner.Kind
}

// IsBookkeeping reports whether all of an object's kind change all the time by design, as Leases and Events do.
func (o *Object) IsBookkeeping() bool {
	role := convention.RoleOf(o.Ref.GetGroup(), o.Kind, "", nil)
	return role == convention.Heartbeat || role == convention.Report
}

// weigh adds to some of the object's changes those that they count for in a sample.
func (o *Object) weigh(changes int) int { return int(math.Round(float64(changes) * o.Scale())) }

// tally adds up the object's changes of one type.
func (o *Object) tally(kind churnv1.Change_Type) (sum summary.Tally, writer string) {
	for shape, t := range o.Writes {
		if shape.Type == kind {
			sum, writer = sum.Plus(t.Tally), max(writer, shape.Writer)
		}
	}
	return sum, writer
}

// otherManagers returns the controllers that manage a part of the objects and are not among known.
// One of them may be who removes a field without leaving a mark.
func otherManagers(objects []*Object, known []string, status bool) []string {
	var names []string
	for _, o := range objects {
		for _, m := range o.Managers {
			samePart := (m.GetSubresource() == "status") == status
			if samePart && !convention.IsTool(m.GetName()) && !slices.Contains(known, m.GetName()) {
				names = append(names, m.GetName())
			}
		}
	}
	return named(names)
}

// named returns the names in order, without the repeated and the empty.
func named(names []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(n string) bool { return n == "" })
}

// Commonest returns the keys of a count, the most frequent first.
func Commonest(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}
