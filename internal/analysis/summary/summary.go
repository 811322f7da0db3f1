// Package summary counts the changes of a period, in a form that merges. The analysis knows changes in no other form.
//
// The summaries of two adjacent periods, merged in order, equal the summary of both. [Sample] and
// [Trim] bound a summary's size, whatever the rate of changes.
package summary

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/extract/timestamp"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Summary holds every object that changed.
type Summary map[inventory.Key]*Object

// Tally counts changes between two moments, in Unix nanoseconds. The moments are zero if unknown.
type Tally struct {
	Count       int
	First, Last int64
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(o Tally) Tally {
	return Tally{t.Count + o.Count, min(cmp.Or(t.First, o.First), cmp.Or(o.First, t.First)), max(t.Last, o.Last)}
}

// Seconds returns the time from the first change to the last.
func (t Tally) Seconds() float64 { return float64(t.Last-t.First) / 1e9 }

// Rate returns the changes a second while they lasted, or zero if that is unknown.
func (t Tally) Rate() float64 {
	if t.Seconds() == 0 {
		return 0
	}
	return float64(t.Count-1) / t.Seconds()
}

// Object is the changes of one name, across re-creations.
type Object struct {
	Tally
	// Ref, Owner and Managers are those of the latest version. Owner may be nil.
	Ref, Owner *churnv1.ObjectRef
	Managers   []*churnv1.Manager
	// Timed says that the times are those of the events' arrival, and not the whole seconds of managedFields.
	Timed bool
	// Lives counts the UIDs that the name has had.
	Lives int
	// FirstGeneration and LastGeneration are zero for a kind that has none.
	FirstGeneration, LastGeneration int64
	// Bytes is the size of the latest version that was seen whole, or zero.
	Bytes  int
	Writes map[Shape]*Write
	Fields map[string]*Field
	// Events come in order.
	Events []Event
	Others Others

	firstUID string
}

// Event is a single change.
type Event struct {
	At    int64
	Write *Write
	// Skipped counts the later changes of the same write that are not listed.
	Skipped int
	// Values has a hash of the new value for each of a modification's paths. It ignores times, and is zero for no value.
	Values []uint32
}

// Others is what a sample leaves out, and an object counts for.
type Others struct {
	// Objects are like this one, and made so many Changes.
	Objects, Changes int
	// ChildChanges are those of its own children.
	ChildChanges int
}

// IsPartial reports whether the events are only some of the changes that the object counts for.
func (o *Object) IsPartial() bool { return o.Others.Changes > 0 || len(o.Events) < o.Count }

// Scale returns how many changes each of the object's own counts for.
func (o *Object) Scale() float64 { return 1 + float64(o.Others.Changes)/float64(max(o.Count, 1)) }

// TimeOf returns when a change was made: its arrival or, if that is zero, the latest time in its managedFields.
// Plain kubectl output has neither, and then a time that the change itself wrote tells its pace.
func TimeOf(arrival int64, c *churnv1.Change) int64 {
	if arrival != 0 {
		return arrival
	}
	var at int64
	for _, m := range c.GetManagers() {
		at = max(at, m.GetTimeUnix()*1e9)
	}
	if at != 0 {
		return at
	}
	// The earliest, since a later one may be an expiry.
	for _, f := range c.GetFields() {
		if written, ok := timestamp.Parse(f.GetAfter().GetText()); ok {
			at = min(cmp.Or(at, written.UnixNano()), written.UnixNano())
		}
	}
	return at
}

// Add counts a change. Those of one object must come in order.
func (s Summary) Add(arrival int64, c *churnv1.Change) {
	at := TimeOf(arrival, c)
	one := Tally{1, at, at}
	o := s.extend(inventory.KeyOf(c.GetObject()), &Object{
		Tally: one, Ref: c.GetObject(), Owner: first(c.GetOwners()), Managers: c.GetManagers(), Timed: arrival != 0,
		Lives: 1, firstUID: c.GetObject().GetUid(), FirstGeneration: c.GetGeneration(), LastGeneration: c.GetGeneration(),
		Bytes: int(c.GetSizeBytes()),
	})
	e := Event{At: at, Write: o.count(&Write{Shape: ShapeOf(c), Tally: one, Managers: c.GetManagers()})}
	if c.GetType() == churnv1.Change_TYPE_MODIFIED && len(c.GetFields()) > 0 {
		e.Values = make([]uint32, len(c.GetFields()))
		for i, f := range c.GetFields() {
			e.Values[i] = hashOf(f.GetAfter())
			o.field(pathOf(f)).add(at, f, WriterOfField(c, f))
		}
	}
	o.Events = append(o.Events, e)
}

// Merge adds the summary of the period that follows. It keeps no part of later that it would change.
func (s Summary) Merge(later Summary) {
	for key, next := range later {
		o := s.extend(key, next)
		own := make(map[*Write]*Write, len(next.Writes))
		for _, w := range next.Writes {
			own[w] = o.count(w)
		}
		for _, e := range next.Events {
			e.Write = own[e.Write]
			o.Events = append(o.Events, e)
		}
		for path, f := range next.Fields {
			o.field(path).merge(f)
		}
	}
}

// Refine replaces the events of some periods with those of a more detailed summary of them.
func (s Summary) Refine(detail Summary, isInside func(at int64) bool) {
	for key, detailed := range detail {
		o := s[key]
		if o == nil {
			continue
		}
		o.Events = slices.DeleteFunc(o.Events, func(e Event) bool { return isInside(e.At) })
		for _, e := range detailed.Events {
			if e.Write = o.Writes[e.Write.Shape]; e.Write != nil {
				o.Events = append(o.Events, e)
			}
		}
		slices.SortStableFunc(o.Events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	}
}

// Tally adds up all changes, those that a sample leaves out too.
func (s Summary) Tally() (sum Tally) {
	for _, o := range s {
		sum = sum.Plus(o.Tally)
		sum.Count += o.Others.Changes
	}
	return sum
}

// count adds a later period's write to the object's own, and returns that.
func (o *Object) count(later *Write) *Write {
	w := o.Writes[later.Shape]
	if w == nil {
		w = &Write{Shape: later.Shape, Managers: later.Managers}
		o.Writes[w.Shape] = w
	}
	w.Tally = w.Plus(later.Tally)
	return w
}

// extend takes in what a later period says of an object as a whole.
func (s Summary) extend(key inventory.Key, next *Object) *Object {
	o := s[key]
	switch {
	case o == nil:
		o = &Object{
			Timed: true, firstUID: next.firstUID, FirstGeneration: next.FirstGeneration,
			Writes: map[Shape]*Write{}, Fields: map[string]*Field{},
		}
		s[key] = o
	case o.Ref.GetUid() == next.firstUID:
		o.Lives--
	}
	o.Tally, o.Lives, o.Timed = o.Plus(next.Tally), o.Lives+next.Lives, o.Timed && next.Timed
	o.Ref, o.Owner, o.Managers, o.LastGeneration = next.Ref, next.Owner, next.Managers, next.LastGeneration
	o.Bytes = cmp.Or(next.Bytes, o.Bytes)
	// The objects that were left out are mostly the same from one period to the next.
	o.Others.Objects = max(o.Others.Objects, next.Others.Objects)
	o.Others.Changes += next.Others.Changes
	o.Others.ChildChanges += next.Others.ChildChanges
	return o
}

// LatestOf returns the last value of a field, or otherwise if the field did not change.
func (o *Object) LatestOf(path, otherwise string) string {
	if f := o.Fields[path]; f != nil {
		return f.Latest
	}
	return otherwise
}

func (o *Object) field(path string) *Field {
	if o.Fields[path] == nil {
		o.Fields[path] = &Field{}
	}
	return o.Fields[path]
}

func first(refs []*churnv1.ObjectRef) *churnv1.ObjectRef {
	if len(refs) == 0 {
		return nil
	}
	return refs[0]
}
