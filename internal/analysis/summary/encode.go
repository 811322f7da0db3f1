package summary

import (
	"maps"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Encode returns the objects of a Summary message whose record has the time start. All changes must have a time of arrival.
func (s Summary) Encode(start int64) []*churnv1.Summary_Object {
	var objects []*churnv1.Summary_Object
	for _, key := range slices.SortedFunc(maps.Keys(s), inventory.Key.Compare) {
		objects = append(objects, s[key].encode(start))
	}
	return objects
}

func (o *Object) encode(start int64) *churnv1.Summary_Object {
	out := &churnv1.Summary_Object{
		Ref: o.Ref, Owner: o.Owner, Managers: o.Managers, Lives: uint32(o.Lives), SizeBytes: uint32(o.Bytes),
		FirstGeneration: o.FirstGeneration, LastGeneration: o.LastGeneration,
		OtherObjects: uint64(o.Others.Objects), OtherChanges: uint64(o.Others.Changes), OtherChildChanges: uint64(o.Others.ChildChanges),
	}
	if o.firstUID != o.Ref.GetUid() {
		out.FirstUid = o.firstUID
	}
	fields, writes := map[string]uint32{}, map[*Write]uint32{}
	for _, shape := range slices.SortedFunc(maps.Keys(o.Writes), Shape.Compare) {
		w := o.Writes[shape]
		write := &churnv1.Summary_Write{
			Type: w.Type, Writer: w.Writer, Compared: w.Compared, Managers: w.Managers,
			Count: uint64(w.Count), FirstNano: w.First - start, LastNano: w.Last - start,
		}
		if w.writers != "" {
			write.FieldWriters = strings.Split(strings.TrimSuffix(w.writers, separator), separator)
		}
		for _, path := range w.Paths() {
			if _, known := fields[path]; !known {
				fields[path] = uint32(len(out.GetFields()))
				out.Fields = append(out.Fields, o.Fields[path].encode(path))
			}
			write.Fields = append(write.Fields, fields[path])
		}
		writes[w], out.Writes = uint32(len(out.GetWrites())), append(out.Writes, write)
	}
	previous, isThinned := start, slices.ContainsFunc(o.Events, func(e Event) bool { return e.Skipped > 0 })
	for _, e := range o.Events {
		out.EventGapsNano, previous = append(out.EventGapsNano, e.At-previous), e.At
		out.EventWrites = append(out.EventWrites, writes[e.Write])
		out.EventValues = append(out.EventValues, e.Values...)
		if isThinned {
			out.EventSkips = append(out.EventSkips, uint32(e.Skipped))
		}
	}
	return out
}

// counts lists a field's counts in the order of the message.
func (f *Field) counts() [10]*int {
	return [...]*int{&f.Changes, &f.Reorders, &f.Clocks, &f.Returns, &f.Turns, &f.Numbers, &f.Digests, &f.Rises, &f.CountDowns, &f.Advances}
}

// encode takes nil for a path that only a creation names.
func (f *Field) encode(path string) *churnv1.Summary_Field {
	if f == nil {
		return &churnv1.Summary_Field{Path: path}
	}
	out := &churnv1.Summary_Field{
		Path: path, Before: f.First.Before, After: f.First.After, ItemCount: uint32(f.First.Items), SameItems: f.First.SameItems,
		Largest: f.Largest, Gained: f.Gained, Lost: f.Lost,
	}
	for _, n := range f.counts() {
		out.Counts = append(out.Counts, uint64(*n))
	}
	for out.Counts[len(out.Counts)-1] == 0 {
		out.Counts = out.Counts[:len(out.Counts)-1]
	}
	if f.Changes > 1 {
		out.Latest = f.Latest
	}
	for i, w := range f.Writers {
		out.Writers, out.WriterCounts = append(out.Writers, w.Name), append(out.WriterCounts, uint64(w.Changes))
		if w.Name == f.lastWriter {
			out.LastWriter = uint32(i)
		}
	}
	for i, s := range f.head {
		if out.Head = append(out.Head, s.before, s.after); s.counted {
			out.HeadCounted |= 1 << i
		}
	}
	if f.Changes > memory {
		for _, s := range f.tail {
			out.Tail = append(out.Tail, s.before, s.after)
		}
	}
	return out
}
