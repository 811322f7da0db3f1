// Package summary counts the changes of a period, in a form that merges.
//
// The summaries of two adjacent periods, merged in order, equal the summary of both. A summary
// grows with the objects and fields that change, and not with how often they do.
package summary

import (
	"cmp"
	"strings"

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
	Writes map[Shape]Tally
	Fields map[string]*Field

	firstUID string
}

// Shape is what changes have in common when the same code makes them.
type Shape struct {
	Type   churnv1.Change_Type
	Writer string
	// Compared says that the whole object was compared with its previous version.
	Compared bool
	paths    string
}

// ShapeOf returns a change's shape.
func ShapeOf(c *churnv1.Change) Shape {
	s := Shape{Type: c.GetType(), Writer: WriterOfChange(c), Compared: c.GetDetail() == churnv1.Change_DETAIL_FULL}
	paths := make([]string, len(c.GetFields()))
	for i, f := range c.GetFields() {
		paths[i] = f.GetPath()
	}
	s.paths = strings.Join(paths, "\x00")
	return s
}

// Paths returns the fields that differ.
func (s Shape) Paths() []string {
	if s.paths == "" {
		return nil
	}
	return strings.Split(s.paths, "\x00")
}

// Compare orders shapes.
func (s Shape) Compare(o Shape) int {
	if order := cmp.Or(cmp.Compare(s.Type, o.Type), cmp.Compare(s.paths, o.paths), cmp.Compare(s.Writer, o.Writer)); order != 0 {
		return order
	}
	// The changes that were not compared come first, so that a few blank ones do not lend them a pattern.
	rank := map[bool]int{true: 1}
	return rank[s.Compared] - rank[o.Compared]
}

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
	shape := ShapeOf(c)
	o.Writes[shape] = o.Writes[shape].Plus(one)
	if c.GetType() == churnv1.Change_TYPE_MODIFIED {
		for _, f := range c.GetFields() {
			o.field(f.GetPath()).add(at, f, WriterOfField(c, f))
		}
	}
}

// Merge adds the summary of the period that follows. It keeps no part of later that it would change.
func (s Summary) Merge(later Summary) {
	for key, next := range later {
		o := s.extend(key, next)
		for shape, tally := range next.Writes {
			o.Writes[shape] = o.Writes[shape].Plus(tally)
		}
		for path, f := range next.Fields {
			o.field(path).merge(f)
		}
	}
}

// extend takes in what a later period says of an object as a whole.
func (s Summary) extend(key inventory.Key, next *Object) *Object {
	o := s[key]
	switch {
	case o == nil:
		o = &Object{
			Timed: true, firstUID: next.firstUID, FirstGeneration: next.FirstGeneration,
			Writes: map[Shape]Tally{}, Fields: map[string]*Field{},
		}
		s[key] = o
	case o.Ref.GetUid() == next.firstUID:
		o.Lives--
	}
	o.Tally, o.Lives, o.Timed = o.Plus(next.Tally), o.Lives+next.Lives, o.Timed && next.Timed
	o.Ref, o.Owner, o.Managers, o.LastGeneration = next.Ref, next.Owner, next.Managers, next.LastGeneration
	o.Bytes = cmp.Or(next.Bytes, o.Bytes)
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
