// Package churn reads object changes and tells loops from progress. A loop
// goes nowhere, and nobody outside started it. It knows nothing of processes.
package churn

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// maxOwners bounds a walk up the owner references, which nothing keeps from forming a ring.
const maxOwners = 8

// Object is one name's events, across re-creations. An owner that never changed has none.
type Object struct {
	inventory.Key
	Ref      *churnv1.ObjectRef
	Events   []*Event
	Owner    *Object
	children []*Object
}

// Event is one change of an object.
type Event struct {
	*churnv1.Change
	// At is its arrival or, if not Timed, the latest managedFields stamp.
	At     int64
	Timed  bool
	Object *Object
	// edit says that its generation moved, or may have.
	edit bool
	// idle counts its fields that go nowhere.
	idle int
	// Loop is the loop that it is part of, if any.
	Loop    *Loop
	writers []string
}

// History is every change in a window.
type History struct {
	// Objects come in the order of their keys.
	Objects []*Object
	// Loops come busiest first. Whether one wakes anybody is for the caller to find out.
	Loops             []*Loop
	start, end, alive int64
	byKey             map[inventory.Key]*Object
	inventory         *inventory.Inventory
}

// Read groups changes by object and finds the loops. The watch ran from start
// to end, and an operator was last seen alive at alive; each may be zero.
func Read(changes []capture.Timed[*churnv1.Change], inv *inventory.Inventory, start, end, alive int64) *History {
	h := &History{byKey: map[inventory.Key]*Object{}, inventory: inv, start: start, end: end, alive: alive}
	for _, c := range changes {
		o := h.object(inventory.KeyOf(c.V.GetObject()))
		e := &Event{Change: c.V, At: c.At, Timed: c.At != 0, Object: o}
		if !e.Timed {
			for _, m := range e.GetManagers() {
				e.At = max(e.At, m.GetTimeUnix()*1e9)
			}
			if len(o.Events) > 0 {
				e.At = max(e.At, o.Events[len(o.Events)-1].At)
			}
		}
		e.edit = len(o.Events) == 0 || o.Events[len(o.Events)-1].GetGeneration() != e.GetGeneration()
		o.Ref, o.Events = c.V.GetObject(), append(o.Events, e)
		if e.Timed {
			h.start, h.end = min(cmp.Or(h.start, e.At), e.At), max(h.end, e.At)
		}
	}
	if h.start == 0 {
		h.end = 0
	}
	// The list grows as owners are found.
	for i := 0; i < len(h.Objects); i++ {
		h.findOwner(h.Objects[i])
	}
	slices.SortFunc(h.Objects, func(a, b *Object) int { return compareKeys(a.Key, b.Key) })
	h.findLoops()
	return h
}

// compareKeys orders keys by kind, namespace and name.
func compareKeys(a, b inventory.Key) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (h *History) object(key inventory.Key) *Object {
	if h.byKey[key] == nil {
		h.byKey[key] = &Object{Key: key}
		h.Objects = append(h.Objects, h.byKey[key])
	}
	return h.byKey[key]
}

func (h *History) findOwner(o *Object) {
	key, ok := h.inventory.Get(o.Key).OwnerKey()
	if n := len(o.Events); n > 0 && len(o.Events[n-1].GetOwners()) > 0 {
		ref := o.Events[n-1].GetOwners()[0]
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

// Seconds returns the length of the window, and at least one.
func (h *History) Seconds() float64 { return max(1, float64(h.end-h.start)/1e9) }

// Lineage returns an object and its owners, nearest first.
func (o *Object) Lineage() []*Object {
	var line []*Object
	for ; o != nil && len(line) < maxOwners && !slices.Contains(line, o); o = o.Owner {
		line = append(line, o)
	}
	return line
}

// Root returns an object's top owner, or the object.
func (o *Object) Root() *Object {
	line := o.Lineage()
	return line[len(line)-1]
}

// Managers returns the entries of the object's latest managedFields.
func (o *Object) Managers() []*churnv1.Manager {
	if len(o.Events) == 0 {
		return nil
	}
	return o.Events[len(o.Events)-1].GetManagers()
}

// IsBookkeeping reports whether an object's kind changes all the time by design.
func (o *Object) IsBookkeeping() bool {
	return o.Kind == "Lease" && o.Ref.GetGroup() == "coordination.k8s.io" || o.isEvent()
}

func (o *Object) isEvent() bool {
	return o.Kind == "Event" && (o.Ref.GetGroup() == "" || o.Ref.GetGroup() == "events.k8s.io")
}

// IsProgress reports whether an event may have brought news: it is in no loop, or in one that only moves on.
func (e *Event) IsProgress() bool {
	return !e.Object.IsBookkeeping() && !e.isIdle() && (e.Loop == nil || e.Loop.Pattern == Drift && e.Loop.Substantive)
}

func (e *Event) isIdle() bool { return e.idle > 0 && e.idle == len(e.GetFields()) }

// IsInput reports whether an event gives the object's controller something to do.
func (e *Event) IsInput() bool {
	if e.GetType() != churnv1.Change_TYPE_MODIFIED || e.GetDetail() != churnv1.Change_DETAIL_FULL && e.edit {
		return true
	}
	return slices.ContainsFunc(e.GetFields(), func(f *churnv1.FieldChange) bool { return !IsStatus(f.GetPath()) })
}

// IsStatus reports whether a path lies in an object's status.
func IsStatus(path string) bool {
	return path == "status" || strings.HasPrefix(path, "status.") || strings.HasPrefix(path, "status[")
}

// isSubstantive reports whether a path is what an object is for, and not a note on it.
func isSubstantive(path string) bool {
	return !IsStatus(path) && !strings.HasPrefix(path, "metadata.") && !strings.Contains(path, ".metadata.annotations")
}
